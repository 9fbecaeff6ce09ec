/* Which rows each part holds, in what order, and where the tasks cut them. */
#ifndef WACO_DIVISION_H
#define WACO_DIVISION_H
#include "bundling.h"
#include "lengths.h"

enum { USUAL_COST = 10, FILLED_COST = 6 }; /* Of a nonzero. One in a well-filled slice is quicker. */

/* The rows that a task divides: whole slices, where some are tried. */
static inline int64_t first_to_divide(const packing_plan *plan, int task) { return plan->workspaces[task].first_row; }

static void start_task_at(packing_plan *plan, int task, int64_t row) {
    const int64_t granule = greatest(plan->layout.parts[0].granule, 1);
    plan->workspaces[task].first_row = least(divide_up(row, granule) * granule, plan->matrix.shape[0]);
}

/* Whether the part may have this slice, however well it is filled. */
static int admits_slice(const packing_plan *plan, const packed_part *part, int64_t first, int64_t last) {
    if (!part->layout->inside) return 1;
    const int32_t *pointers = plan->matrix.pointers, *columns = plan->matrix.indices[0];
    const level_layout *slots = &part->layout->levels[1];
    const int64_t reach = greatest(part->height, INT64_C(1) << bits_for(slots->split)), skewed = slots->axis == DIAGONAL;
    for (int64_t row = first; row < last; row++) {
        const int64_t lane = skewed * (row - first), begin = pointers[row], end = pointers[row + 1];
        if (begin < end && (columns[begin] < lane || columns[end - 1] - lane + reach > plan->matrix.shape[1])) return 0;
    }
    return last - first == part->height;
}

static int try_slices(packing_plan *plan, int task) {
    const int64_t height = plan->layout.parts[0].granule, begin = first_to_divide(plan, task), end = first_to_divide(plan, task + 1);
    expect_writes(plan->numbers, plan->matrix.pointers[begin], plan->matrix.pointers[end], sizeof(uint32_t));
    int moves_freely = 1; /* Whether a slice's slots stay the same when it moves sideways. */
    for (int n = 0; n < plan->filled_parts; n++) moves_freely &= plan->parts[n].method->ignores_shifts;
    int as_filled = 0; /* Whether the slice before went to the first part that it fills. */
    for (int64_t first = begin, slice = first / height; first < end; first += height, slice++) {
        const int64_t last = least(first + height, end), nonzeros = nonzeros_of(plan, NULL, first, last);
        const int before = first > begin ? plan->slice_owners[slice - 1] : 0;
        if (moves_freely && as_filled && last - first == height && repeats_slice(plan, first, last) &&
            admits_slice(plan, &plan->parts[before], first, last)) {
            plan->slice_owners[slice] = (int8_t)before;
            plan->trial_slots[slice] = plan->trial_slots[slice - 1];
            continue;
        }
        int64_t slots = 0;
        int owner = 0;
        for (as_filled = 1; owner < plan->filled_parts; owner++) {
            const packed_part *part = &plan->parts[owner];
            const int64_t most = 100 * nonzeros / (part->layout->rule_number * height);
            if (part->fewest_slots && part->fewest_slots[slice] > most) continue;
            slots = nonzeros ? part->method->try_slice(plan, part, &plan->workspaces[task], first, last, most) : 0;
            if (slots < 0) return NO_MEMORY;
            if (part->fewest_slots) part->fewest_slots[slice] = (int32_t)slots;
            if (slots <= most && admits_slice(plan, part, first, last)) break;
            as_filled &= slots > most;
        }
        plan->slice_owners[slice] = (int8_t)owner;
        plan->trial_slots[slice] = (int32_t)slots;
    }
    return 0;
}

/* The first part, from `owner` on, that takes a row of this length which is in no bundle. */
static inline int owner_of(const packing_plan *plan, int owner, int64_t length) {
    const part_layout *parts = plan->layout.parts;
    while (parts[owner].rule == ALIKE_ROWS || (parts[owner].rule == LONG_ROWS && length < parts[owner].rule_number)) owner++;
    return owner;
}

