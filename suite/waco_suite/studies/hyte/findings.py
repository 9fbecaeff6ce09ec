"""The HYTE study's main tables and figures."""

from collections.abc import Iterator, Sequence
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING

from waco_accelerators.hyte.machine import WORD_BYTES
from waco_suite.analysis.statistics import TIE, geometric_mean
from waco_suite.report import units
from waco_suite.report.document import Drawing, Section, Table
from waco_suite.report.studies import study_section
from waco_suite.store.studies import Row, Study
from waco_suite.studies.hyte import growth, variants
from waco_suite.studies.hyte.cases import COUNTS, TILERS, error, results
from waco_suite.studies.hyte.tiles import pictures

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PAPER = {"hyte-static": "1.15×", "static-opt": "level", "tailors": "7.4×", "drt": "3.9×", "harp": "5.2×"}
_COUNT_NAMES = ("multiplies", "output nonzeros", "output nonzeros under k-tiling")
_PHASES = {
    "preload": "preloading B",
    "multiplying": "multiplying",
    "waiting_for_dram": "DRAM",
    "waiting_for_sram": "SRAM",
    "drain": "draining C",
    "merge": "merging C",
}
_MOST_IN_DETAIL = 4
_TUNERS = {  # By the stored model version.
    1: "compares the cycles that hit rates imply",
    2: "counts the micro-tiles ahead, free of charge as DRT does, and prices cuts in cycles",
}


def present(study: Study) -> Section:
    rows = results(study)
    tables = [table for row in rows for table in _detail(row)] if len(rows) <= _MOST_IN_DETAIL else []
    if len(rows) == 1:
        tables.append(_counts(rows[0]))
    elif rows:
        tables = [_speedups(rows), _errors(rows), _metadata(rows), *tables]
    tables += variants.tables(study, rows)
    tables += [growth.table(timed)] if (timed := study.rows("growth")) else []
    tables += _matrices(rows) if len(rows) > 1 else []
    judged = [row for row in rows if row["cycles"]["static-opt"]]
    drawn = [Drawing(_scatter_title(judged), partial(_draw, judged))] if len(judged) > _MOST_IN_DETAIL else []
    return study_section(
        "HYTE on a modelled accelerator",
        method(study),
        tables,
        drawn + pictures(rows),
        "The paper's figures (ISCA 2025) are for 18 matrices of 1.5 to 25 million nonzeros and a 4 MB "
        "buffer, without the time to schedule. Its released simulator runs DRT and HARP as static tilings, "
        "where ours fit each tile exactly, as the paper's text defines them.",
    )


def record(study: Study) -> Row:
    """Of a lone matrix, or else of each, with HYTE's speedups as geometric means and the mean errors."""
    rows = [{name: value for name, value in row.items() if name != "picture"} for row in results(study)]
    if len(rows) == 1 and not any(key.startswith("tilers") for key in study.failures):
        return rows[0]
    speedups = {name: geometric_mean(*_ratios(rows, name)).mean for name in _rivals(rows)}
    errors = {count: fmean(abs(error(row["estimates"], row, count)) for row in rows) for count in COUNTS}
    return {"summary": {"speedups": speedups, "errors": errors}, "matrices": rows}


def method(study: Study) -> str:
    settings, rows = study.settings, results(study)
    text = (
        f"All cycles and traffic are modelled, for {settings['processing_elements']} processing elements at "
        f"1 GHz, a buffer of {units.size(settings['buffer_bytes'])} and {settings['bandwidth']:g} GB/s of "
        "DRAM. One simulator counts the traffic of every tiler's tiles. Tailors, DRT and HARP are "
        "reimplemented from the HYTE paper's definitions. Static-Opt is the best of HYTE's static schemes."
    )
    if ratio := settings.get("B / buffer, at least"):
        sizes = sorted(row["buffer_bytes"] for row in rows)
        text += f" The buffer is shrunk for each matrix until B is at least {ratio} times as large"
        text += f", to between {units.size(sizes[0])} and {units.size(sizes[-1])}." if sizes else "."
    if settings["rules"] == "refined":
        text += (
            " Our HYTE refines the paper's rules in three ways: its sample is spread over fibres of every "
            "length, its cost model counts how full the tiles are, and its tuner "
            f"{_TUNERS[settings['model version']]}."
        )
    if study.rows("start"):
        text += (
            " The paper's start is the scheme that the paper's sample and average tiles choose. The bound "
            "holds for any tiling with that scheme's loop order and shares whose panels along k are aligned "
            "powers of two, and need not be attainable. The ablation and the sensitivities leave out "
            f"matrices of over {variants.MOST_NONZEROS:,} nonzeros."
        )
    if generated := sum(row["generated"] for row in rows):
        text += f" Generated patterns: {generated} of {len(rows)}."
    if credits := sorted({row["credit"] for row in rows} - {""}):
        text += f" Patterns: {'; '.join(credits)}."
    return " ".join([text, *(f"{row['warning']}." for row in rows if row["warning"])])


