/* Compressed rows as sums that they share, for `values=shared`. `lowering/sharing.py` has the loops that read them.

   Each task cuts its rows into blocks. A block's kernel fills an array of its own: a piece of zeros, pieces of
   products, and then slices of sums, each of which adds up entries that lie before it. A row's result is one entry.
   Nonzeros of one column share a product if their values agree in every bit, so any values can be stored. */
#include "pairs.h"

enum { PIECE = 16, LONGEST_SUM = 64, MOST_DEPTH = 4 * MOST_ROUNDS /* Cutting a long sum deepens it. */, SEARCHED_PIECES = 4 };
enum { NARROW_PRODUCTS = 3 << 14, BLOCK_NONZEROS = 1 << 19 }; /* These leave 16 bits room for the sums that cut long rows. */
/* The arrays, as `sums.py` lists them. For each block, `BLOCKS` has where it starts in the four after it. */
enum { SHARE_BLOCKS, BLOCKS, PIECE_STARTS, SLICE_LENGTHS, SLICE_TERMS, ROW_RESULTS, PIECE_VALUES, SUM_ARRAYS };

typedef struct {
    char *start;
    int64_t count, capacity;
} growing_array;

typedef struct {
    task_team team;
    int64_t rows, columns, run; /* A slice has `run` sums. */
    const int32_t *pointers;
    narrow_array coordinates;
    const char *values; /* With none, each column has one product, and the caller gives the pieces their values. */
    int64_t value_bytes, term_bytes;

    growing_array arrays[SUM_ARRAYS]; /* The result. Free each `start`. */
    int64_t room;                     /* The most entries that a block fills. */
    struct sums_task *tasks;
} shared_sums;

typedef struct {
    uint32_t start, length, depth, place; /* The start is among the members. */
} one_sum;

typedef struct {
    int32_t older; /* The piece before it with the same columns, plus one. */
    uint32_t used; /* As bits. */
} piece_state;

typedef struct sums_task {
    _Alignas(64) growing_array arrays[SUM_ARRAYS];
    growing_array pieces, sums, members;
    scratch_buffer terms, ends, pairs, tables, order;
    int32_t *newest; /* For each piece of columns, its latest piece of products, plus one. */
    int64_t room;
    int found;
} sums_task;

static inline int64_t sum_item_bytes(const shared_sums *work, int array) {
    const int64_t bytes[SUM_ARRAYS] = {8, 8, 4, 1, work->term_bytes, 4, work->value_bytes};
    return bytes[array];
}

/* Returns where the new items start, or null if memory runs out. */
static inline void *extend(sums_task *task, growing_array *array, int64_t count, int64_t item_bytes) {
    if (array->count + count >= array->capacity) {
        const int64_t capacity = 2 * (array->count + count) + 1024;
        char *start = realloc(array->start, capacity * item_bytes);
        if (!start) return task->found |= NO_MEMORY, NULL;
        array->start = start, array->capacity = capacity;
    }
    return array->start + ((array->count += count) - count) * item_bytes;
}

/* The term of a nonzero: a product that is there, a free lane of a recent piece, or a lane of a new one. */
static inline uint32_t product_of(const shared_sums *work, sums_task *task, int64_t entry) {
    const int64_t column = get_narrow(work->coordinates, entry), lane = column % PIECE, size = work->value_bytes;
    int32_t *newest = &task->newest[column / PIECE], chosen = work->values ? 0 : *newest;
    if (chosen) return (uint32_t)(chosen * PIECE + lane);
    growing_array *values = &task->arrays[PIECE_VALUES];
    const int64_t before = task->arrays[PIECE_STARTS].count - task->pieces.count - 1;
#define VALUE_IN(piece) (values->start + ((before + (piece)) * PIECE + lane) * size)
    for (int32_t piece = *newest, tries = 0; piece && tries < SEARCHED_PIECES; tries++) {
        const piece_state *state = (piece_state *)task->pieces.start + piece - 1;
        if (!(state->used >> lane & 1)) chosen = piece;
        else if (size == 4 ? !memcmp(VALUE_IN(piece), work->values + 4 * entry, 4) : !memcmp(VALUE_IN(piece), work->values + 8 * entry, 8))
            return (uint32_t)piece * PIECE + lane;
        piece = state->older;
    }
    if (!chosen) {
        piece_state *state = extend(task, &task->pieces, 1, sizeof *state);
        int32_t *start = extend(task, &task->arrays[PIECE_STARTS], 1, sizeof *start);
        void *lanes = extend(task, values, work->values ? PIECE : 0, size);
        if (task->found) return 0;
        *state = (piece_state){*newest, 0}, *start = (int32_t)(column - lane);
        memset(lanes, 0, work->values ? PIECE * size : 0);
        chosen = *newest = (int32_t)task->pieces.count;
    }
    ((piece_state *)task->pieces.start)[chosen - 1].used |= 1u << lane;
    if (work->values) memcpy(VALUE_IN(chosen), work->values + entry * size, size);
#undef VALUE_IN
    return (uint32_t)chosen * PIECE + lane;
}

