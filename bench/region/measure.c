#include "measure.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "picket/heap.h"

enum { SEARCH_PRECISION = 256, TAIL_ROUNDS = 5, LEAST_TIMED_REGION = 1 << 16 };

typedef struct stage {
    const trace *steps;
    void **slots;
    void *region;
} stage;

static double now_ns(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static int compare_doubles(const void *left, const void *right) {
    const double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

static double quantile(double *values, size_t count, double share) {
    qsort(values, count, sizeof *values, compare_doubles);
    return values[(size_t)(share * (double)(count - 1))];
}

/* Returns whether every request was served. With `call_ns`, keeps each call's shortest time. */
static inline __attribute__((always_inline)) bool replay(const stage *on, const contender *with,
                                                         size_t region_size, double *call_ns) {
    void *const heap = with->create(on->region, region_size);
    if (heap == NULL) {
        return false;
    }
    void **const slots = on->slots;
    const trace_step *const end = on->steps->steps + on->steps->count;
    for (const trace_step *step = on->steps->steps; step != end; step++) {
        const double start = call_ns != NULL ? now_ns(CLOCK_MONOTONIC) : 0;
        char *block = NULL;
        if (step->kind == STEP_FREE) {
            with->free(heap, slots[step->slot]);
        } else if (step->kind == STEP_ALLOC) {
            block = with->alloc(heap, step->size);
        } else {
            block = with->realloc(heap, slots[step->slot], step->size);
        }
        if (call_ns != NULL) {
            *call_ns = fmin(*call_ns, now_ns(CLOCK_MONOTONIC) - start);
            call_ns++;
        }
        if (step->kind != STEP_FREE) {
            if (block == NULL) {
                return false;
            }
            slots[step->slot] = block;
            memset(block + step->kept, 0xA5, step->size - step->kept);
        }
    }
    return true;
}

static __attribute__((noinline)) bool serves(const stage *on, const contender *with, size_t size) {
    return replay(on, with, size, NULL);
}

/* By bisection, so a smaller region may happen to serve as well. */
static size_t smallest_region(const stage *on, const contender *with) {
    size_t low = on->steps->peak_bytes / SEARCH_PRECISION * SEARCH_PRECISION;
    size_t gap = SEARCH_PRECISION;
    while (gap < low / 8) {
        gap *= 2;
    }
    for (;; gap *= 2) {
        if (low + gap > PICKET_HEAP_MAX_REGION) {
            errx(1, "%s cannot serve the trace from 4 GiB", with->name);
        }
        if (serves(on, with, low + gap)) {
            break;
        }
        low += gap;
    }
    while (gap > SEARCH_PRECISION) {
        gap /= 2;
        low += serves(on, with, low + gap) ? 0 : gap;
    }
    return low + gap;
}

static void measure_tail(const stage *on, const contender *with, size_t size, figures *result) {
    const size_t count = on->steps->count;
    double *const call_ns = allocate_array(count, sizeof(double));
    for (size_t i = 0; i < count; i++) {
        call_ns[i] = INFINITY;
    }
    for (int round = 0; round < TAIL_ROUNDS; round++) {
        replay(on, with, size, call_ns);
    }
    result->p99_ns = quantile(call_ns, count, 0.99);
    result->p999_ns = quantile(call_ns, count, 0.999);
    result->worst_ns = quantile(call_ns, count, 1);
    free(call_ns);
}

/* A replay inherits the caches of the one before it, so none may always follow the same one. */
static void shuffle(size_t *order, size_t count, unsigned *seed) {
    for (size_t placed = 0; placed < count; placed++) {
        const size_t other = (size_t)rand_r(seed) % (placed + 1);
        order[placed] = placed;
        order[placed] = order[other];
        order[other] = placed;
    }
}

static void measure_speed(const stage *on, const contender *contenders, size_t count, size_t size,
                          size_t rounds, figures *results) {
    double *const times = allocate_array(count * rounds, sizeof(double));
    double *const speeds = allocate_array(rounds, sizeof(double));
    size_t order[MAX_CONTENDERS];
    unsigned seed = 1;
    for (size_t round = 0; round < rounds; round++) {
        shuffle(order, count, &seed);
        for (size_t turn = 0; turn < count; turn++) {
            const size_t which = order[turn];
            const double start = now_ns(CLOCK_THREAD_CPUTIME_ID);
            if (!serves(on, &contenders[which], size)) {
                errx(1, "%s ran out of memory", contenders[which].name);
            }
            times[which * rounds + round] = now_ns(CLOCK_THREAD_CPUTIME_ID) - start;
        }
    }
    /* Backwards, since taking a median sorts the times, and all need the first's. */
    for (size_t which = count; which-- > 0;) {
        double *const own = &times[which * rounds];
        for (size_t round = 0; round < rounds; round++) {
            speeds[round] = times[round] / own[round];
        }
        results[which].speed = quantile(speeds, rounds, 0.5);
        results[which].ns_per_step = quantile(own, rounds, 0.5) / (double)on->steps->count;
    }
    free(times);
    free(speeds);
}

void measure(const trace *steps, const contender *contenders, size_t count, size_t rounds,
             figures *results) {
    const stage on = {
        .steps = steps,
        .slots = allocate_array(steps->slots, sizeof(void *)),
        .region = mmap(NULL, PICKET_HEAP_MAX_REGION, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
    };
    if (on.region == MAP_FAILED) {
        err(1, "cannot map a region");
    }
    /* All are timed in one size of region: twice what the neediest one needs. */
    size_t size = LEAST_TIMED_REGION;
    for (size_t i = 0; i < count; i++) {
        results[i].utilisation = 0;
        if (contenders[i].uses_region) {
            const size_t smallest = smallest_region(&on, &contenders[i]);
            results[i].utilisation = (double)steps->peak_bytes / (double)smallest;
            size = size > 2 * smallest ? size : 2 * smallest;
        }
    }
    size = size < PICKET_HEAP_MAX_REGION ? size : PICKET_HEAP_MAX_REGION;
    for (size_t i = 0; i < count; i++) {
        measure_tail(&on, &contenders[i], size, &results[i]);
    }
    measure_speed(&on, contenders, count, size, rounds, results);
    munmap(on.region, PICKET_HEAP_MAX_REGION);
    free(on.slots);
}
