"""The first screen: who wins, by how much and where not, and what a reader must know before trusting it."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from waco_suite.analysis.cases import BEST_PEER, CaseResults
from waco_suite.analysis.results import UNSTEADY_RATIO, unsteady_times
from waco_suite.analysis.speedups import Speedup, speedup
from waco_suite.analysis.statistics import FEWEST_FAMILIES, TIE
from waco_suite.analysis.sweeps import swept
from waco_suite.report import cells, units
from waco_suite.report.document import Block, Cell, Table, Text
from waco_suite.report.figures import INK, MOST_ROWS, Panels, named_rows, outcome_dots, ratio_axis, shortened
from waco_suite.report.view import View

_MOST_WARNINGS = 5
_MOST_LOSSES = 3
_READ = " With one read, both sides also pay for reading their output once, as a caller would."
_Headline = list[tuple[CaseResults, Speedup]]


def blocks(view: View) -> Iterator[Block]:
    warnings = list(_warnings(view))
    yield from (each for each in warnings if each.tone == "alert")
    headline, peers_alone = view.headline(), view.frame.peer.all()
    own = [] if peers_alone else headline
    # An operation that the subject or the reference lacks has a winner too.
    rest = [case for case in view.cases if all(case is not each for each, _ in own)]
    if verdict := f"{_verdict(view, own)} {_fastest(view, rest, view.methods)}".strip():
        yield Text(verdict, "verdict")
    said = [_losses(view), _rivals(view)] if own else []
    said += [_fastest(view, view.cases, points, base) for base, points in swept(view).items()]
    if any(said):
        yield Text(" ".join(filter(None, said)))
    if headline:
        yield from _figures(view, headline, bool(own))
    else:
        yield Text(f"No pattern has verified times for both {view.subject} and {view.over}.")
    yield from (each for each in warnings if each.tone != "alert")


def _figures(view: View, headline: _Headline, drawn: bool) -> Iterator[Block]:
    rows = [_row(view, case, found) for case, found in headline]
    header = [name for name in rows[0] if any(row[name] is not cells.MISSING for row in rows)]
    yield Table(
        f"Speedup over {view.over}",
        header,
        [[row[name] for name in header] for row in rows],
        f"Speedups and GFLOP/s are geometric means, and the last three columns medians. Times within "
        f"{cells.MARGIN} tie. An interval needs {FEWEST_FAMILIES} families of patterns. {cells.SET_UP}"
        + _READ
        * bool(view.reading),
        name="summary",
    )
    if drawn and len(headline) <= MOST_ROWS:
        title = f"Speedup of {view.label(view.subject)} over {view.over}: each matrix, and their mean"
        panels = Panels("overview", title, height=0.4 + min(0.18 * len(headline), 6), wide=True)
        yield from panels.draw([headline], partial(_overview, view))
    if view.reference == BEST_PEER:
        peers = set(view.frame.method[view.frame.peer])
        named = ", ".join(view.label(method) for method in view.methods if method in peers)
        yield Text(f"The peers of this run: {named}.", "quiet")


def _verdict(view: View, headline: _Headline) -> str:
    said: dict[str, list[str]] = {"is faster than": [], "is not clearly apart from": [], "ties with": []}
    said["is slower than"] = []
    for case, found in headline:
        level = "ties with" if 1 / TIE <= found.mean <= TIE else "is not clearly apart from"
        verb = "is faster than" if found.ahead else "is slower than" if found.behind else level
        said[verb].append(f"{case.label} ({units.ratio(found.mean)})")
    subject = view.label(view.subject)
    return " ".join(f"{subject} {verb} {view.over} on {units.listed(on)}." for verb, on in said.items() if on)


def _fastest(view: View, cases: list[CaseResults], methods: Collection[str], base: str = "") -> str:
    """Among methods, or the settings of a `base`. Only those with a time on the most matrices can lead."""
    places: dict[str, list[str]] = {}
    for case in (case for case in cases if len(case.verified(methods)) > 1):
        counts = case.seconds[case.verified(methods)].count()
        whole = counts.index[counts == counts.max()]
        means = np.exp(np.log(case.seconds.loc[case.common(whole), whole]).mean()).sort_values()
        if leaders := [view.label(method) for method in means.index[means <= TIE * means.min()]]:
            over = speedup(case, means.index[0], view.reference) if base else None
            places.setdefault(units.listed(leaders, 3) + " (tied)" * (len(leaders) > 1), []).append(
                f"{case.label} ({units.ratio(over.mean)})" if over else case.label
            )
    title = f"The best setting of {base}" if base else "Fastest"
    return f"{title}: {'; '.join(f'{who} on {units.listed(on)}' for who, on in places.items())}." * bool(
        places
    )


def _losses(view: View) -> str:
    ratios = [
        (ratio, matrix, case)
        for case in view.compared
        for matrix, ratio in case.ratios(view.subject, view.reference).items()
    ]
    if not (lost := sorted((each for each in ratios if each[0] < 1 / TIE), key=lambda each: each[0])):
        return f"{view.label(view.subject)} loses to {view.over} on no matrix." * (len(ratios) > 1)
    worst = (
        f"{shortened(matrix)} ({case.label}, {units.ratio(ratio)}, to "
        f"{view.label(case.rows[view.subject].reference[matrix])})"
        for ratio, matrix, case in lost[:_MOST_LOSSES]
    )
    share = f"{len(lost):,} of {units.counted(len(ratios), 'race')}"
    where = "worst on" if len(lost) > _MOST_LOSSES else "on"
    return f"{view.label(view.subject)} loses {share}, {where} {units.listed(worst)}."


def _rivals(view: View) -> str:
    """The reference is seldom the strongest rival, and a summary must not hide one that is ahead."""
    own = [name for points in swept(view).values() if view.subject in points for name in points]
    found = [
        (each, case)
        for case in view.cases
        for rival in case.methods
        if rival not in (view.subject, *own, view.reference) and (each := speedup(case, view.subject, rival))
    ]
    unbeaten: dict[str, str] = {}  # Each where it is strongest.
    for each, case in sorted(found, key=lambda pair: pair[0].mean):
        if not each.ahead:
            figure = f"{units.ratio(each.mean)} on {case.label}, {units.counted(each.matrices, 'matrix')}"
            unbeaten.setdefault(each.over, f"{view.label(each.over)} ({figure})")
    if not unbeaten:
        return f"It leads every other method{', its own settings aside' * bool(own)}." * bool(found)
    return f"It has no clear lead over {units.listed(unbeaten.values(), 4)}."


def _row(view: View, case: CaseResults, found: Speedup) -> dict[str, Cell | str]:
    among = case.common([found.method, found.over])
    results = case.rows[found.method].loc[among]
    worst = {"": found.worst, "matrix": found.worst_matrix}
    read = speedup(view.reading[case.name], found.method, found.over) if case.name in view.reading else None
    return {
        "Operation": case.label,
        "Method": view.cell(found.method),
        "Speedup": cells.ratio(found.mean, strong=True),
        "95% interval": cells.interval(found),
        "With one read": cells.ratio(read.mean) if read else cells.MISSING,
        "Matrices": cells.number(found.matrices, aside=f"{found.left_out} left out" * bool(found.left_out)),
        "Win / tie / loss": cells.outcomes(found),
        "Worst case": replace(cells.ratio(found.worst), values=worst),
        "GFLOP/s": cells.rate(case.rate(found.method, among)),
        "Of the limit": cells.number(results.roofline.median(), units.share),
        "Set-up": cells.seconds(results.setup_seconds.median()),
        "Calls to break even": cells.number(results.break_even.median()),
    }


def _overview(view: View, axes: Axes, headline: _Headline) -> None:
    ratios = [case.ratios(view.subject, view.reference).to_numpy() for case, _ in headline]
    # Spread about their row, so that equal speedups don't hide each other.
    places = [row + 0.5 * ((0.5 + 0.618 * np.arange(len(each))) % 1 - 0.5) for row, each in enumerate(ratios)]
    outcome_dots(axes, np.concatenate(ratios), np.concatenate(places))
    means = [found.mean for _, found in headline]
    axes.plot(means, range(len(means)), "|", ms=9, mew=1.6, color=INK, label="mean")
    named_rows(axes, [case.label for case, _ in headline])
    ratio_axis(axes, "x", np.concatenate(ratios), ticks=int(2.2 * axes.figure.bbox.width / axes.figure.dpi))


def _warnings(view: View) -> Iterator[Text]:
    header, frame = view.run.header, view.repeats
    matrices = view.run.tables["matrices"].select(["matrix", "generated", "warning", "ordering"]).to_pandas()
    if not header["complete"]:
        held = f"{len(matrices)} of its {len(header['matrices'])}"
        yield Text(f"This run is unfinished: it holds {held} patterns.", "alert")
    if failed := int((~frame.ok).sum()):
        yield Text(
            f"{units.counted(failed, 'result')} failed: see Failures. Each speedup covers only the patterns "
            "on which both sides were verified.",
            "alert",
        )
    if short := ", ".join(map(str, sorted(set(frame.threads[frame.threads_obtained < frame.threads])))):
        yield Text(f"Workers obtained fewer threads than the {short} asked for.", "alert")
    warned = matrices[matrices.warning.fillna("") != ""]
    for row in warned.head(_MOST_WARNINGS).itertuples():
        yield Text(f"{row.matrix}: {row.warning}", "alert")
    if len(warned) > _MOST_WARNINGS:
        yield Text(f"Further patterns with a warning: {len(warned) - _MOST_WARNINGS}.", "alert")
    if unsteady := unsteady_times(view.run):
        yield Text(
            f"{unsteady} of the {frame.ok.sum()} times varied widely between rounds: the upper quartile was "
            f"over {UNSTEADY_RATIO} times the lower. Other work on the machine does that.",
            "notice",
        )
    if generated := int(matrices.generated.sum()):
        some = f"{generated} of these patterns {'is' if generated == 1 else 'are'}"
        which = "Every pattern here is" if generated == len(matrices) else some
        yield Text(f"{which} generated, not taken from an application.", "notice")
    if copies := int((matrices.ordering != "").sum()):
        yield Text(
            f"The figures count renumbered copies too: {copies} of the {len(matrices)} patterns.", "notice"
        )
    if view.reference != BEST_PEER:
        lacking = [case.label for case in view.cases if not case.verified([view.reference])]
        if lacking:
            yield Text(f"The baseline {view.reference} has no time for {'; '.join(lacking)}.", "notice")
