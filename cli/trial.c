#include "trial.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "input.h"
#include "terminal.h"

enum { POLL_MILLISECONDS = 10, FREES_PER_TIMEOUT = 1000000, BYTES_PER_TIMEOUT = 128 << 20 };

/* What the child leaves for its parent, however it ends. */
typedef struct shared_page {
    _Atomic size_t step;
    bool concluded;
    trial_result result;
} shared_page;

static shared_page *shared;
static bool in_quiet_child;

bool trial_take_option(trial_plan *plan, int option, const char *value) {
    if (option == 'k') {
        plan->keep_going = true;
    } else if (option == 't') {
        plan->timeout = (double)number_argument("--timeout", value, 1, UINT32_MAX);
    }
    return option == 'k' || option == 't';
}

/* A sanitizer calls these hooks before it prints a report. Symbolizing one takes far longer than a
 * trial, so a quiet child keeps the kind and place, and leaves. */
__attribute__((weak)) const char *__asan_get_report_description(void);
__attribute__((weak)) void *__asan_get_report_pc(void);
__attribute__((weak)) void __ubsan_get_current_report_data(const char **kind, const char **message,
                                                           const char **file, unsigned *line,
                                                           unsigned *column, char **address);

static void note_report(const char *sanitizer, const char *kind, uintptr_t place) {
    if (shared) {
        snprintf(shared->result.sanitizer, sizeof shared->result.sanitizer, "%s %s", sanitizer,
                 kind);
        shared->result.sanitizer_pc = place;
    }
    if (in_quiet_child) {
        _exit(EXIT_FAULT);
    }
}

void __asan_on_error(void) {
    note_report("AddressSanitizer", __asan_get_report_description(),
                (uintptr_t)__asan_get_report_pc());
}

void __ubsan_on_report(void) {
    const char *kind;
    const char *message;
    const char *file;
    unsigned line;
    unsigned column;
    char *address;
    __ubsan_get_current_report_data(&kind, &message, &file, &line, &column, &address);
    note_report("UndefinedBehaviorSanitizer", kind, (uintptr_t)file + line);
}

static void note_step(size_t step, void *context) {
    (void)context;
    atomic_store_explicit(&shared->step, step, memory_order_relaxed);
}

bool trial_stopped(const script_run *run, const script_run_options *options) {
    return script_run_verdict(run)->rule != SCRIPT_RULE_NONE ||
           (options->stop_at_fault && script_run_outcome(run)->fault.kind != PICKET_OK);
}

bool trial_finish(script_run *run, const script *list, const script_run_options *options) {
    if (trial_stopped(run, options)) {
        return false;
    }
    note_step(list->count + 1, NULL);
    return script_run_finish(run);
}

static script_run *replay_and_finish(const script *list, const script_run_options *options,
                                     void *context) {
    (void)context;
    script_run *run = script_replay(list, options);
    if (run) {
        trial_finish(run, list, options);
    }
    return run;
}

bool is_fuzz_target(const script_header *header) {
    return script_targets[header->target].max_region > 0;
}

static trial_result conclude(const script_run *run, const script_run_options *options) {
    if (!run || script_run_verdict(run)->rule == SCRIPT_RULE_NO_MEMORY) {
        return (trial_result){.ending = TRIAL_NO_MEMORY};
    }
    if (!trial_stopped(run, options)) {
        const script_totals totals = script_run_totals(run);
        const bool ran = totals.created || is_fuzz_target(script_run_header(run));
        return (trial_result){.ending = ran ? TRIAL_PASSED : TRIAL_NOT_RUN,
                              .left_out = totals.steps - totals.checked};
    }
    const script_verdict *verdict = script_run_verdict(run);
    const bool misuse = verdict->rule == SCRIPT_RULE_NONE;
    const picket_fault *fault = misuse ? &script_run_outcome(run)->fault : &verdict->fault;
    return (trial_result){
        .ending = misuse ? TRIAL_MISUSE : TRIAL_BROKEN_RULE,
        .step = misuse ? script_run_totals(run).steps : verdict->step,
        .rule = verdict->rule,
        .fault_kind = fault->kind,
        .fault_rule = fault->rule,
    };
}

static noreturn void be_child(const script *list, const trial_plan *plan) {
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* a hung child must not outlive its parent */
    in_quiet_child = plan->quiet;
    if (plan->quiet) {
        const int nowhere = open("/dev/null", O_WRONLY);
        dup2(nowhere, STDOUT_FILENO);
        dup2(nowhere, STDERR_FILENO);
        prctl(PR_SET_DUMPABLE, 0); /* or shrinking a crash would dump core thousands of times */
    }
    const script_target target = list->header.target;
    script_run_options options =
        script_hosted_options(target, target == SCRIPT_TARGET_CUSTOM ? custom_subject : NULL);
    options.stop_at_fault = !plan->keep_going && !is_fuzz_target(&list->header);
    options.before_step = note_step;
    script_run *run = (plan->body ? plan->body : replay_and_finish)(list, &options, plan->context);
    shared->result = conclude(run, &options);
    const bool written = fflush(NULL) == 0 && !ferror(stdout);
    if (shared->result.ending == TRIAL_PASSED) {
        script_run_end(run); /* a subject can crash here too */
    }
    shared->concluded = true;
    _exit(written ? EXIT_CLEAN : EXIT_TROUBLE);
}

