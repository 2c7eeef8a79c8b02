/* Runs a script in a child process, so that a subject which crashes or hangs is one more result. */
#ifndef PICKET_CLI_TRIAL_H
#define PICKET_CLI_TRIAL_H

#include "script/hosted.h"

enum { DEFAULT_TIMEOUT_SECONDS = 10 };

// clang-format off
#define TRIAL_OPTIONS                                                                              \
    {"keep-going", no_argument, NULL, 'k'},                                                        \
    {"timeout", required_argument, NULL, 't'}
// clang-format on

#define TRIAL_OPTIONS_HELP                                                                         \
    "  -k, --keep-going   go on after misuse that is rightly caught, as a fuzz target does\n"      \
    "  -t, --timeout N    call it a hang when one step takes N seconds (10)\n"

typedef enum trial_ending {
    TRIAL_PASSED,
    TRIAL_MISUSE,      /* the script's, rightly caught */
    TRIAL_BROKEN_RULE, /* the subject's doing, as are the next two */
    TRIAL_CRASH,
    TRIAL_HANG,
    TRIAL_NO_MEMORY, /* for the model, so nothing was learned */
    TRIAL_NOT_RUN,   /* the subject rightly refused the header; for a fuzz target, that is a pass */
} trial_ending;

typedef struct trial_result {
    trial_ending ending;
    size_t step;
    size_t left_out; /* of a run that passed: the operations that were not carried out */
    script_rule rule;
    picket_status fault_kind;
    picket_rule fault_rule;
    int wait_status;        /* of a crash */
    char sanitizer[128];    /* what one reported, or empty */
    uintptr_t sanitizer_pc; /* and where */
} trial_result;

/* Runs in the child. Returns the run, finished or stopped at a fault, or NULL without memory. */
typedef script_run *trial_body(const script *list, const script_run_options *options,
                               void *context);

typedef struct trial_plan {
    double timeout; /* in seconds, for one step */
    bool keep_going;
    bool quiet;       /* drops the child's output, and shows no progress */
    trial_body *body; /* NULL replays and finishes */
    void *context;
} trial_plan;

/* Returns whether the option, as next_option gave it, is one of TRIAL_OPTIONS. */
bool trial_take_option(trial_plan *plan, int option, const char *value);

trial_result trial_run(const script *list, const trial_plan *plan);

/* For a body: whether the run has met a broken rule, or misuse that the options stop at. */
bool trial_stopped(const script_run *run, const script_run_options *options);

/* For a body: finishes the run as the step after the last, unless it has stopped. Returns whether
 * all went well. */
bool trial_finish(script_run *run, const script *list, const script_run_options *options);

bool is_fuzz_target(const script_header *header);

bool trial_same_fault(const trial_result *first, const trial_result *second);

/* A few words, such as "double free" or "crash on signal 11". The caller frees them. */
char *trial_describe(const trial_result *result);

#endif
