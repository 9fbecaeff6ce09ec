"""The part of the paper's family that WACO's released code samples.

There the levels follow the loops, an outer index precedes its inner one, and all threads work. It has no
MTTKRP, which here gets the rules of SpMM.
"""

import random
from collections.abc import Iterator

from waco_kernels.space.choices import as_choice
from waco_kernels.space.families.frame import Settings
from waco_kernels.space.knobs import Choice
from waco_kernels.space.space import Space

_FIRST_KIND = 0.32  # Each operation with a dense index draws two kinds of nest.
_ANY_SPLIT, _SMALL_SPLIT, _DENSE_SPLIT = 15, 5, 7  # The greatest exponents.
_SHORTEST_VECTOR = 8


class ArtifactSpace(Space):
    def draws(self, seed: int = 0, family: str | None = None) -> Iterator[Choice]:
        generator, sides = random.Random(int(seed)), self._problem.extents(self._sparse.shape)
        while True:
            settings = self._draw(generator)
            splits = (int(settings[f"split{number}"]) for number in range(self._problem.order))
            if all(
                2 * size <= max(2, sides[each]) for each, size in zip(self.frame.sparse, splits, strict=True)
            ):
                yield as_choice(self._families["paper"], settings)

    def shortlist(self) -> list[Choice]:
        """Plain CSR with fixed CSR's chunk, which the sampler would seldom meet."""
        count = len(self.frame.sparse + self.frame.dense)
        settings = _in_order([f"{number}.{half}" for half in "10" for number in range(count)])
        settings |= {f"format{number}.1": "C" if number else "U" for number in range(self._problem.order)}
        return [as_choice(self._families["paper"], settings | {"chunk": "32" if self.frame.dense else "128"})]

    def neighbours(self, choice: Choice) -> list[Choice]:
        """Those with one level in another format, or one split or the chunk a little longer or shorter."""

        def is_near(other: Choice) -> bool:
            ((knob, value),) = set(other) - set(choice)
            if knob.startswith(("split", "chunk")):
                return 1 / 4 <= int(value) / int(dict(choice)[knob]) <= 4
            return knob.startswith("format")

        return list(filter(is_near, super().neighbours(choice)))

    def _draw(self, generator: random.Random) -> Settings:
        order, is_sddmm = self._problem.order, self._problem.expression.sparse_output
        first_kind = generator.random() < _FIRST_KIND
        largest = _ANY_SPLIT if not self.frame.dense or (is_sddmm and first_kind) else _SMALL_SPLIT
        settings = {f"split{number}": str(1 << generator.randint(0, largest)) for number in range(order)}
        settings["chunk"] = str(1 << generator.randint(0, 5 if is_sddmm else 8))
        outer, inner = ([f"{number}.{half}" for number in range(order)] for half in "10")
        formats = {axis: generator.choice("UC") for axis in (*outer, *inner)}
        while is_sddmm and "C" not in formats.values():
            formats = {axis: generator.choice("UC") for axis in formats}
        loops = _shuffled(generator, [*outer, *inner])
        if self.frame.dense:
            settings[f"split{order}"] = str(block := 1 << generator.randint(0, _DENSE_SPLIT))
            blocks, lanes = f"{order}.1", f"{order}.0"
            if first_kind == is_sddmm:
                earliest = (
                    len(loops) if block < _SHORTEST_VECTOR else 0 if is_sddmm else 1 + loops.index("0.1")
                )
                loops.insert(generator.randint(earliest, len(loops)), blocks)
            else:
                formats |= dict.fromkeys(inner, "U") | ({} if is_sddmm else dict.fromkeys(outer[1:], "C"))
                if is_sddmm:
                    outer, inner = (generator.sample(axes, order) for axes in (outer, inner))
                    formats[outer[1]] = formats[outer[1]] if "C" in formats.values() else "C"
                loops = [*outer, blocks, *inner]
            loops.append(lanes)
        settings |= {f"format{axis}": kind for axis, kind in formats.items()}
        return settings | _in_order(loops) | ({"parallel": "first"} if is_sddmm else {})


def _shuffled(generator: random.Random, axes: list[str]) -> list[str]:
    """Any order in which each index has its outer loop first."""
    indices = [axis.partition(".")[0] for axis in generator.sample(axes, len(axes))]
    return [f"{index}.{'0' if index in indices[:place] else '1'}" for place, index in enumerate(indices)]


def _in_order(loops: list[str]) -> Settings:
    return {f"loop{axis}": str(place) for place, axis in enumerate(loops)}
