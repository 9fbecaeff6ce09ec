"""A pattern that is named but not yet loaded."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from waco_kernels.tensor.sparse import Sparse


@dataclass(frozen=True)
class Source:
    """Small and picklable, so that only the worker that needs the pattern holds it.

    Related patterns share a `family`. A file's `order` is only what its name suggests. `kind` is the kind
    of problem, or "" if that is unknown. `pinned_hash` is what a pinned list expects of the pattern.

    `download` is None unless the pattern comes from the collection. Call `download_missing` before starting
    workers, so that none of them spends its time limit on the network.
    """

    name: str
    family: str
    load: Callable[[], Sparse] = field(compare=False, repr=False)
    order: int = 2
    split: str | None = None
    generated: bool = False
    credit: str = ""
    kind: str = ""
    pinned_hash: str = ""
    download: Callable[[], object] | None = field(default=None, compare=False, repr=False)
    original: str = ""  # Of a renumbered pattern: the name of the one that it was made from, and how.
    ordering: str = ""

    def warning(self, pattern_hash: str) -> str:
        """What a run records of a download that `waco fetch --accept` took in place of the pinned pattern.

        `pattern_hash` is "" if no pattern was loaded.
        """
        if self.pinned_hash and pattern_hash not in ("", self.pinned_hash):
            return (
                f"{self.name} has the pattern hash {pattern_hash[:12]}, not the pinned "
                f"{self.pinned_hash[:12]}, so its times may not compare with other runs'"
            )
        return ""


def download_missing(sources: Iterable[Source]) -> None:
    """Check the cache, and download what it lacks, with progress on stderr. A failure is an `InputError`."""
    for source in sources:
        if source.download:
            source.download()
