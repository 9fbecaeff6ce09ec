"""Subclasses of SciPy's compressed matrices. They have SciPy's names, by which some code tells formats apart.

SciPy and everyone else reach a matrix's arrays through `data`, `indices` and `indptr`, so whatever is packed
is dropped when one of those is read or set. Nothing is packed again while a reference to the arrays remains.
"""

from __future__ import annotations

import math
from operator import attrgetter
from typing import Any, ClassVar

import numpy as np
import scipy.sparse

from waco.dispatch.lazy import keep
from waco.scipy.direct import Arrays, checked_copy
from waco.scipy.product import Product
from waco_kernels.errors import InputError

_NAMES = ("data", "indices", "indptr")


class _Storage:
    """What a matrix shares with its transposes."""

    __slots__ = ("arrays", "products")

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.products: dict[tuple[Any, ...], Product] = {}


def _watched(place: int) -> property:
    """The reference is taken before the products are dropped, so a packing thread meets one or both."""

    def get(self: _Accelerated) -> Any:
        storage = self._storage
        array = storage.arrays[place]
        storage.products.clear()
        return array

    def replace(self: _Accelerated, array: Any) -> None:
        old = self._storage
        if old.arrays[place] is not array:
            self._storage = _Storage((*old.arrays[:place], array, *old.arrays[place + 1 :]))
        old.products.clear()  # A transpose may keep the old storage, whose other arrays are now shared.

    return property(get, replace, doc=f"SciPy's `{_NAMES[place]}`.")


class _Accelerated:
    """It stands before a class of SciPy's, which `_scipy` names."""

    _scipy: ClassVar[Any]
    _transposed: ClassVar[bool] = False
    _shape: tuple[int, ...]
    maxprint: int
    _storage = _Storage((None, None, None))

    data, indices, indptr = map(_watched, range(3))

    @property
    def dtype(self) -> np.dtype:
        return self._storage.arrays[0].dtype

    @dtype.setter
    def dtype(self, dtype: Any) -> None:
        self._scipy.dtype.fset(self, dtype)

    def _getnnz(self, axis: int | None = None) -> Any:
        return int(self._storage.arrays[2][-1]) if axis is None else self._scipy._getnnz(self, axis)

    def __matmul__(self, other: Any) -> Any:
        """SciPy's checks take as long as a small product, so one that has passed them before goes by."""
        if other.__class__ is np.ndarray:
            storage = self._storage
            key = (self._transposed, self._shape, other.shape, other.dtype, other.flags.fnc)
            product = storage.products.get(key)
            if product is not None and (result := product.answer(storage.arrays, other)) is not None:
                return result
        return self._scipy.__matmul__(self, other)

    # Every product with a dense operand, from either side, comes to one of these two.
    def _matmul_vector(self, other: Any) -> Any:
        result = self._product(other)
        return self._scipy._matmul_vector(self, other) if result is None else result

    def _matmul_multivector(self, other: Any) -> Any:
        result = self._product(other)
        return self._scipy._matmul_multivector(self, other) if result is None else result

    def _product(self, x: Any) -> np.ndarray | None:
        storage, shape = self._storage, self._shape
        if len(shape) != 2 or x.__class__ is not np.ndarray:
            return None
        key = (self._transposed, shape, x.shape, x.dtype, x.flags.fnc)
        if (product := storage.products.get(key)) is None:
            own = self.dtype
            if own.kind not in "biuf" or x.dtype.kind not in "biuf":
                return None
            if (dtype := np.promote_types(own, x.dtype)).char not in "fd":
                return None
            work = (len(storage.arrays[1]) + shape[0]) * math.prod(x.shape[1:])
            product = keep(storage.products, key, Product(shape, self._transposed, dtype, work))
        return product.answer(storage.arrays, x)

    def transpose(self, axes: Any = None, copy: bool = False) -> Any:
        if len(self._shape) != 2 or (axes is not None and axes != (1, 0)):
            return self._scipy.transpose(self, axes, copy)
        kind = _KINDS[not self._transposed, isinstance(self, scipy.sparse.spmatrix)]
        flipped = kind.__new__(kind)
        flipped._storage, flipped._shape, flipped.maxprint = self._storage, self._shape[::-1], self.maxprint
        return flipped.copy() if copy else flipped

    def __copy__(self) -> Any:
        twin = type(self).__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        """A plain SciPy matrix, a call of `waco.accelerate`, and the attributes that libraries have added."""
        state = {name: value for name, value in vars(self).items() if name != "_storage"}
        if self._transposed:
            return attrgetter("T"), (self.transpose(),), state
        plain = self._scipy.__new__(self._scipy)
        vars(plain).update({name: getattr(self, name) for name in (*_NAMES, "_shape", "maxprint")})
        return (accelerate if len(self._shape) == 2 else self._scipy), (plain,), state


class _AcceleratedMatrix(_Accelerated):
    def set_shape(self, shape: Any) -> None:
        """SciPy's takes over the `__dict__` of a plain matrix."""
        self._scipy.set_shape(self, shape)
        for name in _NAMES:
            if name in vars(self):
                setattr(self, name, vars(self).pop(name))

    shape = property(attrgetter("_shape"), set_shape, doc="Shape of the matrix")


class csr_array(_Accelerated, scipy.sparse.csr_array):  # type: ignore[misc]
    _scipy = scipy.sparse.csr_array


class csc_array(_Accelerated, scipy.sparse.csc_array):  # type: ignore[misc]
    _scipy, _transposed = scipy.sparse.csc_array, True


class csr_matrix(_AcceleratedMatrix, scipy.sparse.csr_matrix):  # type: ignore[misc]
    _scipy = scipy.sparse.csr_matrix


class csc_matrix(_AcceleratedMatrix, scipy.sparse.csc_matrix):  # type: ignore[misc]
    _scipy, _transposed = scipy.sparse.csc_matrix, True


# By whether it is transposed, and whether it is a matrix.
_KINDS: dict[tuple[bool, bool], Any] = {
    (False, False): csr_array,
    (True, False): csc_array,
    (False, True): csr_matrix,
    (True, True): csc_matrix,
}


def accelerate(A: Any) -> Any:
    """A copy of `A` that is a SciPy `csr_array`, or a `csr_matrix` for a matrix, whose products are fast.

    Products with dense vectors and matrices, from either side and through `.T`, run on several threads at
    once, and are tuned as they are repeated. It may be changed like any other. All else is SciPy's own.
    """
    if not scipy.sparse.issparse(A):
        raise InputError(f"expected a SciPy sparse array or matrix, not {type(A).__name__}")
    if A.ndim != 2:
        raise InputError(f"expected a sparse operand with 2 dimensions, not {A.ndim}")
    kind = _KINDS[False, isinstance(A, scipy.sparse.spmatrix)]
    if A.format == "csc":  # Checked before SciPy converts it.
        A = scipy.sparse.csc_array(checked_copy(A, A.shape[::-1]), A.shape)
    return kind(checked_copy(A.tocsr(), A.shape), A.shape)


accelerate.__module__ = "waco"  # So that pickles hold only its public name.
