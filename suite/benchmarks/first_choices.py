"""How fast the first choices of several folders of models are, as shares of the best of them and the tuner.

    python suite/benchmarks/first_choices.py heldout --corpus DIR --model one --model other --out FILE

The shipped models race too. Run it on a quiet machine.
"""

import argparse
import json
from pathlib import Path
from statistics import geometric_mean

from waco.model.storage import SHIPPED
from waco.search.tuner import search
from waco_kernels.files import write_atomically
from waco_kernels.measure.operands import seeded_values
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import Target
from waco_kernels.tensor.sparse import Sparse
from waco_suite.corpus.sources import resolve
from waco_suite.studies.model.racing import race_twice


def shares(sparse: Sparse, problem: Problem, target: Target, models: list[Path]) -> dict[str, float]:
    picks = {one.name: str(search(sparse, problem, target, measure=0, model=one).schedule) for one in models}
    tuned = str(search(sparse, problem, target).schedule)
    best, seconds = race_twice(sparse, problem, target, {tuned, *picks.values()}, seed=0)
    return {name: round(seconds[best] / seconds[schedule], 4) for name, schedule in picks.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sources", nargs="+")
    parser.add_argument("--corpus", type=Path, action="append")
    parser.add_argument("--model", type=Path, action="append", required=True)
    parser.add_argument("--ops", default="spmv,spmm:256,sddmm:256,mttkrp:16")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    target, models, found = Target.detect(options.threads), [*options.model, SHIPPED], {}
    for problem in map(Problem.parse, options.ops.split(",")):
        rows = found[problem.label] = {
            source.name: shares(seeded_values(source.load(), problem.dtype, 0), problem, target, models)
            for source in resolve(options.sources, options.corpus)
            if source.order == problem.order
        }
        means = (f"{one.name} {geometric_mean(row[one.name] for row in rows.values()):.1%}" for one in models)
        print(problem.label, *means, sep="  ", flush=True)
    write_atomically(options.out, json.dumps({"cpu": target.cpu, "shares": found}, indent=1))


if __name__ == "__main__":
    main()
