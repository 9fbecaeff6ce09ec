"""Performance profiles."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from waco_suite.analysis.cases import CaseResults, profiles
from waco_suite.report.document import Block
from waco_suite.report.figures import Panels, log_axis
from waco_suite.report.view import View

_FEWEST_MATRICES = 3
_WIDEST = 20.0
_MOST_POINTS = 120
_NOTE = (
    "The share of a panel's matrices on which a method is within a factor of the panel's fastest. Higher is "
    "better, and a failure counts as infinitely slow. Each legend runs from the best curve to the worst."
)


def blocks(view: View) -> Iterator[Block]:
    found = [
        (place, case, ratios)
        for case in view.cases
        for place, ratios in enumerate(profiles(case, view.subject))
        if len(ratios) >= _FEWEST_MATRICES and len(ratios.columns) > 1
    ]
    for name, title, narrower in (
        ("profiles", "Performance profiles", False),
        ("profiles-of-subsets", "Performance profiles of the methods that ran on fewer matrices", True),
    ):
        if shown := [(case, ratios) for place, case, ratios in found if bool(place) == narrower]:
            height = max(1.8, 0.4 + 0.138 * max(len(ratios.columns) for _, ratios in shown))
            panels = Panels(name, title, _NOTE, height, columns=2, shared_legend=False)
            yield from panels.draw(shown, lambda axes, item: _panel(axes, view, *item))


def _panel(axes: Axes, view: View, case: CaseResults, ratios: pd.DataFrame) -> None:
    widest = float(np.clip(1.1 * ratios[np.isfinite(ratios)].max(axis=None), 1.5, _WIDEST))
    for method in np.log(ratios.clip(upper=widest)).mean().sort_values(kind="stable").index:
        ordered = np.sort(ratios[method].to_numpy())
        factors = np.unique([1, *ordered[ordered < widest], widest])
        if len(factors) > _MOST_POINTS:
            factors = np.geomspace(1, widest, _MOST_POINTS)
        shares = np.searchsorted(ordered, factors, "right") / len(ordered)
        axes.plot(factors, shares, drawstyle="steps-post", **view.curve(method))
    axes.set(title=f"{case.label}: {len(ratios):,} matrices", xlabel="time over the fastest")
    axes.set(ylim=(-0.02, 1.03), ylabel="share of the matrices")
    axes.yaxis.set_major_formatter("{x:.0%}")
    log_axis(axes, "x", 1, widest, "{:g}×".format, ticks=5)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
