"""`waco collect`: measure schedules on patterns, as samples for `waco train`."""

import json
import math
from dataclasses import asdict
from functools import partial
from typing import Annotated

import typer

from waco_kernels.errors import InputError
from waco_suite import options
from waco_suite.cli.terminal import resumable, warn
from waco_suite.options import count, flag, option
from waco_suite.workers.progress import Progress


def command(
    sources: Annotated[list[str], options.SOURCES],
    out: options.RequiredOut,
    ops: options.Ops = options.ALL_OPS,
    dtype: options.Dtypes = "float32",
    threads: options.Threads = None,
    unit: Annotated[
        str, option("NAME,NAME", "Vector units: native, or a narrower one like portable.")
    ] = "native",
    values: Annotated[
        str, option("KIND,KIND", "SpMV's values: seeded, or ones.", "--with-values")
    ] = "seeded",
    vary: Annotated[
        bool,
        flag(
            "--vary",
            "Draw one width, dtype, thread limit, unit and kind of values for each pattern and operation, "
            "instead of measuring every combination. A value listed twice is twice as likely.",
        ),
    ] = False,
    family: Annotated[str | None, option("NAME", "Measure one family of schedules, such as paper.")] = None,
    pools: Annotated[int | None, count("Share N sets of random schedules, to compile fewer kernels.")] = None,
    explore: Annotated[
        float,
        option(
            "SHARE",
            "The share of samples, from 0 to 1, to draw from the whole space. The others come from "
            "the kernel bank, and need no compiling.",
        ),
    ] = 0.0,
    schedules: Annotated[
        int, count("Samples for each pattern and operation, earlier ones included.", least=2)
    ] = 40,
    minutes: options.Minutes = None,
    min_nnz: options.MinNnz = 0,
    max_nnz: options.MaxNnz = None,
    augment: Annotated[int, count("Also measure N variants of each source.", least=0)] = 0,
    model: options.Model = None,
    seed: options.Seed = 0,
    timeout: options.Timeout = 120.0,
    cc: options.Compiler = None,
    corpus: options.Corpus = None,
    scheduler: options.Scheduler = None,
    shard: options.Shard = None,
    as_json: options.Json = False,
) -> None:
    """Measure schedules on sparse patterns, as samples to train a cost model on."""
    from waco_suite.collect.contexts import combine
    from waco_suite.collect.run import Request, collect
    from waco_suite.corpus.sources import resolve
    from waco_suite.workers.cluster import open_executor
    from waco_suite.workers.executor import Shard

    options.check_minutes(minutes)
    if not 0 <= explore <= 1:
        raise InputError(f"--explore must be a share from 0 to 1, not {explore:g}")
    options.thread_counts(threads, cc)
    counts: list[int | None] = [None] if threads is None else [*map(int, _items("--threads", threads))]
    share = Shard.parse(shard)
    lists = _items("--ops", ops), _items("--dtype", dtype), counts, _items("--unit", unit)
    detect = partial(combine, *lists, cc, _items("--with-values", values), family == "paper")
    request = Request(
        contexts=detect(),
        detect=detect,
        vary=vary,
        family=family,
        pools=pools,
        explore=explore,
        schedules=schedules,
        minutes=minutes or math.inf,
        min_nnz=min_nnz,
        max_nnz=max_nnz or math.inf,
        seed=seed,
        augment=augment,
        model=model,
        timeout=timeout,
    )
    patterns = resolve(sources, corpus=corpus)
    with resumable(), open_executor(scheduler) as executor, Progress() as progress:
        tally = collect(patterns, request, out, progress, executor, share)

    for problem in tally.problems:
        warn(problem)
    summary = f"Added {tally.samples:,} samples ({tally.failures:,} failed) of {tally.patterns:,} patterns."
    if tally.out_of_time:
        summary += " The time ran out; the same command continues."
    print(json.dumps(asdict(tally)) if as_json else summary)
    if tally.problems and tally.failures == tally.samples:
        raise typer.Exit(1)


def _items(option: str, text: str) -> list[str]:
    """Each value as often as it was given."""
    words = [word.strip() for word in text.split(",")]
    return [item for item in options.split_list(option, text) for _ in range(words.count(item))]
