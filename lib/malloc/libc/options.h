/* The settings of PICKET_OPTIONS. */
#ifndef PICKET_MALLOC_OPTIONS_H
#define PICKET_MALLOC_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

#include "core/compiler.h"

enum { OPTION_PATH_MAX = 1024 };

typedef struct process_options {
    uint64_t memory_limit;
    uint64_t seed;
    uint64_t check_every;
    uint64_t guard;
    bool guard_front;
    bool stacks;
    bool check_at_exit;
    bool check_sizes;
    bool redirect_libc;
    bool stats;
    bool help;
    char log_path[OPTION_PATH_MAX];
} process_options;

/* Changes the settings that the text names. Each mistake is named on stderr, and changes nothing.
 * Uses no stdio and does not allocate. */
HIDDEN void picket_options_parse(const char *text, process_options *options);

#endif
