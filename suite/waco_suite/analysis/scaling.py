"""How each method's speed grows with its threads."""

import numpy as np
import pandas as pd


def scaling(frame: pd.DataFrame) -> pd.DataFrame:
    """Geometric-mean GFLOP/s by op, dtype, method and threads.

    A method's curve uses only the matrices verified at every thread count, so its points compare.
    """
    curve = ["op", "dtype", "method"]
    rows = frame[frame.ok & (frame.flops > 0)]
    rows = rows[rows.groupby([*curve, "matrix"]).threads.transform("size") == frame.threads.nunique()]
    logs = (
        rows.assign(rate=np.log(rows.flops / rows.seconds / 1e9))
        .groupby([*curve, "threads"], sort=False)
        .rate
    )
    return np.exp(logs.mean()).reset_index()
