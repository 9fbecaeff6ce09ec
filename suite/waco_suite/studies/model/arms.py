"""Training several arms of a cost model alike, and the table that compares them."""

from collections.abc import Iterable, Mapping
from functools import partial
from statistics import fmean
from typing import Annotated

from waco_suite.options import count
from waco_suite.report.document import Table
from waco_suite.report.studies import Chart
from waco_suite.report.units import spread
from waco_suite.store.studies import Row, Study, grouped
from waco_suite.studies.model.dataset import Dataset
from waco_suite.workers.recorder import Recorder, Session

Patterns = Annotated[int, count("The most patterns to learn from.", least=2)]
Steps = Annotated[int | None, count("Steps for each network. By default, one a pattern in each epoch.")]
_FIGURES = {"hinge": "ranking loss", "misordered": "pairs misordered"}
_FIGURES |= {"first": "speed of the first choice", "five": "of the best of five"}
METHOD = (
    "Every arm gets the same samples, epochs and seeds, and is judged after its last epoch on validation "
    "patterns. Speeds are shares of the best sampled schedule of a pattern. Brackets give the range over "
    "seeds."
)


def train(
    session: Session,
    name: str,
    data: Dataset,
    arms: Mapping[str, Row],
    epochs: int,
    seeds: int,
    processes: int,
    **recorded: object,
) -> Study:
    recorder = Recorder(session, name, data.describe() | {"epochs": epochs, "seeds": seeds, **recorded})
    cells = {
        f"{arm}, seed {seed}": partial(_train, arm, data, epochs, seed, settings)
        for arm, settings in arms.items()
        for seed in range(seeds)
    }
    recorder.compute(cells, processes)
    return recorder.finish()


def _train(arm: str, data: Dataset, epochs: int, seed: int, settings: Row) -> list[Row]:
    from waco_suite.studies.model import learning

    fit = learning.train_trees if "statistics" in settings else learning.train_network
    return [{"kind": "arm", "arm": arm, "seed": seed, **row} for row in fit(data, epochs, seed, **settings)]


def table(study: Study, order: Iterable[str], *, hinge: bool) -> Table:
    columns = {key: title for key, title in _FIGURES.items() if hinge or key != "hinge"}

    def cell(group: list[Row], key: str) -> str:
        show = "{:.3f}" if key == "hinge" else "{:.1%}"
        return spread((row[key] for row in group if key in row), show.format)

    operations = grouped([{"op": "spmm", **row} for row in study.rows("arm")], "op")
    rows = [
        [operation, arm, *(cell(group, key) for key in columns)]
        for operation, found in operations.items()
        for arm, group in grouped(found, "arm", order).items()
    ]
    return Table("On the validation patterns", ["operation", "arm", *columns.values()], rows)


def chart(study: Study, order: Iterable[str], key: str, label: str) -> Chart:
    groups = grouped(study.rows("arm"), "arm", order)
    points = [
        (arm, fmean(row[key] for row in rows))
        for arm, group in groups.items()
        for rows in grouped(group, "seed").values()
        if key in rows[0]
    ]
    return Chart("Measured here", "", label, {"": points})
