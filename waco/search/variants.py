"""Variants of a race's leaders, for redundant values and large matrices. They share the leaders' packings."""

from collections.abc import Callable

from waco_kernels.kernel import Kernel, at_hand, bind, load
from waco_kernels.measure.objective import Objective
from waco_kernels.packing.redundancy import redundancies
from waco_kernels.schedule.nest import nests
from waco_kernels.schedule.value import CODED, DIAGONAL, MIRRORED, REPEATED, SHARED, Schedule
from waco_kernels.space.families.variants import original, pooled, prefetching, sharing
from waco_kernels.space.space import Space

_LEADERS = 2
_FILLS = 0.8, 1.5  # Stored values for each nonzero, between which diagonals suit a matrix.
_BEYOND_NEAR_CACHES = 2 << 20  # Bytes.
_SHARING_ROWS = 5  # Nonzeros in an average row. Shorter ones have too little in common.
_FAR = 8 << 20  # Bytes, from which a matrix is worth prefetching.

Usable = Callable[[Schedule], bool]


def with_variants(
    fresh: list[Schedule], room: int, space: Space, objective: Objective, usable: Usable
) -> list[Schedule]:
    """Past `room`, variants displace the last fresh finalists. If values repeat, those are pooled too."""
    if not (leaders := objective.ranking()[:_LEADERS]):
        return fresh
    ways, variants = [way for way in objective.pools if way in (REPEATED, MIRRORED)], []
    far = objective.footprints[leaders[0]].bytes > _FAR

    def twins(way: str, among: list[Schedule]) -> list[Schedule]:
        found = [twin for one in among if (twin := pooled(one, way)) != one and usable(twin)]
        return found if found and objective.is_shrunk(found[0]) else []

    if REPEATED in ways:
        if variants := twins(REPEATED, leaders):
            fresh = [twin if usable(twin := pooled(one, REPEATED)) else one for one in fresh]
        else:
            ways.remove(REPEATED)
    if CODED in objective.pools:
        variants += twins(CODED, objective.ranking())[:1]  # Not every layout is banked with codes.
    if ways and (long := _long_diagonals(space, objective, ways[0])) and usable(long):
        if ways[0] == MIRRORED and objective.is_sampled:  # A sample lacks the mirror images of its rows.
            objective.challenger = long
        elif long not in variants and objective.is_shrunk(long):
            variants.append(long)
    if far and not variants and (twin := prefetching(leaders[0])) != leaders[0] and usable(twin):
        variants.append(twin)
    if SHARED in objective.pools and space.row_length >= _SHARING_ROWS:
        rest = leaders[0].parts[-1]
        shared = sharing(space.frame, rest.parallel is not None, gather=rest.gather)
        variants += [shared] if space.is_legal(shared) and usable(shared) else []
    return variants + fresh[: max(1, room - len(variants))]


def every_variant(schedule: Schedule, space: Space, objective: Objective) -> list[Schedule]:
    """The other ways to store and fetch a measured schedule's values that may suit this matrix."""
    parallel = schedule.parts[0].parallel is not None
    if is_shared(schedule):
        others = ((False,), (parallel, 2), (parallel, 4, True), (parallel, 2, True))
        return [sharing(space.frame, *each) for each in others]
    plain = original(schedule)
    ways = [way for way in objective.pools if way != MIRRORED or not objective.is_sampled]
    found = [plain, *(pooled(plain, way) for way in ways)]
    if objective.footprints[schedule].bytes > _FAR:
        found += [prefetching(one) for one in found]
    if SHARED in ways and space.is_legal(shared := sharing(space.frame, parallel)):
        found.append(shared)
    return [one for one in dict.fromkeys(found) if one != schedule]


def is_shared(schedule: Schedule) -> bool:
    return schedule.parts[0].values == SHARED


def challenger(space: Space, objective: Objective) -> Schedule | None:
    """A schedule for symmetric values that a sample can't judge."""
    return _long_diagonals(space, objective, MIRRORED)


def pooled_unraced(kernel: Kernel) -> Kernel:
    """A kernel that waits for memory is faster with half the bytes, so that needs no timing."""
    sparse, problem, target = kernel.packed.sparse, kernel.nests[0].problem, kernel.target
    if kernel.stored_bytes < _BEYOND_NEAR_CACHES or REPEATED not in redundancies(sparse, problem):
        return kernel
    twin = pooled(kernel.schedule, REPEATED)
    if not at_hand(twin, problem, sparse.shape, target):
        return kernel
    parts = nests(twin, problem, sparse.shape)
    packed = kernel.packed.pooled(parts)
    if 2 * packed.bytes > kernel.stored_bytes:
        return kernel
    return bind(load(twin, problem, sparse.shape, target), twin, parts, packed, target)


def pooled_like(leader: Schedule, other: Schedule) -> Schedule:
    return pooled(other, max(part.values for part in leader.parts))


def _long_diagonals(space: Space, objective: Objective, way: str) -> Schedule | None:
    """Long pieces gain most from a pool. None unless diagonals suit the matrix."""
    leaders = objective.ranking()[:_LEADERS]
    if not any(_is_diagonal(one, objective) for one in leaders):
        return None
    threads = "static" if leaders[0].parts[0].parallel else "one"
    long = pooled(space.build((("family", "diagonals"), ("threads", threads), ("vectors", "4"))), way)
    return prefetching(long) if objective.footprints[leaders[0]].bytes > _FAR else long


def _is_diagonal(schedule: Schedule, objective: Objective) -> bool:
    first = any(level.axis.kind == DIAGONAL for level in schedule.parts[0].levels)
    return first and _FILLS[0] < objective.footprints[schedule].first_fill < _FILLS[1]
