"""Reading sparse matrices and tensors, one module for each file format. Internal: use `waco.read`."""

from waco.readers.formats import SUFFIXES, read, stem

__all__ = ["SUFFIXES", "read", "stem"]