static inline int owner_of_row(const packing_plan *plan, int64_t row) {
    const int candidate = plan->filled_parts ? plan->slice_owners[row / plan->layout.parts[0].granule] : 0;
    return owner_of(plan, candidate, nonzeros_of(plan, NULL, row, row + 1));
}

/* All the parts give a thread the same stretch of rows, and no sorting crosses from one stretch to the next.
   Otherwise two threads would write into the same cache lines. */
static void cut_parts(packing_plan *plan, int task, const int64_t *ranks) {
    for (int n = 0; n < plan->layout.part_count; n++)
        if (plan->layout.parts[n].common_cuts)
            plan->parts[n].stretches[task].first_slice = divide_up(ranks[n], plan->parts[n].height);
}

static inline int64_t cost_of_rows(const packing_plan *plan, int owner, int64_t first, int64_t last) {
    const part_layout *layout = &plan->layout.parts[owner];
    const int64_t each = layout->rule == FILLED_ROWS ? FILLED_COST : USUAL_COST;
    return layout->common_cuts ? each * nonzeros_of(plan, NULL, first, last) + USUAL_COST * ROW_COST * (last - first) : 0;
}

/* Whether the rows all go to the same part, from `candidate` on. */
static inline int go_together(const packing_plan *plan, int candidate, int64_t first, int64_t last) {
    const int32_t *pointers = plan->matrix.pointers, shortest_owner = owner_of(plan, candidate, 0);
    if (owner_of(plan, candidate, pointers[last] - pointers[first]) == shortest_owner) return 1;
    int32_t longest = 0;
    for (int64_t row = first; row < last; row++) longest = (int32_t)greatest(longest, pointers[row + 1] - pointers[row]);
    return owner_of(plan, candidate, longest) == shortest_owner;
}

/* Moves the task's tallies over its rows. When `listing`, they start at those of the tasks before it, and a cut
   falls before the first row whose middle is past its share of the cost. */
static inline void walk_rows(packing_plan *plan, int task, int listing) {
    enum { ROWS_AT_ONCE = 32 };
    const int tasks = plan->team.tasks;
    const int64_t begin = first_to_divide(plan, task), end = first_to_divide(plan, task + 1);
    const int64_t step = plan->filled_parts ? plan->layout.parts[0].granule : ROWS_AT_ONCE;
    const double share = (double)plan->workspaces[tasks].cost / tasks;
    workspace *own = &plan->workspaces[task];
    int cut = listing ? 1 : tasks;
    while (cut < tasks && share * cut <= own->cost) cut++;
    for (int64_t first = begin, slice = begin / step; first < end; first += step, slice++) {
        const int candidate = plan->filled_parts ? plan->slice_owners[slice] : 0;
        const int64_t last = least(first + step, end);
        const int uncut = cut == tasks || own->cost + cost_of_rows(plan, owner_of(plan, candidate, 0), first, last) <= share * cut;
        const int64_t count = uncut && go_together(plan, candidate, first, last) ? last - first : 1;
        for (int64_t row = first; row < last; row += count) {
            const int owner = owner_of(plan, candidate, nonzeros_of(plan, NULL, row, row + 1));
            const int64_t added = cost_of_rows(plan, owner, row, row + count), rank = own->rows[owner];
            while (cut < tasks && own->cost + added / 2.0 > share * cut) cut_parts(plan, cut++, own->rows);
            for (int64_t n = 0; listing && n < count; n++) plan->parts[owner].list[rank + n] = (int32_t)(row + n);
            own->cost += added;
            own->rows[owner] += count;
        }
    }
    while (cut < tasks && share * cut <= own->cost) cut_parts(plan, cut++, own->rows);
}

