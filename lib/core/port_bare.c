/* No operating system and no libc: there is no entropy to ask for and nowhere to print. */
#include "core/port.h"

uint64_t picket_port_entropy(void) {
    return 0;
}

void picket_port_fail(const picket_fault *fault) {
    (void)fault;
    __builtin_trap();
}
