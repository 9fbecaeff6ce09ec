"""`waco methods`: list what can be raced, and train the `best-format` method."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from waco_kernels.errors import InputError
from waco_suite import options
from waco_suite.cli.terminal import print_table
from waco_suite.options import option
from waco_suite.workers.progress import Progress

app = typer.Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def show(
    context: typer.Context,
    header: Annotated[
        bool, options.flag("--header", "Print the C header for a method that you build.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """List the methods, with their operations and what each needs."""
    if context.invoked_subcommand:
        return
    from waco_baselines import registry
    from waco_baselines.own import calling

    if header:
        print(json.dumps({"header": calling.header()}) if as_json else calling.header().rstrip())
        return
    listings = registry.listings()
    if as_json:
        described = {one.name: asdict(one) | {"available": one.unavailable is None} for one in listings}
        print(json.dumps(described, indent=1))
        return
    rows = []
    for one in listings:
        kinds = {"peer": one.peer, "measuring tuner": one.measuring, "reimplementation": one.reimplementation}
        lines = [one.description]
        if one.variants:
            lines.append(f"Options, as in {one.name}:{one.variants[-1]}: {', '.join(one.variants)}")
        if one.unavailable:
            lines.append(f"Unavailable: {one.unavailable}")
        kind = "\n".join(word for word, holds in kinds.items() if holds)
        rows.append((one.name, " ".join(one.operations), kind, "\n".join(lines)))
    print_table("Methods", ("name", "operations", "kind", "what it is"), rows)


@app.command()
def train(
    samples: options.Samples,
    out: Annotated[Path, option("FILE", "waco bench --model DIR uses DIR/best-format.safetensors.")],
    corpus: options.Corpus = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Train best-format's classifier for each operation in the samples."""
    options.require("training best-format", "peers", "sklearn")
    if seed >= 2**32:
        raise InputError(f"scikit-learn takes a --seed below 2^32, not {seed}")
    if out.is_dir():
        raise InputError(f"{out} is a folder, and --out names a file")

    from waco_baselines.tuners.best_format.classifier import read_classifiers, write_classifiers
    from waco_baselines.tuners.best_format.features import pattern_features
    from waco_suite.collect import best_format
    from waco_suite.collect.examples import Corpus, divide
    from waco_suite.store.samples import read_samples

    if out.exists() and out.stat().st_size:
        options.check_replaceable(out, read_classifiers)
    if not (measured := read_samples(samples)):
        raise InputError(f"no samples in {', '.join(map(str, samples))}")
    divisions = {operation: divide(measured, operation, seed) for operation in measured.operations}
    origins = {origin: None for one in divisions.values() for origin, _ in one.training + one.validation}
    patterns = Corpus(corpus or [])
    with Progress() as progress:
        reading = progress.track("Reading patterns", origins)
        described = {origin: pattern_features(patterns.pattern(origin)) for origin in reading}
    classifiers = {
        operation: best_format.train(operation, one, described.__getitem__, seed)
        for operation, one in divisions.items()
    }
    write_classifiers(classifiers, out)

    if as_json:
        results = {
            name: {"formats": list(map(dict, one.formats)), **one.record} for name, one in classifiers.items()
        }
        print(json.dumps(results))
        return
    rows = []
    for operation, one in classifiers.items():
        judged = one.record["validation"]
        ours, theirs = judged["classifier"], judged["commonest"]
        figures = [f"{each['slowdown']:.3f}× ({each['accuracy']:.0%})" for each in (ours, theirs)]
        verdict = "yes" if ours["slowdown"] < theirs["slowdown"] else "NO"
        rows.append((operation, str(one.record["cases"]), str(judged["cases"]), *figures, verdict))
    print_table(
        "On the validation cases: time over the best of the five formats (and how often that one is chosen)",
        ("operation", "training cases", "validation cases", "classifier", "commonest format", "beats it"),
        rows,
    )
    print(f"Wrote {out}")
