/* For each slice of rows, the columns whose dense rows it will probably not find in the cache. */
#include "plan.h"

enum { RECALL_BITS = 13 }; /* Columns that fall into one place forget each other, which only costs a prefetch. */

typedef struct {
    uint32_t column; /* Plus 1, so that 0 is none. */
    uint32_t met;    /* By a clock that counts fresh columns, since those push the others out. */
} recalled_column;

/* Counts the task's fresh columns, and lists them if they have memory by now. */
static int find_fresh(packing_plan *plan, packed_part *part, int task) {
    const int32_t *pointers = plan->matrix.pointers, *columns = plan->matrix.indices[0];
    const uint32_t kept = (uint32_t)part->layout->fresh;
    int32_t *starts = part->fresh.pointers, *listed = part->fresh.coordinates;
    stretch *own = &part->stretches[task];
    recalled_column *recalled = calloc(1 << RECALL_BITS, sizeof *recalled);
    if (!recalled) return NO_MEMORY;
    uint32_t clock = 0;
    for (int64_t slice = own->first_slice; slice < own[1].first_slice; slice++) {
        if (starts) starts[slice] = (int32_t)(own->fresh_start + clock);
        for (int64_t rank = slice * part->height, last = least(rank + part->height, part->count); rank < last; rank++)
            for (int32_t e = pointers[row_at(part->list, rank)], end = pointers[row_at(part->list, rank) + 1]; e < end; e++) {
                const uint32_t column = (uint32_t)columns[e] + 1;
                recalled_column *known = &recalled[column * 2654435769u >> (32 - RECALL_BITS)];
                const int is_fresh = (known->column != column) | (clock - known->met >= kept);
                if (listed && is_fresh) listed[own->fresh_start + clock] = columns[e];
                clock += is_fresh;
                *known = (recalled_column){column, clock};
            }
    }
    own->fresh_count = clock;
    free(recalled);
    return 0;
}
