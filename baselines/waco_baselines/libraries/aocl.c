/* Calls AOCL-Sparse for the launcher, so that it pays the call overhead of our own kernels.
   Functions arrive as addresses, which needs none of AOCL's headers. The includer defines `real`. */
#include <stdint.h>

enum { PRODUCT, MATRIX, DESCRIPTION, WIDTH, GET_THREADS, SET_THREADS, THREADS, ORDER, IN_STRIDE, OUT_STRIDE };
enum { NO_TRANSPOSE = 111 };

typedef int mv(int, const real *, void *, void *, const real *, const real *, real *);
typedef int mm(int, real, void *, void *, int, const real *, int, int, real, real *, int);

/* AOCL follows OpenMP's default, which belongs to the host, so it is changed for one call at a time.
   Returns the former setting. A serial build of AOCL has no such functions. */
static int exchange_threads(const int64_t *arguments, int threads) {
    if (!arguments[SET_THREADS]) return 1;
    const int former = ((int (*)(void))arguments[GET_THREADS])();
    if (former != threads) ((void (*)(int))arguments[SET_THREADS])(threads);
    return former;
}

int spmv(const int64_t *arguments, void *const *operands, int phase, int thread, int team) {
    const real one = 1, zero = 0;
    const int former = exchange_threads(arguments, arguments[THREADS]);
    const int status = ((mv *)arguments[PRODUCT])(NO_TRANSPOSE, &one, (void *)arguments[MATRIX],
                                                  (void *)arguments[DESCRIPTION], operands[0], &zero, operands[1]);
    exchange_threads(arguments, former);
    return status;
}

int spmm(const int64_t *arguments, void *const *operands, int phase, int thread, int team) {
    const int width = arguments[WIDTH];
    const int former = exchange_threads(arguments, arguments[THREADS]);
    const int status = ((mm *)arguments[PRODUCT])(NO_TRANSPOSE, 1, (void *)arguments[MATRIX],
                                                  (void *)arguments[DESCRIPTION], arguments[ORDER], operands[0],
                                                  width, arguments[IN_STRIDE], 0, operands[1], arguments[OUT_STRIDE]);
    exchange_threads(arguments, former);
    return status;
}
