/* Replays a whole script, and narrows spaced walks down to the first bad step. */
#include "script/runner.h"

/* Each rerun walks this many times between the last good walk and the failure. */
enum { WALKS_PER_RERUN = 32 };

static script_run *run_through(const script *list, const script_run_options *options) {
    script_run *const run = script_run_start(&list->header, options);
    if (run == NULL) {
        return NULL;
    }
    for (size_t i = 0; i < list->count; i++) {
        if (options->before_step != NULL) {
            options->before_step(i + 1, options->context);
        }
        if (!script_run_step(run, &list->ops[i]) ||
            (options->stop_at_fault && script_run_outcome(run)->fault.kind != PICKET_OK)) {
            return run;
        }
    }
    script_run_walk(run);
    return run;
}

script_run *script_replay(const script *list, const script_run_options *options) {
    script_run_options closer = *options;
    for (;;) {
        script_run *const run = run_through(list, &closer);
        if (run == NULL) {
            return NULL;
        }
        const script_verdict *const verdict = script_run_verdict(run);
        const size_t good = script_run_totals(run).clean_step;
        if (verdict->rule == SCRIPT_RULE_NONE || verdict->rule == SCRIPT_RULE_NO_MEMORY ||
            verdict->step <= good + 1 || closer.walk_stride == 1) {
            return run;
        }
        const size_t stride = (verdict->step - good) / WALKS_PER_RERUN + 1;
        /* Halving as well ends the search even if a subject fails at another step each time. */
        closer.walk_stride = closer.walk_stride > 0 && stride > closer.walk_stride / 2
                                 ? closer.walk_stride / 2
                                 : stride;
        closer.walk_from = good + 1;
        script_run_end(run);
    }
}
