"""What a stored transfer study shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean, geometric_mean

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from waco_suite.analysis import statistics
from waco_suite.report.document import Drawing, Section, Table
from waco_suite.report.figures import look, shared_legend
from waco_suite.report.paper import TRANSFER
from waco_suite.report.studies import study_section
from waco_suite.report.units import spread
from waco_suite.store.studies import Row, Study, grouped
from waco_suite.transfer.runs import AGAIN, BEST, EMULATION, RANDOM, REAL, REPEAT

_LEAST_LOSS = 0.01
_UNREAD_MARK = "*"
_percent = "{:.1%}".format
_PAPER = Table(
    "The paper's Table 7, spmm:256 on two real CPUs: speedup over FixedCSR, of the best of ten",
    ("trained on", *(f"run on {cpu}" for cpu in TRANSFER)),
    [(cpu, *(f"{row[place]:.2f}" for row in TRANSFER.values())) for place, cpu in enumerate(TRANSFER)],
)


@dataclass(frozen=True)
class _Recovery:
    """Regrets, one for each seed: after fine-tuning on each number of matrices, and of the native model."""

    label: str
    tuned: dict[int, list[float]]
    native: list[float]
    same_target: bool

    @property
    def shares(self) -> dict[int, float]:
        """Of the excess regret, won back. None of what is noise: a repeat's, or within the seeds' range."""
        before, native = fmean(self.tuned[0]), fmean(self.native)
        if self.same_target or before - native < _LEAST_LOSS or min(self.tuned[0]) <= max(self.native):
            return {}
        return {count: (before - fmean(after)) / (before - native) for count, after in self.tuned.items()}


class _Operation:
    def __init__(self, study: Study, about: Row) -> None:
        self.op, self.about, self.counts = about["op"], about, study.settings["finetune"]
        self.targets = study.rows("target")
        self.labels = {one["name"]: "{name} ({role})".format(**one) for one in self.targets}
        self.labels |= {one["name"]: one["name"] for one in self.targets if one["role"] == REAL}
        for name in _unread(self.targets) if self.op.startswith("spmm") else ():
            self.labels[name] += _UNREAD_MARK
        self._models, self._controls, self._ready = (
            [row for row in study.rows(kind) if row["op"] == self.op]
            for kind in ("model", "control", "ready")
        )

    def models(self, source: str, target: str, count: int = 0) -> list[Row]:
        key = (source, target, count)
        return [row for row in self._models if (row["source"], row["target"], row["finetune"]) == key]

    def regrets(self, source: str, target: str, count: int = 0) -> list[float]:
        return [row["regret"] for row in self.models(source, target, count)]

    def recoveries(self) -> list[_Recovery]:
        found = []
        for source in (one["name"] for one in self.targets if one["role"] == REAL):
            for (target, label), about in zip(self.labels.items(), self.targets, strict=True):
                tuned = {count: self.regrets(source, target, count) for count in self.counts}
                if target != source and (native := self.regrets(target, target)) and all(tuned.values()):
                    is_repeat = about["role"] == REPEAT and about["of"] == source
                    found.append(_Recovery(f"{self.labels[source]} → {label}", tuned, native, is_repeat))
        return found

    def crossed(self) -> Table:
        def cell(rows: list[Row]) -> str:
            return f"{self._speedup(rows).mean:.2f} / {_mean(rows, 'best_of_ten'):.2f}" if rows else "–"

        title = f"{self.op}: speedup over FixedCSR, of the first choice / of the best of ten"
        rows = [
            (label, *(cell(self.models(one, on)) for on in self.labels)) for one, label in self.labels.items()
        ]
        return Table(title, ("trained on", *(f"run on {label}" for label in self.labels.values())), rows)

    def losses(self) -> Table:
        lost = {(row["model"], row["target"]): row["regret"] for row in self._ready}
        lost |= {
            (row["control"], row["target"]): row["regret"] for row in self._controls if row["control"] != BEST
        }
        rows = [
            (chooser, *(_percent(lost[chooser, on]) if (chooser, on) in lost else "–" for on in self.labels))
            for chooser in dict.fromkeys(chooser for chooser, _ in lost)
        ]
        title = f"{self.op}: the share of each target's best speed that a chosen schedule loses there"
        return Table(title, ("chosen by", *(f"run on {label}" for label in self.labels.values())), rows)

    def details(self) -> Table:
        lines = []
        for target, label in self.labels.items():
            rankings = {"model trained natively": self.models(target, target)}
            rankings |= {f"model of {one}": self.models(one, target) for one in self.labels if one != target}
            rankings |= {row["model"]: [row] for row in self._ready if row["target"] == target}
            controls = (row for row in self._controls if row["target"] == target)
            rankings |= grouped(controls, "control", (RANDOM, AGAIN, BEST))
            lines += [(label, name, *self._figures(rows)) for name, rows in rankings.items() if rows]
        header = ("GFLOP/s", "speedup (95%)", "best of ten", "regret", "top-10 hits", "rank correlation")
        return Table(f"{self.op}: every ranking on every target", ("run on", "ranked by", *header), lines)

    def fine_tuning(self) -> Table:
        def cell(one: _Recovery, count: int) -> str:
            share = f"; {one.shares[count]:.0%} won back" if count and one.shares else ""
            return spread(one.tuned[count], _percent) + share

        header = ("trained on → run on", *(f"{count} matrices" for count in self.counts), "trained natively")
        rows = [
            (one.label, *(cell(one, count) for count in self.counts), spread(one.native, _percent))
            for one in self.recoveries()
        ]
        return Table(f"{self.op}: regret after fine-tuning on matrices of the target", header, rows)

    def _speedup(self, rows: Sequence[Row]) -> statistics.Estimate:
        by_matrix = zip(*(row["speedups"] for row in rows), strict=True)
        return statistics.geometric_mean([*map(geometric_mean, by_matrix)], self.about["families"])

    def _figures(self, rows: Sequence[Row]) -> tuple[str, ...]:
        speedup = self._speedup(rows)
        return (
            f"{_mean(rows, 'gflops'):.1f}",
            f"{speedup.mean:.2f}" + (f" ({speedup.low:.2f} to {speedup.high:.2f})" if speedup.low else ""),
            f"{_mean(rows, 'best_of_ten'):.2f}",
            spread((row["regret"] for row in rows), _percent),
            f"{fmean(row['hit'] for row in rows):.0%}",
            f"{fmean(row['correlation'] for row in rows):z.2f}",
        )


def present(study: Study) -> Section:
    targets = study.rows("target")
    operations = [_Operation(study, about) for about in study.rows("operation")]
    if not targets or not operations:
        raise KeyError("targets")
    about, tables = operations[0].about, [_targets(targets)]
    for one in operations:
        tables += [one.losses(), one.crossed(), *([_PAPER] if one.op.startswith("spmm") else [])]
    tables += [] if _PAPER in tables else [_PAPER]
    tables += [one.fine_tuning() for one in operations] + [one.details() for one in operations]
    height = min(6.5, 1.6 + 0.28 * len(targets))
    drawings = [Drawing("Regret of the first choice", partial(_draw_regrets, operations), height)]
    for one in filter(_Operation.recoveries, operations):
        drawings.append(Drawing(f"{one.op}: what fine-tuning wins back", partial(_draw_recoveries, one), 2.2))
    return study_section(
        "Transfer between targets",
        f"{_scope(targets)} Each model learns from {about['taught']} generated matrices timed on one target. "
        f"It then ranks {about['schedules']} schedules on each of {len(about['families'])} "
        f"{'given matrices' if about.get('own') else 'matrices of other families'}, timed on every target. "
        "Regret is the share of the best measured speed that the first "
        "choice loses, and a top-10 hit has the best schedule among the first ten. Speedups have an interval "
        "over families, and regrets their range over the seeds. Ranking by a second measurement of the same "
        "target shows what noise alone loses.",
        tables,
        drawings,
        "In the paper, a model from the other CPU keeps under half of the gain over FixedCSR. It searches a "
        "whole space, on real matrices. Ten finalists are a large part of our pool, so here the first choice "
        "is the stricter test.",
    )


def _scope(targets: Sequence[Row]) -> str:
    cpus = len({(one["cpu"], one["generation"]) for one in targets})
    scope = f"{cpus} real CPUs were measured."
    if cpus == 1:
        scope = "Only one real CPU was measured, so transfer between machines is unmeasured."
    if any(one["role"] == EMULATION for one in targets):
        scope += " An emulation is the same CPU with another vector unit, compiler or thread limit."
    if _unread(targets):
        scope += (
            f" Runs marked {_UNREAD_MARK} timed SpMM without reading its result, which flatters streaming "
            "stores. So their losses against the others are not the CPUs' alone."
        )
    return scope


def _unread(targets: Sequence[Row]) -> list[str]:
    """The runs that timed SpMM as version 1 did, if others didn't."""
    names = [one["name"] for one in targets if one.get("result_unread")]
    return names if len(names) < len(targets) else []


