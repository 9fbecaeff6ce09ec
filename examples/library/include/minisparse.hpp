// A small sparse library, which knows nothing of the harness.
#pragma once
#include <cstdint>

namespace minisparse {

template <class Real>
struct Csr {
    std::int64_t rows;
    const std::int32_t *pointers, *columns;
    const Real *values;
};

// y = A x
template <class Real>
void multiply(const Csr<Real> &A, const Real *x, Real *y, int threads);

}  // namespace minisparse
