/* The packer: `plan_packing`, then memory for each of `list_arrays`, then `fill_packing`, and `discard_plan`. */
#include "division.h"
#include "fresh.h"
#include "methods/bundles.h"
#include "methods/column_blocks.h"
#include "methods/general.h"
#include "methods/pieces.h"
#include "methods/segments.h"
#include "methods/slices.h"
#include "methods/whole_rows.h"

static const packing_method *const METHODS[] = {
    &BUNDLES, &PIECES, &SEGMENTS, &WHOLE_ROWS, &COLUMN_BLOCKS, &PADDED_SLICES, &COMPACT_SLICES, &GENERAL,
};

enum { VALUES, ORIGINS, ROWS, CUTS, POINTERS, COORDINATES, MASKS, FRESH_POINTERS, FRESH_COLUMNS };
enum { MOST_ARRAYS = MOST_PARTS * (6 + 3 * MOST_LEVELS) };

typedef struct {
    int part, role, level, item_bytes;
    int64_t length; /* Its memory must hold SLACK more. */
    void *address;  /* Of the plan's pointer to it. */
} planned_array;

static int list_arrays(packing_plan *plan, planned_array *arrays) {
    planned_array *next = arrays;
    for (int p = 0; p < plan->layout.part_count; p++) {
        packed_part *part = &plan->parts[p];
        const int64_t granule = part->layout->granule, leaves = part->levels[part->layout->depth - 1].size;
        *next++ = (planned_array){p, VALUES, 0, plan->layout.value_bytes, leaves, &part->values};
        *next++ = (planned_array){p, CUTS, 0, 8, plan->team.tasks + 1, &part->cuts};
        if (plan->layout.origins) *next++ = (planned_array){p, ORIGINS, 0, 4, leaves, &part->origins};
        /* The lanes that pad the last slice look up a row too. */
        const int64_t lists = part->layout->order == BY_PIECES ? part->levels[0].extent : 1;
        if (granule) *next++ = (planned_array){p, ROWS, 0, 4, lists * divide_up(part->count, granule) + SLACK, &part->rows};
        if (part->layout->fresh) {
            *next++ = (planned_array){p, FRESH_POINTERS, 0, 4, part->slices + 1, &part->fresh.pointers};
            *next++ = (planned_array){p, FRESH_COLUMNS, 0, 4, part->fresh.size, &part->fresh.coordinates};
        }
        for (int n = 0; n < part->layout->depth; n++) {
            const level_layout *layout = &part->layout->levels[n];
            packed_level *level = &part->levels[n];
            const int64_t parents = n ? level[-1].size : 1;
            if (has_pointers(layout)) *next++ = (planned_array){p, POINTERS, n, 4, parents + 1, &level->pointers};
            const int64_t coordinates = level->size / part->layout->bundle;
            if (layout->coordinate_bytes)
                *next++ = (planned_array){p, COORDINATES, n, layout->coordinate_bytes, coordinates, &level->coordinates};
            if (layout->mask_bytes) *next++ = (planned_array){p, MASKS, n, layout->mask_bytes, parents, &level->masks};
        }
    }
    return (int)(next - arrays);
}

static inline void give_memory(const planned_array *array, void *memory) {
    memcpy(array->address, &memory, sizeof memory);
    if (!memory) return;
    const int64_t spare = array->role == ROWS ? SLACK : 0;
    memset((char *)memory + (array->length - spare) * array->item_bytes, 0, (spare + SLACK) * array->item_bytes);
}

static int64_t extent_of(const packing_plan *plan, const packed_part *part, const level_layout *level) {
    const int64_t side = level->mode ? plan->matrix.shape[level->mode] : part->count;
    int64_t slots = 0;
    switch (level->axis) {
    case OUTER: return divide_up(side, level->split);
    case INNER: return level->split;
    case DIAGONAL: return side + part->layout->row_split;
    case MASK: return 1 << level->split;
    case SLOT:
        for (int task = 0; task < plan->team.tasks; task++) slots = greatest(slots, part->stretches[task].most_slots);
        return slots;
    default: return side;
    }
}

