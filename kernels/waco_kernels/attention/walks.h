/* Attention's passes on the team. One thread sums a whole line, in its stored order, so the bits of a result depend
   on neither the threads nor the blocks. */
#include "attention.h"
#include "transposition.h"

enum { BLOCK_ENTRIES = 256, PIECES_PER_TASK = 64 };

typedef struct {
    attention work;
    row_copy pattern; /* The caller's indices are read once, into a checked copy. */
    block_function *kernel;
    int real_bytes;
} attention_call;

typedef struct {
    const attention_call *call;
    const compressed_rows *lines;
    pass which;
    int pieces, claimed;
} walk;

static int walk_pieces(void *context, int task) {
    walk *shared = context;
    const attention_call *call = shared->call;
    const int32_t *pointers = shared->lines->pointers;
    block next = {pointers, shared->lines->indices[0]};
    scratch_buffer scratch = {0};
    for (int piece; (piece = __atomic_fetch_add(&shared->claimed, 1, __ATOMIC_RELAXED)) < shared->pieces;) {
        const int64_t end = first_row_of(shared->lines, piece + 1, shared->pieces);
        for (next.first = first_row_of(shared->lines, piece, shared->pieces); next.first < end; next.first = next.last) {
            const int64_t begin = pointers[next.first];
            for (next.last = next.first + 1; next.last < end && pointers[next.last + 1] - begin <= BLOCK_ENTRIES;) next.last++;
            const int64_t entries = greatest(pointers[next.last] - begin, BLOCK_ENTRIES);
            const int64_t bytes = 64 * (divide_up(entries * MOST_GROUP * call->real_bytes, 64) + 1);
            if (!reserve(&scratch, BUFFERS * bytes)) return NO_MEMORY;
            for (int n = 0; n < BUFFERS; n++) next.buffers[n] = (char *)scratch.start + n * bytes;
            call->kernel(&call->work, shared->which, &next);
        }
    }
    free(scratch.start);
    return 0;
}

static int walk_lines(const attention_call *call, pass which, const compressed_rows *lines) {
    const task_team *team = &call->pattern.team;
    const int64_t vectors = call->work.heads * divide_up(call->work.key_width + call->work.value_width, 16);
    walk shared = {call, lines, which, team->tasks * PIECES_PER_TASK};
    return each_task(team, walk_pieces, &shared, (lines->nonzeros + lines->shape[0]) * vectors);
}

/* Hands out one allocation. With no `start`, it only adds up the bytes. */
typedef struct {
    char *start;
    int64_t used;
} workspace;

static void *take(workspace *space, int64_t count, int64_t size) {
    const int64_t offset = space->used;
    space->used += 64 * divide_up(count * size, 64);
    return space->start ? space->start + offset : NULL;
}

static int32_t *take_indices(workspace *space, int64_t count) {
    int32_t *indices = take(space, count + FAR_AHEAD, sizeof(int32_t));
    if (indices) memset(indices + count, 0, FAR_AHEAD * sizeof(int32_t));
    return indices;
}

static void take_pattern(workspace *space, compressed_rows *pattern) {
    pattern->pointers = take(space, pattern->shape[0] + 1, sizeof(int32_t));
    pattern->indices[0] = take_indices(space, pattern->nonzeros);
}

/* An output is often fresh memory, whose small pages take as long to fault in as the pass takes to fill them. */
static void expect_output(const attention_call *call, void *output, int64_t lines, int64_t width) {
    prefer_huge_pages(output, lines * call->work.heads * width * call->real_bytes);
}

/* Both directions find MALFORMED or NO_MEMORY. */
static int attend(attention_call *call) {
    workspace space = {0};
    take_pattern(&space, &call->pattern.to);
    space = (workspace){allocate_items(space.used, 1)};
    if (!space.start) return NO_MEMORY;
    take_pattern(&space, &call->pattern.to);
    expect_output(call, call->work.result, call->pattern.to.shape[0], call->work.value_width);
    int found = copy_rows(&call->pattern) & MALFORMED;
    if (!found) found = walk_lines(call, FORWARD, &call->pattern.to);
    free(space.start);
    return found;
}

static void take_for_backward(workspace *space, attention_call *call, compressed_rows *columns, compressed_rows *diagonal) {
    attention *work = &call->work;
    take_pattern(space, &call->pattern.to);
    take_pattern(space, columns);
    diagonal->pointers = diagonal->indices[0] = take_indices(space, diagonal->nonzeros + 1);
    work->places = take_indices(space, columns->nonzeros);
    work->entries = work->dropout ? take(space, columns->nonzeros, sizeof(int32_t)) : NULL;
    work->facts = take(space, diagonal->nonzeros * FACTS * work->heads, call->real_bytes);
    work->score_gradients = take(space, columns->nonzeros * work->heads, call->real_bytes);
}

/* Columns own the gradients of keys and values, and rows those of queries, so no two threads add to one number. */
static int attend_backward(attention_call *call) {
    const compressed_rows *rows = &call->pattern.to;
    const int64_t count = rows->shape[0];
    compressed_rows columns = {2, {rows->shape[1], count}, rows->nonzeros}, diagonal = {2, {count, count}, count};
    workspace space = {0};
    take_for_backward(&space, call, &columns, &diagonal);
    space = (workspace){allocate_items(space.used, 1)};
    if (!space.start) return NO_MEMORY;
    take_for_backward(&space, call, &columns, &diagonal);
    for (int64_t row = 0; row <= count; row++) diagonal.pointers[row] = (int32_t)row;
    expect_output(call, call->work.query_gradient, count, call->work.key_width);
    expect_output(call, call->work.key_gradient, rows->shape[1], call->work.key_width);
    expect_output(call, call->work.value_gradient, rows->shape[1], call->work.value_width);
    int found = copy_rows(&call->pattern) & MALFORMED;
    if (!found) found = transpose((transposition){call->pattern.team, rows, &columns, call->work.places, call->work.entries});
    if (!found) found = walk_lines(call, ROW_FACTS, &diagonal);
    if (!found) found = walk_lines(call, COLUMN_GRADIENTS, &columns);
    if (!found) found = walk_lines(call, ROW_GRADIENTS, rows);
    free(space.start);
    return found;
}
