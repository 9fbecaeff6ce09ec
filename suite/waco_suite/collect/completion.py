"""Times for the choices that a pattern's samples left out, guessed from the patterns that resemble it."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from waco_kernels.space.knobs import Choice

_RANK, _ROUNDS = 6, 30
_HOPELESS = np.log(4)
_OFTEN = 0.1  # Of the patterns.

Times = Mapping[Choice, float]


def often_measured(cases: Sequence[Times]) -> list[Choice]:
    counts = Counter(choice for case in cases for choice in case)
    return [choice for choice, count in counts.items() if count >= _OFTEN * len(cases)]


def log_slowdowns(cases: Sequence[Times], choices: Sequence[Choice]) -> np.ndarray:
    """For each case and choice, the log of its time over the case's best. Gaps are filled at low rank."""
    logs = np.log([[case.get(choice, np.nan) / min(case.values()) for choice in choices] for case in cases])
    missing, logs = np.isnan(logs), np.minimum(logs, _HOPELESS)
    means = np.nansum(logs, axis=0) / np.maximum(1, (~missing).sum(axis=0))
    filled = np.where(missing, means, logs)
    for _ in range(_ROUNDS):
        left, sizes, right = np.linalg.svd(filled - means, full_matrices=False)
        # Shrinking by the first size left out keeps the guesses near the means where the evidence is thin.
        kept = sizes[:_RANK] - sizes[min(_RANK, len(sizes) - 1)]
        filled = np.where(
            missing, np.clip(means + left[:, :_RANK] * kept @ right[:_RANK], 0, _HOPELESS), logs
        )
    return filled
