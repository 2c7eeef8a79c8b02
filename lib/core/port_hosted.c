#include "core/port.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <unistd.h>

#include "core/canary.h"
#include "core/text.h"

uint64_t picket_port_entropy(void) {
    const int saved_errno = errno;
    uint64_t bits = 0;
    if (getrandom(&bits, sizeof bits, GRND_NONBLOCK) != (ssize_t)sizeof bits) {
        /* Early in boot, or under a filter: fold the 16 bytes that the kernel gave at exec. */
        const unaligned_u64 *const at_exec = (const unaligned_u64 *)getauxval(AT_RANDOM);
        bits = mix_bits(mix_bits(at_exec[0]) + at_exec[1]);
    }
    errno = saved_errno;
    return bits;
}

void picket_port_print(const char *text, size_t length) {
    const int saved_errno = errno;
    while (length > 0) {
        const ssize_t written = write(STDERR_FILENO, text, length);
        if (written > 0) {
            text += written;
            length -= (size_t)written;
        } else if (written == 0 || errno != EINTR) {
            break;
        }
    }
    errno = saved_errno;
}

void picket_port_print_fault(const picket_fault *fault) {
    char storage[sizeof "picket: \n" + PICKET_FAULT_TEXT_MAX];
    text_buffer line = {storage, sizeof storage, 0};
    picket_text_add(&line, "picket: ");
    line.length += picket_fault_format(fault, storage + line.length, PICKET_FAULT_TEXT_MAX);
    picket_text_add(&line, "\n");
    picket_port_print(storage, line.length);
}

void picket_port_fail(const picket_fault *fault) {
    picket_port_print_fault(fault);
    abort();
}
