/* Searches for the smallest script that still fails. */
#ifndef PICKET_CLI_REDUCE_H
#define PICKET_CLI_REDUCE_H

#include "script/script.h"

/* Returns whether the candidate fails as the original did. If so, it may lower the candidate's
 * count to the steps that it took to get there. */
typedef bool reduce_judge(script *candidate, void *context);

/* Replaces a failing script with one from which no single operation can be dropped, and in which no
 * single number can be lowered, as far as bisection tells. Gives up, keeping the best so far, and
 * returns false when seconds_now() passes the deadline. */
bool reduce_script(script *list, reduce_judge *judge, void *context, double deadline);

/* Replaces what `to` holds. */
void copy_script(script *to, const script *from);

/* Numbers the ids from 1, in order of appearance. With `per_block`, each allocation gets a new one.
 * Returns the highest. */
script_id renumber_ids(script *list, bool per_block);

#endif
