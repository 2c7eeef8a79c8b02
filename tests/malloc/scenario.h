/* PICKET_OPTIONS is read at start-up, so a test of it starts its own program again, to play one
 * scenario under those options. */
#ifndef PICKET_TESTS_SCENARIO_H
#define PICKET_TESTS_SCENARIO_H

#include "process.h"

typedef void scenario(void);

/* Call it first in main. In a program that was started to play a scenario, it does not return. */
void play_if_asked(int argc, char **argv);
scenario *scenario_asked_for(int argc, char **argv);

outcome play(const char *options, scenario *what);

void assert_says(const outcome *result, const char *words);
void assert_prints(const char *options, scenario *what, const char *exactly);
outcome assert_dies_saying(int signal_number, const char *options, scenario *what,
                           const char *words);

#endif
