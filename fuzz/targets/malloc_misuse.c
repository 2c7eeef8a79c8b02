/* The same calls as malloc_ops, with misuse mixed in, from any thread. Each bad pointer, wrong size
 * and damaged byte gets the diagnosis that the model predicts, and nothing else raises a fault.
 * After the handler returns, the allocator goes on, and never hands out damaged memory. */
#include "targets/harness.h"

HARNESS_ENTRY_POINTS(SCRIPT_TARGET_MALLOC_MISUSE, NULL)
