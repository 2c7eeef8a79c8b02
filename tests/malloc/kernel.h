/* Makes the kernel look older or stricter to this process, for good, through seccomp filters.
 * Each returns false where filters are not available, as under qemu-user. */
#ifndef PICKET_TESTS_KERNEL_H
#define PICKET_TESTS_KERNEL_H

#include <stdbool.h>
#include <stddef.h>

/* madvise fails with EINVAL from this advice upwards. */
bool refuse_advice_from(unsigned advice);

bool refuse_system_call(int number, int error);

/* Any other call kills the process. */
bool allow_only_system_calls(const int *numbers, size_t count);

#endif
