/* The sums of four vectors' lanes, as one vector. Halves meet last, since a shuffle within 16 bytes is cheapest. */
#define FOURS4(from, a, b, c, d) a + from, b + from, c + from, d + from
#define FOURS8(from, ...) FOURS4(from, __VA_ARGS__), FOURS4(from + 4, __VA_ARGS__)
#define FOURS16(from, ...) FOURS8(from, __VA_ARGS__), FOURS8(from + 8, __VA_ARGS__)
#if defined(__clang__)
#define MIX(n, x, y, ...) __builtin_shufflevector(x, y, FOURS##n(0, __VA_ARGS__))
#else
#define MIX(n, x, y, ...) __builtin_shuffle(x, y, (whole##n){FOURS##n(0, __VA_ARGS__)})
#endif

#define TREE(n) \
    INLINE real4 tree##n(real##n a, real##n b, real##n c, real##n d) { \
        real##n ab = MIX(n, a, b, 0, n, 1, n + 1) + MIX(n, a, b, 2, n + 2, 3, n + 3); \
        real##n cd = MIX(n, c, d, 0, n, 1, n + 1) + MIX(n, c, d, 2, n + 2, 3, n + 3); \
        return folded##n(MIX(n, ab, cd, 0, 1, n, n + 1) + MIX(n, ab, cd, 2, 3, n + 2, n + 3)); \
    }
#define FOLDED(n, half) \
    INLINE real4 folded##n(real##n value) { \
        union { real##n all; real##half halves[2]; } parts = {value}; \
        return folded##half(parts.halves[0] + parts.halves[1]); \
    }

#if LANES >= 4
INLINE real4 folded4(real4 value) { return value; }
TREE(4)
#endif
#if LANES >= 8
FOLDED(8, 4) TREE(8)
#endif
#if LANES >= 16
FOLDED(16, 8) TREE(16)
#endif
