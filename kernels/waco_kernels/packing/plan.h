/* A layout as plain numbers, and the state of one matrix on its way into that layout.

   Packing takes two passes over the rows. The first counts each level's positions, so that the arrays can be
   refused, or allocated at their exact size. The second fills them. In both, each task has its own stretch of
   each part's slices, and so of each array. */
#ifndef WACO_PLAN_H
#define WACO_PLAN_H
#include "../tensor/rows.h"

/* `layout.py` writes these structures, and numbers the alternatives alike. */
enum { MOST_LEVELS = 7, MOST_PARTS = 6 };
enum { WHOLE, OUTER, INNER, SLOT, WINDOW, DIAGONAL, MASK };
enum { EVERY, DISTINCT, NONZERO, PARENT };
enum { ALL_ROWS, LONG_ROWS, FILLED_ROWS, ALIKE_ROWS };
enum { AS_GIVEN, BY_LENGTH, BY_NEARNESS, BY_PIECES, BY_CLUSTERS, SPREAD };

typedef struct {
    int32_t mode, axis, split; /* The split is that of the mode, or the length of a segment, or 1. */
    int32_t positions, coordinate_bytes, mask_bytes;
} level_layout;

typedef struct {
    int32_t rule, rule_number, order, order_number;
    int32_t granule;     /* The rows that one entry of the stored list stands for; 0 with no list. */
    int32_t common_cuts; /* Whether a thread has the same stretch of the matrix's rows as in the other parts. */
    int32_t bundle;      /* The rows that share each coordinate of the last level. */
    int32_t inside;      /* Whether it takes only whole slices, whose vectors stay within the columns. */
    int32_t row_split;
    int32_t fresh; /* How many dense rows the cache is taken to hold, or 0 to list no fresh columns. */
    int32_t depth;
    level_layout levels[MOST_LEVELS];
} part_layout;

typedef struct {
    int32_t value_bytes;
    int32_t origins, reads_origins; /* Whether each stored value's place among the nonzeros is stored; and for the kernel. */
    int32_t part_count;
    part_layout parts[MOST_PARTS];
} matrix_layout;

enum { SLACK = 64 }; /* Zeros after each array, which vector loads and prefetches may read. */
static const int64_t MOST_POSITIONS = (INT64_C(1) << 31) - (1 << 20);

typedef struct {
    int64_t extent, size;
    int32_t *pointers;
    void *coordinates, *masks;
} packed_level;

typedef struct {
    int64_t first_slice, most_slots;
    int64_t counted[MOST_LEVELS]; /* Positions, in the levels that have pointers. */
    int64_t start[MOST_LEVELS];
    int64_t fresh_count, fresh_start;
} stretch;

typedef struct {
    const part_layout *layout;
    const struct packing_method *method;
    int local;                     /* Whether the first level is of rows. Otherwise the part is one slice. */
    int64_t count, height, slices; /* Its rows, and those of one slice. */
    const int32_t *near_order;     /* Of all the matrix's rows. */
    int32_t *fewest_slots;         /* What earlier trials showed of each of the matrix's slices, if that is kept. */
    int32_t *list;                 /* Its rows in stored order, or null for every row in its own place. */
    int32_t *slots;                /* Each slice's positions in the second level. */
    stretch *stretches;            /* One for each task, and one for where the last ends. */
    packed_level levels[MOST_LEVELS], fresh;
    int32_t *rows, *origins;
    int64_t *cuts;
    void *values;
} packed_part;

/* One task's scratch memory, which follows the largest slice and not the sides. */
typedef struct {
    _Alignas(64) scratch_buffer items;
    scratch_buffer sorting;
    scratch_buffer slices[MOST_PARTS]; /* Those that it found for each part of bundles. */
    int64_t slice_counts[MOST_PARTS];
    double goal; /* The cost of the rows before it, as its start is moved. */
    int64_t first_row, rows[MOST_PARTS], cost; /* Its start and its tallies, while the rows are divided. */
} workspace;

typedef struct {
    task_team team; /* A task for each of the kernel's shares. */
    compressed_rows matrix;
    matrix_layout layout;
    double most_bytes;
    uint32_t *numbers; /* Room for each nonzero's slot, which the first pass leaves for the second. */

    packed_part parts[MOST_PARTS];
    workspace *workspaces;
    int filled_parts;
    int8_t *slice_owners; /* For each slice of the whole matrix, the first part that it fills well... */
    int32_t *trial_slots; /* ...and its slots there. */
    int8_t *taken;        /* Where a part has bundles: whether each row is in one, or in an earlier part. */
    double bytes;
    int64_t excess; /* With TOO_MANY, the positions of this level of this part. */
    int excess_part, excess_level;

    const void *values;
    const int32_t *entries; /* Where each nonzero is among the values, unless that is its own place. */
} packing_plan;

/* A way to pack the layouts that it `suits`. Each gives the arrays that the general one would. */
typedef struct packing_method {
    int (*suits)(const packing_plan *, const packed_part *);
    int (*count)(packing_plan *, packed_part *, int task);
    int (*fill)(packing_plan *, packed_part *, int task);
    /* The slots of the matrix's rows `first..last`, or fewer that are still above `most`. Negative if memory runs out. */
    int64_t (*try_slice)(packing_plan *, const packed_part *, workspace *, int64_t first, int64_t last, int64_t most);
    int ignores_shifts; /* Whether a slice has the same slots wherever among the columns it lies. */
} packing_method;

static inline int64_t row_at(const int32_t *list, int64_t rank) { return list ? list[rank] : rank; }

static inline int64_t first_rank(const packed_part *part, int task) {
    return least(part->stretches[task].first_slice * part->height, part->count);
}

