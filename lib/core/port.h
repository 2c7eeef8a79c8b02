/* All that the core asks of its surroundings: port_hosted.c or port_bare.c provides it. */
#ifndef PICKET_CORE_PORT_H
#define PICKET_CORE_PORT_H

#include <stddef.h>
#include <stdint.h>

#include "core/compiler.h"
#include "picket/fault.h"

/* Random bits, where the host has them. Does not allocate or change errno. */
HIDDEN uint64_t picket_port_entropy(void);

/* Writes to standard error, without stdio. Does not change errno. */
HOSTED void picket_port_print(const char *text, size_t length);

/* Prints "picket: " and the fault's line. */
HOSTED void picket_port_print_fault(const picket_fault *fault);

/* The default end of a fault: print and abort, or trap. */
HIDDEN _Noreturn void picket_port_fail(const picket_fault *fault);

#endif
