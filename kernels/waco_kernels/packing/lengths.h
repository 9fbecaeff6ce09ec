/* Orders rows by their lengths, so that a slice has little padding. */
#ifndef WACO_LENGTHS_H
#define WACO_LENGTHS_H
#include "plan.h"

/* Longest first, and otherwise as they were. */
static int sort_by_length(const int32_t *pointers, int32_t *rows, int64_t n, workspace *own) {
    int32_t *keys = reserve(&own->items, (3 * n + 66) * sizeof(int32_t));
    if (!keys) return NO_MEMORY;
    int32_t *given = memcpy(keys + n, rows, n * sizeof(int32_t)), *places = given + n, low = INT32_MAX, high = 0;
    for (int64_t r = 0; r < n; r++) {
        const int32_t key = keys[r] = INT32_MAX - (pointers[rows[r] + 1] - pointers[rows[r]]);
        low = key < low ? key : low;
        high = key > high ? key : high;
    }
    if (high - low > n + 64) {
        for (int32_t r = 0; r < n; r++) places[r] = r;
        if (sort_entries(places, n, (const int32_t *[]){keys}, 1, &own->sorting)) return NO_MEMORY;
        for (int64_t r = 0; r < n; r++) rows[r] = given[places[r]];
    } else if (high > low) {
        memset(places, 0, (high - low + 2) * sizeof(int32_t));
        for (int64_t r = 0; r < n; r++) places[keys[r] - low + 1]++;
        for (int64_t key = 0; key < high - low; key++) places[key + 1] += places[key];
        for (int64_t r = 0; r < n; r++) rows[places[keys[r] - low]++] = given[r];
    }
    return 0;
}

/* Puts sorted slices back near where their rows lie, so that neighbours use the same lines of the operands: by the
   stretch of `span` rows that holds the one at `middle`, and otherwise as they were. Each has `size` numbers. */
static int spread_slices(int32_t *slices, int64_t count, int64_t size, int64_t middle, int32_t span, workspace *own) {
    int32_t *keys = reserve(&own->items, count * (2 + size) * sizeof(int32_t));
    if (!keys) return NO_MEMORY;
    int32_t *order = keys + count, *given = memcpy(order + count, slices, count * size * sizeof(int32_t));
    for (int32_t n = 0; n < count; n++) keys[order[n] = n] = slices[n * size + middle] / span;
    if (sort_entries(order, count, (const int32_t *[]){keys}, 1, &own->sorting)) return NO_MEMORY;
    for (int64_t n = 0; n < count; n++) memcpy(slices + n * size, given + order[n] * size, size * sizeof(int32_t));
    return 0;
}

static int order_by_length(void *context, int task) {
    packing_plan *plan = context;
    workspace *own = &plan->workspaces[task];
    const int32_t *pointers = plan->matrix.pointers;
    int found = 0;
    for (const packed_part *part = plan->parts; part < plan->parts + plan->layout.part_count; part++) {
        const int order = part->layout->order, common = part->layout->common_cuts;
        if ((order != BY_LENGTH && order != SPREAD) || part->layout->rule == ALIKE_ROWS) continue;
        const int64_t height = part->height, span = order == SPREAD ? height : part->layout->order_number;
        const int64_t spans = divide_up(part->count, span), tasks = plan->team.tasks;
        const int64_t begin = common ? first_rank(part, task) : spans * task / tasks * span;
        const int64_t end = common ? first_rank(part, task + 1) : least(spans * (task + 1) / tasks * span, part->count);
        if (order == BY_LENGTH) {
            for (int64_t rank = begin; rank < end; rank += span)
                found |= sort_by_length(pointers, part->list + rank, least(span, end - rank), own);
        } else if (begin < end) {
            found |= sort_by_length(pointers, part->list + begin, end - begin, own);
            found |= spread_slices(part->list + begin, (end - begin) / height, height, height / 2, part->layout->order_number, own);
        }
    }
    return found;
}
#endif
