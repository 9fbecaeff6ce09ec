"""Measure generated patterns, fit each operation's model to them, and keep the fit if it chooses better."""

import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from waco.model import load_model
from waco.model.calibrated import calibration_file, calibration_folder
from waco.model.storage import SHIPPED, write_model
from waco.training.adapting import adapt, measured_error, regrets
from waco.training.examples import Example
from waco_kernels.errors import InputError
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import Target
from waco_suite.collect.contexts import Context
from waco_suite.collect.examples import Corpus, Division, usable
from waco_suite.collect.run import Request, collect
from waco_suite.corpus.suites import SUITES
from waco_suite.store.samples import read_samples
from waco_suite.workers.cluster import open_executor
from waco_suite.workers.progress import Progress

# Each operation's share of the time, and the widths that are drawn from.
_OPERATIONS = {
    "spmv": (3, ("spmv",)),
    "spmm": (4, ("spmm:8", "spmm:32", "spmm:64", "spmm:256", "spmm:256")),
    "sddmm": (2, ("sddmm:32", "sddmm:256", "sddmm:256")),
    "mttkrp": (1, ("mttkrp:16", "mttkrp:16", "mttkrp:32")),
}
_DTYPES = ("float32", "float32", "float64")
_NONZEROS = (20_000, 400_000)
_MEASURING = 0.8  # Of an operation's time. The rest is for reading the patterns again, and fitting.
_HELD_BACK, _FEWEST = 4, 8  # One pattern in so many, of at least so many.
_JUDGED = 4  # Choices. The first alone is too noisy a judge.


@dataclass(frozen=True)
class Verdict:
    """Regrets are of the first choice and of the first four, on the patterns that were held back."""

    operation: str
    patterns: int
    shipped_regrets: tuple[float, float] | None = None
    calibrated_regrets: tuple[float, float] | None = None
    file: str | None = None  # None where the shipped model stays.


def calibrate(target: Target, minutes: float, progress: Progress) -> list[Verdict]:
    calibration_folder(target).mkdir(parents=True, exist_ok=True)
    deadline, left = time.monotonic() + 60 * minutes, sum(share for share, _ in _OPERATIONS.values())
    verdicts = []
    for operation, (share, labels) in _OPERATIONS.items():
        seconds = _MEASURING * (deadline - time.monotonic()) * share / left
        left -= share
        contexts = tuple(Context(label, dtype, target) for label in labels for dtype in _DTYPES)
        verdicts.append(settle(operation, target, *_measure(operation, contexts, seconds, progress)))
    return verdicts


def _measure(
    operation: str, contexts: tuple[Context, ...], seconds: float, progress: Progress
) -> tuple[list[Example], dict]:
    sources = SUITES["varied" if Problem.parse(operation).order == 2 else "tensors-varied"]()
    request = Request(contexts, lambda: contexts, vary=True, minutes=seconds / 60, model=SHIPPED)
    request = replace(request, min_nnz=_NONZEROS[0], max_nnz=_NONZEROS[1])
    with tempfile.TemporaryDirectory() as folder, open_executor(None) as executor:
        tally = collect(sources, request, Path(folder), progress, executor, None)
        samples = read_samples([Path(folder)])
    if tally.problems and tally.failures == tally.samples:
        raise InputError(tally.problems[0])
    model, keys = load_model(operation), usable(samples)
    assert model is not None
    division = Division(samples, keys, [])
    return division.examples(keys, Corpus([]), model.architecture, lambda: None), division.provenance()


def settle(operation: str, target: Target, examples: Sequence[Example], provenance: dict) -> Verdict:
    """With too few patterns to judge by, an earlier calibration is left as it is.

    A fit that has proved itself is made again from all the patterns.
    """
    shipped, file = load_model(operation), calibration_file(operation, target)
    assert shipped is not None
    if len(examples) < _FEWEST:
        return Verdict(operation, len(examples), file=str(file) if file.is_file() else None)
    taught = [example for number, example in enumerate(examples) if number % _HELD_BACK]
    provenance = provenance | {"calibrated": f"{datetime.now(UTC):%Y-%m-%d}"}
    fitted = adapt(shipped, taught, provenance)
    before, after = (regrets(model, examples[::_HELD_BACK], _JUDGED) for model in (shipped, fitted))
    if is_better := after.sum() < before.sum():
        error = measured_error(fitted, examples[::_HELD_BACK])
        write_model(adapt(shipped, examples, provenance | {"error": error}), file)
    else:
        file.unlink(missing_ok=True)
    old, new = ((float(each[0]), float(each[-1])) for each in (before, after))
    return Verdict(operation, len(examples), old, new, str(file) if is_better else None)


def reset(target: Target) -> int:
    """Returns how many models were removed."""
    files = list(calibration_folder(target).glob("*.safetensors"))
    for file in files:
        file.unlink()
    return len(files)