static const uint32_t AS_THE_ROW_BEFORE = UINT32_MAX;

/* Takes rows from `first` on, at least one, while their products have room. It marks those that repeat in `results`. */
static void read_block(const shared_sums *work, sums_task *task, int64_t first, int64_t last, row_terms *text, uint32_t *results) {
    const int32_t *pointers = work->pointers;
    const int64_t most = work->term_bytes == 2 ? NARROW_PRODUCTS / PIECE : (1 << 28) / PIECE;
    const int all_fit = !work->values && work->columns <= most * PIECE;
    task->pieces.count = 0;
    for (int64_t row = first, begin_before = 0; row < last && !task->found; row++) {
        const int64_t length = pointers[row + 1] - pointers[row];
        if (row > first && !all_fit && task->pieces.count + length > most) break;
        uint32_t *own = text->terms + text->length;
        for (int64_t e = 0; e < length && !task->found; e++) own[e] = product_of(work, task, pointers[row] + e);
        const int repeats = length && length == text->length - begin_before && !memcmp(own, own - length, length * sizeof *own);
        if (!repeats) begin_before = text->length, text->length += length;
        results[text->rows] = repeats ? AS_THE_ROW_BEFORE : 0;
        text->ends[text->rows++] = (uint32_t)text->length;
    }
    if (task->found) return;
    const int32_t *starts = (int32_t *)task->arrays[PIECE_STARTS].start + task->arrays[PIECE_STARTS].count;
    for (int64_t back = 1; back <= task->pieces.count; back++) task->newest[starts[-back] / PIECE] = 0;
    text->products = (task->pieces.count + 1) * PIECE;
}

/* From here on, term `products + n` is sum `n`. It adds up the members from `start` on. Returns its term. */
static inline uint32_t add_sum(sums_task *task, int64_t products, int64_t start, int64_t length) {
    one_sum *sum = extend(task, &task->sums, 1, sizeof *sum);
    if (!sum) return 0;
    const uint32_t *members = (uint32_t *)task->members.start + start;
    *sum = (one_sum){(uint32_t)start, (uint32_t)length, 1, 0};
    for (int64_t n = 0; n < length; n++)
        if (members[n] >= products) sum->depth = (uint32_t)greatest(sum->depth, ((one_sum *)task->sums.start)[members[n] - products].depth + 1);
    return (uint32_t)(products + task->sums.count - 1);
}

/* `kept` has each pair's sum, or 0 for one that is undone. */
static uint32_t *spell_out(const row_terms *text, const uint32_t *kept, uint32_t term, uint32_t *to) {
    for (; term >= text->products && !kept[term - text->products]; term = text->pairs[term - text->products].right)
        to = spell_out(text, kept, text->pairs[term - text->products].left, to);
    *to = term < text->products ? term : kept[term - text->products];
    return to + 1;
}

/* One term for `count` of the text's, which are `length` when spelt out. A long sum is cut, to pad no slice much. */
static uint32_t sum_of(sums_task *task, const row_terms *text, const uint32_t *kept, const uint32_t *terms, int64_t count, int64_t length) {
    int64_t start = task->members.count;
    uint32_t *to = extend(task, &task->members, length + length / (LONGEST_SUM - 1), sizeof *to);
    if (!to || !length) return 0;
    for (int64_t n = 0; n < count; n++) to = spell_out(text, kept, terms[n], to);
    for (; length > LONGEST_SUM; start += LONGEST_SUM, length -= LONGEST_SUM - 1) *to++ = add_sum(task, text->products, start, LONGEST_SUM);
    return length == 1 ? to[-1] : add_sum(task, text->products, start, length);
}

/* Keeps the pairs that save more loads than they take, and makes a sum of each and of each row. The rows' own
   lie last in the block's array: nothing adds those, so they need no narrow number. */