/* Like `walk_rows`, beside bundles. Their rows lie apart, so the cuts are where the tasks start. */
static void walk_bundled_rows(packing_plan *plan, int task, int listing) {
    workspace *own = &plan->workspaces[task];
    if (listing) cut_parts(plan, task, own->rows);
    for (int n = 0; n < plan->layout.part_count; n++) {
        const packed_part *part = &plan->parts[n];
        const int32_t *slice = own->slices[n].start;
        const int64_t height = part->height, bundle = part->layout->bundle, slot_cost = 8 + bundle * plan->layout.value_bytes / 2;
        for (int64_t left = own->slice_counts[n]; left; left--, slice += 1 + height, own->rows[n] += height) {
            own->cost += slice[0] * (height / bundle) * slot_cost + USUAL_COST * ROW_COST * height;
            if (!listing) continue;
            part->slots[own->rows[n] / height] = slice[0];
            memcpy(part->list + own->rows[n], slice + 1, height * sizeof *slice);
        }
    }
    for (int64_t row = first_to_divide(plan, task), end = first_to_divide(plan, task + 1); row < end; row++) {
        if (plan->taken[row] == BUNDLED_ROW) continue;
        const int owner = owner_of_row(plan, row);
        if (listing) plan->parts[owner].list[own->rows[owner]] = (int32_t)row;
        own->cost += cost_of_rows(plan, owner, row, row + 1);
        own->rows[owner]++;
    }
}

static int tally_bundled_rows(packing_plan *plan, int task) {
    const int64_t first = first_to_divide(plan, task), last = first_to_divide(plan, task + 1);
    workspace *own = &plan->workspaces[task];
    memset(plan->taken + first, FREE_ROW, last - first);
    memset(own->rows, 0, sizeof own->rows);
    own->cost = 0;
    for (int n = 0; n < plan->layout.part_count; n++) {
        if (plan->layout.parts[n].rule != ALIKE_ROWS) continue;
        for (int64_t row = first; n && row < last; row++)
            if (!plan->taken[row] && owner_of_row(plan, row) < n) plan->taken[row] = OWNED_ROW;
        if (find_bundles(plan, n, first, last, own)) return NO_MEMORY;
    }
    return walk_bundled_rows(plan, task, 0), 0;
}

/* Moves the tasks' starts if their tallies show one to be clearly the slowest, and returns whether it did. */
static int rebalance(packing_plan *plan) {
    const int tasks = plan->team.tasks;
    const int32_t *pointers = plan->matrix.pointers;
    workspace *own = plan->workspaces;
    double total = 0, most = 0, before = 0, start = 0;
    for (int task = 0; task < tasks; task++) total += own[task].cost, most = (double)greatest((int64_t)most, own[task].cost);
    if (most * tasks <= 1.03 * total) return 0;
    for (int task = 0, moved = 1; task < tasks; before += own[task++].cost) {
        const double end = cost_before_row(pointers, own[task + 1].first_row);
        for (; moved < tasks && total * moved / tasks < before + own[task].cost; moved++)
            own[moved].goal = start + (end - start) * (total * moved / tasks - before) / own[task].cost;
        start = end;
    }
    for (int64_t task = 1, row = 0; task < tasks; task++) {
        while (row < plan->matrix.shape[0] && cost_before_row(pointers, row) < own[task].goal) row++;
        start_task_at(plan, (int)task, row);
    }
    return 1;
}

static int tally_rows(void *context, int task) {
    packing_plan *plan = context;
    if (plan->filled_parts && try_slices(plan, task)) return NO_MEMORY;
    if (plan->taken) return tally_bundled_rows(plan, task);
    walk_rows(plan, task, 0);
    return 0;
}

static int list_rows(void *context, int task) {
    packing_plan *plan = context;
    if (plan->taken) return walk_bundled_rows(plan, task, 1), 0;
    if (plan->layout.part_count > 1) return walk_rows(plan, task, 1), 0;
    const int64_t first = first_to_divide(plan, task), last = first_to_divide(plan, task + 1);
    cut_parts(plan, task, &first);
    for (int64_t row = first; row < last; row++) plan->parts[0].list[row] = (int32_t)row;
    return 0;
}

static void order_by_nearness(const packing_plan *plan, int number) {
    const packed_part *part = &plan->parts[number];
    for (int64_t n = 0, rank = 0; rank < part->count; n++) {
        const int32_t row = part->near_order[n];
        if (!(plan->taken && plan->taken[row] == BUNDLED_ROW) && owner_of_row(plan, row) == number) part->list[rank++] = row;
    }
}

