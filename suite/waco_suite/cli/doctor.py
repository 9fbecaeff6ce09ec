"""`waco doctor`: the machine, the compiler, the methods and the measured limits."""

import json

from waco_suite.cli import options


def command(
    threads: options.Threads = None,
    cc: options.Compiler = None,
    bind: options.Bind = False,
    as_json: options.Json = False,
) -> None:
    """Describe this machine, list the methods, and measure bandwidth and peak arithmetic."""
    from waco_baselines import registry
    from waco_kernels.runtime.target import Target
    from waco_suite.cli.terminal import print_table
    from waco_suite.report.machine import machine_facts, team_facts
    from waco_suite.running.probe import describe_target, probe_team
    from waco_suite.running.progress import Progress
    from waco_suite.store.provenance import describe_machine, describe_software

    targets = [Target.detect(count, cc) for count in options.thread_counts(threads, cc)]
    teams = []
    with Progress() as progress:
        progress.stage("Measuring the machine's limits", len(targets))
        for target in targets:
            teams.append(probe_team(target, bind=bind))
            progress.advance()
    about = {
        "machine": describe_machine(),
        "software": describe_software(),
        "target": describe_target(targets[0]),
    }
    reasons = {name: registry.unavailable(name) for name in registry.names()}
    if as_json:
        methods = {name: {"available": reason is None, "reason": reason} for name, reason in reasons.items()}
        print(json.dumps({**about, "teams": teams, "methods": methods}, indent=1))
        return
    print_table("Machine", ("", ""), machine_facts(**about).items())
    print_table("Measured", ("", ""), [fact for team in teams for fact in team_facts(team).items()])
    rows = [
        (name, f"unavailable: {reason}" if reason else registry.load(name).description)
        for name, reason in reasons.items()
    ]
    print_table("Methods", ("", ""), rows)