static void choose_sums(const shared_sums *work, sums_task *task, const row_terms *text, uint32_t *results, int64_t nonzeros) {
    const int64_t products = text->products, count = text->pair_count;
    uint32_t *uses = reserve(&task->tables, 3 * count * sizeof *uses), *lengths = uses + count, *kept = lengths + count;
    if (!uses) return (void)(task->found |= NO_MEMORY);
    memset(uses, 0, count * sizeof *uses);
#define USE(term) if ((term) >= products) uses[(term) - products]++
#define LENGTH(term) ((term) < products ? 1 : lengths[(term) - products])
    for (int64_t e = 0; e < text->length; e++) USE(text->terms[e]);
    for (int64_t n = 0; n < count; n++) { USE(text->pairs[n].left); USE(text->pairs[n].right); }
    const int64_t reserved = products + nonzeros / (LONGEST_SUM - 1) + MOST_DEPTH * work->run;
    const int64_t most = work->term_bytes == 2 ? (1 << 16) - reserved : MOST_POSITIONS;
    task->sums.count = task->members.count = 0;
    for (int64_t n = 0; n < count; n++) {
        const uint32_t both[2] = {text->pairs[n].left, text->pairs[n].right};
        const int64_t length = LENGTH(both[0]) + LENGTH(both[1]);
        const int pays = (length - 1) * (uses[n] - 1) > 1 && task->sums.count + length / (LONGEST_SUM - 1) < most;
        kept[n] = pays ? sum_of(task, text, kept, both, 2, length) : 0;
        lengths[n] = pays ? 1 : (uint32_t)length;
        if (task->found) return;
    }
    for (int64_t row = 0, begin = 0; row < text->rows && !task->found; begin = text->ends[row++]) {
        const int64_t end = text->ends[row], earlier = task->sums.count;
        int64_t length = 0;
        for (int64_t e = begin; e < end; e++) length += LENGTH(text->terms[e]);
        results[row] = results[row] ? results[row - 1] : sum_of(task, text, kept, text->terms + begin, end - begin, length);
        if (task->sums.count > earlier) ((one_sum *)task->sums.start)[task->sums.count - 1].depth = MOST_DEPTH;
    }
#undef USE
#undef LENGTH
}

/* Sorts the sums by depth and then by length, and stores each depth in slices of its own. */
static void store_sums(const shared_sums *work, sums_task *task, const row_terms *text, uint32_t *results) {
    one_sum *sums = (one_sum *)task->sums.start;
    const int64_t count = task->sums.count, products = text->products, run = work->run;
    uint32_t *order = reserve(&task->order, count * sizeof *order), starts[(MOST_DEPTH + 1) * LONGEST_SUM + 1] = {0};
    if (!order) return (void)(task->found |= NO_MEMORY);
#define KEY(sum) (((sum).depth + 1) * LONGEST_SUM - (sum).length)
#define PLACE(term) ((term) < products ? (term) : sums[(term) - products].place)
    for (int64_t n = 0; n < count; n++) starts[KEY(sums[n]) + 1]++;
    for (size_t key = 1; key < sizeof starts / sizeof *starts; key++) starts[key] += starts[key - 1];
    for (int64_t n = 0; n < count; n++) order[starts[KEY(sums[n])]++] = (uint32_t)n;
    int64_t filled = products;
    for (int64_t n = 0; n < count; filled += run) {
        const one_sum longest = sums[order[n]];
        uint8_t *length = extend(task, &task->arrays[SLICE_LENGTHS], 1, 1);
        const narrow_array terms = {extend(task, &task->arrays[SLICE_TERMS], longest.length * run, work->term_bytes), (int)work->term_bytes};
        if (task->found) return;
        *length = (uint8_t)longest.length;
        clear_narrow(terms, 0, longest.length * run);
        for (int64_t lane = 0; lane < run && n < count && sums[order[n]].depth == longest.depth; lane++, n++) {
            one_sum *sum = &sums[order[n]];
            const uint32_t *members = (uint32_t *)task->members.start + sum->start;
            for (int64_t slot = 0; slot < sum->length; slot++) set_narrow(terms, slot * run + lane, PLACE(members[slot]));
            sum->place = (uint32_t)(filled + lane);
        }
    }
    for (int64_t row = 0; row < text->rows; row++) results[row] = PLACE(results[row]);
#undef KEY
#undef PLACE
    task->room = greatest(task->room, filled);
}

