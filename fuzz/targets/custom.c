/* A user's own allocator, as its picket_fuzz_subject describes it. Blocks are aligned, apart,
 * inside its memory and keep their contents; its own checker passes after every call; and it
 * catches the misuse that it claims to. */
#include "targets/harness.h"

HARNESS_ENTRY_POINTS(SCRIPT_TARGET_CUSTOM, &picket_fuzz_subject)