def _role(target: Row) -> str:
    if target["role"] == REPEAT:
        return f"repeat of {target['of']}"
    role = REAL if target["role"] == REAL else f"emulation on {target['of']}"
    return role + (f", held to {' and '.join(target['departures'])}" if target["departures"] else "")


def _targets(targets: Sequence[Row]) -> Table:
    columns = ("cpu", "vector_unit", "compiler_version", "threads")
    return Table(
        f"Targets. {_scope(targets)}",
        ("run", "what it is", "CPU", "vector unit", "compiler", "threads"),
        [(one["name"], _role(one), *(str(one[key]) for key in columns)) for one in targets],
    )


def _mean(rows: Sequence[Row], field: str) -> float:
    return geometric_mean(row[field] for row in rows)


def _draw_regrets(operations: Sequence[_Operation], figure: Figure) -> None:
    for place, one in enumerate(operations, start=1):
        axes, nothing = figure.add_subplot(1, len(operations), place), [float("nan")]
        grid = [[fmean(one.regrets(source, on) or nothing) for on in one.labels] for source in one.labels]
        # The shades stop short of the darkest, so that black figures can be read on all.
        axes.imshow(grid, "Oranges", vmin=0, vmax=1.6 * np.nan_to_num(grid).max() or 1, aspect="auto")
        for (row, column), regret in np.ndenumerate(grid):
            axes.text(column, row, "" if np.isnan(regret) else f"{regret:.1%}", ha="center", va="center")
        labels = [label.replace(" (", "\n(") for label in one.labels.values()]
        axes.set_xticks(range(len(labels)), labels, rotation=90)
        axes.set_yticks(range(len(labels)), labels if place == 1 else [""] * len(labels))
        axes.set(title=one.op, xlabel="run on", ylabel="trained on" * (place == 1))
        axes.grid(False)


