/* Gives each nonzero of a slice its slot: the place of its column, diagonal or window among the slice's. */
#ifndef WACO_SLOTS_H
#define WACO_SLOTS_H
#include "../plan.h"

enum { MOST_LANES = 64 };

/* A slice's rows, each with its range of nonzeros. */
typedef struct {
    int count;
    int32_t nonzeros, begin[MOST_LANES], end[MOST_LANES];
} slice_lanes;

static inline void open_slice(slice_lanes *lanes, const int32_t *pointers, const int32_t *list, int64_t first, int64_t last) {
    int32_t nonzeros = 0;
    lanes->count = (int)(last - first);
    for (int lane = 0; lane < last - first; lane++) {
        const int64_t row = row_at(list, first + lane);
        lanes->begin[lane] = pointers[row];
        lanes->end[lane] = pointers[row + 1];
        nonzeros += pointers[row + 1] - pointers[row];
    }
    lanes->nonzeros = nonzeros;
}

static inline int64_t longest_lane(const slice_lanes *lanes) {
    int64_t longest = 0;
    for (int lane = 0; lane < lanes->count; lane++) longest = greatest(longest, lanes->end[lane] - lanes->begin[lane]);
    return longest;
}

typedef struct {
    int64_t next, end;
    uint32_t key, skew;
} live_lane;

/* A window starts at the lowest key that is left, and takes one nonzero of each lane that has one within `width`.
   A key is the column, less the lane if `skewed`. A nonzero's number is its slot, and below that its offset.
   Which lanes take part is hard to predict, so each numbers its next nonzero, and again if that wasn't taken.
   Returns the slots, or more than `most` as soon as it is clear that they will be. */
HOT int64_t merge_lanes(const int32_t *columns, const slice_lanes *lanes, int skewed, uint32_t width, uint32_t *numbers,
                        int64_t most) {
    live_lane live[MOST_LANES], *last = live;
    const uint32_t step = 1u << bits_for(width);
    uint32_t start = UINT32_MAX, number = 0;
    for (int lane = 0; lane < lanes->count; lane++) {
        if (lanes->begin[lane] == lanes->end[lane]) continue;
        last->next = lanes->begin[lane];
        last->end = lanes->end[lane];
        last->skew = skewed ? lanes->count - lane : 0;
        last->key = columns[last->next] + last->skew;
        start = last->key < start ? last->key : start;
        last++;
    }
    int64_t slots = 0;
    for (int64_t left = lanes->nonzeros; left; slots++, number += step) {
        if ((most - slots) * (last - live) < left) return most + 1;
        uint32_t lowest = UINT32_MAX;
        for (live_lane *after = last; after > live; after--) {
            live_lane *lane = after - 1;
            const uint32_t offset = lane->key - start;
            const int64_t taken = offset < width, next = lane->next + taken;
            numbers[lane->next] = width > 1 ? number + offset : number;
            left -= taken;
            if (__builtin_expect(next == lane->end, 0)) {
                *lane = *--last;
                continue;
            }
            const uint32_t key = lane->key = columns[lane->next = next] + (skewed ? lane->skew : 0);
            lowest = key < lowest ? key : lowest;
        }
        start = lowest;
    }
    return slots;
}

/* The same, but a window takes all that a lane has within `width`. */
static int64_t merge_runs(const int32_t *columns, const slice_lanes *lanes, int32_t width, uint32_t *numbers, int64_t most) {
    const int shift = bits_for(width), count = lanes->count;
    int32_t next[MOST_LANES], start = INT32_MAX;
    for (int lane = 0; lane < count; lane++)
        if ((next[lane] = lanes->begin[lane]) < lanes->end[lane]) start = (int32_t)least(start, columns[next[lane]]);
    uint32_t slot = 0;
    for (; start != INT32_MAX && slot <= most; slot++) {
        int32_t lowest = INT32_MAX;
        for (int lane = 0; lane < count; lane++) {
            int32_t e = next[lane];
            const int32_t end = lanes->end[lane];
            for (; e < end && columns[e] - start < width; e++) numbers[e] = slot << shift | (columns[e] - start);
            if ((next[lane] = e) < end && columns[e] < lowest) lowest = columns[e];
        }
        start = lowest;
    }
    return slot;
}
#endif
