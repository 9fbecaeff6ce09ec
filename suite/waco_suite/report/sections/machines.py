"""Each method across the machines of several runs, and where their ranking flips."""

from collections.abc import Iterator, Sequence
from functools import partial

from matplotlib.axes import Axes

from waco_suite.analysis.machines import Across, across_machines
from waco_suite.analysis.speedups import Focus
from waco_suite.analysis.statistics import TIE
from waco_suite.report import cells, units
from waco_suite.report.document import Block, Cell, Facts, Section, Table, Text
from waco_suite.report.figures import Panels, log_axis, look, shortened

_Names = dict[str, str]


def sections(runs: Sequence[Focus]) -> list[Section]:
    headers = {run.run.header["machine"]["id"]: run.run.header for run in runs}
    if len(headers) < 2:
        return []
    names = {machine: f"machine {number}" for number, machine in enumerate(headers, start=1)}
    if not (found := across_machines(runs)):
        text = "The machines share no pattern, timed on one operation with the same values and caches."
        return [Section("machines-summary", "", [Text(text)])]
    facts = []
    for machine, header in headers.items():
        used = dict.fromkeys(each.runs[machine].run.name for each in found if machine in each.runs)
        about = "{cpu} ({generation}), ".format(**header["machine"]) + header["target"]["vector_unit"]
        facts.append((names[machine], f"{about} · {machine} · run: {', '.join(used) or 'nothing in common'}"))
    flips = _flips(found, names)
    flipped = f"Two methods change places in {units.counted(len(flips.rows), 'comparison')}."
    methods = list(dict.fromkeys(method for each in found for method in each.methods))
    note = "Geometric means over the shared matrices, for the methods that have a time on them all."
    panels = Panels("rates", "GFLOP/s on each machine", note, 2.2)
    summary: list[Block] = [
        Text(f"{_leaders(found, names)} {flipped if flips.rows else 'No ranking flips.'}", "verdict"),
        Facts(facts),
        Text(
            "Each run's chapter has its failures, its methods' caveats, and which are reimplemented.", "quiet"
        ),
        *panels.draw([each for each in found if _whole(each)], partial(_panel, names, methods)),
    ]
    return [
        Section("machines-summary", "", summary),
        *([Section("machines-flips", "Where rankings flip", [flips])] if flips.rows else []),
        Section("machines-methods", "Each method on each machine", [*_tables(found, names)]),
    ]


def _rates(across: Across, method: str) -> tuple[dict[str, float], int]:
    cases, among = across.having([method])
    return {key: rate for key, case in cases.items() if (rate := case.rate(method, among))}, len(among)


def _whole(across: Across) -> dict[str, dict[str, float]]:
    """The rates of the methods that have all the matrices, which alone can be ranked."""
    found = {method: _rates(across, method) for method in across.methods}
    return {
        method: rates for method, (rates, count) in found.items() if rates and count == len(across.matrices)
    }


def _rank(whole: dict[str, dict[str, float]], method: str, machine: str) -> int:
    """One more than the methods that are faster by more than a tie."""
    return 1 + sum(rates.get(machine, 0) > TIE * whole[method][machine] for rates in whole.values())


def _leaders(found: list[Across], names: _Names) -> str:
    places: dict[str, list[str]] = {}
    for across in found:
        whole, leaders = _whole(across), {}
        for machine in filter(across.cases.__contains__, names):
            if best := [
                name for name in whole if machine in whole[name] and _rank(whole, name, machine) == 1
            ]:
                leaders[machine] = units.listed(best, 3) + " (tied)" * (len(best) > 1)
        if leaders:
            apart = ", ".join(f"{leader} on {names[machine]}" for machine, leader in leaders.items())
            first, *others = dict.fromkeys(leaders.values())
            places.setdefault(apart if others else f"{first} on every machine", []).append(
                _short(across, found)
            )
    return " ".join(f"Fastest for {units.listed(labels)}: {who}." for who, labels in places.items())


def _short(across: Across, found: list[Across]) -> str:
    """The operation alone, where that is enough."""
    op, *others = (next(iter(each.cases.values())).op for each in (across, *found))
    return op if others.count(op) == 1 else across.label


def _flips(found: list[Across], names: _Names) -> Table:
    rows: list[list[Cell | str]] = []
    for across in found:
        for flip in across.flips():
            pair = next(iter(flip.values()))
            figures = (cells.estimate(flip.get(machine)) for machine in names)
            rows.append([_short(across, found), f"{pair.method} over {pair.over}", *figures])
    note = (
        f"{cells.ESTIMATES} A row's cells share their matrices. A flip is a lead of over {cells.MARGIN} "
        "each way, with any interval clear of 1."
    )
    return Table(
        "Where rankings flip", ["Operation", "Speedup of", *names.values()], rows, note, name="flips"
    )


def _tables(found: list[Across], names: _Names) -> Iterator[Table]:
    note = (
        "Geometric means over the matrices that the method has on each of its machines. Only those that have "
        f"them all are ranked, behind those that are over {cells.MARGIN} faster."
    )
    for number, across in enumerate(found, start=1):
        whole, machines = _whole(across), list(filter(across.cases.__contains__, names))
        rows: list[list[Cell | str]] = []
        for method in across.methods:
            rates, count = _rates(across, method)
            ranks = {machine: _rank(whole, method, machine) for machine in whole.get(method, {})}
            rows.append(
                [method, cells.number(count), *(_cell(rates.get(key), ranks.get(key)) for key in machines)]
            )
        header = [f"{names[key]}, {units.counted(across.cases[key].threads, 'thread')}" for key in machines]
        yield Table(
            f"GFLOP/s on {across.label}", ["Method", "Matrices", *header], rows, note, name=f"rates{number}"
        )


def _cell(rate: float | None, rank: int | None) -> Cell:
    return Cell(units.rate(rate), f"rank {rank}" if rank else "", {"": rate, "rank": rank}, strong=rank == 1)


def _panel(names: _Names, methods: list[str], axes: Axes, across: Across) -> None:
    whole, machines = _whole(across), list(filter(across.cases.__contains__, names))
    for method, rates in whole.items():
        line = look(methods.index(method))
        axes.plot([rates.get(machine, float("nan")) for machine in machines], label=shortened(method), **line)
    every = [rate for rates in whole.values() for rate in rates.values()]
    axes.set_xticks(range(len(machines)), [names[machine].split()[1] for machine in machines])
    axes.set(title=across.label, xlabel="machine", ylabel="GFLOP/s", xlim=(-0.25, len(machines) - 0.75))
    log_axis(axes, "y", min(every) / 1.15, max(every) * 1.15, "{:g}".format, ticks=9)
