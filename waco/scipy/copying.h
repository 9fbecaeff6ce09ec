/* A matrix's indices and values, copied into one block. Getting its pages costs more than filling them. */

typedef struct {
    const char *from;
    int64_t offset, bytes;
} span;

typedef struct {
    task_team team;
    char *block;
    span indices, values;
    int64_t index_bytes, columns;
} entry_copy;

enum { PIECE = 16 << 10 /* Bytes, which are checked while they are in the cache. */ };

/* A huge page costs about as much as a quarter of its small ones, so a part that is larger gets a whole one. */
static int allocate_copy(entry_copy *copy) {
    copy->block = allocate_pages(copy->values.offset + copy->values.bytes + 1, HUGE_PAGE, HUGE_PAGE / 4);
    return copy->block != NULL;
}

static int are_in_range(const entry_copy *copy, const void *indices, int64_t bytes) {
    uint64_t wide = 0;
    uint32_t narrow = 0;
    if (copy->index_bytes == 8) {
        const uint64_t *items = indices, most = copy->columns - 1;
        for (int64_t n = 0; n < bytes / 8; n++) wide |= items[n] | (most - items[n]);
    } else {
        const uint32_t *items = indices, most = least(copy->columns - 1, INT32_MAX);
        for (int64_t n = 0; n < bytes / 4; n++) narrow |= items[n] | (most - items[n]);
    }
    return !(wide >> 63 | narrow >> 31);
}

/* Each task has one stretch of the block, so that few pages are asked for twice. */
static int copy_task(void *context, int task) {
    const entry_copy *copy = context;
    const span indices = copy->indices, values = copy->values;
    const int64_t total = values.offset + values.bytes, pieces = divide_up(total, PIECE), tasks = copy->team.tasks;
    const int64_t begin = pieces * task / tasks * PIECE, end = least(pieces * (task + 1) / tasks * PIECE, total);
    expect_writes(copy->block, begin, end, 1);
    for (int64_t at = begin; at < least(end, indices.bytes); at += PIECE) {
        const int64_t bytes = least(PIECE, indices.bytes - at);
        if (!are_in_range(copy, memcpy(copy->block + at, indices.from + at, bytes), bytes)) return MALFORMED;
    }
    const int64_t at = greatest(begin, values.offset);
    if (at < end) memcpy(copy->block + at, values.from + (at - values.offset), end - at);
    return 0;
}