/* Returns the row after the block's last. */
static int64_t share_block(const shared_sums *work, sums_task *task, int64_t first, int64_t limit) {
    const int64_t most = work->term_bytes == 2 ? BLOCK_NONZEROS : least(greatest(BLOCK_NONZEROS, 8 * work->columns), 1 << 28);
    /* Where each nonzero needs a product, a block ends long before that. */
    const int64_t most_rows = work->values && work->term_bytes == 2 ? 1 << 15 : 1 << 20;
    int64_t last = first + 1;
    while (last < limit && last - first < most_rows && work->pointers[last + 1] - work->pointers[first] <= most) last++;
    const int64_t nonzeros = work->pointers[last] - work->pointers[first];
    int64_t *block = extend(task, &task->arrays[BLOCKS], 4, sizeof *block);
    for (int n = 0; block && n < 4; n++) block[n] = task->arrays[PIECE_STARTS + n].count;
    uint32_t *results = extend(task, &task->arrays[ROW_RESULTS], last - first, sizeof *results);
    row_terms text = {0, 0, 0, 0, reserve(&task->terms, 4 * nonzeros), reserve(&task->ends, 4 * (last - first)), reserve(&task->pairs, 8 * nonzeros)};
    if (task->found || !text.terms || !text.ends || !text.pairs) return task->found |= NO_MEMORY, limit;
    read_block(work, task, first, last, &text, results);
    task->arrays[ROW_RESULTS].count -= last - first - text.rows;
    if (!task->found) task->found = text.products + text.length > MOST_POSITIONS ? TOO_MANY : join_pairs(&text, &task->tables);
    if (!task->found) choose_sums(work, task, &text, results, work->pointers[first + text.rows] - work->pointers[first]);
    if (!task->found) store_sums(work, task, &text, results);
    return first + text.rows;
}

static double sums_cost_before(const void *context, int64_t row) { return ((const int32_t *)context)[row] + 2.0 * row; }

static int share_task(void *context, int number) {
    const shared_sums *work = context;
    sums_task *task = &work->tasks[number];
    const int64_t last = even_cut(sums_cost_before, work->pointers, work->rows, number + 1, work->team.tasks);
    int64_t row = even_cut(sums_cost_before, work->pointers, work->rows, number, work->team.tasks);
    if (!(task->newest = calloc(work->columns / PIECE + 1, sizeof *task->newest))) return NO_MEMORY;
    while (row < last && !task->found) row = share_block(work, task, row, last);
    void *scratch[] = {task->newest, task->pieces.start, task->sums.start, task->members.start, task->terms.start,
                       task->ends.start, task->pairs.start, task->tables.start, task->order.start};
    for (size_t n = 0; n < sizeof scratch / sizeof *scratch; n++) free(scratch[n]);
    return task->found;
}

/* The tasks' arrays, one after the other, with an end to the lists of blocks. */
static int join_tasks(shared_sums *work) {
    growing_array *all = work->arrays;
    work->room = PIECE;
    for (int array = 0; array < SUM_ARRAYS; array++) {
        int64_t count = array == SHARE_BLOCKS ? work->team.tasks + 1 : 4;
        for (int n = 0; n < work->team.tasks; n++) count += work->tasks[n].arrays[array].count;
        if (!(all[array].start = allocate_items(count + SLACK, sum_item_bytes(work, array)))) return NO_MEMORY;
    }
    int64_t *firsts = (int64_t *)all[SHARE_BLOCKS].start, *blocks = (int64_t *)all[BLOCKS].start;
    for (int n = 0; n < work->team.tasks; n++) {
        const growing_array *own = work->tasks[n].arrays;
        firsts[all[SHARE_BLOCKS].count++] = all[BLOCKS].count / 4;
        for (int64_t at = 0; at < own[BLOCKS].count; at++)
            blocks[all[BLOCKS].count++] = ((int64_t *)own[BLOCKS].start)[at] + all[PIECE_STARTS + at % 4].count;
        for (int array = PIECE_STARTS; array < SUM_ARRAYS; array++) {
            const int64_t size = sum_item_bytes(work, array);
            if (own[array].count) memcpy(all[array].start + all[array].count * size, own[array].start, own[array].count * size);
            all[array].count += own[array].count;
        }
        work->room = greatest(work->room, work->tasks[n].room);
    }
    firsts[all[SHARE_BLOCKS].count++] = all[BLOCKS].count / 4;
    for (int n = 0; n < 4; n++) blocks[all[BLOCKS].count++] = all[PIECE_STARTS + n].count;
    for (int array = 0; array < SUM_ARRAYS; array++)
        memset(all[array].start + all[array].count * sum_item_bytes(work, array), 0, SLACK * sum_item_bytes(work, array));
    return 0;
}

static int share_sums(shared_sums *work) {
    if (work->term_bytes == 2 && work->columns > NARROW_PRODUCTS) return TOO_NARROW;
    if (!(work->tasks = allocate_items(work->team.tasks, sizeof *work->tasks))) return NO_MEMORY;
    memset(work->tasks, 0, work->team.tasks * sizeof *work->tasks);
    int found = each_task(&work->team, share_task, work, 8 * (int64_t)work->pointers[work->rows]);
    if (!found) found = join_tasks(work);
    for (int n = 0; n < work->team.tasks; n++)
        for (int array = 0; array < SUM_ARRAYS; array++) free(work->tasks[n].arrays[array].start);
    free(work->tasks);
    return found;
}
