/* Passes over a matrix, cut into tasks that the kernels' own team runs. */
#ifndef WACO_TASKS_H
#define WACO_TASKS_H
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#ifdef __linux__
#include <unistd.h>
#endif

#include "pages.h"

/* What a pass found, as bits. */
enum { MALFORMED = 1, NO_MEMORY = 2, UNSORTED = 4, REPEATS = 8, TOO_LARGE = 16, TOO_MANY = 32, TOO_NARROW = 64 };

typedef int (*task_function)(void *context, int task);
typedef int (*task_runner)(task_function function, void *context, int tasks, int threads, int openmp);

/* Results depend on the number of tasks, and never on the threads that took them. */
typedef struct {
    task_runner run;
    int tasks, openmp;
} task_team;

/* `steps` is roughly the pass's nonzeros and rows. A short pass is over before another thread has woken. */
static inline int each_task(const task_team *team, task_function function, void *context, int64_t steps) {
    return team->run(function, context, team->tasks, steps < 16384 ? 1 : team->tasks, team->openmp);
}

static inline int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t greatest(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

/* Where piece `number` starts, if `count` things are cut into pieces that cost alike. `before` gives the cost of
   the things before one. */
static inline int64_t even_cut(double (*before)(const void *, int64_t), const void *context, int64_t count,
                               int number, int pieces) {
    if (!number || number == pieces) return number ? count : 0;
    const double goal = before(context, count) * number / pieces;
    int64_t low = 0, high = count;
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        if ((before(context, middle) + before(context, middle + 1)) / 2 < goal) low = middle + 1;
        else high = middle;
    }
    return low;
}

/* Never null for want of a length. */
static inline void *allocate_items(int64_t count, size_t size) {
    return allocate_pages(count * size + 64, 2 * HUGE_PAGE, HUGE_PAGE);
}

/* Asks for the pages that this thread is about to write, which is half the cost of faulting on each. A long range
   is on huge pages, and would have left the cache again. */
static inline void expect_writes(void *array, int64_t begin, int64_t end, int64_t item_bytes) {
#ifdef MADV_POPULATE_WRITE
    const int64_t bytes = (end - begin) * item_bytes;
    if (!array || bytes < 1 << 16 || bytes > 4 << 20) return;
    const uintptr_t start = (uintptr_t)array + begin * item_bytes, before = start % sysconf(_SC_PAGESIZE);
    madvise((void *)(start - before), bytes + before, MADV_POPULATE_WRITE);
#endif
}

/* Scratch memory that grows to the largest request, and forgets its contents when it does. */
typedef struct {
    void *start;
    int64_t bytes;
} scratch_buffer;

static inline void *reserve(scratch_buffer *buffer, int64_t bytes) {
    if (buffer->start && bytes <= buffer->bytes) return buffer->start;
    free(buffer->start);
    buffer->bytes = greatest(bytes, 2 * buffer->bytes);
    return buffer->start = allocate_items(buffer->bytes, 1);
}
#endif
