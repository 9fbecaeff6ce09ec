"""`waco calibrate`: fit the shipped cost models to this machine."""

import json
from dataclasses import asdict
from typing import Annotated

from waco_suite import options
from waco_suite.cli.terminal import print_table
from waco_suite.options import flag, option
from waco_suite.workers.progress import Progress


def command(
    minutes: Annotated[float, option("M", "How long to take.")] = 3.0,
    reset: Annotated[bool, flag("--reset", "Go back to the shipped models.")] = False,
    threads: options.ThreadLimit = None,
    as_json: options.Json = False,
) -> None:
    """Fit the shipped cost models to this machine, for all later tunings. Run it on a quiet machine."""
    from waco_kernels.runtime.target import Target
    from waco_suite.calibrate import run

    options.check_minutes(minutes)
    target = Target.detect(threads)
    if reset:
        removed = run.reset(target)
        told = f"Removed {removed} calibrated model{'s' * (removed != 1)}. Tuning uses the shipped ones."
        print(json.dumps({"removed": removed}) if as_json else told)
        return
    with Progress() as progress:
        verdicts = run.calibrate(target, minutes, progress)
    if as_json:
        print(json.dumps([*map(asdict, verdicts)], indent=1))
        return
    rows = [
        (
            one.operation,
            str(one.patterns),
            *(
                "{:.1%} / {:.1%}".format(*regrets) if regrets else "too few patterns"
                for regrets in (one.shipped_regrets, one.calibrated_regrets)
            ),
            "calibrated" if one.file else "shipped",
        )
        for one in verdicts
    ]
    title = "Speed lost by the first choice / the first four, on patterns held back"
    print_table(title, ("", "patterns", "shipped", "calibrated", "now in use"), rows)
