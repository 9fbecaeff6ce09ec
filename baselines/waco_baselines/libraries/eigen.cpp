/* Eigen's products on the caller's arrays, for the launcher. The includer defines `real`, WIDTH and BY_COLUMNS. */
#include <Eigen/SparseCore>
#include <cstdint>

enum { POINTERS, INDICES, VALUES, ROWS, COLUMNS, NONZEROS, THREADS };
using Dense = Eigen::Matrix<real, Eigen::Dynamic, WIDTH, WIDTH == 1 || BY_COLUMNS ? Eigen::ColMajor : Eigen::RowMajor>;

template <bool symmetric> static int product(const int64_t *arguments, void *const *operands) {
    const Eigen::Map<const Eigen::SparseMatrix<real, Eigen::RowMajor, int>> matrix(
        arguments[ROWS], arguments[COLUMNS], arguments[NONZEROS], (const int *)arguments[POINTERS],
        (const int *)arguments[INDICES], (const real *)arguments[VALUES]);
    const Eigen::Map<const Dense> in((const real *)operands[0], arguments[COLUMNS], WIDTH);
    Eigen::Map<Dense> out((real *)operands[1], arguments[ROWS], WIDTH);
    Eigen::setNbThreads(arguments[THREADS]);
    if constexpr (symmetric) out.noalias() = matrix.selfadjointView<Eigen::Upper>() * in;
    else out.noalias() = matrix * in;
    return 0;
}

extern "C" {
int general(const int64_t *arguments, void *const *operands, int, int, int) { return product<false>(arguments, operands); }
int symmetric(const int64_t *arguments, void *const *operands, int, int, int) { return product<true>(arguments, operands); }
int version[] = {EIGEN_WORLD_VERSION, EIGEN_MAJOR_VERSION, EIGEN_MINOR_VERSION};
}