def _draw_recoveries(operation: _Operation, figure: Figure) -> None:
    regret, share = figure.subplots(1, 2)
    recoveries, places = operation.recoveries(), range(len(operation.counts))
    for number, one in enumerate(recoveries):
        seeds, line = one.tuned.values(), look(number) | {"linestyle": "-"}
        colour = line["color"]
        regret.plot(places, [*map(fmean, seeds)], label=one.label, **line)
        regret.fill_between(places, [*map(min, seeds)], [*map(max, seeds)], color=colour, alpha=0.12, lw=0)
        regret.plot(
            [places[0], places[-1]], [fmean(one.native)] * 2, **line | {"linestyle": "--", "mfc": "white"}
        )
        if one.shares:
            share.plot(places, list(one.shares.values()), **line)
    if not share.lines:
        share.text(0.5, 0.5, "No loss is clear of the seeds' range.", ha="center", transform=share.transAxes)
    share.axhline(1, color="grey", linestyle="--", linewidth=1)
    regret.set(title="Regret; dashed: trained natively", ylim=(0, None))
    share.set_title("Share won back of a clear loss")
    share.set_ylim(min(0, share.get_ylim()[0]), None)
    for axes in (regret, share):
        axes.set_xticks(places, [*map(str, operation.counts)])
        axes.set_xlabel("matrices of the target fine-tuned on")
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    shared_legend(figure)
