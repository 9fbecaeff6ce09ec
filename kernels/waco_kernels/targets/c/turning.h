/* Transposing, a square of vectors at a time, in registers. */
#define UNROLLED _Pragma("GCC unroll 16")
enum { AHEAD_BYTES = 256, STRETCH_BYTES = 1 << 16, WINDOW_BYTES = 1 << 17 };

#ifdef __clang__
#define SHUFFLED(n, a, b, pick) __builtin_shufflevector(a, b, EACH##n(pick, 0))
#else
#define SHUFFLED(n, a, b, pick) __builtin_shuffle(a, b, (whole##n){EACH##n(pick, 0)})
#endif

/* Within each GROUP of lanes, the first or the second halves of two vectors, interleaved. */
#define ZIP_LOW(lane) ((lane) / GROUP * GROUP + (lane) % GROUP / 2 + (lane) % 2 * SIDE)
#define ZIP_HIGH(lane) (ZIP_LOW(lane) + GROUP / 2)
#define ZIP(n, square) { \
    real##n old[n]; \
    UNROLLED for (int row = 0; row < n; row++) old[row] = square[row]; \
    UNROLLED for (int row = 0; row < n; row += 2) { \
        const int from = row / GROUP * GROUP + row % GROUP / 2; \
        square[row] = SHUFFLED(n, old[from], old[from + GROUP / 2], ZIP_LOW); \
        square[row + 1] = SHUFFLED(n, old[from], old[from + GROUP / 2], ZIP_HIGH); \
    } \
}

/* Exchanges one bit of each element's row with the same bit of its lane, if that counts groups. */
#define KEEP_LOW(lane) ((lane) & BIT ? SIDE + (lane) - BIT : (lane))
#define KEEP_HIGH(lane) ((lane) & BIT ? SIDE + (lane) : (lane) + BIT)
#define EXCHANGE(n, square, bit) if (bit >= GROUP && bit < n) { \
    enum { BIT = bit % n }; \
    UNROLLED for (int row = 0; row < n; row++) { \
        if (row & BIT) continue; \
        const real##n a = square[row], b = square[row | BIT]; \
        square[row] = SHUFFLED(n, a, b, KEEP_LOW); \
        square[row | BIT] = SHUFFLED(n, a, b, KEEP_HIGH); \
    } \
}

/* A side that is no multiple of n ends in a square that overlaps its neighbour. */
#define TURNING(n) \
    INLINE void transpose##n(real##n square[n]) { \
        enum { SIDE = n, GROUP = n * REAL_BYTES < 16 ? n : 16 / REAL_BYTES }; /* Shuffles in 16 bytes are cheap. */ \
        ZIP(n, square) \
        if (GROUP == 4) ZIP(n, square) \
        EXCHANGE(n, square, 2) EXCHANGE(n, square, 4) EXCHANGE(n, square, 8) \
    } \
    /* Squares one after the other, down the source or else along it. */ \
    APART __attribute__((unused)) void turn_strip##n(real *restrict to, int64_t to_stride, const real *restrict from, \
                                                     int64_t stride, int64_t length, int down) { \
        const int64_t read_step = down ? stride : 1, write_step = down ? 1 : to_stride, far = down ? to_stride : stride; \
        const real *distant = down ? to : from; \
        for (int64_t at = 0;; at = smaller(at + n, length - n)) { \
            real##n square[n]; \
            UNROLLED for (int row = 0; row < n; row++) square[row] = load##n(from + at * read_step + row * stride); \
            UNROLLED for (int row = 0; row < n; row++) prefetch(distant, at + row * far + AHEAD_BYTES / REAL_BYTES, 1); \
            transpose##n(square); \
            UNROLLED for (int row = 0; row < n; row++) store##n(to + at * write_step + row * to_stride, square[row]); \
            if (at == length - n) return; \
        } \
    }

TURNING(2)
#define TURN_STRIP2(n) turn_strip2
#if LANES >= 4
TURNING(4)
#define TURN_STRIP4(n) (n == 4 ? turn_strip4 : TURN_STRIP2(n))
#endif
#if LANES >= 8
TURNING(8)
#define TURN_STRIP8(n) (n == 8 ? turn_strip8 : TURN_STRIP4(n))
#endif
#if LANES >= 16
TURNING(16)
#define TURN_STRIP16(n) (n == 16 ? turn_strip16 : TURN_STRIP8(n))
#endif
#define TURN_STRIP(n) JOIN(TURN_STRIP, LANES)(n)

