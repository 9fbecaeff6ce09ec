"""What `bench` and `report` both end with: the report, and its headline on stdout."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rich.console import Console

from waco_kernels.errors import InputError
from waco_suite.analysis.cases import BEST_PEER, CaseResults
from waco_suite.analysis.results import caveats, unsteady_times
from waco_suite.analysis.speedups import Focus, Speedup, focus_on, speedup, speedups
from waco_suite.cli.terminal import print_table
from waco_suite.report import units
from waco_suite.report.document import PAGE, batches
from waco_suite.report.page import write_formats
from waco_suite.store.runs import read_run
from waco_suite.store.studies import STUDY, read_study
from waco_suite.store.tables import SUMMARY_COLUMNS
from waco_suite.studies.findings import chapters

_MOST_FAILURES_SHOWN = 10
_MOST_CASES = 5


def publish(
    folders: Sequence[Path],
    report_folder: Path,
    *,
    as_json: bool,
    subject: str | None = None,
    baseline: str | None = None,
    formats: Sequence[str] = ("html",),
    width: float = PAGE,
) -> None:
    studies = chapters([read_study(folder) for folder in folders if STUDY.is_in(folder)])
    folders = [folder for folder in folders if not STUDY.is_in(folder)]
    runs = [read_run(folder) for folder in folders]
    for folder, run in zip(folders, runs, strict=True):
        if not len(run.tables["results"]):
            raise InputError(f"the run in {folder} has no finished matrix yet")
    with Console(stderr=True).status("Drawing the report"):
        focused = focus_on(runs, subject, baseline)
        entries = write_formats(focused, studies, report_folder, formats, width)
    written = {name: str(path) for name, path in entries.items()}
    if as_json:
        records = [_record(folder, focus) for folder, focus in zip(folders, focused, strict=True)]
        first = written.get("html", written[formats[0]])
        print(json.dumps({"report": first, "formats": written, "runs": records}, indent=1))
        return
    for folder, focus in zip(folders, focused, strict=True):
        _print_speedups(focus)
        _print_warnings(focus)
        print(f"Run:    {folder}{'' if focus.run.header['complete'] else ' (unfinished)'}")
    print(f"Report: {', '.join(written.values())}")


def _record(folder: Path, focus: Focus) -> dict[str, Any]:
    baseline = None if focus.reference == BEST_PEER else focus.reference
    return {
        "folder": str(folder),
        "complete": focus.run.header["complete"],
        "machine": focus.run.header["machine"],
        "subject": focus.subject,
        "reference": focus.reference,
        "speedups": [asdict(each) for each in speedups(focus.frame, baseline)],
        "caveats": caveats(focus.frame),
        "results": focus.run.tables["results"].select(SUMMARY_COLUMNS).to_pylist(),
    }


def _print_speedups(focus: Focus) -> None:
    frame, leading = focus.frame, _headline(focus)
    if len(alone := frame[frame.ok & ~frame["case"].isin([case.name for case, _ in leading])]):
        medians = alone.groupby(["case", "method"], sort=False).seconds.median()
        times = [(*key, units.duration(seconds)) for key, seconds in medians.items()]
        print_table("Median over the patterns", ("operation", "method", "one call"), times)
    if not leading:
        return
    over = "the best peer of each pattern" if focus.reference == BEST_PEER else focus.reference
    rows: list[tuple[str, ...]] = []
    for _, each in leading:
        figures = units.ratio(each.mean), units.interval(each.low, each.high), units.ratio(each.worst)
        rows.append((each.case, each.method, *figures, f"{each.clear_wins} / {each.ties} / {each.losses}"))
    header = ("operation", "method", "speedup", "95% interval", "worst", "win / tie / loss")
    print_table(f"Speedup over {over} (geometric mean)", header, rows)
    others = [method for method in frame.method.unique() if method != focus.subject]
    for batch in batches(focus.compared if len(others) > 1 and not frame.peer.all() else [], _MOST_CASES):
        found = {other: [speedup(case, focus.subject, other) for case in batch] for other in others}
        rows = [(other, *map(_speedup_text, row)) for other, row in found.items() if any(row)]
        title = f"Speedup of {focus.subject} over each method (and the patterns in common)"
        print_table(title, ("over", *(case.label for case in batch)), rows)


def _headline(focus: Focus) -> list[tuple[CaseResults, Speedup]]:
    """With every point of a subject that was swept."""
    methods = focus.run.header["methods"]
    points = [name for name in methods if methods[name]["base"] == methods[focus.subject]["base"]]
    if len(points) == 1 or focus.frame.peer.all():
        return focus.headline()
    pairs = ((case, name) for case in focus.cases for name in points if name != focus.reference)
    return [(case, found) for case, name in pairs if (found := speedup(case, name, focus.reference))]


def _speedup_text(found: Speedup | None) -> str:
    return f"{units.ratio(found.mean)} ({found.matrices})" if found else units.MISSING


def _print_warnings(focus: Focus) -> None:
    frame = focus.repeats
    for caveat, methods in caveats(frame).items():
        print(f"{', '.join(methods)}: {caveat}")
    if generated := frame.matrix[frame.generated].nunique():
        print(f"Generated patterns: {generated} of {frame.matrix.nunique()}.")
    print(f"Verified results: {frame.ok.sum()} of {len(frame)}.")
    if unsteady := unsteady_times(focus.run):
        print(f"Times that varied widely between rounds, as on a busy machine: {unsteady}.")
    failures = frame[~frame.ok]
    for row in failures.head(_MOST_FAILURES_SHOWN).itertuples():
        print(f"  {row.status}: {row.method} on {row.matrix} ({row.case}): {row.detail}")
    if len(failures) > _MOST_FAILURES_SHOWN:
        print(f"  and {len(failures) - _MOST_FAILURES_SHOWN} more failures, which summary.csv lists")
