/* Sorted slices within each block of columns. A row's piece is what it has in one block, and each block lists the
   rows by the length of their pieces. Slices of empty pieces are left out. */
#include "../plan.h"

enum { PIECE_SLICES = 1, PIECE_SLOTS = 2, PIECE_COLUMNS = 4 }; /* Levels. */

static int suits_pieces(const packing_plan *plan, const packed_part *part) { return part->layout->order == BY_PIECES; }

/* The length of every piece, block after block, and then room for one block's order. */
static int32_t *measure_pieces(const packing_plan *plan, const packed_part *part, workspace *own) {
    const int32_t *pointers = plan->matrix.pointers, *columns = plan->matrix.indices[0];
    const int64_t rows = part->count, pieces = part->levels[0].extent * rows;
    const divisor by_width = divisor_of(part->layout->levels[0].split);
    int32_t *lengths = reserve(&own->items, (pieces + rows + 1) * sizeof(int32_t));
    if (!lengths) return NULL;
    memset(lengths, 0, pieces * sizeof(int32_t));
    for (int64_t row = 0; row < rows; row++)
        for (int32_t e = pointers[row], end = pointers[row + 1], previous = -1, length = 0; e < end; e++) {
            const int32_t block = quotient(columns[e], by_width);
            length = 1 + (length & -(block == previous));
            lengths[block * rows + row] = length;
            previous = block;
        }
    return lengths;
}

/* Longest first within each stretch of `span` rows, and otherwise as they were. */
static int order_pieces(const int32_t *lengths, int64_t rows, int64_t span, int32_t *order, workspace *own) {
    for (int64_t first = 0; first < rows; first += span) {
        const int64_t last = least(first + span, rows);
        int64_t longest = 0;
        for (int64_t row = first; row < last; row++) longest = greatest(longest, lengths[row]);
        int32_t *places = reserve(&own->sorting, (longest + 2) * sizeof(int32_t));
        if (!places) return NO_MEMORY;
        memset(places, 0, (longest + 2) * sizeof(int32_t));
        for (int64_t row = first; row < last; row++) places[longest - lengths[row] + 1]++;
        for (int64_t key = 0; key < longest; key++) places[key + 1] += places[key];
        for (int64_t row = first; row < last; row++) order[first + places[longest - lengths[row]]++] = (int32_t)row;
    }
    return 0;
}

/* Counts the slices and their slots. When `listing`, it stores them too, and turns each length into the piece's
   first position. */
static int slice_pieces(packed_part *part, int32_t *lengths, workspace *own, int listing) {
    const int64_t rows = part->count, blocks = part->levels[0].extent, height = part->layout->row_split;
    int32_t *const spare = lengths + blocks * rows;
    int64_t slices = 0, slots = 0, most = 0;
    for (int64_t block = 0; block < blocks; block++, lengths += rows) {
        int32_t *order = listing ? part->rows + block * rows : spare;
        if (order_pieces(lengths, rows, part->layout->order_number, order, own)) return NO_MEMORY;
        if (listing) part->levels[PIECE_SLICES].pointers[block] = (int32_t)slices;
        for (int64_t first = 0; first < rows; first += height) {
            const int64_t last = least(first + height, rows);
            int64_t longest = 0;
            for (int64_t rank = first; rank < last; rank++) longest = greatest(longest, lengths[order[rank]]);
            if (!longest) continue;
            if (listing) {
                set_narrow(coordinates_of(part, PIECE_SLICES), slices, (uint32_t)(first / height));
                part->levels[PIECE_SLOTS].pointers[slices] = (int32_t)slots;
                for (int64_t rank = first; rank < last; rank++) lengths[order[rank]] = (int32_t)(slots * height + rank - first);
            }
            slices++, slots += longest, most = greatest(most, longest);
        }
    }
    part->stretches[0].counted[PIECE_SLICES] = slices;
    part->stretches[0].counted[PIECE_SLOTS] = slots;
    part->stretches[0].most_slots = most;
    return 0;
}

/* The first level isn't of rows, so the first task has them all. */
static int count_pieces(packing_plan *plan, packed_part *part, int task) {
    if (task) return 0;
    int32_t *lengths = measure_pieces(plan, part, plan->workspaces);
    return lengths ? slice_pieces(part, lengths, plan->workspaces, 0) : NO_MEMORY;
}

HOT void place_pieces(const packing_plan *plan, const packed_part *part, const int32_t *starts, narrow_array coordinates,
                      payload load) {
    const int32_t *pointers = plan->matrix.pointers, *columns = plan->matrix.indices[0];
    const int32_t width = part->layout->levels[0].split, height = part->layout->row_split;
    const divisor by_width = divisor_of(width);
    for (int64_t row = 0, rows = part->count; row < rows; row++)
        for (int32_t e = pointers[row], end = pointers[row + 1], previous = -1, before = 0; e < end; e++) {
            const int32_t block = quotient(columns[e], by_width);
            before = (before + 1) & -(block == previous);
            previous = block;
            const int64_t place = starts[block * rows + row] + (int64_t)before * height;
            set_narrow(coordinates, place, columns[e] - block * width);
            put(load, place, e);
        }
}

static int fill_pieces(packing_plan *plan, packed_part *part, int task) {
    if (task) return 0;
    int32_t *lengths = measure_pieces(plan, part, plan->workspaces);
    if (!lengths || slice_pieces(part, lengths, plan->workspaces, 1)) return NO_MEMORY;
    narrow_array coordinates = coordinates_of(part, PIECE_COLUMNS);
    payload load = payload_of(plan, part);
    clear_narrow(coordinates, 0, part->levels[PIECE_COLUMNS].size);
    pad(load, 0, part->levels[PIECE_COLUMNS].size);
    SPECIALISED(load, coordinates, place_pieces(plan, part, lengths, coordinates, load));
    return 0;
}

static const packing_method PIECES = {suits_pieces, count_pieces, fill_pieces, NULL};
