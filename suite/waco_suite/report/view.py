"""A run as its sections see it: with one label and one kind of line for each method."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from waco_suite.analysis.cases import BEST_PEER, CaseResults, split_cases
from waco_suite.analysis.results import caveats, result_frame
from waco_suite.analysis.speedups import Focus
from waco_suite.report.document import Cell
from waco_suite.report.figures import INK, SUBJECT, look, shortened

REIMPLEMENTED = "*"
_CAVEATS = "†‡§"


@dataclass(frozen=True)
class View(Focus):
    @property
    def over(self) -> str:
        """The reference, within a sentence."""
        return "the best peer" if self.reference == BEST_PEER else self.label(self.reference)

    @cached_property
    def methods(self) -> list[str]:
        """Those with results: the subject, the peers, the others."""
        about, present = self.run.header["methods"], set(self.frame.method.unique())
        ranked = sorted(about, key=lambda name: (name != self.subject, not about[name]["peer"]))
        return [name for name in ranked if name in present]

    @cached_property
    def reading(self) -> dict[str, CaseResults]:
        """By name, the cases with times that charge one read of the output."""
        if not len((run := self.run.with_reading()).tables["results"]):
            return {}
        subject = None if self.frame.peer.all() else self.subject
        baseline = None if self.reference == BEST_PEER else self.reference
        return {case.name: case for case in split_cases(result_frame(run, subject, baseline))}

    @cached_property
    def reimplementations(self) -> list[str]:
        about = self.run.header["methods"]
        return [name for name in self.methods if "reimplement" in about[name]["description"].lower()]

    @cached_property
    def caveats(self) -> dict[str, list[str]]:
        return caveats(self.frame)

    @cached_property
    def marks(self) -> dict[str, str]:
        """For each caveat. Where they are many, the later ones share the last mark."""
        return {caveat: _CAVEATS[min(place, len(_CAVEATS) - 1)] for place, caveat in enumerate(self.caveats)}

    def label(self, method: str) -> str:
        marks = dict.fromkeys(self.marks[caveat] for caveat, those in self.caveats.items() if method in those)
        return method + REIMPLEMENTED * (method in self.reimplementations) + "".join(marks)

    def cell(self, method: str) -> Cell:
        values = {"": method, "is a reimplementation": method in self.reimplementations}
        return Cell(self.label(method), values=values, left=True)

    def line(self, method: str) -> dict[str, Any]:
        """For a curve with a marker at each point."""
        label = shortened(self.label(method))
        if method == self.subject:
            return {"label": label, "color": SUBJECT, "marker": "o", "linewidth": 1.8, "zorder": 4}
        if method == BEST_PEER:
            return {"label": label, "color": INK, "marker": "x", "linewidth": 1.2, "zorder": 3}
        others = [name for name in self.methods if name != self.subject]
        return {"label": label, "markeredgewidth": 0.4, **look(others.index(method))}

    def curve(self, method: str) -> dict[str, Any]:
        """For one of many points. Each method's markers start elsewhere, lest they hide each other."""
        place = [BEST_PEER, *self.methods].index(method)
        return self.line(method) | {"markevery": (0.02 + 0.2 * (0.38 * place % 1), 0.2)}
