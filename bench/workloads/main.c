/* Usage: bench-workload NAME. Runs one workload and prints its checksum. */
#include "workload.h"

#include <inttypes.h>

static const struct {
    const char *name;
    uint64_t (*run)(void);
} workloads[] = {
    {"churn", churn},
    {"bursts", bursts},
    {"realloc", realloc_growth},
    {"large", large_blocks},
    {"calloc", zeroed_blocks},
    {"aligned", aligned_blocks},
    {"producer-consumer", producer_consumer},
    {"successors", successors},
    {"many-threads", many_threads},
    {"thread-start", thread_start},
    {"process-start", process_start},
    {"short-life", short_life}, /* the child of process-start */
};

int main(int argc, char **argv) {
    const size_t count = sizeof workloads / sizeof workloads[0];
    for (size_t i = 0; argc == 2 && i < count; i++) {
        if (strcmp(argv[1], workloads[i].name) == 0) {
            printf("%" PRIu64 "\n", workloads[i].run());
            return EXIT_SUCCESS;
        }
    }
    (void)fputs("usage: bench-workload NAME, where NAME is one of:\n", stderr);
    for (size_t i = 0; i < count; i++) {
        (void)fprintf(stderr, "  %s\n", workloads[i].name);
    }
    return EXIT_FAILURE;
}
