"""Is it better to learn the order of schedules than their times?"""

from waco_suite import options
from waco_suite.collect.examples import Corpus
from waco_suite.report.document import Section
from waco_suite.report.studies import study_section
from waco_suite.store.studies import Study
from waco_suite.studies.model import arms, dataset
from waco_suite.workers.recorder import Session

_LOSSES = {
    "focused regression": "focused",
    "weighted ranking": "weighted",
    "ranking": "hinge",
    "regression": "regression",
    "relative regression": "relative",
}


def run(
    session: Session,
    samples: options.Samples,
    corpus: options.Corpus = None,
    patterns: arms.Patterns = 100,
    epochs: options.Epochs = 10,
    seeds: options.Seeds = 3,
    processes: options.Processes = 2,
) -> Study:
    """Ranking against regression."""
    options.require("this study", "studies", "torch")
    data = dataset.load(samples, Corpus(corpus or []), dataset.NO_WACONET, patterns, None, session.progress)
    settings = {arm: {"loss": loss, "extractor": "none"} for arm, loss in _LOSSES.items()}
    return arms.train(session, "loss", data, settings, epochs, seeds, processes)


def present(study: Study) -> Section:
    return study_section(
        "Ranking against regression",
        "The tuner's network under several losses. Ranking is the paper's hinge over all pairs, and weighted "
        "ranking weighs pairs of fast schedules most. Regression is the squared error of the log time, and "
        "relative regression that of the log time over the pattern's best. The tuner's is focused "
        "regression: the absolute error, up to a constant, among schedules that are fast or believed to be. "
        f"{arms.METHOD}",
        [arms.table(study, _LOSSES, hinge=False)],
        [
            arms.chart(study, _LOSSES, "misordered", "share of pairs misordered"),
            arms.chart(study, _LOSSES, "first", "speed of the first choice"),
        ],
        "The paper trains with the ranking loss. We know of no figure of its that compares it with "
        "regression.",
    )
