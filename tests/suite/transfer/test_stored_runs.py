from pathlib import Path

from waco_suite.transfer.runs import read_description, read_run_samples

STORED = Path(__file__).parents[2] / "stored" / "v1" / "transfer-run"


def test_every_sample_of_a_version_1_run_is_of_the_runs_own_settings():
    description = read_description(STORED)
    settings = {setting for _, setting in read_run_samples([STORED]).trials}
    assert {one.operation for one in settings} == {"spmv", "spmm"}
    assert settings == {description.setting(one.op, one.dtype) for one in settings}
