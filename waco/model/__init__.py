"""WACO's cost model, evaluated in NumPy and C so that tuning needs no torch. Internal."""

from waco.model.cost import CostModel
from waco.model.storage import load_model

__all__ = ["CostModel", "load_model"]
