/* Stored values as a pool, in which each run of them has a place. Runs share memory only where they agree bit for
   bit, so any values can be pooled. */
#include "plan.h"

typedef struct {
    const char *values;
    int64_t runs, run; /* Their number, and the values in each. */
    int64_t value_bytes;
    char *pool; /* Room for twice the values, of which only what is used gets touched. */
    int32_t *places;
} pooling;

static inline int64_t append_run(const pooling *work, int64_t number, int64_t length) {
    const int64_t bytes = work->run * work->value_bytes;
    memcpy(work->pool + length * work->value_bytes, work->values + number * bytes, bytes);
    work->places[number] = (int32_t)length;
    return length + work->run;
}

static inline uint64_t word_at(const char *run, int64_t at, int64_t bytes) {
    uint64_t word = 0;
    memcpy(&word, run + at, least(bytes, sizeof word));
    return word;
}

/* A run's bytes are a power of two. */
HOT int same_run(const char *one, const char *other, int64_t bytes) {
    uint64_t differs = 0;
    for (int64_t at = 0; at < bytes; at += 8) differs |= word_at(one, at, bytes) ^ word_at(other, at, bytes);
    return !differs;
}

HOT uint64_t hash_of_run(const char *run, int64_t bytes) {
    uint64_t hash = 0;
    for (int64_t at = 0; at < bytes; at += 8) hash = (hash << 7 | hash >> 57) + word_at(run, at, bytes);
    hash *= UINT64_C(0x9E3779B97F4A7C15);
    return (hash ^ hash >> 29) * UINT64_C(0x9E3779B97F4A7C15);
}

/* It remembers only as many runs as stay in a near cache, since one from further away would save nothing. */
HOT int64_t pool_repeats_of(const pooling *work, int64_t bytes) {
    enum { BITS = 12 };
    int32_t recent[1 << BITS][2] = {{0}};
    int64_t length = work->runs ? append_run(work, 0, 0) : 0;
    for (int64_t n = 1; n < work->runs; n++) {
        const char *own = work->values + n * bytes;
        int32_t *known = recent[hash_of_run(own, bytes) >> (64 - BITS)];
        if (same_run(own, work->pool + known[0] * work->value_bytes, bytes)) {
            work->places[n] = known[0];
        } else if (same_run(own, work->pool + known[1] * work->value_bytes, bytes)) {
            work->places[n] = known[1];
        } else {
            known[1] = known[0];
            known[0] = (int32_t)length;
            length = append_run(work, n, length);
        }
    }
    return length;
}

/* Equal runs get one place. Returns the pool's length. */
static int64_t pool_repeats(const pooling *work) {
    const int64_t bytes = work->run * work->value_bytes;
    if (bytes == 128) return pool_repeats_of(work, 128);
    return bytes == 32 ? pool_repeats_of(work, 32) : bytes == 64 ? pool_repeats_of(work, 64) : pool_repeats_of(work, bytes);
}

/* A part whose runs are pieces of diagonals. */
typedef struct {
    int64_t slices, columns;
    const int32_t *pointers;
    const int32_t *rows; /* Each slice's first, or null where the part has them all. */
    narrow_array keys;
} diagonal_pieces;

/* The rows `first..end` of a diagonal on or above the main one, which lie in the pool from `place` on. */
typedef struct {
    int32_t first, end, pieces, place;
} diagonal_line;

#define EACH_PIECE(work, part) \
    for (int64_t slice = 0; slice < part->slices; slice++) \
        for (int64_t n = part->pointers[slice], row = part->rows ? part->rows[slice] : slice * work->run, above; \
             n < part->pointers[slice + 1] && (above = get_narrow(part->keys, n) + 1 - work->run - row, 1); n++)

/* Each well-filled diagonal above the main one is stored unbroken. A piece below then finds its mirror image there,
   however the slices cut the two. Returns the pool's length, or -1 if memory runs out. */
static int64_t pool_mirrored(const pooling *work, const diagonal_pieces *part) {
    const int64_t run = work->run, size = work->value_bytes, bytes = run * size;
    diagonal_line *lines = calloc(part->columns + 1, sizeof *lines);
    if (!lines) return -1;
    EACH_PIECE(work, part) {
        if (above < 0) continue;
        if (!lines[above].pieces++) lines[above].first = (int32_t)row;
        lines[above].end = (int32_t)(row + run);
    }
    enum { SETS_SPAN = 4096, STAGGER = 7 * 64 };
    int64_t length = 0, staggered = 0, spare = MOST_POSITIONS - work->runs * run;
    EACH_PIECE(work, part) {
        if (above < 0) continue;
        diagonal_line *line = &lines[above];
        if (row == line->first) {
            const int64_t span = line->end - line->first, gaps = span - line->pieces * run;
            /* Long lines are read side by side, so each starts in other sets of the caches. */
            const int64_t skipped = span * size < 16 * SETS_SPAN ? 0 : ((STAGGER * staggered++ + (row - length) * size) & (SETS_SPAN - 1)) / size;
            if (gaps > span / 3 || gaps + skipped > spare) {
                line->end = line->first;
            } else {
                memset(work->pool + length * size, 0, (skipped + (gaps ? span : 0)) * size);
                line->place = (int32_t)(length + skipped);
                length += skipped + span, spare -= gaps + skipped;
            }
        }
        if (row < line->end) append_run(work, n, line->place + row - line->first);
        else length = append_run(work, n, length);
    }
    EACH_PIECE(work, part) {
        if (above >= 0) continue;
        const diagonal_line *line = &lines[least(-above, part->columns)];
        const int64_t column = row + above, place = line->place + column - line->first;
        const int inside = column >= line->first && column + run <= line->end;
        if (inside && same_run(work->values + n * bytes, work->pool + place * size, bytes)) work->places[n] = (int32_t)place;
        else length = append_run(work, n, length);
    }
    free(lines);
    return length;
}
#undef EACH_PIECE
