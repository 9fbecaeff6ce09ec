"""A run from before some of its fields existed opens with what their absence meant."""

import json
import shutil
from pathlib import Path

import pytest

from waco_kernels.errors import InputError
from waco_suite.store.runs import read_header, read_run

OLD_RUN = Path(__file__).parents[1] / "stored" / "run-0.1"


def header_with(tmp_path, **fields):
    path = shutil.copytree(OLD_RUN, tmp_path / "run") / "run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))
    return read_header(path.parent)


def test_absent_fields_get_their_defaults_and_the_paper_s_tuner_its_label(tmp_path):
    header = header_with(tmp_path, methods={"waco-paper": {"description": "As published", "peer": False}})
    assert (header["sources"], header["settings"]["seeds"], header["settings"]["cold"]) == ([], 1, False)
    about = {"description": "As published (a reimplementation)", "peer": False, "measuring": False}
    about |= {"libraries": {}, "commit": "unknown", "uncommitted_changes": None}
    assert header["methods"] == {"waco-paper": about | {"base": "waco-paper", "parameters": {}}}


@pytest.mark.parametrize("field", ["settings", "methods"])
@pytest.mark.parametrize("value", [None, [], 3])
def test_damage_is_still_named(tmp_path, field, value):
    with pytest.raises(InputError, match=f"damaged: {field} is missing"):
        header_with(tmp_path, **{field: value})


def test_a_run_that_measured_no_limits_keeps_its_estimate():
    run = read_run(OLD_RUN)
    row = next(row for row in run.tables["results"].to_pylist() if row["status"] == "ok")
    rates = next(team["limits"] for team in run.header["teams"] if team["threads"] == row["threads"])
    level = next(level for level in rates["levels"] if row["bytes"] <= (level["capacity"] or row["bytes"]))
    arithmetic = row["flops"] / rates["flops_per_second"][row["dtype"]]
    assert row["limit_seconds"] == max(arithmetic, row["bytes"] / level["bytes_per_second"])
