/* Vectors of 1 to LANES numbers, in the vector extensions that gcc and clang share. */
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline, unused))
#define APART static __attribute__((noinline)) /* `restrict` holds only on a real function's parameters. */
#define LIKELY(test) __builtin_expect(!!(test), 1)
#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)

#if REAL_BYTES == 4
typedef float real;
typedef int32_t whole;
#else
typedef double real;
typedef int64_t whole;
#endif

INLINE int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
INLINE int within(int64_t index, int64_t size) { return (uint64_t)index < (uint64_t)size; }
INLINE int64_t clamp(int64_t index, int64_t size) { return within(index, size) ? index : size - 1; }
INLINE int64_t bits_set(uint32_t mask) { return __builtin_popcount(mask); }
INLINE int64_t claim(char *queue, int64_t n) { return __atomic_fetch_add((int64_t *)queue, n, __ATOMIC_RELAXED); }
INLINE void fill_reals(real *to, int64_t n, real value) { for (int64_t at = 0; at < n; at++) to[at] = value; }

INLINE void prefetch(const real *array, int64_t offset, int lines) {
#pragma GCC unroll 16
    for (int line = 0; line < lines; line++)
        __builtin_prefetch((const void *)((uintptr_t)array + offset * sizeof(real) + 64 * line));
}

#define SEARCH(bits) \
    INLINE int64_t search##bits(const uint##bits##_t *sorted, int64_t begin, int64_t end, int64_t wanted) { \
        while (begin < end) { \
            int64_t middle = (begin + end) / 2; \
            if (sorted[middle] == wanted) return middle; \
            if (sorted[middle] < wanted) begin = middle + 1; \
            else end = middle; \
        } \
        return -1; \
    }
SEARCH(8) SEARCH(16) SEARCH(32)

typedef real real1;
INLINE real across1(real value) { return value; }

#define EACH2(f, n) f(n), f(n + 1)
#define EACH4(f, n) EACH2(f, n), EACH2(f, n + 2)
#define EACH8(f, n) EACH4(f, n), EACH4(f, n + 4)
#define EACH16(f, n) EACH8(f, n), EACH8(f, n + 8)
#define SAME(lane) value
#define ITSELF(lane) lane
#define PICKED(lane) from[offset_at(offsets, lane, sizeof *offsets)]

/* Loads bound a vector picked element by element, so offsets are read several to a word. */
INLINE uint64_t offset_at(const void *offsets, int lane, int bytes) {
    typedef uint32_t __attribute__((may_alias, aligned(1))) word;
    typedef uint64_t __attribute__((may_alias, aligned(1))) long_word;
    const int size = bytes == 4 ? 8 : 4, at = lane * bytes % size;
    const int shift = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? at : size - bytes - at;
    if (bytes == 4) return (uint32_t)(((const long_word *)offsets)[lane / 2] >> 8 * shift);
    return ((const word *)offsets)[lane * bytes / 4] >> 8 * shift & 0xFFFFFFFFu >> (32 - 8 * bytes);
}
INLINE int64_t in_word(const void *from, int place, int bits) {
    typedef uint64_t __attribute__((may_alias, aligned(1))) word;
    int shift = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? place * bits : 64 - bits - place * bits;
    return *(const word *)from >> shift & UINT64_MAX >> (64 - bits);
}
#define PICK(n, bits) \
    INLINE real##n pick##n##_##bits(const real *from, const uint##bits##_t *offsets) { \
        return (real##n){EACH##n(PICKED, 0)}; \
    }

#define VECTORS(n, half) \
    typedef real real##n __attribute__((vector_size(n * REAL_BYTES))); \
    typedef whole whole##n __attribute__((vector_size(n * REAL_BYTES))); \
    typedef real##n unaligned##n __attribute__((aligned(REAL_BYTES))); \
    INLINE real##n load##n(const real *from) { return *(const unaligned##n *)from; } \
    INLINE void store##n(real *to, real##n value) { *(unaligned##n *)to = value; } \
    INLINE real##n splat##n(real value) { return (real##n){EACH##n(SAME, 0)}; } \
    INLINE real##n blank##n(real##n value, int64_t count, real filler) { \
        whole##n kept = (whole##n){EACH##n(ITSELF, 0)} >= (whole)count; \
        return (real##n)(((whole##n)value & kept) | ((whole##n)splat##n(filler) & ~kept)); \
    } \
    INLINE real across##n(real##n value) { \
        union { real##n all; real##half halves[2]; } parts = {value}; \
        return across##half(parts.halves[0] + parts.halves[1]); \
    } \
    /* Consecutive elements that may stick out of an array of `size`. */ \
    INLINE real##n span##n(const real *from, int64_t start, int64_t size) { \
        if (LIKELY(within(start, size < n ? 0 : size - n + 1))) return load##n(from + start); \
        real edge[n]; \
        for (volatile int lane = 0; lane < n; lane++) edge[lane] = from[clamp(start + lane, size)]; \
        return load##n(edge); \
    } \
    PICK(n, 8) PICK(n, 16) PICK(n, 32)

/* Consecutive elements that are stored in another type than that of the sums. */
#define CONVERTED(stored, n, from) __extension__({ \
    typedef stored narrow __attribute__((vector_size(n * sizeof(stored)), aligned(sizeof(stored)))); \
    __builtin_convertvector(*(const narrow *)(from), real##n); \
})

VECTORS(2, 1)
#if LANES >= 4
VECTORS(4, 2)
#endif
#if LANES >= 8
VECTORS(8, 4)
#endif
#if LANES >= 16
VECTORS(16, 8)
#endif

/* The vector unit's own width. */
typedef JOIN(real, LANES) vector;
typedef JOIN(whole, LANES) indices;
#define load JOIN(load, LANES)
#define store JOIN(store, LANES)

/* These hide where a value came from. gcc would find it anew for each use, with more loads and arithmetic. */
INLINE const real *view(const real *start) { __asm__("" : "+r"(start)); return start; }
INLINE vector held(vector value) {
#if defined(__AVX512F__) || (defined(__AVX__) && LANES * REAL_BYTES <= 32)
    __asm__("" : "+v"(value));
#endif
    return value;
}

INLINE void copy_reals(real *restrict to, const real *restrict from, int n) {
#pragma GCC unroll 16
    for (int at = 0; at + LANES <= n; at += LANES) store(to + at, load(from + at));
    for (int at = n - n % LANES; at < n; at++) to[at] = from[at];
}
