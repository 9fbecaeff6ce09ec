"""Write the report: one HTML file that needs no network and no script."""

from collections.abc import Sequence
from pathlib import Path

import jinja2

from waco_kernels.files import write_atomically
from waco_suite.report import units
from waco_suite.report.section import describe_run
from waco_suite.report.studies import describe_study
from waco_suite.store.runs import Run
from waco_suite.store.studies import Study


def write_report(runs: Sequence[Run], folder: Path, studies: Sequence[Study] = ()) -> Path:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("waco_suite.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        ratio=units.ratio, duration=units.duration, size=units.size, share=units.share, number=units.count
    )
    page = environment.get_template("page.html").render(
        runs=[describe_run(run) for run in runs],
        studies=[describe_study(study) for study in studies],
        interval=units.interval,
    )
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / "index.html", page)
    return folder / "index.html"
