/* Call stacks: taking them, and printing them for a symbolizer. */
#ifndef PICKET_MALLOC_REPORT_STACK_H
#define PICKET_MALLOC_REPORT_STACK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/compiler.h"

enum { STACK_FRAMES_MAX = 32 };

/* Innermost first. Each address lies within its instruction: the call, not the one after it. */
typedef struct call_stack {
    size_t depth;
    uintptr_t frames[STACK_FRAMES_MAX];
} call_stack;

/* In a signal handler, `interrupted` starts the stack at the instruction that was interrupted. */
HIDDEN void picket_stack_take(call_stack *stack, bool interrupted);

/* These take the loader's lock, so the caller holds none of the heap's. */
HIDDEN void picket_stack_print(const uintptr_t *frames, size_t depth);
HIDDEN bool picket_stack_starts_in_loader(const uintptr_t *frames, size_t depth);

#endif
