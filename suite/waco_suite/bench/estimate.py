"""How long a run would take, from the sizes of its patterns and rough costs. Nothing is timed."""

from collections.abc import Iterator, Sequence
from typing import Any

from waco_baselines import registry
from waco_suite.bench.instruments import flushed_bytes
from waco_suite.bench.methods import identify
from waco_suite.bench.run import Benchmark
from waco_suite.bench.scan import Scan, scan_sources
from waco_suite.bench.settings import DEFAULT_TRIALS
from waco_suite.corpus.pins import PINNED_SUITES, members
from waco_suite.corpus.source import Source
from waco_suite.store.records import Case
from waco_suite.workers import rounds
from waco_suite.workers.executor import Shard
from waco_suite.workers.progress import Progress

HARNESS = "(reading, checking and timing)"

# Seconds on one core of a recent server.
_PROBE, _WORKER, _COMPILE = 2.0, 0.6, 0.25
_IMPORTS = {"torch": 2.0, "bayes": 1.5}
_READ_NONZERO, _PACK_NONZERO, _REFERENCE_NONZERO, _CALL_NONZERO = 2e-7, 8e-8, 4e-8, 1e-9
_REFERENCE_PRODUCT, _CALL_PRODUCT, _CHECK_ELEMENT, _FLUSH_BYTE = 6e-9, 1e-10, 4e-9, 5e-11
_BATCHES_OF_A_TRIAL, _LEAST_TRIAL_BATCH = 8, 5e-4
_FINALISTS = {"waco": 12, "waco-paper": 10, "best-format": 1, "expert-csr": 1}


def estimate(benchmark: Benchmark, sources: Sequence[Source], shard: Shard | None) -> dict[str, Any]:
    """`seconds` holds where every kernel is already compiled, and `seconds_compiling` where none is.

    `unsized` are sources that would have to be downloaded to learn their size, and are left out.
    """
    settings = benchmark.settings
    sizes, unsized = _sizes(benchmark, shard.select(sources) if shard else sources)
    rows = 0
    parts = {name: [0.0, 0.0] for name in (*settings.methods, HARNESS)}
    parts[HARNESS][0] = _PROBE * len(settings.threads)
    for source, count in sizes.items():
        cases = benchmark.entrants(source.original or source.name, count.order)
        rows += sum(map(len, cases.values()))
        names = {identify(each)[0] for entrants in cases.values() for each in entrants}
        start = _WORKER + sum(_IMPORTS.get(name, 0.0) for name in names)
        reading = _READ_NONZERO * (count.nnz or 0)
        parts[HARNESS][0] += reading + len(settings.threads) * (start + reading)
        for case, entrants in cases.items() if count.nnz is not None else ():
            for name, seconds, kernels in _case_costs(benchmark, count, case, entrants):
                parts[name][0] += seconds
                parts[name][1] += kernels * _COMPILE / min(case.threads, max(1, kernels))
    ranges = {name: (seconds, seconds + more) for name, (seconds, more) in parts.items() if seconds}
    low, high = map(sum, zip(*ranges.values(), strict=True))
    totals = {"matrices": len(sizes), "rows": rows, "seconds": low, "seconds_compiling": high}
    return {**totals, "parts": ranges, "unsized": unsized}


def _sizes(benchmark: Benchmark, sources: Sequence[Source]) -> tuple[dict[Source, Scan], list[str]]:
    pins = {(pin.name, pin.family): pin for suite in PINNED_SUITES for pin in members(suite)}
    known, unsized = {}, []
    for source in sources:
        if source.download and (pin := pins.get((source.name.rpartition("/")[2], source.family))):
            known[source] = Scan(source.order, pin.nnz, shape=pin.shape)
        elif source.download:
            known[source] = Scan(source.order)
            unsized.append(source.name)
    with Progress() as progress:
        made = [one for one in sources if one.generated and benchmark.entrants(one.name, one.order)]
        known |= scan_sources(made, benchmark.settings.timeout, progress, "Generating the patterns")
        return benchmark.choose(sources, progress, known=known) if sources else {}, unsized


def _case_costs(
    benchmark: Benchmark, count: Scan, case: Case, entrants: Sequence[str]
) -> Iterator[tuple[str, float, int]]:
    """Whose work it is, its seconds, and how many kernels it compiles."""
    settings, problem, nnz = benchmark.settings, benchmark.problems[case.op, case.dtype], count.nnz or 0
    width = problem.width or 1
    products = (nnz + count.shape[0]) * width * problem.dtype.itemsize / 4
    call = (nnz * _CALL_NONZERO + products * _CALL_PRODUCT) / case.threads
    check = _CHECK_ELEMENT * (nnz + width * sum(count.shape))
    turn = call + (flushed_bytes() * _FLUSH_BYTE if settings.cold else max(call, rounds.LEAST_BATCH_SECONDS))
    fitting = rounds.CASE_SECONDS / (len(entrants) * turn)
    repeats = min(rounds.MOST_ROUNDS, max(rounds.FEWEST_ROUNDS, fitting))
    reference = nnz * (_REFERENCE_NONZERO + width * _REFERENCE_PRODUCT)
    yield HARNESS, reference + len(entrants) * (2 * (call + check) + repeats * turn), 0
    trial = _PACK_NONZERO * nnz / min(2, case.threads) + _BATCHES_OF_A_TRIAL * max(call, _LEAST_TRIAL_BATCH)
    for name, _ in map(identify, entrants):
        base, parameters = settings.point(name)
        budget = int(parameters.get("trials", settings.trials or DEFAULT_TRIALS))
        trials = budget if registry.is_measuring(base) else _FINALISTS.get(base, 0)
        yield name, _PACK_NONZERO * nnz + trials * trial, trials
