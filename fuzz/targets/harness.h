/* Joins the script engine to libFuzzer, and to any engine with its interface. */
#ifndef PICKET_TARGETS_HARNESS_H
#define PICKET_TARGETS_HARNESS_H

#include "script/runner.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

/* Runs any bytes as a script. On a broken rule it prints the verdict and aborts. `subject` is NULL
 * for the target's own. */
void harness_run(script_target target, const picket_subject *subject, const uint8_t *data,
                 size_t size);

/* Its results start with the prefix, so that a saved input names its version and its target. */
size_t harness_mutate(script_target target, const picket_subject *subject, uint8_t *data,
                      size_t size, size_t max_size, unsigned seed);

/* Adds to the count that is printed at exit. */
void harness_count(size_t operations);

#define HARNESS_ENTRY_POINTS(target, subject)                                                      \
    int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {                                 \
        harness_run(target, subject, data, size);                                                  \
        return 0;                                                                                  \
    }                                                                                              \
    size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {   \
        return harness_mutate(target, subject, data, size, max_size, seed);                        \
    }

#endif
