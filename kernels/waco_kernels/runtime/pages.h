/* Huge pages. A fresh one costs a fraction of as many small ones, and misses the TLB less. */
#ifndef WACO_PAGES_H
#define WACO_PAGES_H
#include <stdint.h>
#include <stdlib.h>
#ifdef __linux__
#include <sys/mman.h>
#endif

enum { HUGE_PAGE = 2 << 20 };

/* For the huge pages that lie wholly inside the range. */
static inline void prefer_huge_pages(void *start, size_t bytes) {
#ifdef MADV_HUGEPAGE
    const uintptr_t begin = ((uintptr_t)start + HUGE_PAGE - 1) & -(uintptr_t)HUGE_PAGE;
    const uintptr_t end = ((uintptr_t)start + bytes) & -(uintptr_t)HUGE_PAGE;
    if (begin < end) madvise((void *)begin, end - begin, MADV_HUGEPAGE);
#endif
}

/* Memory on a cache line, or null. From `fewest` bytes on it lies on huge pages, and so does a last part of at
   least `remainder` bytes. */
static inline void *allocate_pages(size_t bytes, size_t fewest, size_t remainder) {
    const size_t huge = bytes < fewest ? 0 : (bytes + HUGE_PAGE - remainder) & -(size_t)HUGE_PAGE;
    void *start;
    if (posix_memalign(&start, huge ? HUGE_PAGE : 64, bytes > huge ? bytes : huge)) return NULL;
    prefer_huge_pages(start, huge);
    return start;
}
#endif
