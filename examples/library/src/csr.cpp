#include <omp.h>

#include "minisparse.hpp"

namespace minisparse {

template <class Real>
[[gnu::noinline]] static void multiply_rows(const Csr<Real> &A, const Real *x, Real *y, std::int64_t first,
                                            std::int64_t end) {
    for (auto row = first; row < end; row++) {
        Real sum = 0;
        for (auto entry = A.pointers[row]; entry < A.pointers[row + 1]; entry++)
            sum += A.values[entry] * x[A.columns[entry]];
        y[row] = sum;
    }
}

template <class Real>
void multiply(const Csr<Real> &A, const Real *x, Real *y, int threads) {
#pragma omp parallel num_threads(threads)
    {
        const auto thread = omp_get_thread_num(), team = omp_get_num_threads();
        multiply_rows(A, x, y, A.rows * thread / team, A.rows * (thread + 1) / team);
    }
}

template void multiply(const Csr<float> &, const float *, float *, int);
template void multiply(const Csr<double> &, const double *, double *, int);

}  // namespace minisparse
