/* Packs a matrix in the first layout that suits it and this CPU, and runs that layout's kernel. */
#pragma GCC diagnostic ignored "-Wunused-function"
#include "${name}_team.h"
#include "${name}.h"

typedef $real real;
#include "${name}_packer.h"

enum { ORDER = $order, OPERANDS = $operand_count, LINE = 64, QUEUE_BYTES = $queue_bytes };

typedef struct {
    const struct layout *layout;
    int64_t *arguments, scratch_bytes;
    int threads, kept;
    void *memory[MOST_ARRAYS + 1 + MOST_PARTS * (ORDER + 1) + SUM_ARRAYS];
} packed;

typedef struct {
    const compressed_rows *matrix;
    packing_plan *plan;
    packed *result;
    int found;
    int32_t *places[MOST_PARTS];
    uint8_t *codes[MOST_PARTS];
    int64_t distinct[MOST_PARTS];
    shared_sums sums;
} binding;

typedef struct layout {
    const char *schedule;
    int modes[ORDER]; /* The order in which the packer takes them. */
    matrix_layout arrays;
    void (*bind)(binding *, int64_t *arguments);
    kernel_function kernel;
    int arguments, phases, watched;
    double share; /* Of the threads. */
} layout;

struct ${name}_matrix {
    packed chosen, plain;
    int64_t nonzeros;
    _Atomic(void *) spare_scratch;
};

static void *keep(binding *b, void *memory) {
    if (!memory) b->found = NO_MEMORY;
    return b->result->memory[b->result->kept++] = memory;
}

static void release(packed *result) {
    while (result->kept) free(result->memory[--result->kept]);
}

/* An array for each share, in every call's scratch memory. Returns the offset of the first. */
static int64_t reserve_scratch(binding *b, int64_t length) {
    const int64_t start = b->result->scratch_bytes;
    b->result->scratch_bytes += b->result->threads * divide_up(length * (int64_t)sizeof(real), LINE) * LINE;
    return start;
}

/* Frees a part's values, for so many others. */
static void replace_values(binding *b, packed_part *part, const void *others, int64_t count) {
    real *values = allocate_items(count + SLACK, sizeof(real));
    void **kept = b->result->memory;
    if (!values) return (void)(b->found = NO_MEMORY);
    memset(values + count, 0, SLACK * sizeof(real));
    if (count) memcpy(values, others, count * sizeof(real));
    while (*kept != part->values) kept++;
    free(*kept);
    *kept = part->values = values;
}

/* Replaces a part's values by a pool of them. */
static void pool_values(binding *b, int number, int run, int mirrored) {
    packed_part *part = &b->plan->parts[number];
    const int64_t count = part->levels[part->layout->depth - 1].size, size = b->plan->layout.value_bytes;
    b->places[number] = keep(b, allocate_items(count / run, sizeof(int32_t)));
    const pooling work = {part->values, count / run, run, size, allocate_items(2 * count, size), b->places[number]};
    const diagonal_pieces pieces = {part->slices, b->plan->matrix.shape[1], part->levels[1].pointers, part->rows, coordinates_of(part, 1)};
    const int64_t length = b->found || !work.pool ? -1 : mirrored ? pool_mirrored(&work, &pieces) : pool_repeats(&work);
    if (length < 0) b->found = NO_MEMORY;
    else replace_values(b, part, work.pool, length);
    free(work.pool);
}

static void code_part(binding *b, int number) {
    packed_part *part = &b->plan->parts[number];
    const int64_t count = part->levels[part->layout->depth - 1].size;
    real table[MOST_CODES];
    if (!(b->codes[number] = keep(b, calloc(count + SLACK, 1)))) return;
    b->distinct[number] = code_values(part->values, count, sizeof(real), (char *)table, b->codes[number]);
    if (b->distinct[number] <= MOST_CODES) replace_values(b, part, table, b->distinct[number]);
}

static const real ones[PIECE] __attribute__((unused)) = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

/* Values that leave the rows few products to share are better off in the next layout. */
static int share_values(binding *b, int run, int term_bytes) {
    packed_part *part = &b->plan->parts[0];
    const compressed_rows *matrix = &b->plan->matrix;
    const real *values = part->values;
    const int equal = matrix->nonzeros && !memcmp(values, values + 1, (matrix->nonzeros - 1) * sizeof(real));
    b->sums = (shared_sums){b->plan->team, matrix->shape[0], matrix->shape[1], run, part->levels[1].pointers,
                            coordinates_of(part, 1), equal ? NULL : part->values, sizeof(real), term_bytes};
    b->found = share_sums(&b->sums);
    const growing_array products = b->sums.arrays[PIECE_VALUES];
    if (!b->found && products.count > matrix->nonzeros + 4096) b->found = TOO_LARGE;
    real same[PIECE];
    for (int lane = 0; equal && lane < PIECE; lane++) same[lane] = values[0];
    if (!b->found) replace_values(b, part, equal ? same : (real *)products.start, equal ? PIECE : products.count);
    free(products.start);
    for (int n = 0; n < PIECE_VALUES; n++) b->result->memory[b->result->kept++] = b->sums.arrays[n].start;
    return b->found;
}

$binders
static const layout layouts[] = {
$layouts
};
enum { PLAIN = sizeof layouts / sizeof *layouts - 1 };

static int cpu_runs_tuned_kernel(void) {
#if $architecture
    return $features;
#else
    return 0;
#endif
}

