"""The Stardust study's tables and figure. Every column says whether it is modelled, measured or quoted."""

from collections.abc import Iterator, Sequence
from functools import partial
from statistics import fmean, geometric_mean
from typing import TYPE_CHECKING

from waco_suite.report import units
from waco_suite.report.document import Drawing, Section, Table
from waco_suite.report.studies import study_section
from waco_suite.store.studies import Row, Study, grouped
from waco_suite.studies.stardust.kernels import KERNELS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# For each kernel: our DDR4 ratio, the paper's, our ideal ratio and the paper's.
Ratios = dict[str, tuple[float, float, float, float]]

_UNITS = ("compute", "memory", "controllers", "shuffle")
# A row's errors, by what the fit did not see. A stored study has some of them.
_UNSEEN = {
    "error": "nothing: as shipped",
    "left_out": "the row",
    "without_parallel": "its degree of parallelism",
    "without_kernel": "its kernel",
}


def present(study: Study) -> Section:
    models = grouped(study.rows("model"), "kernel", KERNELS)
    ratios, tables = _ratios(study.rows("model")), []
    if models:
        tables.append(_beside_paper("as geometric means over the data", ratios))
        generated = [row for row in study.rows("model") if not row.get("given")]
        if study.settings.get("stand_ins") and generated:
            tables.append(_beside_paper("on the generated data alone", _ratios(generated)))
        tables += [_units(models), _times(models, study), *_cycles(study)]
    return study_section(
        "Stardust on a model of Capstan",
        "Each kernel is compiled with the paper's outer parallelism, and its program is interpreted: the "
        "values are checked, and the cycles are counted on the way. The model is not cycle-accurate, and its "
        "times assume a 1 GHz clock. Data called a stand-in is generated with about the shape and nonzeros "
        "of the paper's, but not its pattern. Measured times are this machine's, in float32 with a warm "
        "cache, each checked against float64 first.",
        tables,
        [Drawing("Time relative to HBM2E: modelled here, and in the paper", partial(_draw, ratios), 2.8)]
        if ratios
        else [],
        "The paper's figures are those of Hsu and others (CGO 2025), from their own simulator on their data, "
        "at dense widths that we don't know, so the ratios compare two models and no hardware. Its speedups "
        "over a CPU and a GPU rest on one cold-cache run and on dense GPU outputs, and are left out.",
    )


def _ratio(rows: Sequence[Row], memory: str) -> float:
    return geometric_mean(row["seconds"][memory] / row["seconds"]["hbm2e"] for row in rows)


def _ratios(models: Sequence[Row]) -> Ratios:
    return {
        name: (_ratio(rows, "ddr4"), KERNELS[name].ddr4, _ratio(rows, "ideal"), KERNELS[name].ideal)
        for name, rows in grouped(models, "kernel", KERNELS).items()
    }


def _beside_paper(data: str, ratios: Ratios) -> Table:
    means = tuple(map(geometric_mean, zip(*ratios.values(), strict=True)))
    table = []
    for name, each in [*ratios.items(), ("geometric mean", means)]:
        off = max(max(pair) / min(pair) for pair in (each[:2], each[2:]))
        table.append([name, *map(units.ratio, (*each, off))])
    header = ["kernel", "DDR4, modelled", "DDR4, paper", "ideal, modelled", "ideal, paper", "off by at most"]
    return Table(f"Time relative to HBM2E, {data}", header, table)


def _units(models: dict[str, list[Row]]) -> Table:
    table = []
    for name, rows in models.items():
        ours = map(max, zip(*(row["units"] for row in rows), strict=True))
        pairs = (f"{own} / {theirs}" for own, theirs in zip(ours, KERNELS[name].units, strict=True))
        added = filter(None, dict.fromkeys(row["schedule"].partition("; ")[2] for row in rows))
        table.append([name, str(KERNELS[name].parallel), *pairs, " or ".join(added) or units.MISSING])
    header = ["kernel", "outer parallelism", *_UNITS, "added to make it fit"]
    return Table("Units: modelled (the most over the data) / the paper's", header, table)


def _times(models: dict[str, list[Row]], study: Study) -> Table:
    measured = {(row["kernel"], row["data"]): row for row in study.rows("measured")}
    table = []
    for name, rows in models.items():
        for row in rows:
            here = measured.get((name, row["data"]), {"method": "not measured", "seconds": None})
            modelled = (units.duration(row["seconds"][memory]) for memory in ("hbm2e", "ddr4"))
            about = [f"{name}, {row['data']}", units.count(row["nnz"])]
            table.append([*about, *modelled, row["bound"], units.duration(here["seconds"]), here["method"]])
    header = ["kernel and data", "nonzeros", "HBM2E, modelled", "DDR4, modelled", "HBM2E is bound by"]
    header += ["CPU, measured", "CPU kernel"]
    return Table("Modelled time on Capstan, and measured time on this machine", header, table)


def _cycles(study: Study) -> Iterator[Table]:
    if not (rows := study.rows("cycles")):
        return
    table = []
    for field, unseen in _UNSEEN.items():
        for name, group in [*grouped(rows, "kernel").items(), ("all", rows)]:
            if errors := [abs(row[field]) for row in group if row.get(field) is not None]:
                table.append([unseen, name, str(len(errors)), f"{fmean(errors):.1%}", f"{max(errors):.1%}"])
    header = ["left out of the fit", "kernel", "rows", "mean", "worst"]
    yield Table("Error against published cycles", header, table)
    fits = [[row["which"], *(f"{each:.1f}" for each in row["cycles"])] for row in study.rows("latencies")]
    yield Table("The fitted latencies, in cycles", ["", "step", "shuffle", "bank wait"], fits)


def _draw(ratios: Ratios, figure: "Figure") -> None:
    places = range(len(ratios))
    for panel, title in enumerate(("With DDR4", "With an ideal memory and network")):
        axes = figure.add_subplot(1, 2, panel + 1)
        for side, (label, colour) in enumerate((("modelled here", "C0"), ("the paper", "0.75"))):
            heights = [each[2 * panel + side] for each in ratios.values()]
            axes.barh([place + 0.4 * side - 0.2 for place in places], heights, 0.4, label=label, color=colour)
        axes.set_yticks(places, list(ratios))
        axes.invert_yaxis()
        axes.set(title=title, xlabel="time, relative to HBM2E")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
