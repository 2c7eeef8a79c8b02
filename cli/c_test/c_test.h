/* Writes a script as a C program that needs only picket's public headers.
 *
 * The program is checks.h, then one of on_*.h, then the steps. What a step must do comes from a
 * trial: up to the first broken rule, the model has vouched for each outcome. */
#ifndef PICKET_CLI_C_TEST_H
#define PICKET_CLI_C_TEST_H

#include <stdio.h>

#include "trial.h"

/* The test compares each new block with every other. */
enum { C_TEST_MAX_STEPS = 10000 };

void write_c_test(FILE *out, const script *list, const trial_plan *plan);

/* Writes the call that carries out an operation, whose ids run from 1 without gaps. */
void write_c_call(FILE *out, const script_op *op);

void write_c_pointer(FILE *out, const script_op *op);

/* Writes a size as a C expression. */
void write_c_size(FILE *out, uint64_t size);

#endif
