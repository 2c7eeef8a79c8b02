/* Usage: bench-scaling SERIES N. Prints the CPU nanoseconds of one call, or of walking one block,
 * in a heap of size N. docs/benchmarks.md describes the series. */
#include "workloads/workload.h"

#include <dlfcn.h>
#include <picket/heap.h>
#include <time.h>

enum { HOT_BLOCKS = 1000, REPLACEMENTS = 4000000, WALKED_BLOCKS = 4000000 };

static double cpu_nanoseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/* The series that set this use it in place of malloc. */
static picket_heap *region;

static void use_region(size_t blocks) {
    region = granted(picket_heap_map(blocks * 256 + MIB, 0, NULL));
}

static void replace(uint8_t **place, size_t size) {
    if (region) {
        picket_heap_free(region, *place);
        *place = granted(picket_heap_alloc(region, size));
    } else {
        free(*place);
        *place = granted(malloc(size));
    }
    **place = 1;
}

/* Some blocks are replaced, so that the heap has holes. */
static pool small_blocks(size_t count) {
    pool blocks = pool_create(count, 1);
    for (size_t i = 0; i < count + count / 4; i++) {
        const size_t index = i < count ? i : random_below(&blocks.random, count);
        replace(&blocks.blocks[index], random_size(&blocks.random, 8, 5));
    }
    return blocks;
}

/* Only a few blocks change, so that the program's own cache misses stay the same. */
static double live_blocks(size_t count) {
    pool blocks = small_blocks(count);
    uint8_t *hot[HOT_BLOCKS];
    for (size_t i = 0; i < HOT_BLOCKS; i++) {
        hot[i] = blocks.blocks[i * (count / HOT_BLOCKS)];
    }
    const double start = cpu_nanoseconds();
    for (size_t i = 0; i < REPLACEMENTS; i++) {
        uint8_t **place = &hot[random_below(&blocks.random, HOT_BLOCKS)];
        replace(place, random_size(&blocks.random, 8, 5));
    }
    return (cpu_nanoseconds() - start) / (2.0 * REPLACEMENTS);
}

/* The first reuse of a range faults in its pages. Every block is replaced beforehand, or the share
 * of first reuses among the timed calls would grow with the count. */
static double many_large_blocks(size_t count) {
    enum { LARGE_REPLACEMENTS = 10000 };
    pool blocks = pool_create(count, 2);
    for (size_t i = 0; i < 3 * count; i++) {
        replace(&blocks.blocks[i % count], random_size(&blocks.random, 256 * KIB, 1));
    }
    const double start = cpu_nanoseconds();
    for (size_t i = 0; i < LARGE_REPLACEMENTS; i++) {
        uint8_t **place = &blocks.blocks[random_below(&blocks.random, count)];
        replace(place, random_size(&blocks.random, 256 * KIB, 1));
    }
    return (cpu_nanoseconds() - start) / (2.0 * LARGE_REPLACEMENTS);
}

static pthread_barrier_t all_threads;

static void *churn_with_others(void *replacements) {
    pool blocks = pool_create(HOT_BLOCKS, 3);
    pool_churn(&blocks, 4 * HOT_BLOCKS);
    pthread_barrier_wait(&all_threads); /* set up */
    pthread_barrier_wait(&all_threads); /* the clock runs */
    pool_churn(&blocks, *(size_t *)replacements);
    pthread_barrier_wait(&all_threads);
    return NULL;
}

static double threads(size_t count) {
    size_t replacements = 4 * REPLACEMENTS / count;
    pthread_barrier_init(&all_threads, NULL, (unsigned)count + 1);
    for (size_t i = 0; i < count; i++) {
        pthread_detach(start_thread(churn_with_others, &replacements));
    }
    pthread_barrier_wait(&all_threads);
    const double start = cpu_nanoseconds();
    pthread_barrier_wait(&all_threads);
    pthread_barrier_wait(&all_threads);
    return (cpu_nanoseconds() - start) / (2.0 * (double)(replacements * count));
}

static double walker(size_t count) {
    typedef picket_status malloc_check(picket_fault * fault);
    malloc_check *check = (malloc_check *)dlsym(RTLD_DEFAULT, "picket_malloc_check");
    require(region || check, "finding picket's malloc");
    small_blocks(count);
    require(count > 0, "a heap with blocks");
    const size_t walks = 1 + WALKED_BLOCKS / count;
    const double start = cpu_nanoseconds();
    for (size_t i = 0; i < walks; i++) {
        require((region ? picket_heap_check(region, NULL) : check(NULL)) == PICKET_OK, "the walk");
    }
    return (cpu_nanoseconds() - start) / (double)(walks * count);
}

static const struct {
    const char *name;
    double (*measure)(size_t count);
    size_t least;
    bool in_region;
} series[] = {
    {"live-blocks", live_blocks, HOT_BLOCKS, false},
    {"large-blocks", many_large_blocks, 1, false},
    {"threads", threads, 1, false},
    {"malloc-walker", walker, 1, false},
    {"region-blocks", live_blocks, HOT_BLOCKS, true},
    {"region-walker", walker, 1, true},
};

int main(int argc, char **argv) {
    const size_t count = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
    for (size_t i = 0; i < sizeof series / sizeof series[0]; i++) {
        if (count >= series[i].least && strcmp(argv[1], series[i].name) == 0) {
            if (series[i].in_region) {
                use_region(count);
            }
            printf("%.3f\n", series[i].measure(count));
            return EXIT_SUCCESS;
        }
    }
    (void)fputs("usage: bench-scaling SERIES N\n", stderr);
    return EXIT_FAILURE;
}
