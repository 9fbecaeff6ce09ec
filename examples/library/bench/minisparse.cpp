// All that the harness needs of the library. $HERE is this file's folder, in whichever revision is timed.
// waco-flags: -I$HERE/../include -L$HERE/../build -lminisparse
#include <minisparse.hpp>

void waco_spmv(const waco_sparse *A, const real *x, real *y) {
    minisparse::multiply<real>({A->shape[0], A->pointers, A->columns, A->values}, x, y, A->threads);
}