/* Turns what has been counted so far into each level's size, and each task's start in it. */
static int size_levels(packing_plan *plan) {
    for (int p = 0; p < plan->layout.part_count; p++) {
        packed_part *part = &plan->parts[p];
        for (stretch *own = part->stretches; own < part->stretches + plan->team.tasks; own++)
            part->fresh.size = own[1].fresh_start = own->fresh_start + own->fresh_count;
        for (int n = 0; n < part->layout->depth; n++) {
            const level_layout *layout = &part->layout->levels[n];
            const int64_t extent = part->levels[n].extent = extent_of(plan, part, layout);
            if (layout->coordinate_bytes && extent > INT64_C(1) << 8 * layout->coordinate_bytes) return TOO_NARROW;
            const int64_t each = layout->positions == PARENT || (!n && part->local) ? 1 : extent;
            for (int64_t task = 0, counted = 0; task <= plan->team.tasks; counted += part->stretches[task++].counted[n]) {
                stretch *own = &part->stretches[task];
                own->start[n] = has_pointers(layout) ? counted : (n ? own->start[n - 1] : own->first_slice) * each;
            }
            if ((part->levels[n].size = part->stretches[plan->team.tasks].start[n]) > MOST_POSITIONS) {
                plan->excess = part->levels[n].size, plan->excess_part = p, plan->excess_level = n;
                return TOO_MANY;
            }
        }
    }
    planned_array arrays[MOST_ARRAYS];
    plan->bytes = 0;
    for (int n = list_arrays(plan, arrays) - 1; n >= 0; n--)
        if (arrays[n].role != CUTS && (arrays[n].role != ORIGINS || plan->layout.reads_origins))
            plan->bytes += (double)arrays[n].length * arrays[n].item_bytes;
    return plan->bytes > plan->most_bytes ? TOO_LARGE : 0;
}

static int count_parts(void *context, int task) {
    packing_plan *plan = context;
    int found = 0;
    for (packed_part *part = plan->parts; !found && part < plan->parts + plan->layout.part_count; part++)
        found = part->method->count(plan, part, task) | (part->layout->fresh ? find_fresh(plan, part, task) : 0);
    return found;
}

static inline int64_t steps_of(const packing_plan *plan) { return plan->matrix.nonzeros + plan->matrix.shape[0]; }

/* The caller has zeroed the plan, and set what comes before its parts, each `near_order`, and perhaps
   `fewest_slots`. Finds NO_MEMORY, TOO_LARGE, TOO_MANY positions in a level, or coordinates that are TOO_NARROW. */
static int plan_packing(packing_plan *plan) {
    const int tasks = plan->team.tasks;
    if (!(plan->workspaces = allocate_items(tasks + 1, sizeof(workspace)))) return NO_MEMORY;
    memset(plan->workspaces, 0, (tasks + 1) * sizeof(workspace));
    packed_part *const end = plan->parts + plan->layout.part_count;
    for (packed_part *part = plan->parts; part < end; part++) {
        const part_layout *layout = part->layout = &plan->layout.parts[part - plan->parts];
        part->local = layout->levels[0].mode == 0 && layout->levels[0].axis <= OUTER;
        part->height = part->local ? layout->row_split : greatest(plan->matrix.shape[0], 1);
        for (int n = 0; !part->method; n++)
            if (METHODS[n]->suits(plan, part) && (layout->rule != FILLED_ROWS || METHODS[n]->try_slice)) part->method = METHODS[n];
        plan->filled_parts += layout->rule == FILLED_ROWS;
        if (!(part->stretches = calloc(tasks + 1, sizeof(stretch)))) return NO_MEMORY;
    }
    int found = count_rows(plan);
    for (packed_part *part = plan->parts; !found && part < end; part++) {
        part->stretches[tasks].first_slice = part->slices = part->local ? divide_up(part->count, part->height) : 1;
        const int has_slots = part->method->count == count_slices || part->method == &BUNDLES;
        if (has_slots && !(part->slots = allocate_items(part->slices, 4))) return NO_MEMORY;
    }
    /* The dense levels at the top often pass a limit by themselves. */
    if (found || (found = size_levels(plan)) || (found = divide_rows(plan))) return found;
    found = each_task(&plan->team, count_parts, plan, steps_of(plan));
    return found | size_levels(plan);
}

/* Whether the stored values are just the matrix's, in their order. They then need no memory of their own. */
static inline int keeps_order(const packing_plan *plan) {
    return plan->parts[0].method == &WHOLE_ROWS && !plan->parts[0].list && !plan->layout.origins;
}

