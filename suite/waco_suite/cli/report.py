"""`waco report`: rebuild a report from stored runs."""

from pathlib import Path
from typing import Annotated

from waco_kernels.errors import InputError
from waco_suite import options
from waco_suite.options import argument, option
from waco_suite.report.document import WIDTHS
from waco_suite.report.formats import ENTRIES


def command(
    runs: Annotated[list[Path], argument("RUN", "Folders written by waco bench or waco study.")],
    out: Annotated[Path | None, option("DIR", options.REPORT_HELP, "--out", "--report")] = None,
    subject: options.Subject = None,
    baseline: options.Baseline = None,
    formats: Annotated[str, option("NAME,NAME", f"Any of {', '.join(ENTRIES)}.", "--format")] = "html",
    width: Annotated[
        str, option("NAME", "What figures and tables must fit: a paper's page, or its column.", "--fit")
    ] = "page",
    as_json: options.Json = False,
) -> None:
    """Rebuild a report from stored runs and studies alone."""
    chosen = options.split_list("--format", formats.lower())
    if unknown := [name for name in chosen if name not in ENTRIES]:
        raise InputError(f"--format takes {', '.join(ENTRIES)}, not {unknown[0]!r}")
    if width not in WIDTHS:
        raise InputError(f"--fit takes {' or '.join(WIDTHS)}, not {width!r}")

    from waco_suite.cli.summary import publish
    from waco_suite.store.runs import HEADER, machine_runs

    folder = out or options.new_folder("reports", runs[0].resolve().name)
    # A cluster of mixed hardware leaves one run for each kind of machine.
    runs = [each for run in runs for each in ([] if (run / HEADER).exists() else machine_runs(run)) or [run]]
    publish(
        runs, folder, as_json=as_json, subject=subject, baseline=baseline, formats=chosen, width=WIDTHS[width]
    )
