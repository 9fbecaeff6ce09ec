/* The same work in every run. A change here needs new columns, since stored runs are compared through it. */
#include <stdint.h>

enum { POINTERS, COLUMNS, VALUES, X, Y, ROWS, REPEATS };

static int64_t first_row(const int32_t *pointers, int64_t rows, int thread, int team) {
    int64_t low = 0, high = rows;
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        if ((pointers[middle] + middle) * team < (pointers[rows] + rows) * thread) low = middle + 1;
        else high = middle;
    }
    return low;
}

int anchor(const int64_t *arguments, void *const *operands, int phase, int thread, int team) {
    const int32_t *pointers = (const int32_t *)arguments[POINTERS], *columns = (const int32_t *)arguments[COLUMNS];
    const float *values = (const float *)arguments[VALUES], *x = (const float *)arguments[X];
    volatile float *y = (float *)arguments[Y];
    const int64_t first = first_row(pointers, arguments[ROWS], thread, team);
    const int64_t end = first_row(pointers, arguments[ROWS], thread + 1, team);
    for (int64_t repeat = 0; repeat < arguments[REPEATS]; repeat++)
        for (int64_t row = first; row < end; row++) {
            float sum = 0;
            for (int32_t entry = pointers[row]; entry < pointers[row + 1]; entry++)
                sum += values[entry] * x[columns[entry]];
            y[row] = sum;
        }
    return 0;
}
