/* Valid calls on a fresh instance of the process allocator, from several threads in a fixed order,
 * with small limits and a page source that may fail. Blocks are aligned, apart, zeroed and keep
 * their contents. Statistics and iteration match the model, the walker passes after every call, and
 * every page goes back at the end. */
#include "targets/harness.h"

HARNESS_ENTRY_POINTS(SCRIPT_TARGET_MALLOC_OPS, NULL)
