/* Changes scripts as scripts: calls mostly name blocks that exist, and writes land near them. */
#ifndef PICKET_SCRIPT_MUTATE_H
#define PICKET_SCRIPT_MUTATE_H

#include "script/runner.h"

/* Makes a few random changes within the list's capacity. An empty list becomes a fresh script. */
void script_mutate(script *list, const picket_subject *subject, uint64_t seed);

/* Drops the operations, threads and settings that the target and the subject would ignore. */
void script_tidy(script *list, const picket_subject *subject);

#endif
