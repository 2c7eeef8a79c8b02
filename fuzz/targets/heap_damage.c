/* Arbitrary bytes written over a live region heap, control block included. The walker ends and
 * stays in bounds, whole or in steps. If it passes the heap, later calls are safe; if not, the
 * damage is undone before the next call, and the heap must be as good as before. */
#include "targets/harness.h"

HARNESS_ENTRY_POINTS(SCRIPT_TARGET_HEAP_DAMAGE, NULL)
