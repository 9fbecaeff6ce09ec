"""Chooses the kernels that the package carries, and writes `kernels/waco_kernels/bank/choices.csv`.

Run `python suite/benchmarks/choose_bank.py results/samples/* --corpus FOLDER`, and
then install again. Only samples of the train split are used.

A choice's time on a pattern is the measured one where there is a sample, and elsewhere the shipped model's,
with errors drawn for each setting. So the list gets varied choices, and those that may win on other CPUs.
The next to be banked is always the one that lowers the regret most for its seconds of compiling.
"""

import argparse
from pathlib import Path

from bank_evidence import EVERYWHERE, WIDTHS, Evidence
from bank_selection import Selection
from bank_underrated import UNDERRATED

from waco_kernels.bank.catalogue import EVERY_WIDTH, FILE, SPARE, Entry
from waco_kernels.files import write_atomically
from waco_kernels.notation.problem import OPERATIONS
from waco_kernels.targets.units import UNITS, VectorUnit
from waco_suite.collect.examples import Corpus
from waco_suite.store.samples import read_samples

# Seconds of one core's compiling. An x86-64 wheel has three units, and an Arm wheel one.
SECONDS = {"avx512": 82, "avx2": 82, "portable": 14, "neon": 90}
SHARES = {"spmv": 0.15, "spmm": 0.36, "sddmm": 0.32, "mttkrp": 0.17}


def choose(evidence: Evidence, unit: VectorUnit) -> list[Entry]:
    selection, operation = Selection(evidence, unit), evidence.operation
    for settings in ("plain", EVERYWHERE.get(operation, "plain")):
        selection.add(selection.settings.index(settings), EVERY_WIDTH if operation in EVERYWHERE else "")
    for width, weight in WIDTHS[operation].items():
        if (
            width.startswith("~") and weight > 1
        ):  # Speedups are told against plain CSR, so it gets its own code.
            selection.add(selection.settings.index("plain"), width.lstrip("~"))
    selection.grow(SECONDS[unit.name] * SHARES[operation])
    spare = [] if operation in EVERYWHERE else selection.spare(SECONDS[unit.name] * SHARES[operation])
    summary = f"{len(selection.listed)} choices, {len(selection.banked)} parts, {selection.seconds:.0f} s"
    print(f"{operation} {unit.name}: {summary}; regret by width {selection.regrets()}", flush=True)
    lines = [
        (selection.settings[number], " ".join(widths).strip()) for number, widths in selection.listed.items()
    ]
    lines += UNDERRATED.get(operation, []) if unit.name != "portable" else []
    return [Entry(operation, unit.name, *line) for line in (*lines, *((each, SPARE) for each in spare))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path, nargs="+")
    parser.add_argument("--corpus", type=Path, action="append", default=[], help="the sampled matrices")
    parser.add_argument("--operation", choices=OPERATIONS, action="append", help="keep the others' choices")
    parser.add_argument("--unit", choices=UNITS, action="append", help="keep the others' choices")
    asked = parser.parse_args()
    samples, corpus = read_samples(asked.samples), Corpus(asked.corpus)
    for operation in asked.operation or OPERATIONS:
        evidence = Evidence(operation, samples.of(operation), corpus)
        for unit in asked.unit or UNITS:
            fresh = [",".join(entry) for entry in choose(evidence, UNITS[unit])]
            kept = [
                line
                for line in FILE.read_text().splitlines()[1:]
                if not line.startswith(f"{operation},{unit},")
            ]
            lines = sorted([*kept, *fresh], key=lambda line: line.split(",")[:2])
            write_atomically(FILE, "\n".join([",".join(Entry._fields), *lines, ""]))


if __name__ == "__main__":
    main()
