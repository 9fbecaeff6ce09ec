"""Has the network stopped learning, and would more patterns help?

The statistics and WACONet each learn from a sixteenth, a quarter and all of the patterns, for the same number
of passes, with the tuner's loss.
"""

from statistics import fmean

from waco.model.architecture import Architecture
from waco_suite import options
from waco_suite.collect.examples import Corpus
from waco_suite.report.document import Section
from waco_suite.report.studies import Chart, study_section
from waco_suite.store.studies import Study, grouped
from waco_suite.studies.model import arms, dataset
from waco_suite.studies.model.extractors import NETWORKS
from waco_suite.workers.recorder import Session

_VIEWS, _DIVISORS = ("WACONet", "statistics"), (1, 4, 16)


def run(
    session: Session,
    samples: options.Samples,
    corpus: options.Corpus = None,
    patterns: arms.Patterns = 1000,
    max_nnz: options.MaxNnz = None,
    epochs: options.Epochs = 20,
    processes: options.Processes = 2,
) -> Study:
    """Learning curves over steps and over the amount of data."""
    options.require("this study", "studies", "torch")
    data = dataset.load(samples, Corpus(corpus or []), Architecture(), patterns, max_nnz, session.progress)
    settings = {
        f"{view}, {count} patterns": {"loss": "focused", "patterns": count, "steps": count * epochs}
        | dict(zip(("extractor", "inputs"), NETWORKS[view], strict=True))
        for divisor in _DIVISORS
        for view in _VIEWS
        if (count := len(data.taught) // divisor)
    }
    return arms.train(session, "curves", data, settings, epochs, 1, processes)


def present(study: Study) -> Section:
    groups, everything = grouped(study.rows("arm"), "arm"), study.settings["training patterns"]
    over_steps: dict[str, list[tuple[float, float]]] = {}
    over_data: dict[str, list[tuple[float, float]]] = {}
    for arm, rows in groups.items():
        view, count = arm.removesuffix(" patterns").split(", ")
        by_epoch = zip(*(row["curve"] for row in rows), strict=True)
        curve = [(points[0][0], fmean(loss for _, loss in points)) for points in by_epoch]
        over_data.setdefault(view, []).append((int(count), curve[-1][1]))
        if int(count) == everything:
            over_steps[view] = curve
    return study_section(
        "Learning curves",
        "One network serves the operations, with a head for each, and a step reads one whole pattern. The "
        "loss is the error of the log time among fast schedules, averaged over the operations. The learning "
        f"rate falls to nothing at the last step. {arms.METHOD}",
        [
            arms.table(
                study, sorted(groups, key=lambda arm: (arm.partition(",")[0], len(arm), arm)), hinge=False
            )
        ],
        [
            Chart("With all the patterns", "steps", "validation loss", over_steps, 2),
            Chart("After the last step", "patterns", "validation loss", over_data, 2),
        ],
    )
