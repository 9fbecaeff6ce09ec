"""From a file to a method."""

from functools import cache

from waco_baselines.method import Method
from waco_baselines.own.c_method import CMethod
from waco_baselines.own.file import MethodFile
from waco_baselines.own.library_method import LibraryMethod
from waco_baselines.own.python_method import from_text


@cache
def load_file(file: MethodFile, compiler: str | None = None) -> Method:
    """Named by the file's stem, unless a Python method names itself."""
    if file.kind == "Python":
        return from_text(file)
    return LibraryMethod(file, compiler) if file.kind == "library" else CMethod(file, compiler)
