/* The whole region heap for a target without libc. Compile this one file with -ffreestanding, and
 * with its folder and include/ on the search path. As one unit, it has one copy of each helper. */
#define PICKET_ONE_UNIT

// NOLINTBEGIN(bugprone-suspicious-include)
#include "core/fault_text.c"
#include "core/port_bare.c"
#include "core/text.c"
#include "core/wipe_bare.c"
#include "heap/alloc.c"
#include "heap/control.c"
#include "heap/fault.c"
#include "heap/fit.c"
#include "heap/free.c"
#include "heap/inspect.c"
#include "heap/pool.c"
#include "heap/quarantine.c"
#include "heap/realloc.c"
#include "heap/survey.c"
#include "heap/walker.c"
// NOLINTEND(bugprone-suspicious-include)
