/* Valid calls on the region heap, with any options, region and sizes, and growth that may fail.
 * Blocks are aligned, apart, zeroed when asked and keep their contents. No request is refused while
 * a fit exists. Statistics and iteration match the model, the walker passes after every call, and
 * all the memory comes back at the end. */
#include "targets/harness.h"

HARNESS_ENTRY_POINTS(SCRIPT_TARGET_HEAP_OPS, NULL)
