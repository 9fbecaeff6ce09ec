/* Finds bundles: a few rows with nearly the same columns, which can then share one list of them.

   Each row that is still free starts a bundle. The later rows that have a sample of its columns are its candidates,
   and the one that leaves the bundle fullest joins, until it is complete. The bundles are then sorted by length and
   cut into slices. Those that would pad their slice, or are left over, give their rows back. */
#include "lengths.h"
#include "methods/slots.h"

enum { MOST_BUNDLED = 8, SAMPLED_COLUMNS = 8, ROWS_OF_A_COLUMN = 8, CANDIDATES = 8, SLICE_FILL = 70 };
enum { FREE_ROW, BUNDLED_ROW, OWNED_ROW }; /* An earlier part owns it. */
enum { MOST_VOTED = SAMPLED_COLUMNS * ROWS_OF_A_COLUMN };

typedef struct {
    int32_t slots, rows[MOST_BUNDLED];
} row_bundle;

typedef struct {
    int32_t next, row; /* The following nonzero of the same column, or -1, and its row. */
} column_link;

/* Among one task's rows. Where the columns outnumber the nonzeros, a few share a place, which only blurs the scores. */
typedef struct {
    const int32_t *pointers, *columns;
    int8_t *taken;
    column_link *links; /* For each nonzero, from `first_nonzero`. */
    int32_t *stamps;    /* For each place, the last bundle that had its column. */
    uint8_t *votes;     /* For each row, from `first_row`. */
    int32_t first_row, first_nonzero, mask, stamp;
} bundle_search;

static inline int32_t length_of(const bundle_search *search, int32_t row) {
    return search->pointers[row + 1] - search->pointers[row];
}

static void link_columns(bundle_search *search, int32_t last) {
    column_link *heads = search->links + (search->pointers[last] - search->first_nonzero);
    memset(heads, 0xff, (search->mask + INT64_C(1)) * sizeof *heads);
    for (int32_t row = last - 1; row >= search->first_row; row--) {
        if (search->taken[row]) continue;
        for (int32_t e = search->pointers[row], end = search->pointers[row + 1]; e < end; e++) {
            column_link *head = &heads[search->columns[e] & search->mask];
            search->links[e - search->first_nonzero] = *head;
            *head = (column_link){e - search->first_nonzero, row};
        }
    }
}

/* Returns how many there are, the likeliest first. */
static int find_candidates(const bundle_search *search, int32_t seed, int32_t *candidates) {
    const int64_t length = length_of(search, seed), begin = search->pointers[seed] - search->first_nonzero;
    const int sampled = (int)least(length, SAMPLED_COLUMNS);
    int32_t voted[MOST_VOTED];
    int count = 0, kept = 0;
    column_link chains[SAMPLED_COLUMNS];
    for (int n = 0; n < sampled; n++) chains[n] = search->links[begin + n * length / sampled];
    /* A step along each chain in turn, so that their cache misses overlap. */
    for (int step = 0, live = sampled; step < ROWS_OF_A_COLUMN && live; step++) {
        const int walked = live;
        for (int n = live = 0; n < walked; n++) {
            const column_link link = chains[n];
            if (link.next < 0) continue;
            voted[count] = link.row;
            count += !search->votes[link.row - search->first_row]++;
            chains[live++] = search->links[link.next];
        }
    }
    float scores[CANDIDATES + 1];
    for (int n = 0; n < count; n++) {
        const int32_t row = voted[n];
        uint8_t *votes = &search->votes[row - search->first_row];
        const float score = *votes / (float)(length + length_of(search, row));
        *votes = 0;
        if (search->taken[row] || row == seed) continue;
        int place = kept < CANDIDATES ? kept++ : CANDIDATES;
        for (; place && scores[place - 1] < score; place--)
            scores[place] = scores[place - 1], candidates[place] = candidates[place - 1];
        scores[place] = score, candidates[place] = row;
    }
    return kept;
}

static inline int32_t new_columns(const bundle_search *search, int32_t row) {
    int32_t count = 0;
    for (int32_t e = search->pointers[row], end = search->pointers[row + 1]; e < end; e++)
        count += search->stamps[search->columns[e] & search->mask] != search->stamp;
    return count;
}

/* Whether it finds `size` rows, with the seed, that may fill `percent` of their slots. */
static int grow_bundle(bundle_search *search, int32_t seed, int size, int percent, int32_t *rows) {
    int32_t candidates[CANDIDATES + 1];
    int count = find_candidates(search, seed, candidates);
    int64_t nonzeros = length_of(search, seed), slots = nonzeros;
    if (count < size - 1) return 0;
    search->stamp++;
    rows[0] = seed;
    for (int member = 1; member < size; member++) {
        for (int32_t e = search->pointers[rows[member - 1]], end = search->pointers[rows[member - 1] + 1]; e < end; e++)
            search->stamps[search->columns[e] & search->mask] = search->stamp;
        int best = 0;
        int64_t best_nonzeros = 0, best_slots = 1;
        for (int n = 0; n < count && best_nonzeros < (member + 1) * best_slots; n++) {
            const int64_t with_nonzeros = nonzeros + length_of(search, candidates[n]);
            if (with_nonzeros * best_slots <= best_nonzeros * slots) continue;
            const int64_t with_slots = slots + new_columns(search, candidates[n]);
            if (with_nonzeros * best_slots > best_nonzeros * with_slots) best = n, best_nonzeros = with_nonzeros, best_slots = with_slots;
        }
        nonzeros = best_nonzeros, slots = best_slots;
        if (100 * (nonzeros + (size - 1 - member) * slots) < percent * size * slots) return 0;
        rows[member] = candidates[best];
        memmove(candidates + best, candidates + best + 1, (--count - best) * sizeof *candidates);
    }
    return 1;
}

