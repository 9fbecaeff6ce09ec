"""`waco doctor`: the machine, what harms timing on it, its measured limits and the methods."""

import json
from dataclasses import asdict, astuple
from typing import Annotated

from waco_kernels.errors import InputError
from waco_suite import options
from waco_suite.cli.terminal import print_table
from waco_suite.options import count
from waco_suite.workers.progress import Progress


def command(
    threads: options.Threads = None,
    cc: options.Compiler = None,
    bind: options.Bind = False,
    pairs: Annotated[
        int, count("Pairs of processes that measure the noise. 0 leaves that out.", least=0)
    ] = 6,
    as_json: options.Json = False,
) -> None:
    """Describe this machine, show what harms timing, measure its limits and noise, and list the methods."""
    from waco_baselines import registry
    from waco_kernels.runtime.target import Target
    from waco_suite.doctor.conditions import library_conditions, model_condition, system_conditions
    from waco_suite.doctor.sensitivity import measure_sensitivity
    from waco_suite.report.machine import machine_facts, team_facts
    from waco_suite.store.provenance import describe_machine, describe_software
    from waco_suite.workers.probe import describe_target, probe_team

    if pairs == 1:
        raise InputError("--pairs must be 0 or at least 2: one pair has no spread")
    targets = [Target.detect(count, cc) for count in options.thread_counts(threads, cc)]
    widest = targets[-1]
    conditions, noise = [*system_conditions(widest.threads), model_condition(widest)], None
    with Progress() as progress:
        probing = progress.track("Measuring the machine's limits", targets)
        teams = [probe_team(target, bind=bind) for target in probing]
        progress.stage("Loading the methods' libraries", 1)
        conditions += library_conditions(widest, bind=bind)
        if pairs:
            noise = measure_sensitivity(widest.threads, cc, pairs, progress)
    about = {"machine": describe_machine(), "software": describe_software()}
    about["target"] = describe_target(targets[0])
    reasons = {name: registry.unavailable(name) for name in registry.names()}
    if as_json:
        methods = {name: {"available": reason is None, "reason": reason} for name, reason in reasons.items()}
        timing = {"conditions": list(map(asdict, conditions)), "noise": noise and asdict(noise)}
        print(json.dumps({**about, **timing, "teams": teams, "methods": methods}, indent=1))
        return
    print_table("Machine", ("", ""), machine_facts(**about).items())
    print_table("Conditions for timing", ("", "state", "harm"), map(astuple, conditions))
    if noise:
        figures = {
            "Between processes, as two runs are timed": f"±{noise.spread_between_processes:.1%}",
            "Taking turns, as two revisions are timed": f"±{noise.spread_in_turns:.1%}",
            "Smallest detectable change between revisions": f"{noise.smallest_detectable:.1%}",
        }
        print_table(f"Noise of an SpMV, over {pairs} pairs of processes", ("", ""), figures.items())
    print_table("Measured", ("", ""), [fact for team in teams for fact in team_facts(team).items()])
    rows = [
        (name, f"unavailable: {reason}" if reason else registry.load(name).description)
        for name, reason in reasons.items()
    ]
    print_table("Methods", ("", ""), rows)
