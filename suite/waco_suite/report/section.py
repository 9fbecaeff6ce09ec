"""All that the page says about one run. Runs are never pooled, and so neither are machines."""

from typing import Any

import pandas as pd

from waco_suite.analysis.results import UNSTEADY_RATIO, caveats, result_frame, unsteady_times
from waco_suite.analysis.scaling import scaling
from waco_suite.analysis.speedups import BEST_PEER, Speedup, headline, speedups
from waco_suite.report import figures
from waco_suite.report.images import pattern_url
from waco_suite.report.machine import machine_facts, team_facts
from waco_suite.store.runs import Run


def describe_run(run: Run) -> dict[str, Any]:
    frame = result_frame(run)
    found = speedups(frame)
    colours = figures.method_colours(list(run.header["methods"]))
    verified = frame[frame.ok]
    tuned = verified[~verified.peer]
    of_subjects = [speedup for speedup in found if speedup.method in set(tuned.method)]
    rates = scaling(frame)
    methods = {(row["case"], row["method"]): row for row in _method_rows(frame, found)}
    warnings = caveats(frame)
    with figures.style():
        return {
            "name": run.name,
            "header": run.header,
            "rows": len(frame),
            "headline": [(each, methods[each.case, each.method]) for each in headline(frame, found)],
            "caveats": warnings,
            "flagged": {method for flagged in warnings.values() for method in flagged},
            "short_of_threads": sorted(set(frame.threads[frame.threads_obtained < frame.threads])),
            "unsteady": unsteady_times(run),
            "unsteady_ratio": UNSTEADY_RATIO,
            "speedups_figure": figures.mean_speedups(of_subjects, colours) if of_subjects else None,
            "cases": [
                {
                    "name": name,
                    "figure": figures.matrix_speedups(case, colours) if case.speedup.notna().any() else None,
                    "methods": [row for row in methods.values() if row["case"] == name],
                    "subjects": list(case.method[~case.peer].unique()),
                    "speedups": {(each.method, each.over): each for each in found if each.case == name},
                }
                for name, case in frame.groupby("case", sort=False)
            ],
            "tuning_figure": figures.tuning_phases(tuned) if len(tuned) else None,
            "tuned": len(tuned),
            "already_compiled": int(tuned.already_compiled.eq(True).sum()),
            "roofline_figure": figures.roofline_shares(verified, colours) if len(verified) else None,
            "scaling_figure": figures.scaling_curves(rates, colours) if rates.threads.nunique() > 1 else None,
            "matrices": _matrix_cards(run, frame),
            "failures": frame[~frame.ok].to_dict("records"),
            "notes": _notes(frame),
            "machine": machine_facts(run.header["machine"], run.header["software"], run.header["target"])
            | {name: text for team in run.header["teams"] for name, text in team_facts(team).items()},
        }


def _method_rows(frame: pd.DataFrame, found: list[Speedup]) -> list[dict[str, Any]]:
    over_best = {(each.case, each.method): each for each in found if each.over == BEST_PEER}
    return [
        {
            "case": case,
            "method": method,
            "peer": rows.peer.any(),
            "speedup": over_best.get((case, method)),
            "times_best_peer": int((rows.best_peer == method).sum()),
            "failures": int((~rows.ok).sum()),
            "seconds": rows.seconds.median(),
            "tune_seconds": rows.tune_seconds[rows.ok].median(),
            "roofline": rows.roofline.median(),
            "break_even": rows.break_even.median(),
        }
        for (case, method), rows in frame.groupby(["case", "method"], sort=False)
    ]


def _matrix_cards(run: Run, frame: pd.DataFrame) -> list[dict[str, Any]]:
    shown = frame if frame.peer.all() else frame[~frame.peer]
    rows = {matrix: group.to_dict("records") for matrix, group in shown.groupby("matrix")}
    # Where only peers support an operation, the card would otherwise be empty.
    others = frame[~frame.matrix.isin(rows)]
    rows |= {matrix: group.to_dict("records") for matrix, group in others.groupby("matrix")}
    return [
        {
            **matrix,
            "picture": pattern_url(matrix["thumbnail"]) if matrix["thumbnail"] else None,
            "rows": rows.get(matrix["matrix"], []),
        }
        for matrix in run.tables["matrices"].to_pylist()
    ]


def _notes(frame: pd.DataFrame) -> dict[str, dict[str, list[str]]]:
    """For each method, the distinct values of each of its notes."""
    notes: dict[str, dict[str, list[str]]] = {}
    for method, given in zip(frame.method, frame.notes, strict=True):
        for name, value in given.items():
            values = notes.setdefault(method, {}).setdefault(name, [])
            if value not in values:
                values.append(value)
    return notes
