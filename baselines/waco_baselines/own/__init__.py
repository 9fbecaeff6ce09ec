"""Users' own methods: a C, C++ or Python file, a shared library, or an installed entry point."""

from waco_baselines.own.dependencies import local_dependencies
from waco_baselines.own.file import MethodFile
from waco_baselines.own.installed import installed_names, installed_origin, load_installed
from waco_baselines.own.loading import load_file
from waco_baselines.own.parameters import with_parameters

__all__ = [
    "MethodFile",
    "installed_names",
    "installed_origin",
    "load_file",
    "load_installed",
    "local_dependencies",
    "with_parameters",
]
