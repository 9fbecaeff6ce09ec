"""The methods that the harness races: WACO itself and its competitors.

Only `Method` and `Prepared` are public. Everything else in this package is internal.
"""

from waco_baselines.method import Method, Prepared

__all__ = ["Method", "Prepared"]