static int fill_and_bind(packing_plan *plan, const own_rows *given, const int32_t *entries, packed *result) {
    binding b = {&given->rows, plan, result};
    planned_array arrays[MOST_ARRAYS];
    for (int n = list_arrays(plan, arrays) - 1; n >= 0; n--)
        give_memory(&arrays[n], keep(&b, allocate_items(arrays[n].length + SLACK, arrays[n].item_bytes)));
    result->arguments = keep(&b, allocate_items(result->layout->arguments, sizeof(int64_t)));
    if (b.found || fill_packing(plan, given->values, entries)) return NO_MEMORY;
    result->layout->bind(&b, result->arguments);
    return b.found;
}

static int pack_layout(const own_rows *given, int number, int threads, packed *result) {
    const layout *chosen = &layouts[number];
    const int shares = (int)greatest(1, (int64_t)(threads * chosen->share + 1e-9));
    *result = (packed){chosen, NULL, QUEUE_BYTES, shares};
    packing_plan plan = {{run_tasks, shares, 1}, given->rows, chosen->arrays};
    const int64_t *shape = given->rows.shape, longest = greatest(greatest(shape[0], shape[1]), shape[ORDER - 1]);
    const double csr_bytes = given->rows.nonzeros * (sizeof(real) + 4.0 * (ORDER - 1)) + 4.0 * (longest + 1);
    plan.most_bytes = number == PLAIN ? 1e300 : $most_bytes * csr_bytes + $always_allowed;
    int found = (plan.numbers = allocate_items(given->rows.nonzeros, sizeof(uint32_t))) ? 0 : NO_MEMORY;
    own_rows turned = {{0}};
    if (!found && chosen->modes[0]) {
        found = arrange_modes(&plan.team, &given->rows, chosen->modes, &turned);
        plan.matrix = turned.rows;
    }
    for (int n = 0; !found && n < plan.layout.part_count; n++) {
        if (plan.layout.parts[n].order != BY_NEARNESS && plan.layout.parts[n].order != BY_CLUSTERS) continue;
        int32_t *order = allocate_items(plan.matrix.shape[0], sizeof(int32_t));
        plan.parts[n].near_order = order;
        found = order ? find_near_order(&plan.team, &plan.matrix, plan.layout.parts[n].order_number, order) : NO_MEMORY;
    }
    if (!found && !(found = plan_packing(&plan))) found = fill_and_bind(&plan, given, turned.entries, result);
    for (int n = 0; n < MOST_PARTS; n++) free((void *)plan.parts[n].near_order);
    free(plan.numbers);
    discard_plan(&plan);
    discard_rows(&turned);
    if (found) release(result);
    return found;
}

static int pack_first_that_suits(const own_rows *given, int threads, ${name}_matrix *matrix) {
    int found = TOO_LARGE;
    for (int number = cpu_runs_tuned_kernel() ? 0 : PLAIN; number <= PLAIN && found && !(found & NO_MEMORY); number++)
        found = pack_layout(given, number, threads, &matrix->chosen);
    return found || !matrix->chosen.layout->watched ? found : pack_layout(given, PLAIN, threads, &matrix->plain);
}

static void watch_forks(void) { pthread_atfork(NULL, NULL, reset_after_fork); }

int ${name}_pack(${name}_matrix **result, const int64_t shape[$order], const int32_t *pointers,
        $index_parameters, const $real *values, int threads) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    *result = NULL;
    if (threads < 1 || threads > MOST_THREADS) return ${macro}_BAD_INPUT;
    ${name}_matrix *matrix = calloc(1, sizeof *matrix);
    if (!matrix) return ${macro}_NO_MEMORY;
    own_rows given = {{0}};
    const task_team team = {run_tasks, threads, 1};
    int found = read_rows(&team, ORDER, shape, pointers, (const int32_t *[]){$index_names}, values, &given);
    if (!found) found = pack_first_that_suits(&given, threads, matrix);
    matrix->nonzeros = given.rows.nonzeros;
    discard_rows(&given);
    if (found) ${name}_free(matrix);
    else *result = matrix;
    return !found ? ${macro}_OK : found & NO_MEMORY ? ${macro}_NO_MEMORY : ${macro}_BAD_INPUT;
}

/* Returns -1 if memory runs out, and 1 if the kernel asks to be redone. */
static int run_packed(const packed *with, void **operands, _Atomic(void *) *spare) {
    void *scratch = atomic_exchange(spare, NULL);
    if (!scratch && posix_memalign(&scratch, LINE, with->scratch_bytes)) return -1;
    operands[OPERANDS + 1] = memset(scratch, 0, QUEUE_BYTES);
    const int flags = run_job(&(job){with->layout->kernel, with->arguments, operands, with->layout->phases, with->threads, 1});
    free(atomic_exchange(spare, scratch));
    return flags != 0;
}

int ${name}_run(${name}_matrix *matrix, $operand_parameters) {
    void *operands[OPERANDS + 2] = {$operand_names};
    int outcome = run_packed(&matrix->chosen, operands, &matrix->spare_scratch);
    if (outcome > 0) { /* A sum wasn't finite, and padding may have caused that. */
        _Atomic(void *) scratch = NULL;
        outcome = run_packed(&matrix->plain, operands, &scratch);
        free(scratch);
    }
    return outcome ? ${macro}_NO_MEMORY : ${macro}_OK;
}

int64_t ${name}_nonzeros(const ${name}_matrix *matrix) { return matrix->nonzeros; }

const char *${name}_schedule(const ${name}_matrix *matrix) { return matrix->chosen.layout->schedule; }

void ${name}_free(${name}_matrix *matrix) {
    if (!matrix) return;
    release(&matrix->chosen);
    release(&matrix->plain);
    free(matrix->spare_scratch);
    free(matrix);
}