static inline int64_t nonzeros_of(const packing_plan *plan, const int32_t *list, int64_t first, int64_t last) {
    const int32_t *pointers = plan->matrix.pointers;
    if (!list) return pointers[last] - pointers[first];
    int64_t total = 0;
    for (int64_t rank = first; rank < last; rank++) total += pointers[list[rank] + 1] - pointers[list[rank]];
    return total;
}

static inline int has_pointers(const level_layout *level) {
    return level->positions == DISTINCT || level->positions == NONZERO;
}

/* Whether the level is of this sort, with the arrays that the sort usually has. */
static inline int is_level(const level_layout *level, int mode, int axis, int positions) {
    const int coordinates = positions != EVERY && axis != SLOT;
    return level->mode == mode && level->axis == axis && level->positions == positions &&
           (level->coordinate_bytes > 0) == coordinates && !level->mask_bytes;
}

/* An array of unsigned numbers of 1, 2 or 4 bytes. */
typedef struct {
    char *start;
    int bytes;
} narrow_array;

static inline narrow_array coordinates_of(const packed_part *part, int level) {
    return (narrow_array){part->levels[level].coordinates, part->layout->levels[level].coordinate_bytes};
}

static inline int64_t get_narrow(narrow_array array, int64_t place) {
    if (array.bytes == 2) return ((uint16_t *)array.start)[place];
    return array.bytes == 4 ? ((uint32_t *)array.start)[place] : ((uint8_t *)array.start)[place];
}

static inline void set_narrow(narrow_array array, int64_t place, uint32_t number) {
    if (array.bytes == 2) ((uint16_t *)array.start)[place] = (uint16_t)number;
    else if (array.bytes == 4) ((uint32_t *)array.start)[place] = number;
    else ((uint8_t *)array.start)[place] = (uint8_t)number;
}

static inline void clear_narrow(narrow_array array, int64_t begin, int64_t end) {
    if (array.bytes) memset(array.start + begin * array.bytes, 0, (end - begin) * array.bytes);
}

/* What the second pass puts at each nonzero's position: its value, or its origin, from which the value follows. */
typedef struct {
    char *to;
    const char *from; /* With none, the nonzero's own number. */
    int bytes, padding;
} payload;

static inline payload payload_of(const packing_plan *plan, const packed_part *part) {
    if (plan->layout.origins) return (payload){(char *)part->origins, (const char *)plan->entries, 4, 0xff};
    return (payload){part->values, plan->values, plan->layout.value_bytes, 0};
}

static inline void put(payload load, int64_t place, int64_t nonzero) {
    if (!load.from) ((int32_t *)load.to)[place] = (int32_t)nonzero;
    else if (load.bytes == 4) memcpy(load.to + 4 * place, load.from + 4 * nonzero, 4);
    else if (load.bytes == 8) memcpy(load.to + 8 * place, load.from + 8 * nonzero, 8);
    else if (load.bytes == 2) memcpy(load.to + 2 * place, load.from + 2 * nonzero, 2);
    else load.to[place] = load.from[nonzero];
}

static inline void pad(payload load, int64_t begin, int64_t end) {
    memset(load.to + begin * load.bytes, load.padding, (end - begin) * load.bytes);
}

/* Runs a statement in which `put` and `set_narrow` have no branch, for the usual widths of `load` and `array`. */
#ifdef __OPTIMIZE__
#define HOT static inline __attribute__((always_inline))
#define WITH_BYTES(array, width, statement) if (array.bytes == width) { array.bytes = width; statement; }
#define WITH_KEYS(array, statement) \
    WITH_BYTES(array, 2, statement) else WITH_BYTES(array, 4, statement) else { array.bytes = 1; statement; }
#define SPECIALISED(load, array, statement) \
    do { \
        if (!load.from) { WITH_KEYS(array, statement) } \
        else WITH_BYTES(load, 4, WITH_KEYS(array, statement)) \
        else WITH_BYTES(load, 8, WITH_KEYS(array, statement)) \
        else statement; \
    } while (0)
#else
#define HOT static inline
#define SPECIALISED(load, array, statement) statement
#endif

/* Whether the rows `first..last` are the as many before them, moved sideways, as in the inside of a grid. Their
   nonzeros then have the same slots, and get the same numbers here. */
static inline int repeats_slice(const packing_plan *plan, int64_t first, int64_t last) {
    const int32_t *pointers = plan->matrix.pointers, *columns = plan->matrix.indices[0];
    const int64_t height = last - first, begin = pointers[first], count = pointers[last] - begin;
    if (!count || begin - pointers[first - height] != count) return 0;
    const int32_t *now = columns + begin, *before = now - count, shift = now[0] - before[0];
    if (now[count - 1] - before[count - 1] != shift) return 0;
    int32_t differs = 0;
    for (int64_t row = first; row < last; row++) differs |= (pointers[row] - pointers[row - height]) ^ (int32_t)count;
    for (int64_t e = 0; e < count; e++) differs |= (now[e] - before[e]) ^ shift;
    if (!differs) memcpy(plan->numbers + begin, plan->numbers + begin - count, count * sizeof(uint32_t));
    return !differs;
}

/* Divides numbers below 2^31 with a multiplication. */
typedef struct {
    uint64_t factor;
    int shift;
} divisor;

static inline int bits_for(int64_t count) { return count > 1 ? 64 - __builtin_clzll(count - 1) : 0; }

static inline divisor divisor_of(int64_t by) {
    const int shift = 31 + bits_for(by);
    return (divisor){(UINT64_C(1) << shift) / by + 1, shift};
}

static inline int32_t quotient(int32_t number, divisor by) { return (int32_t)(number * by.factor >> by.shift); }
#endif
