"""The same checks for a plug-in operation, whose operands and result may be sparse."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse

from waco_baselines.method import PluginProblem
from waco_kernels.errors import InputError
from waco_kernels.measure.rounding import Bounded, agrees
from waco_kernels.tensor.sparse import Sparse
from waco_suite.operations.plugin import Plugin
from waco_suite.workers.verification import Call, Checks, arrays_of

# Without a magnitude for each element, the largest stands for all, though its terms may have cancelled.
_NORMWISE_ALLOWANCE = 4


class PluginVerifier(Checks):
    """A sparse result is returned, not written, so there `out` is empty and a call must be `adapted`."""

    def __init__(self, plugin: Plugin, problem: PluginProblem, sparse: Sparse, seed: int) -> None:
        self._plugin, self._problem, self._sparse, self._seed = plugin, problem, sparse, seed
        self._returned: Any = None
        operands = plugin.operands(sparse, problem, seed)
        self.flops = plugin.flops(sparse, operands)
        self._take_reference(operands)
        self._returns = scipy.sparse.issparse(self._expected)
        super().__init__(sparse, operands, (0,) if self._returns else self._expected.shape, problem.dtype)
        # A sparse array's size is the number of its entries.
        counts = [sparse.nnz, self._expected.size, *(each.size for each in operands)]
        self.bytes = int(sum(counts)) * problem.dtype.itemsize
        forms = tuple((one.dtype, one.shape) if isinstance(one, np.ndarray) else None for one in operands)
        self.problem = replace(
            problem, operands=forms, output=self._expected.shape, sparse_output=self._returns
        )

    def adapted(self, call: Call) -> Call:
        def keeping(*operands: Any, out: np.ndarray) -> None:
            self._returned = None
            self._returned = call(*operands)

        return keeping if self._returns else call

    def _renew(self) -> None:
        del self._expected, self._tolerance
        fresh = self._plugin.operands(self._sparse, self._problem, self._seed + 1)
        held, new = arrays_of(self.operands), arrays_of(fresh)
        if [each.shape for each in held] != [each.shape for each in new]:
            raise InputError(f"operands() of the operation {self._plugin.name} must keep to the same sizes")
        for array, values in zip(held, new, strict=True):
            array[...] = values
        if self._plugin.has("vary"):
            self._plugin.call("vary", *self.operands)
        self._take_reference(self.operands)

    def _take_reference(self, operands: Sequence[Any]) -> None:
        def computed(function: str) -> Any:
            inputs = (self._sparse.to_scipy(), *operands)
            exact = (each.astype(np.float64 if each.dtype.kind == "f" else each.dtype) for each in inputs)
            made = self._plugin.call(function, *exact)
            made = scipy.sparse.csr_array(made) if scipy.sparse.issparse(made) else np.asarray(made, float)
            if not np.isfinite(arrays_of([made])[0]).all():
                raise InputError(
                    f"{function}() of the operation {self._plugin.name} must give finite numbers"
                )
            return made

        self._expected = computed("reference")
        terms = max(self._sparse.longest_row, self.flops / 2 / max(1, self._expected.size))
        limits = np.finfo(self._problem.dtype)
        # As in `Reference`: the rounding errors of n terms grow like the square root of n.
        rounding, self._underflow = float(limits.eps) * (8 + math.sqrt(terms)), float(limits.tiny) * terms
        if self._plugin.has("magnitude"):
            self._tolerance = rounding * abs(computed("magnitude"))
        else:
            largest = np.abs(arrays_of([self._expected])[0]).max(initial=0)
            self._tolerance = _NORMWISE_ALLOWANCE * rounding * largest

    def _mismatch(self) -> str | None:
        if self._returns:
            return self._sparse_mismatch()
        if (right := agrees(self.out, Bounded(self._expected, self._tolerance + self._underflow))).all():
            return None
        place = tuple(np.argwhere(~right)[0].tolist())
        return _difference(place, self.out, self._expected)

    def _sparse_mismatch(self) -> str | None:
        """Entries may come in any order, and a zero may be stored or not."""
        found, self._returned = self._returned, None
        shape, dtype = self._expected.shape, self._problem.dtype
        if not scipy.sparse.issparse(found) or (found.shape, found.dtype) != (shape, dtype):
            return f"it must return a SciPy sparse array of {dtype} and shape {shape}"
        found = found.tocsr()
        try:
            found.check_format(full_check=True)
        except ValueError as error:
            return f"its result is malformed: {error}"
        errors = abs(found.astype(np.float64) - self._expected)
        if scipy.sparse.issparse(self._tolerance):
            errors = errors - self._tolerance
        else:
            errors.data -= self._tolerance
        if (right := errors.data <= self._underflow).all():
            return None
        entry = int(right.argmin())
        place = int(np.searchsorted(errors.indptr, entry, "right")) - 1, int(errors.indices[entry])
        return _difference(place, found, self._expected)


def _difference(place: tuple[int, ...], found: Any, expected: Any) -> str:
    return f"element {list(place)} holds {found[place]:.7g} where {expected[place]:.7g} is right"
