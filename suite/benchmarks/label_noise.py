"""How often two collections of the same schedules disagree about which of a pair is faster.

python suite/benchmarks/label_noise.py FIRST_SAMPLES SECOND_SAMPLES
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import numpy as np

from waco_suite.store.samples import Samples, read_samples

CLEAR = 1.1  # Pairs that were closer than this the first time don't count.


def flips(first: Samples, second: Samples) -> dict[str, dict[str, float]]:
    """By operation, with each pattern weighing the same."""
    shares, changes = defaultdict(list), defaultdict(list)
    for key in first.trials.keys() & second.trials.keys():
        again = second.trials[key]
        pairs = [
            (one.seconds, again[choice].seconds)
            for choice, one in first.trials[key].items()
            if choice in again
        ]
        before, after = np.log([pair for pair in pairs if all(pair)]).reshape(-1, 2).T
        if (clear := before[:, None] - before > np.log(CLEAR)).any():
            shares[key[1].operation].append((after[:, None] < after)[clear].mean())
            changes[key[1].operation].append(np.median(abs(after - before - np.median(after - before))))
    return {
        name: {
            "patterns": len(found),
            "flipped": fmean(found),
            "median change": float(np.median(changes[name])),
        }
        for name, found in sorted(shares.items())
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path, nargs=2)
    print(json.dumps(flips(*(read_samples([path]) for path in parser.parse_args().samples)), indent=1))
