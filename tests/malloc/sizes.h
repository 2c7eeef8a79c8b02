/* Sizes that straddle every kind of boundary. */
#ifndef PICKET_TESTS_SIZES_H
#define PICKET_TESTS_SIZES_H

#include "process.h"

/* One of each kind, for tests that vary something else. */
static const size_t typical_sizes[] = {
    0, 5, 16, 30, 100, 1000, 4096, 20000, 100000, 256 * KIB, 300001, MIB,
};

/* Counts up from 0: every size to 130, then from three below to one above each quarter of a power
 * of two. That covers the edges of slots and pages, and the step from small to large blocks. */
static inline size_t next_edge_size(size_t size) {
    size_t quarter = 1;
    while (quarter * 8 <= size) {
        quarter *= 2;
    }
    const size_t past = size % quarter;
    return size < 130 || past == 0 || past >= quarter - 3 ? size + 1 : size - past + quarter - 3;
}

#endif
