/* The requests that valgrind_tap.h passes on to heap_poison.c. */
#ifndef PICKET_SCRIPT_VALGRIND_REQUESTS_H
#define PICKET_SCRIPT_VALGRIND_REQUESTS_H

#include <stdint.h>

typedef enum valgrind_request {
    TOLD_PAUSE,
    TOLD_RESUME,
    TOLD_FORBID,      /* start size */
    TOLD_ALLOW,       /* start size */
    TOLD_DEFINE,      /* start size */
    TOLD_POOL_BEGINS, /* pool margin zeroed */
    TOLD_POOL_ENDS,   /* pool */
    ASKED_FOR_POOL,   /* pool */
    TOLD_ALLOC,       /* block size */
    TOLD_FREE,        /* block */
    TOLD_MOVE,        /* from to */
} valgrind_request;

uintptr_t script_valgrind_hears(valgrind_request request, uintptr_t first, uintptr_t second,
                                uintptr_t third);

#endif