/* Stretches that take about as long to pack, for a part that doesn't share the others' cuts. */
static void cut_evenly(const packing_plan *plan, packed_part *part) {
    const int tasks = plan->team.tasks;
    if (!part->list) {
        for (int task = 1; task < tasks; task++)
            part->stretches[task].first_slice = divide_up(first_row_of(&plan->matrix, task, tasks), part->height);
        return;
    }
    const int64_t total = tasks > 1 ? nonzeros_of(plan, part->list, 0, part->count) + ROW_COST * part->count : 0;
    for (int64_t task = 1, rank = 0, cost = 0; task < tasks; task++) {
        for (; cost < total * task / tasks; rank++) cost += nonzeros_of(plan, part->list, rank, rank + 1) + ROW_COST;
        part->stretches[task].first_slice = divide_up(rank, part->height);
    }
}

/* Gives each part its count of rows, and each task the tallies of those before it. */
static int count_rows(packing_plan *plan) {
    const int64_t rows = plan->matrix.shape[0];
    for (int task = 0; task <= plan->team.tasks; task++) start_task_at(plan, task, first_row_of(&plan->matrix, task, plan->team.tasks));
    if (plan->layout.part_count == 1) return plan->parts[0].count = rows, 0;
    for (int n = 0; !plan->taken && n < plan->layout.part_count; n++)
        if (plan->layout.parts[n].rule == ALIKE_ROWS && !(plan->taken = allocate_items(rows, 1))) return NO_MEMORY;
    if (plan->filled_parts) {
        const int64_t slices = divide_up(rows, plan->layout.parts[0].granule);
        plan->slice_owners = allocate_items(slices, 1);
        plan->trial_slots = allocate_items(slices, sizeof(int32_t));
        if (!plan->slice_owners || !plan->trial_slots) return NO_MEMORY;
    }
    const int64_t steps = rows + (plan->filled_parts || plan->taken ? plan->matrix.nonzeros : 0);
    if (each_task(&plan->team, tally_rows, plan, steps)) return NO_MEMORY;
    if (plan->taken && rebalance(plan) && each_task(&plan->team, tally_rows, plan, steps)) return NO_MEMORY;
    int64_t cost = 0;
    for (workspace *own = plan->workspaces; own <= plan->workspaces + plan->team.tasks; own++) {
        cost += own->cost;
        own->cost = cost - own->cost;
        for (int n = 0; n < plan->layout.part_count; n++) {
            plan->parts[n].count += own->rows[n];
            own->rows[n] = plan->parts[n].count - own->rows[n];
        }
    }
    return 0;
}

/* Lists and orders the counted rows, and cuts their slices into stretches. */
static int divide_rows(packing_plan *plan) {
    const int listed = plan->layout.parts[0].granule, tasks = plan->team.tasks;
    int by_length = 0;
    for (packed_part *part = plan->parts; part < plan->parts + plan->layout.part_count; part++) {
        if (listed && !(part->list = allocate_items(part->count, sizeof(int32_t)))) return NO_MEMORY;
        part->stretches[tasks].first_slice = part->slices;
        by_length |= part->layout->order == BY_LENGTH || part->layout->order == SPREAD;
    }
    if (listed) each_task(&plan->team, list_rows, plan, plan->matrix.shape[0]);
    if (by_length && each_task(&plan->team, order_by_length, plan, 4 * plan->matrix.shape[0])) return NO_MEMORY;
    for (int n = 0; n < plan->layout.part_count; n++) {
        packed_part *part = &plan->parts[n];
        const int clustered = part->layout->order == BY_CLUSTERS;
        if (part->layout->order == BY_NEARNESS || clustered) order_by_nearness(plan, n);
        for (int64_t rank = 0, span = INT64_C(2) * part->layout->order_number; clustered && rank < part->count; rank += span)
            if (sort_by_length(plan->matrix.pointers, part->list + rank, least(span, part->count - rank), plan->workspaces))
                return NO_MEMORY;
        if (!part->local)
            for (int task = 1; task < tasks; task++) part->stretches[task].first_slice = 1;
        else if (!part->layout->common_cuts) cut_evenly(plan, part);
    }
    return 0;
}
#endif