/* `to[n] = from[origins[n]]`, or 0 where the origin is negative. */
static void gather_values(void *to, const void *from, int bytes, const int32_t *origins, int64_t begin, int64_t end) {
#define GATHER(type) \
    for (int64_t n = begin; n < end; n++) { \
        const int32_t padding = origins[n] >> 31; \
        type value; \
        memcpy(&value, (const type *)from + (origins[n] & ~padding), sizeof value); \
        value &= ~(type)padding; \
        memcpy((type *)to + n, &value, sizeof value); \
    }
    if (!from) memset((char *)to + begin * bytes, 0, (end - begin) * bytes);
    else if (bytes == 4) GATHER(int32_t)
    else if (bytes == 8) GATHER(int64_t)
    else if (bytes == 2) GATHER(int16_t)
    else GATHER(int8_t)
#undef GATHER
}

static int fill_parts(void *context, int task) {
    packing_plan *plan = context;
    for (packed_part *part = plan->parts; part < plan->parts + plan->layout.part_count; part++) {
        const int64_t leaf = part->layout->depth - 1, granule = part->layout->granule, last = first_rank(part, task + 1);
        const int64_t begin = part->stretches[task].start[leaf], end = part->stretches[task + 1].start[leaf];
        expect_writes(part->values, begin, end, plan->layout.value_bytes);
        expect_writes(part->origins, begin, end, sizeof(int32_t));
        const int bundle = part->layout->bundle;
        expect_writes(part->levels[leaf].coordinates, begin / bundle, end / bundle, part->layout->levels[leaf].coordinate_bytes);
        if (part->method->fill(plan, part, task) || (part->layout->fresh && find_fresh(plan, part, task))) return NO_MEMORY;
        if (granule && part->layout->order != BY_PIECES)
            for (int64_t n = divide_up(first_rank(part, task), granule); n * granule < last; n++)
                part->rows[n] = part->list[n * granule];
        if (part->origins && part->values)
            gather_values(part->values, plan->matrix.nonzeros ? plan->values : NULL, plan->layout.value_bytes, part->origins,
                          begin, end);
    }
    return 0;
}

/* The stored values before a position of the first level, and a part of the rows' own cost. */
static double cost_before_position(const void *context, int64_t position) {
    const packed_part *part = context;
    int64_t leaves = position;
    for (int n = 1; n < part->layout->depth; n++)
        if (part->levels[n].pointers) leaves = part->levels[n].pointers[leaves];
        else if (part->layout->levels[n].positions == EVERY) leaves *= part->levels[n].extent;
    return leaves + (double)ROW_COST * part->count / greatest(part->levels[0].size, 1) * position;
}

/* With `entries`, the layout must have origins. Where it has, or keeps the order, the values may lack memory. */
static int fill_packing(packing_plan *plan, const void *values, const int32_t *entries) {
    plan->values = values;
    plan->entries = entries;
    if (each_task(&plan->team, fill_parts, plan, steps_of(plan) + (int64_t)plan->bytes / 32)) return NO_MEMORY;
    for (packed_part *part = plan->parts; part < plan->parts + plan->layout.part_count; part++) {
        if (part->layout->fresh) part->fresh.pointers[part->slices] = (int32_t)part->fresh.size;
        for (packed_level *level = part->levels; level < part->levels + part->layout->depth; level++) {
            if (!level->pointers) continue;
            level->pointers[0] = 0;
            level->pointers[level == part->levels ? 1 : level[-1].size] = (int32_t)level->size;
        }
        for (int task = 0, tasks = plan->team.tasks; task <= tasks; task++)
            part->cuts[task] = part->layout->common_cuts ? part->stretches[task].first_slice
                                                         : even_cut(cost_before_position, part, part->levels[0].size, task, tasks);
    }
    return 0;
}

static void discard_plan(packing_plan *plan) {
    for (packed_part *part = plan->parts; part < plan->parts + MOST_PARTS; part++) {
        free(part->list);
        free(part->slots);
        free(part->stretches);
    }
    for (int task = 0; plan->workspaces && task < plan->team.tasks; task++) {
        free(plan->workspaces[task].items.start);
        free(plan->workspaces[task].sorting.start);
        for (int n = 0; n < MOST_PARTS; n++) free(plan->workspaces[task].slices[n].start);
    }
    free(plan->workspaces);
    free(plan->slice_owners);
    free(plan->trial_slots);
    free(plan->taken);
}
