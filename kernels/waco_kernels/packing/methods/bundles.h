/* Sorted slices whose lanes are bundles of rows. A slot has a column for each bundle, and a value for each row. */
#include "../plan.h"

static int suits_bundles(const packing_plan *plan, const packed_part *part) { return part->layout->rule == ALIKE_ROWS; }

/* Dividing the rows has found each slice's slots. */
static int count_bundles(packing_plan *plan, packed_part *part, int task) {
    stretch *own = &part->stretches[task];
    for (int64_t slice = own->first_slice; slice < own[1].first_slice; slice++) {
        own->counted[1] += part->slots[slice];
        own->most_slots = greatest(own->most_slots, part->slots[slice]);
    }
    return 0;
}

HOT void place_bundles(const packing_plan *plan, const packed_part *part, int64_t slice, int64_t first, narrow_array keys,
                       payload load) {
    const int32_t *pointers = plan->matrix.pointers, *columns = plan->matrix.indices[0], *row = part->list + slice * part->height;
    const int64_t height = part->height, lanes = height / part->layout->bundle;
    const uint32_t *numbers = plan->numbers;
    for (int64_t member = 0; member < height; member += lanes)
        for (int64_t lane = 0; lane < lanes; lane++, row++)
            for (int64_t e = pointers[*row], end = pointers[*row + 1]; e < end; e++) {
                const int64_t slot = first + numbers[e];
                set_narrow(keys, slot * lanes + lane, columns[e]);
                put(load, slot * height + member + lane, e);
            }
}

static int fill_bundles(packing_plan *plan, packed_part *part, int task) {
    const stretch *own = &part->stretches[task];
    const int64_t lanes = part->height / part->layout->bundle;
    narrow_array keys = coordinates_of(part, 3);
    payload load = payload_of(plan, part);
    for (int64_t slice = own->first_slice, slot = own->start[1], next; slice < own[1].first_slice; slice++, slot = next) {
        next = slot + part->slots[slice];
        part->levels[1].pointers[slice] = (int32_t)slot;
        pad(load, slot * part->height, next * part->height);
        clear_narrow(keys, slot * lanes, next * lanes);
        SPECIALISED(load, keys, place_bundles(plan, part, slice, slot, keys, load));
    }
    return 0;
}

static const packing_method BUNDLES = {suits_bundles, count_bundles, fill_bundles, NULL};
