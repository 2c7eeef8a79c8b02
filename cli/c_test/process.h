/* A test of the process allocator runs on the real malloc: with the default settings, a system that
 * does not refuse, and other addresses than its trial had. This says what it can rely on. */
#ifndef PICKET_CLI_C_TEST_PROCESS_H
#define PICKET_CLI_C_TEST_PROCESS_H

#include "script/runner.h"

typedef enum step_reliance {
    STEP_EXACT,    /* it ends as it did in the trial */
    STEP_STRAY,    /* its pointer is bad, unless a block has come to lie there */
    STEP_UNSURE,   /* which damage is found, and when, depends on the addresses */
    STEP_LEFT_OUT, /* even what it does depends on them, or a program cannot do it */
} step_reliance;

/* What the steps so far have done. Start with all zeros. */
typedef struct process_history {
    bool damaged;
    bool unsure;
    bool queue_emptied; /* since the last free */
} process_history;

/* Takes out of a script what a program cannot choose. Returns whether there was any. */
bool fit_to_process(script *list);

/* For the step that the run is about to take. */
step_reliance rely_on_step(process_history *history, script_run *run, const script_op *op);

#endif
