/* The process allocator. Calls are made on real threads, one at a time. */
#include <malloc.h>
#include <picket/malloc.h>
#include <pthread.h>
#include <semaphore.h>

static struct {
    enum { MALLOC, CALLOC, ALIGNED, REALLOC, FREE, FREE_SIZED, SIZE, END_THREAD } kind;
    /* A compiler would reason about the misuse, and remove it. */
    void *volatile block;
    volatile size_t size;
    volatile size_t extra;
} job;

static struct {
    bool started;
    pthread_t thread;
    sem_t go;
} workers[THREADS];
static size_t current;
static sem_t done;

static void do_job(void) {
    if (job.kind == MALLOC) {
        job.block = malloc(job.size);
    } else if (job.kind == CALLOC) {
        job.block = calloc(job.extra, job.size);
    } else if (job.kind == ALIGNED) {
        job.block = aligned_alloc(job.extra, job.size);
    } else if (job.kind == REALLOC) {
        job.block = realloc(job.block, job.size);
    } else if (job.kind == FREE) {
        free(job.block);
    } else if (job.kind == FREE_SIZED) {
        free_sized(job.block, job.size);
    } else {
        job.size = malloc_usable_size(job.block);
    }
}

static void *work(void *go) {
    while (sem_wait(go) == 0 && job.kind != END_THREAD) {
        do_job();
        sem_post(&done);
    }
    return NULL;
}

static void *submit(unsigned kind, void *block, size_t size, size_t extra) {
    job.kind = kind;
    job.block = block;
    job.size = size;
    job.extra = extra;
    if (!workers[current].started) {
        workers[current].started = true;
        sem_init(&workers[current].go, 0, 0);
        CHECK(pthread_create(&workers[current].thread, NULL, work, &workers[current].go) == 0);
    }
    sem_post(&workers[current].go);
    if (kind != END_THREAD) {
        sem_wait(&done);
    }
    return job.block;
}

HELPER void use_thread(size_t thread) {
    current = thread;
}

HELPER void end_thread(void) {
    submit(END_THREAD, NULL, 0, 0);
    pthread_join(workers[current].thread, NULL);
    workers[current].started = false;
}

static void *process_create(const picket_fuzz_setup *setup) {
    sem_init(&done, 0, 0);
    picket_malloc_set_fault_handler(setup->on_fault, NULL);
    return &job;
}

static void *process_alloc(void *unused, size_t size) {
    (void)unused;
    return submit(MALLOC, NULL, size, 0);
}

static void *process_calloc(void *unused, size_t count, size_t size) {
    (void)unused;
    return submit(CALLOC, NULL, size, count);
}

static void *process_alloc_aligned(void *unused, size_t alignment, size_t size) {
    (void)unused;
    return submit(ALIGNED, NULL, size, alignment);
}

static void *process_realloc(void *unused, void *block, size_t size) {
    (void)unused;
    return submit(REALLOC, block, size, 0);
}

static void process_free(void *unused, void *block) {
    (void)unused;
    submit(FREE, block, 0, 0);
}

static void process_free_sized(void *unused, void *block, size_t size) {
    (void)unused;
    submit(FREE_SIZED, block, size, 0);
}

static size_t process_block_size(void *unused, void *block) {
    (void)unused;
    submit(SIZE, block, 0, 0);
    return job.size;
}

static picket_status process_check(void *unused, picket_fault *fault) {
    (void)unused;
    return picket_malloc_check(fault);
}

static const picket_subject allocator = {
    .create = process_create,
    .alloc = process_alloc,
    .free = process_free,
    .calloc = process_calloc,
    .alloc_aligned = process_alloc_aligned,
    .realloc = process_realloc,
    .free_sized = process_free_sized,
    .block_size = process_block_size,
    .check = process_check,
    .alignment = 16,
    .own_memory = true,
};

/* libc has blocks of its own. */
static void check_totals(void) {
    size_t live_blocks = 0;
    for (size_t i = 0; i < block_count; i++) {
        live_blocks += blocks[i].live;
    }
    CHECK(picket_malloc_get_statistics().live_blocks >= live_blocks);
}

static bool count_block(void *block, size_t size, void *missing) {
    const test_block *known = live_block_at(block);
    *(size_t *)missing -= known && known->size == size;
    return true;
}

HELPER void iterate(void) {
    size_t missing = 0;
    for (size_t i = 0; i < block_count; i++) {
        missing += blocks[i].live;
    }
    picket_malloc_iterate(count_block, &missing);
    require(missing == 0, "iteration gives each live block once");
}

static bool is_elsewhere(void *block, size_t size, void *sought) {
    (void)size;
    *(void **)sought = block == *(void **)sought ? NULL : *(void **)sought;
    return *(void **)sought != NULL;
}

HELPER bool starts_no_block(void *pointer) {
    picket_malloc_iterate(is_elsewhere, &pointer);
    return pointer != NULL;
}

HELPER void expect_bad_pointer(void) {
    require(now.by_call.kind == PICKET_DOUBLE_FREE || now.by_call.kind == PICKET_INVALID_POINTER,
            "expected double free or invalid pointer");
}

/* Addresses vary from run to run, so a stale or wild pointer may be a live block's by now. If not,
 * the call must refuse it. Starting a thread allocates, so that comes first. */
#define STRAY(pointer, call)                                                                       \
    (process_free(NULL, NULL),                                                                     \
     starts_no_block(pointer) ? (SURVIVES(call), expect_bad_pointer()) : (void)0)

/* The walker runs after every step. */
HELPER void walk(size_t budget) {
    (void)budget;
}

HELPER void *foreign(ptrdiff_t offset) {
    return outside(offset);
}

HELPER void finish(void) {
    release_all();
}
