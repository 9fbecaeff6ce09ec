"""The benchmark harness behind the `waco` command. Only `bench` and `load_run` are public."""

from importlib import import_module

from waco_suite import api
from waco_suite.api import load_run

# A folder's first import binds its name here, so that comes before the function takes the name.
import_module("waco_suite.bench")
bench = api.bench

__all__ = ["bench", "load_run"]