def _rivals(rows: Sequence[Row]) -> list[str]:
    return [name for name in _PAPER if any(row["cycles"][name] for row in rows)]


def _ratios(rows: Sequence[Row], name: str) -> tuple[list[float], list[str]]:
    """HYTE's speedup over a tiler, and the family, for each matrix that has both."""
    known = [row for row in rows if row["cycles"][name]]
    return [row["cycles"][name] / row["cycles"]["hyte"] for row in known], [row["family"] for row in known]


def _speedups(rows: Sequence[Row]) -> Table:
    table = []
    for name in _rivals(rows):
        ratios, families = _ratios(rows, name)
        mean = geometric_mean(ratios, families)
        spread = (units.interval(mean.low, mean.high), units.ratio(min(ratios)), units.ratio(max(ratios)))
        won, lost = sum(ratio > TIE for ratio in ratios), sum(ratio < 1 / TIE for ratio in ratios)
        wins = f"{won} / {len(ratios) - won - lost} / {lost}"
        table.append([TILERS[name], units.ratio(mean.mean), *spread, wins, _PAPER[name]])
    header = ["over", "speedup", "95% interval", "worst", "best", f"ahead / within {TIE - 1:.0%} / behind"]
    return Table("HYTE's speedup in modelled cycles (geometric mean)", [*header, "the paper"], table)


def _errors(rows: Sequence[Row]) -> Table:
    errors = {
        name: [abs(error(row["estimates"], row, count)) for row in rows]
        for name, count in zip(_COUNT_NAMES, COUNTS, strict=True)
    }
    errors["cycles, by the cost model"] = [
        abs(row["predicted_cycles"] / row["cycles"]["hyte-static"] - 1) for row in rows
    ]
    table = [[name, f"{fmean(each):.1%}", f"{max(each):.1%}"] for name, each in errors.items()]
    table.append(["the paper's error against its simulator", "15%", "43%"])
    return Table("Error of the scheduler's estimates", ["estimate", "mean", "worst"], table)


def _metadata_share(tiler: Row) -> float:
    traffic = tiler["traffic"]
    return traffic["metadata"] / max(1, traffic["dram_a"] + traffic["dram_b"] + traffic["dram_c"])


def _metadata(rows: Sequence[Row]) -> Table:
    table = []
    for name in ["hyte", *_rivals(rows)]:
        shares = [_metadata_share(row["tilers"][name]) for row in rows if name in row["tilers"]]
        ratios = [share / (1 - share) for share in shares]
        to_data = (f"{each(ratios):.2f}" for each in (fmean, min, max))
        table.append([TILERS[name], f"{fmean(shares):.1%}", f"{max(shares):.1%}", *to_data])
    table.append(["HYTE, in the paper", units.MISSING, units.MISSING, "0.27", "< 0.02", "3.2"])
    header = ["tiler", "mean share", "largest share", "metadata over data: mean", "least", "most"]
    return Table("Metadata in the modelled DRAM traffic", header, table)


def _tiling(tiler: Row) -> list[str]:
    sides = "×".join(map(str, tiler["sides"])) if tiler["sides"] else units.MISSING
    shares = "/".join(f"{100 * share:.0f}" for share in tiler["shares"].values())
    return [tiler["dataflow"], sides, tiler["innermost"], shares]


def _cause(tiler: Row) -> str:
    phase = max(_PHASES, key=tiler["traffic"].__getitem__)
    return f"{_PHASES[phase]} {units.share(tiler['traffic'][phase] / tiler['cycles'])}"


