"""A user's method at given values of its parameters: keyword arguments in Python, and macros in C."""

import inspect
import re
import shlex
from collections.abc import Mapping
from dataclasses import replace

from waco_baselines.method import Method
from waco_baselines.own.c_method import CMethod
from waco_baselines.own.loading import load_file
from waco_baselines.own.python_method import PythonMethod
from waco_kernels.errors import InputError


def with_parameters(method: Method, parameters: Mapping[str, object]) -> Method:
    """A parameter that could change nothing is refused, since its curve would be flat and false."""
    if not parameters:
        return method
    if isinstance(method, PythonMethod):
        try:
            inspect.signature(method.given.prepare).bind(None, None, None, **parameters)
        except TypeError as error:
            raise InputError(f"prepare() of {method.name} doesn't take the sweep: {error}") from None
        return replace(method, parameters=parameters)
    if not isinstance(method, CMethod):
        raise InputError(f"{method.name} is already built; to sweep it, call it from a .c or .cpp file")
    file = method.file
    for name in parameters:
        if not re.search(rf"\b{name}\b", file.text):
            raise InputError(f"{file.path} doesn't use the macro {name}")
        is_default = re.search(rf"(#\s*ifndef\s+|!\s*defined[\s(]+){name}\b", file.text)
        if re.search(rf"(?m)^\s*#\s*define\s+{name}\b", file.text) and not is_default:
            raise InputError(f"{file.path} defines {name} itself; put that line inside #ifndef {name}")
    flags = shlex.join(f"-D{name}={value}" for name, value in parameters.items())
    return load_file(replace(file, text=f"{file.text}\n// waco-flags: {flags}\n"), method.compiler)