static inline void mark_bundle(int8_t *taken, const row_bundle *bundle, int size, int mark) {
    for (int member = 0; member < size; member++) taken[bundle->rows[member]] = (int8_t)mark;
}

/* Appends the slices of these bundles: for each its slots, and then its rows in stored order. Null if memory runs out. */
static int32_t *slice_bundles(const row_bundle *bundles, int32_t count, const packed_part *part, int8_t *taken, int32_t *next,
                              workspace *own) {
    const int size = part->layout->bundle, lanes = (int)part->height / size;
    int32_t *keys = reserve(&own->items, 2 * count * sizeof(int32_t)), *order = keys + count;
    if (!keys) return NULL;
    for (int32_t n = 0; n < count; n++) keys[order[n] = n] = INT32_MAX - bundles[n].slots;
    if (sort_entries(order, count, (const int32_t *[]){keys}, 1, &own->sorting)) return NULL;
    for (int32_t first = 0; first < count;) {
        const int64_t longest = bundles[order[first]].slots;
        int64_t slots = 0;
        for (int lane = 0; first + lanes <= count && lane < lanes; lane++) slots += bundles[order[first + lane]].slots;
        if (100 * slots < SLICE_FILL * lanes * longest) {
            mark_bundle(taken, &bundles[order[first++]], size, FREE_ROW);
            continue;
        }
        *next++ = (int32_t)longest;
        for (int member = 0; member < size; member++)
            for (int lane = 0; lane < lanes; lane++) *next++ = bundles[order[first + lane]].rows[member];
        first += lanes;
    }
    return next;
}

/* How many bundles are sorted together. */
static inline int64_t sorted_together(const packed_part *part, int64_t rows) {
    const int64_t slices = greatest(part->layout->order_number / part->height, 1);
    return 1 + (part->layout->order == SPREAD ? rows : least(rows, slices * part->height - 1)) / part->layout->bundle;
}

static int32_t *bundle_rows(bundle_search *search, packing_plan *plan, const packed_part *part, int32_t last, row_bundle *bundles,
                            int32_t *next, workspace *own) {
    const int size = part->layout->bundle, percent = part->layout->rule_number;
    const int64_t span = sorted_together(part, last - search->first_row);
    int32_t count = 0;
    slice_lanes members;
    for (int32_t seed = search->first_row; next && seed < last; seed++) {
        row_bundle *bundle = &bundles[count];
        if (search->taken[seed] || !grow_bundle(search, seed, size, percent, bundle->rows)) continue;
        open_slice(&members, search->pointers, bundle->rows, 0, size);
        const int64_t most = INT64_C(100) * members.nonzeros / (percent * size);
        if ((bundle->slots = (int32_t)merge_lanes(search->columns, &members, 0, 1, plan->numbers, most)) > most) continue;
        mark_bundle(search->taken, bundle, size, BUNDLED_ROW);
        if (++count == span) next = slice_bundles(bundles, count, part, search->taken, next, own), count = 0;
    }
    return next ? slice_bundles(bundles, count, part, search->taken, next, own) : NULL;
}

/* Bundles those of the rows `first..last` that aren't `taken`, and marks them so. Each nonzero gets its slot. */
static int find_bundles(packing_plan *plan, int number, int64_t first, int64_t last, workspace *own) {
    const packed_part *part = &plan->parts[number];
    const int32_t *pointers = plan->matrix.pointers;
    const int64_t rows = last - first, nonzeros = pointers[last] - pointers[first];
    const int64_t places = INT64_C(1) << bits_for(least(plan->matrix.shape[1], 2 * nonzeros));
    bundle_search search = {pointers, plan->matrix.indices[0], plan->taken, allocate_items(nonzeros + places, sizeof(column_link)),
                            calloc(places, sizeof(int32_t)), calloc(rows + 1, 1), (int32_t)first, pointers[first], (int32_t)(places - 1)};
    row_bundle *bundles = allocate_items(sorted_together(part, rows), sizeof *bundles);
    int32_t *slices = reserve(&own->slices[number], (rows + rows / 2) * sizeof(int32_t)), *end = NULL;
    if (search.links && search.stamps && search.votes && bundles && slices) {
        link_columns(&search, (int32_t)last);
        end = bundle_rows(&search, plan, part, (int32_t)last, bundles, slices, own);
    }
    own->slice_counts[number] = end ? (end - slices) / (part->height + 1) : 0;
    if (end && part->layout->order == SPREAD) {
        const int64_t middle = 1 + part->height / part->layout->bundle / 2;
        if (spread_slices(slices, own->slice_counts[number], 1 + part->height, middle, part->layout->order_number, own)) end = NULL;
    }
    void *arrays[] = {search.links, search.stamps, search.votes, bundles};
    for (size_t n = 0; n < sizeof arrays / sizeof *arrays; n++) free(arrays[n]);
    return end ? 0 : NO_MEMORY;
}