def _detail(row: Row) -> Iterator[Table]:
    tilings, causes = [], []
    for name, label in TILERS.items():
        if tiler := row["tilers"].get(name):
            cycles = [units.count(tiler["cycles"]), units.ratio(tiler["cycles"] / row["cycles"]["hyte"])]
            dram = [units.size(WORD_BYTES * tiler["traffic"][f"dram_{tensor}"]) for tensor in "abc"]
            tilings.append([label, *cycles, *_tiling(tiler)])
            causes.append([label, *dram, units.share(_metadata_share(tiler)), _cause(tiler)])
    reshapings = units.counted(row["tilers"]["hyte"]["reshapings"], "time")
    header = ["tiler", "cycles", "/ HYTE", "dataflow", "tile, i×k×j", "loop", "A/B/C %"]
    yield Table(f"{row['matrix']}: modelled cycles. HYTE's tuner reshaped {reshapings}", header, tilings)
    header = ["tiler", "for A", "for B", "for C", "metadata", "most cycles"]
    yield Table(f"{row['matrix']}: modelled DRAM traffic, and where most cycles go", header, causes)


def _counts(row: Row) -> Table:
    estimates, table = row["estimates"], []
    for name, count in zip(_COUNT_NAMES, COUNTS, strict=True):
        counts = map(units.count, (estimates[count], row["exact"][count]))
        table.append([name, *counts, f"{error(estimates, row, count):+.1%}"])
    title = f"Estimates from {units.counted(estimates['sampled_products'], 'sampled product')}"
    return Table(title, ["", "estimated", "exact", "error"], table)


def _matrices(rows: Sequence[Row]) -> Iterator[Table]:
    figures, schemes = [], []
    for row in rows:
        name, cycles, tiler = row["matrix"], row["cycles"], row["tilers"]["hyte"]
        errors = (f"{error(row['estimates'], row, count):+.1%}" for count in COUNTS[:2])
        ratios = (units.ratio(cycles[rival] and cycles[rival] / cycles["hyte"]) for rival in _PAPER)
        figures.append([name, units.count(row["nonzeros"]), *errors, units.count(cycles["hyte"]), *ratios])
        outcome = (str(tiler["reshapings"]), units.share(_metadata_share(tiler)), _cause(tiler))
        schemes.append([name, *_tiling(row["tilers"]["hyte-static"]), *outcome])
    title = "Each matrix: the estimates' errors, and each tiler's modelled cycles over HYTE's"
    header = ["matrix", "nonzeros", "error, multiplies", "error, outputs", "HYTE's cycles"]
    yield Table(title, [*header, *(TILERS[rival] for rival in _PAPER)], figures)
    header = ["matrix", "dataflow", "first tile, i×k×j", "innermost loop", "buffer for A/B/C, %"]
    yield Table("Each matrix: HYTE's scheme", [*header, "reshapings", "metadata", "most cycles"], schemes)


def _distances(rows: Sequence[Row]) -> tuple[list[float], list[float]]:
    """Each matrix's mean error of estimation, and how far its untuned scheme is from Static-Opt."""
    errors = [100 * fmean(abs(error(row["estimates"], row, count)) for count in COUNTS) for row in rows]
    return errors, [100 * (row["cycles"]["hyte-static"] / row["cycles"]["static-opt"] - 1) for row in rows]


def _scatter_title(rows: Sequence[Row]) -> str:
    from scipy.stats import spearmanr

    title, points = "Speedups, and estimation error against the distance from Static-Opt", _distances(rows)
    if min(len(set(values)) for values in points) < 2:
        return title
    return f"{title} (rank correlation {spearmanr(*points).statistic:.2f})"


def _draw(rows: Sequence[Row], figure: "Figure") -> None:
    from waco_suite.report.figures import look

    left, right = (figure.add_subplot(1, 2, number) for number in (1, 2))
    for number, name in enumerate(list(_PAPER)[1:]):
        left.plot(
            range(1, len(rows) + 1),
            sorted(_ratios(rows, name)[0]),
            label=TILERS[name],
            markevery=0.1,
            **look(number),
        )
    left.set_yscale("log", base=2)
    left.yaxis.set_major_formatter("{x:g}×")
    left.set(xlabel="matrices, sorted for each line", ylabel="modelled cycles over HYTE's")
    left.legend(frameon=False)
    right.scatter(*_distances(rows), s=14)
    right.set(xlabel="mean error of the three estimates, %", ylabel="untuned cycles beyond\nStatic-Opt's, %")
