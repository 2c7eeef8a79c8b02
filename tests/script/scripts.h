/* Scripts written inside tests. */
#ifndef PICKET_TESTS_SCRIPTS_H
#define PICKET_TESTS_SCRIPTS_H

#include "script/codec.h"
#include "script/hosted.h"
#include "support/testing.h"

/* Reads any format, and fails the test on an error. */
script load(const char *text);
void unload(script *list);

/* Replays and finishes, with a walk after every step. A NULL subject is the target's own. */
script_verdict judge(const char *text, const picket_subject *subject);

#endif
