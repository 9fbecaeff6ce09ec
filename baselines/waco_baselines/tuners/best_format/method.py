"""BestFormat as a method."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from waco_baselines.common.tuning import from_tuning
from waco_baselines.method import Prepared
from waco_kernels.errors import InputError
from waco_kernels.notation.problem import Problem
from waco_kernels.phases import Phases
from waco_kernels.runtime.target import Target
from waco_kernels.space.families.plain import plain_schedule
from waco_kernels.space.knobs import Choice
from waco_kernels.space.space import Space
from waco_kernels.tensor.sparse import Sparse


@dataclass(frozen=True)
class BestFormat:
    model: Path | None = None
    name = "best-format"
    description = "A reimplementation of BestFormat: a trained classifier picks one of five formats"
    peer = False

    def supports(self, problem: Problem) -> bool:
        return problem.name is not None

    def prepare(self, sparse: Sparse, problem: Problem, target: Target) -> Prepared:
        from waco.search.tuning import conclude
        from waco_baselines.tuners.best_format.classifier import FILE_NAME, SHIPPED

        # One option serves several methods, and may be meant for another alone.
        file = self.model / FILE_NAME if self.model and (self.model / FILE_NAME).is_file() else SHIPPED
        phases, space = Phases(), Space(sparse, problem, target)
        with phases("feature"):
            ranked = map(space.build, ranked_formats(sparse, problem, target, file))
        with phases("pack"):
            schedule = next(filter(space.admits, ranked), plain_schedule(problem, target.threads > 1))
        notes = {
            "classifier": hashlib.sha256(file.read_bytes()).hexdigest(),
            "reimplementation": "of BestFormat, with a forest of trees where the paper has a CNN",
        }
        return from_tuning(conclude(sparse, problem, target, schedule, phases), target, notes)


def ranked_formats(
    sparse: Sparse, problem: Problem, target: Target, file: Path | None = None
) -> list[Choice]:
    """The likeliest to be fastest first."""
    from waco_baselines.tuners.best_format.classifier import FILE_NAME, SHIPPED, read_classifiers
    from waco_baselines.tuners.best_format.features import features, pattern_features

    if (classifier := read_classifiers(file or SHIPPED).get(str(problem.name))) is None:
        raise InputError(f"{FILE_NAME} has no classifier for {problem.name}")
    known = features(pattern_features(sparse), problem, target.threads, target.unit.bytes)
    return [classifier.formats[number] for number in classifier.ranking(known)]
