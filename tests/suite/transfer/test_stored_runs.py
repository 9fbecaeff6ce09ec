import shutil
from dataclasses import asdict, replace
from pathlib import Path

from waco_suite.store.samples import read_samples
from waco_suite.transfer import findings
from waco_suite.transfer.runs import TRANSFER, gather, in_one_setting, read_description

STORED = Path(__file__).parents[2] / "stored" / "v1" / "transfer-run"


def test_every_sample_of_a_version_1_run_is_of_the_runs_own_settings():
    description = read_description(STORED)
    settings = {setting for _, setting in in_one_setting(read_samples([STORED])).trials}
    assert {one.operation for one in settings} == {"spmv", "spmm"}
    assert settings == {description.setting(one.op, one.dtype) for one in settings}


def test_a_version_1_run_is_marked_beside_runs_that_read_the_result(tmp_path):
    whole = shutil.copytree(STORED, tmp_path / "old")
    TRANSFER.write(whole, asdict(replace(read_description(STORED), shard=[1, 1])))
    (run,) = gather([whole])
    old, new = {"name": "old", "result_unread": run.result_unread}, {"name": "new", "result_unread": False}
    assert findings._unread([old, new]) == ["old"]
    assert findings._unread([old]) == []