/* Filling, checking and wiping a huge block takes seconds. A fuzz target serves none. */
static uint64_t largest_block(const script *list) {
    uint64_t largest = 0;
    for (size_t i = 0; i < list->count && !is_fuzz_target(&list->header); i++) {
        const script_op *op = &list->ops[i];
        const uint64_t size = op->kind == SCRIPT_LARGEST  ? list->header.settings[SCRIPT_SET_REGION]
                              : op->kind == SCRIPT_CALLOC ? op->size * op->extra
                                                          : op->size;
        largest = size > largest && size <= UINT64_C(4) << 30 ? size : largest;
    }
    return largest;
}

static bool has_hung(const script *list, size_t step, double timeouts) {
    /* The step after the last frees every live block. */
    const size_t frees = step > list->count ? list->count / FREES_PER_TIMEOUT : 0;
    if (timeouts < (double)(1 + frees)) {
        return false;
    }
    const uint64_t allowed = 1 + frees + largest_block(list) / BYTES_PER_TIMEOUT;
    return timeouts >= (double)allowed;
}

/* The pipe closes when the child ends. Returns false if one step outlasts the timeout. Time is
 * counted in polls, so that a suspended job is no hang. */
static bool await_end(int pipe_end, const script *list, const trial_plan *plan) {
    const size_t steps = list->count;
    struct pollfd watched = {.fd = pipe_end, .events = POLLIN};
    size_t last_step = 0;
    double stalled = 0;
    while (poll(&watched, 1, POLL_MILLISECONDS) <= 0) {
        const size_t step = atomic_load(&shared->step);
        stalled = step == last_step ? stalled + (double)POLL_MILLISECONDS / 1e3 : 0;
        last_step = step;
        if (has_hung(list, step, stalled / plan->timeout)) {
            return false;
        }
        if (!plan->quiet && step <= steps && progress_due()) {
            progress_show("step %zu of %zu", step, steps);
        }
    }
    return true;
}

trial_result trial_run(const script *list, const trial_plan *plan) {
    if (list->header.target == SCRIPT_TARGET_CUSTOM && !custom_subject) {
        fail("this script is for another allocator: give it to the command that was built with "
             "that one, or choose --engine heap or --engine malloc");
    }
    if (!shared) {
        shared =
            mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        signal(SIGCHLD, SIG_DFL); /* ignored, it would cost the child's status */
    }
    int ends[2];
    if (shared == MAP_FAILED || pipe2(ends, O_CLOEXEC) != 0) {
        fail("cannot prepare a child process: %s", strerror(errno));
    }
    memset(shared, 0, sizeof *shared);
    fflush(NULL);
    const pid_t child = fork();
    if (child < 0) {
        fail("cannot start a child process: %s", strerror(errno));
    }
    if (child == 0) {
        be_child(list, plan);
    }
    close(ends[1]);
    const bool ended = await_end(ends[0], list, plan);
    close(ends[0]);
    if (!ended) {
        kill(child, SIGKILL);
    }
    int status = 0;
    waitpid(child, &status, 0);
    if (!plan->quiet) {
        progress_clear();
    }
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE && !plan->quiet) {
        raise(SIGPIPE); /* whoever read our output has had enough; that is no crash */
    }
    if (shared->concluded && ended && status != 0) {
        fail("cannot write the output");
    }
    trial_result result = shared->result;
    if (!shared->concluded) {
        result.ending = ended ? TRIAL_CRASH : TRIAL_HANG;
        result.step = atomic_load(&shared->step);
        result.wait_status = result.sanitizer[0] ? 0 : status;
    }
    return result;
}

/* It is the same damage whether the walker or a call meets it first. */
static script_rule whoever_found(const trial_result *result) {
    const bool is_named = result->fault_rule != PICKET_RULE_NONE;
    return is_named && result->rule == SCRIPT_RULE_FALSE_ALARM ? SCRIPT_RULE_WALKER : result->rule;
}

bool trial_same_fault(const trial_result *first, const trial_result *second) {
    return first->ending == second->ending && whoever_found(first) == whoever_found(second) &&
           first->fault_kind == second->fault_kind && first->fault_rule == second->fault_rule &&
           WTERMSIG(first->wait_status) == WTERMSIG(second->wait_status) &&
           first->sanitizer_pc == second->sanitizer_pc &&
           strcmp(first->sanitizer, second->sanitizer) == 0;
}

static char *describe_crash(const trial_result *result) {
    if (result->sanitizer[0]) {
        return format_text("crash (%s)", result->sanitizer);
    }
    if (WIFSIGNALED(result->wait_status)) {
        return format_text("crash (%s)", strsignal(WTERMSIG(result->wait_status)));
    }
    return format_text("crash (exit status %d)", WEXITSTATUS(result->wait_status));
}

char *trial_describe(const trial_result *result) {
    switch (result->ending) {
    case TRIAL_MISUSE:
        return format_text("%s", picket_status_name(result->fault_kind));
    case TRIAL_BROKEN_RULE:
        if (result->fault_rule != PICKET_RULE_NONE) {
            return format_text("broken rule '%s' (%s)", picket_rule_name(result->fault_rule),
                               script_rule_name(whoever_found(result)));
        }
        return format_text("broken rule '%s'", script_rule_name(result->rule));
    case TRIAL_CRASH:
        return describe_crash(result);
    case TRIAL_HANG:
        return format_text("hang");
    case TRIAL_NO_MEMORY:
        return format_text("out of memory");
    case TRIAL_PASSED:
    case TRIAL_NOT_RUN:
        break;
    }
    return format_text("no fault");
}
