/* A tensor's fibres, cut into segments of one length. The last segment of each fibre is padded. */
#include "../plan.h"

static int suits_segments(const packing_plan *plan, const packed_part *part) {
    const level_layout *levels = part->layout->levels;
    return part->layout->depth == 4 && levels[1].positions == NONZERO && levels[2].axis == SLOT;
}

/* Whether the nonzero starts a segment, given how many the last one holds. */
static inline int starts_segment(const int32_t *fibres, int64_t nonzero, int64_t held, int64_t length) {
    return held == length || fibres[nonzero] != fibres[nonzero - 1];
}

static int count_segments(packing_plan *plan, packed_part *part, int task) {
    const int32_t *pointers = plan->matrix.pointers, *fibres = plan->matrix.indices[0];
    const int64_t length = part->stretches[task].most_slots = part->layout->levels[2].split;
    int64_t segments = 0;
    for (int64_t rank = first_rank(part, task), last = first_rank(part, task + 1); rank < last; rank++) {
        const int64_t row = row_at(part->list, rank);
        for (int64_t e = pointers[row], end = pointers[row + 1], held = length; e < end; e++) {
            const int64_t starts = starts_segment(fibres, e, held, length);
            segments += starts;
            held = (held & (starts - 1)) + 1;
        }
    }
    part->stretches[task].counted[1] = segments;
    return 0;
}

HOT void place_segments(const packing_plan *plan, const packed_part *part, int task, narrow_array coordinates, payload load) {
    const int32_t *pointers = plan->matrix.pointers, *fibres = plan->matrix.indices[0], *places = plan->matrix.indices[1];
    const narrow_array owners = coordinates_of(part, 1);
    const int64_t length = part->layout->levels[2].split;
    int64_t segment = part->stretches[task].start[1] - 1;
    for (int64_t rank = first_rank(part, task), last = first_rank(part, task + 1); rank < last; rank++) {
        const int64_t row = row_at(part->list, rank);
        part->levels[1].pointers[rank] = (int32_t)(segment + 1);
        for (int64_t e = pointers[row], end = pointers[row + 1], held = length; e < end; e++, held++) {
            const int64_t starts = starts_segment(fibres, e, held, length);
            segment += starts;
            held &= starts - 1;
            set_narrow(owners, segment, fibres[e]);
            set_narrow(coordinates, segment * length + held, places[e]);
            put(load, segment * length + held, e);
        }
    }
}

static int fill_segments(packing_plan *plan, packed_part *part, int task) {
    const int64_t begin = part->stretches[task].start[3], end = part->stretches[task + 1].start[3];
    narrow_array coordinates = coordinates_of(part, 3);
    payload load = payload_of(plan, part);
    clear_narrow(coordinates, begin, end);
    pad(load, begin, end);
    SPECIALISED(load, coordinates, place_segments(plan, part, task, coordinates, load));
    return 0;
}

static const packing_method SEGMENTS = {suits_segments, count_segments, fill_segments, NULL};