/* `to[column * to_stride + row] = from[row * stride + column]`. It follows a few lines of the array with the
   longer stride at a time, for a stretch whose part of the other array stays in the cache. */
APART __attribute__((unused)) void turn_reals(real *restrict to, int64_t to_stride, const real *restrict from,
                                              int64_t stride, int64_t rows, int64_t columns) {
    const int64_t side = smaller(smaller(rows, columns), LANES);
    if (side < 2) {
        for (int64_t row = 0; row < rows; row++)
            for (int64_t column = 0; column < columns; column++) to[column * to_stride + row] = from[row * stride + column];
        return;
    }
    const int down = to_stride > stride, n = 1 << (31 - __builtin_clz(side));
    const int64_t length = down ? rows : columns, breadth = down ? columns : rows;
    const int64_t fitting = STRETCH_BYTES / REAL_BYTES / breadth & -16, stretch = fitting < 64 ? 64 : fitting;
    for (int64_t start = 0; start < length; start += stretch)
        for (int64_t strip = 0; strip < breadth; strip += n) {
            const int64_t along = smaller(start, length - n), across = smaller(strip, breadth - n);
            const int64_t row = down ? along : across, column = down ? across : along;
            TURN_STRIP(n)(to + column * to_stride + row, to_stride, from + row * stride + column, stride,
                          smaller(stretch, length - along), down);
        }
}

/* A window holds the transposed columns `first..end` of an array, and the line before it holds this. */
typedef struct __attribute__((may_alias)) {
    int64_t first, end, wasted;
} window_state;

/* Makes the window hold `low..high`, and returns its first column. It starts afresh once that repeats little, and
   so stays in the cache for a banded matrix. If going back has cost too much, it keeps all from the first on. */
APART __attribute__((unused)) int64_t slide(real *window, int64_t stride, const real *from, int64_t length,
                                            int64_t width, int64_t low, int64_t high) {
    window_state *held = (window_state *)((char *)window - 64);
    const int64_t size = held->end - held->first, back = low - (high - low) / 8, start = back < 0 ? 0 : back & -16;
    if (low < held->first) {
        held->wasted += high - low;
        held->first = held->end = 2 * held->wasted > length ? 0 : start;
    } else if (2 * held->wasted <= length) {
        const int outgrown = size * stride * REAL_BYTES > WINDOW_BYTES && 6 * (held->end - start) < size;
        if (start > held->end || (outgrown && high > held->end)) held->first = held->end = start;
    }
    if (high > held->end) {
        const int64_t end = smaller((high + 15) & -16, length);
        turn_reals(window + (held->end - held->first) * stride, stride, from + held->end, length, width, end - held->end);
        held->end = end;
    }
    return held->first;
}

/* The same, for the coordinates under so many parents, each of which has its own in order. */
#define SLIDE(bits) \
    INLINE int64_t slide##bits(real *window, int64_t stride, const real *from, int64_t length, int64_t width, \
                               const int32_t *pointers, int64_t parents, const uint##bits##_t *sorted, int fresh) { \
        window_state *held = (window_state *)((char *)window - 64); \
        if (fresh) *held = (window_state){0}; \
        if (held->end - held->first == length || pointers[0] == pointers[parents]) return held->first; \
        uint32_t low = UINT32_MAX, high = 0; \
        /* An empty parent reads its neighbours' coordinates, if those are among the wanted. */ \
        for (int64_t n = 0, least = pointers[0], most = pointers[parents] - 1; n < parents; n++) { \
            const int64_t last = pointers[n + 1] - 1; \
            const uint32_t a = sorted[smaller(pointers[n], most)], b = sorted[last < least ? least : last]; \
            low = a < low ? a : low, high = b > high ? b : high; \
        } \
        return slide(window, stride, from, length, width, low, (int64_t)high + 1); \
    }
SLIDE(8) SLIDE(16) SLIDE(32)
