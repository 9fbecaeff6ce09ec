/* Probes of read bandwidth and peak arithmetic. The includer defines VECTOR_BYTES and CHAINS.
   Each thread reports a count of what it did, so that work which the compiler dropped is noticed. */
#include <stdint.h>

typedef uint64_t words __attribute__((vector_size(VECTOR_BYTES)));
enum { STREAMS = 8 };
enum { REPEATS, BUFFER, SHARE_BYTES };

#define SHARE ((words *)(intptr_t)(arguments[BUFFER] + thread * arguments[SHARE_BYTES]))
#define REPORT(count) (((double *)operands[1])[thread] = (count))
#define UNROLLED _Pragma("GCC unroll 32")

/* Each thread touches its own share first, which places it on that thread's memory node. */
int fill_ones(const int64_t *arguments, void *const *operands, int phase, int thread, int team) {
    uint64_t *share = (uint64_t *)SHARE;
    const int64_t count = arguments[SHARE_BYTES] / 8;
    for (int64_t i = 0; i < count; i++) share[i] = 1;
    REPORT(8 * count);
    return 0;
}

int read_bytes(const int64_t *arguments, void *const *operands, int phase, int thread, int team) {
    const words *share = SHARE, *end = share + arguments[SHARE_BYTES] / VECTOR_BYTES;
    words sums[STREAMS] = {{0}};
    for (int64_t left = arguments[REPEATS]; left; left--) {
        for (const words *next = share; next < end; next += STREAMS)
            UNROLLED for (int i = 0; i < STREAMS; i++) sums[i] += next[i];
        __asm__ volatile("" ::: "memory");
    }
    UNROLLED for (int i = 1; i < STREAMS; i++) sums[0] += sums[i];
    const words lanes = sums[0];
    uint64_t total = 0;
    UNROLLED for (int lane = 0; lane < VECTOR_BYTES / 8; lane++) total += lanes[lane];
    REPORT(8 * total);
    return 0;
}

/* Independent chains of x = x * 1 + 1, enough to hide the latency. The compiler can't see the ones. */
#define MULTIPLY_ADD(name, real)                                                                 \
    int name(const int64_t *arguments, void *const *operands, int phase, int thread, int team) { \
        typedef real vector __attribute__((vector_size(VECTOR_BYTES)));                          \
        enum { LANES = VECTOR_BYTES / sizeof(real) };                                            \
        volatile vector hidden = (vector){0} + 1;                                                \
        const vector scale = hidden, step = hidden;                                              \
        vector chains[CHAINS];                                                                   \
        UNROLLED for (int i = 0; i < CHAINS; i++) chains[i] = hidden;                            \
        for (int64_t left = arguments[REPEATS]; left; left--)                                    \
            UNROLLED for (int i = 0; i < CHAINS; i++) chains[i] = chains[i] * scale + step;      \
        UNROLLED for (int i = 1; i < CHAINS; i++) chains[0] += chains[i];                        \
        const vector lanes = chains[0];                                                          \
        double total = 0;                                                                        \
        UNROLLED for (int lane = 0; lane < LANES; lane++) total += lanes[lane] - CHAINS;         \
        REPORT(2 * total);                                                                       \
        return 0;                                                                                \
    }

MULTIPLY_ADD(multiply_add_float32, float)
MULTIPLY_ADD(multiply_add_float64, double)
