/* What the passes share: their list of results, their sample, and a table of coordinates. */
#pragma once
#include "../pattern.h"

#include <math.h>

enum { HEIGHTS = 3 };
static const int LANES[HEIGHTS] = {4, 8, 16};

typedef struct {
    int lanes; /* Those that are asked for, added up. */
    int count;
    struct { const char *name; int lanes; double value; } found[80];
} Results;

/* `lanes` is 0 for a statistic that doesn't depend on them. */
static void report(Results *results, const char *name, int lanes, double value) {
    if (lanes && !(lanes & results->lanes)) return;
    results->found[results->count].name = name;
    results->found[results->count].lanes = lanes;
    results->found[results->count++].value = value;
}

/* Multiples of the golden ratio give places below `end`, of which every leading few are spread evenly. */
static inline int64_t spread(int32_t number, int64_t end) {
    const double multiple = number * ((sqrt(5.0) - 1) / 2);
    return (int32_t)((multiple - (int32_t)multiple) * end);
}

/* A hash table that is never cleared: marks only rise, and a slot marked below `floor` is free. */
enum { SLOTS = 1 << 15 };
typedef struct { int32_t key, mark; } Slot;
typedef struct {
    Slot slots[SLOTS];
    int32_t floor;
} Table;

/* The key's slot, or a free one. Near keys get near slots, and small keys never collide. */
static inline Slot *slot_of(Table *table, int32_t key, int32_t floor) {
    uint32_t place = (uint32_t)key + ((uint32_t)key / SLOTS * 0x9E3779B1u >> 17);
    for (;; place += 20251) {
        Slot *slot = table->slots + place % SLOTS;
        /* One branch, which is rarely taken: whether the key is new can't be predicted. */
        if (!((slot->key ^ key) & (floor - 1 - slot->mark) >> 31)) return slot;
    }
}

/* Adds `keys[n] + shift` to the set that `empty_table` began, and counts those that are new. */
static inline int64_t add_keys(Table *table, const int32_t *keys, int64_t count, int32_t shift) {
    const int32_t floor = table->floor;
    int64_t fresh = 0;
    for (int64_t n = 0; n < count; n++) {
        const int32_t key = keys[n] + shift;
        Slot *slot = slot_of(table, key, floor);
        fresh += slot->mark < floor;
        *slot = (Slot){key, floor};
    }
    return fresh;
}

static inline void empty_table(Table *table) { table->floor++; }
