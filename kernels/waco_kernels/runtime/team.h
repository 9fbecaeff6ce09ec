/* Runs a kernel on a team of threads: OpenMP's where the compiler has it, so that torch and MKL share
   one pool with us, and otherwise a pool of pthreads. A forked child always uses the latter, because
   libgomp hangs after a fork. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#ifdef _OPENMP
#include <omp.h>
#endif

typedef int (*kernel_function)(const int64_t *arguments, void *const *operands, int phase, int thread, int team);

typedef struct {
    kernel_function function;
    const int64_t *arguments;
    void *const *operands;
    int phases, threads;
} job;

enum { MOST_THREADS = 1024, SPINS = 1 << 16 };

static struct {
    pthread_mutex_t owner, bed;
    pthread_cond_t alarm;
    const job *work;
    int workers, phase, team, forked;
    _Alignas(64) atomic_int running;
    atomic_int flags, sleepers;
    struct { _Alignas(64) atomic_int raised; } start[MOST_THREADS];
} pool = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static void relax(int spins) {
    if (spins % 1024 == 1023) sched_yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
}

static void *pool_worker(void *number) {
    int thread = (int)(intptr_t)number;
    atomic_int *raised = &pool.start[thread].raised;
    for (;;) {
        for (int spins = 0; spins < SPINS && !*raised; spins++) relax(spins);
        if (!*raised) {
            pthread_mutex_lock(&pool.bed);
            pool.sleepers++;
            while (!*raised) pthread_cond_wait(&pool.alarm, &pool.bed);
            pool.sleepers--;
            pthread_mutex_unlock(&pool.bed);
        }
        *raised = 0;
        const job *work = pool.work;
        pool.flags |= work->function(work->arguments, work->operands, pool.phase, thread, pool.team);
        pool.running--;
    }
    return NULL;
}

static int run_alone(const job *work) {
    int flags = 0;
    for (int phase = 0; phase < work->phases; phase++)
        flags |= work->function(work->arguments, work->operands, phase, 0, 1);
    return flags;
}

static int run_on_pool(const job *work) {
    if (pthread_mutex_trylock(&pool.owner)) return run_alone(work);
    for (pthread_t id; pool.workers + 1 < work->threads; pool.workers++) {
        if (pthread_create(&id, NULL, pool_worker, (void *)(intptr_t)(pool.workers + 1))) break;
        pthread_detach(id);
    }
    pool.work = work;
    pool.team = pool.workers + 1 < work->threads ? pool.workers + 1 : work->threads;
    pool.flags = 0;
    for (pool.phase = 0; pool.phase < work->phases; pool.phase++) {
        pool.running = pool.team - 1;
        for (int thread = 1; thread < pool.team; thread++) pool.start[thread].raised = 1;
        if (pool.sleepers) {
            pthread_mutex_lock(&pool.bed);
            pthread_cond_broadcast(&pool.alarm);
            pthread_mutex_unlock(&pool.bed);
        }
        pool.flags |= work->function(work->arguments, work->operands, pool.phase, 0, pool.team);
        for (int spins = 0; pool.running; spins = (spins + 1) % SPINS) relax(spins);
    }
    int flags = pool.flags;
    pthread_mutex_unlock(&pool.owner);
    return flags;
}

static void reset_after_fork(void) {
    pthread_mutex_init(&pool.owner, NULL);
    pthread_mutex_init(&pool.bed, NULL);
    pthread_cond_init(&pool.alarm, NULL);
    for (int thread = 0; thread <= pool.workers; thread++) pool.start[thread].raised = 0;
    pool.workers = pool.sleepers = 0;
    pool.forked = 1;
}

/* Every thread ends a phase before any starts the next. Returns the OR of all that the kernel returned. */
static int run_job(const job *work) {
    if (work->threads == 1) return run_alone(work);
#ifdef _OPENMP
    if (!pool.forked) {
        atomic_int flags = 0;
        const job copy = *work;
#pragma omp parallel num_threads(copy.threads) firstprivate(copy)
        for (int phase = 0; phase < copy.phases; phase++) {
            if (phase) {
#pragma omp barrier
            }
            int mine = copy.function(copy.arguments, copy.operands, phase, omp_get_thread_num(), omp_get_num_threads());
            if (mine) flags |= mine;
        }
        return flags;
    }
#endif
    return run_on_pool(work);
}
