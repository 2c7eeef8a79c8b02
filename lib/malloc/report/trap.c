/* Turns the SIGSEGV from a guard or a protected block into a report. */
#include <errno.h>
#include <signal.h>

#include "malloc/report/parts.h"

static struct sigaction previous_action;
static size_t page_bytes;

static const char *access_in(const ucontext_t *context) {
#ifdef __x86_64__
    enum { PAGE_FAULT_WAS_WRITE = 2 };
    return (context->uc_mcontext.gregs[REG_ERR] & PAGE_FAULT_WAS_WRITE) != 0 ? "wrote" : "read";
#else
    (void)context;
    return "read or wrote";
#endif
}

/* A program may protect a live block's pages itself. */
static bool is_bad_access(const block_record *record, const void *address) {
    const uintptr_t page = (uintptr_t)address / page_bytes;
    const uintptr_t start = (uintptr_t)record->block;
    return was_freed(record) || page < start / page_bytes ||
           page > (start + larger(record->size, 1) - 1) / page_bytes;
}

static void on_segv(int number, siginfo_t *details, void *context) {
    const int saved_errno = errno;
    const bool was_sent = details->si_code <= 0;
    block_record record;
    if (!was_sent && picket_history_around(details->si_addr, page_bytes, &record) &&
        is_bad_access(&record, details->si_addr)) {
        picket_print_bad_access(&record, details->si_addr, access_in(context));
        /* The instruction runs again, so that a core dump or a debugger shows it. */
        (void)signal(number, SIG_DFL);
    } else if (previous_action.sa_handler == SIG_DFL || previous_action.sa_handler == SIG_IGN) {
        sigaction(number, &previous_action, NULL);
        if (was_sent) {
            (void)raise(number);
        }
    } else if ((previous_action.sa_flags & SA_SIGINFO) != 0) {
        previous_action.sa_sigaction(number, details, context);
    } else {
        previous_action.sa_handler(number);
    }
    errno = saved_errno;
}

void picket_trap_start(size_t page_size) {
    page_bytes = page_size;
    const struct sigaction action = {.sa_sigaction = on_segv, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGSEGV, &action, &previous_action);
}
