/* Tells a person how a run went wrong. */
#ifndef PICKET_CLI_EXPLAIN_H
#define PICKET_CLI_EXPLAIN_H

#include "trial.h"

/* Ends a trial's body. Prints the summary or, on a fault, the step, the rule, the block's history
 * and the damaged bytes. */
void finish_and_explain(script_run *run, const script *list, const script_run_options *options);

/* After a trial that passed: replays it to list what was left out, since "no fault" says nothing of
 * those steps. The other engine's operations, and all that a fuzz target leaves out, are routine.
 */
void explain_left_out(const script *list, const trial_result *result, trial_plan plan);

/* Ends the program if a trial said nothing of the script. */
void fail_unless_tried(const script *list, const trial_result *result);

/* After a trial: what its body could not say, since it crashed or hung. Returns the exit status. */
int explain_ending(const script *list, const trial_result *result);

#endif
