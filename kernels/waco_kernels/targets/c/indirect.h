/* Loads through stored offsets and masks. The vector unit's header has defined those that it does well. */
#define pick_8 JOIN(JOIN(pick, LANES), _8)

#ifndef HAS_GATHER
INLINE vector gather(const real *from, indices offsets) {
    vector value;
    for (int lane = 0; lane < LANES; lane++) value[lane] = from[offsets[lane]];
    return value;
}
#endif

#ifdef HAS_PERMUTE
INLINE vector permute_vectors(const real *at, indices places, int vectors) {
    if (vectors == 1) return permute(load(at), places);
    vector low = permute_pair(load(at), load(at + LANES), places);
    if (vectors == 2) return low;
    indices high = (indices)permute_pair(load(at + 2 * LANES), load(at + 3 * LANES), places);
    indices upper = places >= 2 * LANES;
    return (vector)((high & upper) | ((indices)low & ~upper));
}
#endif

/* Each lane takes one element from the 1, 2 or 4 vectors at `start`, or from the last so many of the array. */
INLINE vector window(const real *from, int64_t start, int64_t size, const uint8_t *offsets, int vectors) {
#ifdef HAS_PERMUTE
    const int64_t last = size - vectors * LANES;
    if (LIKELY(start <= last)) return permute_vectors(from + start, widen_8(offsets), vectors);
    if (last >= 0) return permute_vectors(from + last, widen_8(offsets) + (whole)(start - last), vectors);
    real edge[LANES];
    for (volatile int lane = 0; lane < LANES; lane++) edge[lane] = from[start + offsets[lane]];
    return load(edge);
#else
    return pick_8(from + start, offsets);
#endif
}

/* Values by their codes, from a table in registers where it fits. Stored arrays end in spare zeros. */
INLINE vector decode(const real *table, const uint8_t *codes, int64_t position, int64_t distinct) {
#ifdef HAS_PERMUTE
    if (distinct <= LANES) return permute(load(table), widen_8(codes + position));
    if (LIKELY(distinct <= 2 * LANES)) return permute_pair(load(table), load(table + LANES), widen_8(codes + position));
#endif
    return distinct <= 256 ? pick_8(table, codes + position) : load(table + position);
}
#define FIRST(n, value) (union { vector all; real##n first; }){value}.first

/* Consecutive values go to the lanes whose bits are set, and the other lanes are zero. */
#define EXPAND(n) \
    INLINE real##n expand##n(const real *from, uint32_t mask) { \
        real##n value = {0}; \
        for (int lane = 0; lane < n; lane++) \
            if (mask >> lane & 1) value[lane] = *from++; \
        return value; \
    }
#ifdef HAS_EXPAND
#define NARROW_LANES (LANES / 2)
INLINE vector JOIN(expand, LANES)(const real *from, uint32_t mask) { return expand(from, mask); }
#else
#define NARROW_LANES LANES
#endif
EXPAND(2)
#if NARROW_LANES >= 4
EXPAND(4)
#endif
#if NARROW_LANES >= 8
EXPAND(8)
#endif

/* One element of each 16 bytes fills them. From a list of elements, gcc would make scalar loads again. */
#define SHUFFLED_LANE(lane) ((lane) - (lane) % (16 / REAL_BYTES) + place)
#define SHUFFLED(lane) value[SHUFFLED_LANE(lane)]
#if defined(__clang__)
#define SHUFFLE(n) INLINE real##n shuffle##n(real##n value, int place) { return (real##n){EACH##n(SHUFFLED, 0)}; }
#else
#define SHUFFLE(n) \
    INLINE real##n shuffle##n(real##n value, int place) { return __builtin_shuffle(value, (whole##n){EACH##n(SHUFFLED_LANE, 0)}); }
#endif
SHUFFLE(2)
#if LANES >= 4
SHUFFLE(4)
#endif
#if LANES >= 8
SHUFFLE(8)
#endif
