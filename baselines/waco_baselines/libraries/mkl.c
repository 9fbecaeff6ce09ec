/* Calls MKL's sparse BLAS for the launcher, so that it pays the call overhead of our own kernels.
   Functions arrive as addresses, which needs none of MKL's headers. The includer defines `real`. */
#include <stdint.h>
#include <string.h>

/* Blocks that overhang the matrix need a longer operand or output. Those are PADDED arrays, or else null. */
enum { PRODUCT, MATRIX, SET_THREADS, THREADS, TYPE, WIDTH, PADDED_IN, IN_BYTES, PADDED_OUT, OUT_BYTES };
enum { ORDER = OUT_BYTES + 1, IN_STRIDE, OUT_STRIDE };
enum { NON_TRANSPOSE = 10, TRIANGULAR = 23, LOWER = 40, UPPER = 41, NON_UNIT = 50 };
struct description { int type, mode, diagonal; };

typedef int set_threads(int); /* For the calling thread alone; returns the former setting. */
typedef int mv(int, real, void *, struct description, const real *, real, real *);
typedef int mm(int, real, void *, struct description, int, const real *, int, int, real, real *, int);
typedef int trsv(int, real, void *, struct description, const real *, real *);

static void copy(void *to, const void *from, int64_t bytes, int threads) {
    const int64_t piece = 1 << 16;
#pragma omp parallel for num_threads(threads) if (bytes > 2 * piece)
    for (int64_t n = 0; n < bytes; n += piece)
        memcpy((char *)to + n, (const char *)from + n, bytes - n < piece ? bytes - n : piece);
}

/* A width of zero stands for SpMV. */
int product(const int64_t *arguments, void *const *operands, int phase, int thread, int team) {
    const struct description description = {arguments[TYPE], UPPER, NON_UNIT};
    const int width = arguments[WIDTH], threads = arguments[THREADS];
    void *matrix = (void *)arguments[MATRIX];
    real *in = arguments[PADDED_IN] ? (real *)arguments[PADDED_IN] : operands[0];
    real *out = arguments[PADDED_OUT] ? (real *)arguments[PADDED_OUT] : operands[1];
    if (in != operands[0]) copy(in, operands[0], arguments[IN_BYTES], threads);
    const int former = ((set_threads *)arguments[SET_THREADS])(threads);
    const int status =
        width ? ((mm *)arguments[PRODUCT])(NON_TRANSPOSE, 1, matrix, description, arguments[ORDER], in, width,
                                           arguments[IN_STRIDE], 0, out, arguments[OUT_STRIDE])
              : ((mv *)arguments[PRODUCT])(NON_TRANSPOSE, 1, matrix, description, in, 0, out);
    ((set_threads *)arguments[SET_THREADS])(former);
    if (out != operands[1]) copy(operands[1], out, arguments[OUT_BYTES], threads);
    return status;
}

int solve(const int64_t *arguments, void *const *operands, int phase, int thread, int team) {
    const struct description description = {TRIANGULAR, LOWER, NON_UNIT};
    const int former = ((set_threads *)arguments[SET_THREADS])(arguments[THREADS]);
    const int status =
        ((trsv *)arguments[PRODUCT])(NON_TRANSPOSE, 1, (void *)arguments[MATRIX], description, operands[0], operands[1]);
    ((set_threads *)arguments[SET_THREADS])(former);
    return status;
}
