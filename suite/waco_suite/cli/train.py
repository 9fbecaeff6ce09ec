"""`waco train`: fit a cost model for each operation to collected samples."""

import json
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Annotated

from waco_kernels.errors import InputError
from waco_suite import options
from waco_suite.options import flag, option
from waco_suite.workers.progress import Progress


def command(
    samples: options.Samples,
    out: options.RequiredOut,
    corpus: options.Corpus = None,
    ops: Annotated[str | None, options.OPS] = None,
    epochs: options.Epochs = 20,
    seed: options.Seed = 0,
    start: Annotated[
        str | None,
        option("MODEL", "Fine-tune a model file, a folder of them, or the word shipped.", "--from"),
    ] = None,
    paper: Annotated[
        bool, flag("--paper", "Train the paper's network on its family, for waco-paper.")
    ] = False,
    waconet: Annotated[bool, flag("--waconet", "Let the model see the pattern through WACONet too.")] = False,
    as_json: options.Json = False,
) -> None:
    """Train a cost model for each operation on samples from waco collect.

    Writes OPERATION.safetensors into --out. An epoch is six passes over the samples. One WACONet serves
    all the matrix operations, and reads each pattern once in an epoch.
    """
    options.require("training", "train", "torch", "hnswlib")

    from waco.model import load_model
    from waco.model.architecture import Architecture
    from waco.model.paper import FAMILY
    from waco.model.storage import model_file, read_model, write_model
    from waco_kernels.notation.problem import Problem
    from waco_suite.collect.examples import Corpus, divide
    from waco_suite.store.provenance import describe_software
    from waco_suite.store.samples import read_samples

    measured = read_samples(samples)
    measured = measured.in_family(FAMILY) if paper else measured
    if not measured:
        kind = " of the paper family" if paper else ""
        raise InputError(f"no samples{kind} in {', '.join(map(str, samples))}")
    labels = measured.operations if ops is None else options.split_list("--ops", ops)
    orders = {str(problem.name): problem.order for problem in map(Problem.parse, labels)}
    for file in filter(Path.exists, (model_file(out, operation, paper=paper) for operation in orders)):
        options.check_replaceable(file, read_model)
    divisions = {operation: divide(measured, operation, seed) for operation in orders}
    architectures = {name: Architecture.for_order(order, paper) for name, order in orders.items()}
    if not (paper or waconet):
        architectures = {name: replace(one, layers=0) for name, one in architectures.items()}
    parents = {}
    for operation in orders if start is not None else ():
        place = None if start == "shipped" and not Path(start).exists() else start
        if (parent := load_model(operation, place, paper=paper)) is None:
            raise InputError(f"no model for {operation} is shipped")
        parents[operation], architectures[operation] = parent, parent.architecture
    patterns = Corpus(corpus or [])
    results = {}
    with Progress() as progress:
        # A missing pattern or a folder that can't be made should stop the command before any training.
        total = sum(len(one.training + one.validation) for one in divisions.values())
        progress.stage("Reading patterns", total)
        examples = {
            operation: [
                one.examples(keys, patterns, architectures[operation], progress.advance)
                for keys in (one.training, one.validation)
            ]
            for operation, one in divisions.items()
        }
        out.mkdir(parents=True, exist_ok=True)

        from waco.training.fitting import Course, EpochScore, fit_together

        def show(scores: list[EpochScore]) -> None:
            loss, regret = fmean(one.loss for one in scores), fmean(one.top_1_regret for one in scores)
            progress.show(f"validation loss {loss:.4f}, top-1 regret {regret:.1%}")
            progress.advance()

        groups: dict[object, list[Course]] = {}
        for operation, (training, validation) in examples.items():
            about = divisions[operation].provenance() | {"software": describe_software()}
            shares = architectures[operation].layers and operation not in parents
            course = Course(operation, training, validation, parents.get(operation), about)
            groups.setdefault(architectures[operation] if shares else operation, []).append(course)
        for courses in groups.values():
            progress.stage(f"Training {', '.join(one.operation for one in courses)}", epochs)
            for model in fit_together(architectures[courses[0].operation], courses, epochs, seed, show):
                write_model(model, file := model_file(out, model.operation, paper=paper))
                results[model.operation] = {
                    "file": str(file),
                    "choices": len(model.graph),
                    **model.provenance,
                }

    if as_json:
        print(json.dumps(results))
        return
    for operation, result in results.items():
        print(_SUMMARY.format(operation=operation, **result))


_SUMMARY = (
    "{operation}: {samples:,} samples, {patterns} training patterns; on {validation_patterns} validation "
    "patterns, epoch {validation[epoch]} has regret {validation[top_1_regret]:.1%} with its first choice "
    "and {validation[top_10_regret]:.1%} with its first ten; wrote {file}"
)
