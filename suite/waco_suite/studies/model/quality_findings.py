"""What the quality study shows."""

from collections.abc import Sequence
from statistics import fmean, geometric_mean

from waco_suite.analysis import statistics
from waco_suite.report import units
from waco_suite.report.document import Section, Table
from waco_suite.report.studies import Chart, study_section
from waco_suite.store.studies import Row, Study, grouped
from waco_suite.studies.model.controls import CONTROLS

BEST, FIRST, DEFAULT, MODEL = "best measured", "first choice", "default tuner", "model"
_ARMS = (FIRST, DEFAULT)


def present(study: Study) -> Section:
    cases, budgets = grouped(study.rows("race"), "case"), study.settings.get("budgets", [])
    overall, each = [], []
    for case, rows in cases.items():
        models = ", ".join(sorted({(row["model"] or "none")[:12] for row in rows}))
        by_arm = (_shares(rows, arm) for arm in _ARMS)
        means = (f"{figure:.1%}" for found in by_arm for figure in (geometric_mean(found), min(found)))
        fewest = min(row["measured"] for row in rows)
        overall.append([case, models, str(len(rows)), str(fewest), *means, _spent(rows, DEFAULT)])
        for row in rows:
            shares = (units.share(_shares([row], arm)[0]) for arm in _ARMS)
            each.append([case, row["matrix"], units.duration(row["seconds"][BEST]), *shares])
    header = ["operation", "model", "patterns", "fewest schedules", FIRST, "worst"]
    header += [DEFAULT, "worst", "it timed"]
    series = {
        arm: [(case, one) for case, rows in cases.items() for one in _shares(rows, arm)] for arm in _ARMS
    }
    charts = [Chart("Arithmetic mean and range", "", "share of the best speed", series)]
    return study_section(
        "The tuner against the best measured schedule",
        "Many schedules of each pattern are measured once, with no model. Their winner and every contender's "
        "then race twice, verified and interleaved, with SpMM's result read after each call. The first race "
        "names the best, and the second gives the times, so a share may pass 100% by noise."
        + _CONTROLS_METHOD
        * bool(budgets),
        [
            Table("Share of the best speed (geometric mean)", header, overall),
            *(_control_tables(cases, budgets) if budgets else ()),
            Table("Each pattern", ["operation", "pattern", BEST, *_ARMS], each),
        ],
        [_curves(case, rows, budgets) for case, rows in cases.items()] if budgets else charts,
    )


_CONTROLS_METHOD = (
    " The random searches take their own order of one pool of draws: uniform over families and knobs, or "
    "with the sampler's weights. The Bayesian search chooses among that pool and the whole bank. The fixed "
    "list is the same for every pattern, and is chosen on the train split. best-format times its five "
    "formats in its classifier's order. The model may stop before its budget is spent."
)


def _shares(rows: Sequence[Row], arm: str, of: str = BEST) -> list[float]:
    return [row["seconds"][of] / row["seconds"][arm] for row in rows]


def _spent(rows: Sequence[Row], arm: str) -> str:
    return f"{fmean(row['spent'][arm] for row in rows):.1f}" if all("spent" in row for row in rows) else ""


def _present(rows: Sequence[Row], budget: int) -> list[str]:
    return [arm for arm in (MODEL, *CONTROLS) if all(f"{arm} at {budget}" in row["seconds"] for row in rows)]


def _control_tables(cases: dict[str, list[Row]], budgets: Sequence[int]) -> list[Table]:
    arms = _present([row for rows in cases.values() for row in rows], budgets[0])
    shares, leads = [], []
    for case, rows in cases.items():
        for budget in budgets:
            ours, *theirs = (f"{arm} at {budget}" for arm in arms)
            means = (f"{geometric_mean(_shares(rows, arm)):.1%}" for arm in (ours, *theirs))
            shares.append([case, str(budget), _spent(rows, ours), *means])
            leads.append([case, str(budget), *(_lead(rows, ours, arm) for arm in theirs)])
    return [
        Table(
            "Share of the best speed, by measurements", ["operation", "allowed", "model timed", *arms], shares
        ),
        Table(
            "The model's speed over each control (95% interval)", ["operation", "allowed", *arms[1:]], leads
        ),
    ]


def _lead(rows: Sequence[Row], ours: str, theirs: str) -> str:
    found = statistics.geometric_mean(_shares(rows, ours, theirs), [row["family"] for row in rows])
    return f"{found.mean:.3f}" + (f" ({found.low:.3f}–{found.high:.3f})" if found.low else "")


def _curves(case: str, rows: Sequence[Row], budgets: Sequence[int]) -> Chart:
    series = {
        arm: [(budget, geometric_mean(_shares(rows, f"{arm} at {budget}"))) for budget in budgets]
        for arm in _present(rows, budgets[0])
    }
    return Chart(case, "measurements", "share of the best speed", series, 2)
