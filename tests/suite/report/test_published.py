"""The published report follows from the stored samples."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from built_sections import built, column

from waco_suite.report.document import Drawing
from waco_suite.report.sections import profiles as profile_section
from waco_suite.report.sections import (
    published,
    rivals,
)
from waco_suite.report.units import ratio
from waco_suite.store.runs import read_header, read_run

ROOT = Path(__file__).parents[3]
PUBLISHED = sorted(
    header.parent.name
    for header in ROOT.glob("results/*/run.json")
    if (ROOT / "reports" / header.parent.name / "index.html").exists()
)


def from_samples(name):
    """A published run's seconds by case and matrix, for each method and the best peer."""
    folder = ROOT / "results" / name
    header = read_header(folder)
    key = ["op", "dtype", "threads", "matrix", "method"]
    samples = pd.read_parquet(folder / "samples.parquet")
    seeds = [*key, *samples.columns.intersection(["repeat"])]
    samples = samples.merge(pd.read_csv(folder / "summary.csv").query("status == 'ok'")[seeds])
    seconds = np.exp(np.log(samples.groupby(seeds).seconds.median()).groupby(key).mean()).unstack()
    peers = [name for name, about in header["methods"].items() if about["peer"] and name in seconds]
    seconds["best peer"] = seconds[peers].min(axis=1)
    return seconds


def breadth(name):
    header = read_header(ROOT / "results" / name)
    return len(header["methods"]), len(header["settings"]["ops"]), name


def mean_speedups(seconds):
    ratios = seconds.drop(columns="waco").div(seconds.waco, axis=0)
    return np.exp(np.log(ratios).groupby(["op", "dtype", "threads"]).mean())


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_page_follows_from_its_stored_samples(name):
    means = mean_speedups(from_samples(name))
    page = (ROOT / "reports" / name / "index.html").read_text()
    assert set(map(ratio, means["best peer"].dropna())) <= set(re.findall(r'class="key[^>]*>([^<]*)', page))
    assert set(map(ratio, means.stack().dropna())) <= set(re.findall(r">([\d.,]+×)", page))


def test_the_figures_of_the_widest_published_run_follow_from_its_stored_samples():
    name = max(PUBLISHED, key=breadth)
    run, seconds = read_run(ROOT / "results" / name), from_samples(name)
    tables = built(rivals, run).values()
    curves, steps = (
        {axes.get_title().split(": ")[0]: axes for axes in built(section, run, Drawing)[drawing].figure.axes}
        for section, drawing in ((published, "curves"), (profile_section, "profiles"))
    )
    for case, means in mean_speedups(seconds).iterrows():
        op, times = case[0], seconds.loc[case]
        shown = next(table for table in tables if op in table.header)
        found = {method: mean for method, mean in column(shown, op).items() if mean}
        assert found == pytest.approx(means.dropna().to_dict())
        expected = np.sort((times["best peer"] / times.waco).dropna())
        np.testing.assert_allclose(curves[op].lines[0].get_ydata(), expected)
        lines = {line.get_label().rstrip("*†‡§"): line for line in steps[op].lines}
        fastest = times[list(lines)].min(axis=1)
        for method, line in lines.items():
            within = [(times[method] <= (1 + 1e-9) * factor * fastest).mean() for factor in line.get_xdata()]
            np.testing.assert_allclose(line.get_ydata(), within)
