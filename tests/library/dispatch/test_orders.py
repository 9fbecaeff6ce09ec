"""Column-major operands and results, as users hand them over."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse

import waco
from waco.scipy import steps
from waco_kernels.notation.orders import column_major

WIDTH = 40


@pytest.fixture(scope="module")
def A():
    return scipy.sparse.random_array((700, 500), density=0.01, format="csr", rng=0)


def dense(rows, order, seed=0):
    return np.asarray(np.random.default_rng(seed).random((rows, WIDTH)), order=order)


def allocated(call):
    """The most bytes of arrays that the second call holds."""
    call()
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("orders", ["FC", "FF", "CF"])
def test_a_product_copies_no_array(A, orders):
    op, X, out = waco.tune(A, "spmm", width=WIDTH, cache=False), dense(500, orders[0]), dense(700, orders[1])
    assert allocated(lambda: op(X, out=out)) < X.nbytes / 4
    assert op(X, out=out) is out and np.allclose(out, A @ X)
    op.update_values(2 * A)
    for each in (op, pickle.loads(pickle.dumps(op))):
        assert np.allclose(each(X, out=out), 2 * A @ X)


def test_results_keep_their_order(A):
    op, X, Y = waco.tune(A, cache=False), dense(500, "F"), dense(700, "F")
    for found, expected, order in ((op @ X, A @ X, "C"), (op.T @ Y, A.T @ Y, "C"), (Y.T @ op, Y.T @ A, "F")):
        assert np.allclose(found, expected) and found.flags[order]
    assert allocated(lambda: Y.T @ op) < X.nbytes + Y.nbytes / 4


def test_out_may_be_the_operand_and_is_checked(A):
    square, X = A[:500], dense(500, "F")
    op, expected = waco.tune(square, cache=False), square @ X
    assert np.allclose(op(X, out=X), expected)
    with pytest.raises(waco.InputError, match=r"shape \(500, 40\), not float64 of shape \(700, 40\)"):
        op(X, out=dense(700, "F"))


@pytest.mark.parametrize("orders", ["FC", "CF", "FF"])
def test_sddmm(A, orders):
    op, B, C = waco.tune(A, "sddmm", width=WIDTH, measure=0), dense(700, orders[0]), dense(500, orders[1], 1)
    out = np.empty(A.nnz)
    assert allocated(lambda: op(B, C, out=out)) < C.nbytes / 4
    assert np.allclose(out, A.data * (B @ C.T)[A.nonzero()])


def test_an_expression_takes_either_order(A):
    op, b = waco.tune(A, "Y[j,i] = relu(A[i,k] * X[j,k] - b[i])", width=WIDTH, cache=False), np.ones(700)
    assert "turn=" in str(op.schedule) and "transposed" in op.explain()
    for X in (dense(500, "C").T, dense(500, "F").T):
        assert np.allclose(op(X, b), np.maximum(X @ A.T - b, 0))


def test_an_infinity_in_few_vectors(A):
    X = np.asfortranarray(np.ones((500, 3)))
    X[0, 1] = np.inf
    text = "split=i:4 levels=i.1:U,k.slot:R,i.0:U,k:S loops=i.1:parallel,k.slot,j:unrolled,i.0:lanes"
    op = waco.compile(A, "Y[j,i] = A[i,k] * X[j,k]", width=3, schedule=text)
    assert np.allclose(op(X.T).T, A @ X)


def test_an_accelerated_matrix_tunes_for_each_order(A, monkeypatch):
    monkeypatch.setattr(steps, "STEPS", (steps.Step(0, 0.0, 0, 1e9),))
    monkeypatch.setattr("waco.scipy.product.Product._review_at", 0.0)
    monkeypatch.setattr("waco.scipy.product.Product._allowance", lambda *_: np.inf)
    packed, pack = [], steps.packed_call
    monkeypatch.setattr(steps, "packed_call", lambda *given: packed.append(given[1]) or pack(*given))
    fast = waco.accelerate(A)
    for X in (dense(500, "F"), dense(500, "C")):
        for _ in range(100):
            assert np.allclose(found := fast @ X, A @ X) and found.flags.c_contiguous
    assert [column_major(each.expression).operands for each in packed] == [("B",), ()]


def test_torch_reads_a_transposed_view_in_both_passes(A, searches):
    torch = pytest.importorskip("torch")
    matrix, X = waco.torch.SparseMatrix(A, trainable=True), torch.from_numpy(dense(500, "F")).requires_grad_()
    weights = dense(700, "F", 1)
    (result := matrix @ X).backward(torch.from_numpy(weights))
    assert result.is_contiguous() and np.allclose(result.detach(), A @ X.detach().numpy())
    assert np.allclose(X.grad, A.T @ weights)
    assert np.allclose(matrix.values.grad, (weights @ X.detach().numpy().T)[A.nonzero()])
    assert sum("B[j,k]" in label or "B[k,i] * C[k,j]" in label for _, label, _ in searches) == 3
