/* Comes before the region heap's talk with Valgrind in a build for fuzzing, and sends each request
 * to the script engine, since the targets run under AddressSanitizer. */
#ifndef PICKET_SCRIPT_VALGRIND_TAP_H
#define PICKET_SCRIPT_VALGRIND_TAP_H

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>

#include "valgrind_requests.h"

/* The other programs of that build have no script engine. */
#pragma weak script_valgrind_hears

static inline uintptr_t tap(valgrind_request request, const void *first, uintptr_t second,
                            uintptr_t third) {
    return script_valgrind_hears != 0
               ? script_valgrind_hears(request, (uintptr_t)first, second, third)
               : 0;
}

#undef VALGRIND_MAKE_MEM_NOACCESS
#undef VALGRIND_MAKE_MEM_UNDEFINED
#undef VALGRIND_MAKE_MEM_DEFINED
#undef VALGRIND_CREATE_MEMPOOL
#undef VALGRIND_DESTROY_MEMPOOL
#undef VALGRIND_MEMPOOL_EXISTS
#undef VALGRIND_MEMPOOL_ALLOC
#undef VALGRIND_MEMPOOL_FREE
#undef VALGRIND_MEMPOOL_CHANGE
#undef VALGRIND_DISABLE_ERROR_REPORTING
#undef VALGRIND_ENABLE_ERROR_REPORTING

#define VALGRIND_MAKE_MEM_NOACCESS(start, size) tap(TOLD_FORBID, start, size, 0)
#define VALGRIND_MAKE_MEM_UNDEFINED(start, size) tap(TOLD_ALLOW, start, size, 0)
#define VALGRIND_MAKE_MEM_DEFINED(start, size) tap(TOLD_DEFINE, start, size, 0)
#define VALGRIND_CREATE_MEMPOOL(pool, margin, zeroed) tap(TOLD_POOL_BEGINS, pool, margin, zeroed)
#define VALGRIND_DESTROY_MEMPOOL(pool) tap(TOLD_POOL_ENDS, pool, 0, 0)
#define VALGRIND_MEMPOOL_EXISTS(pool) tap(ASKED_FOR_POOL, pool, 0, 0)
#define VALGRIND_MEMPOOL_ALLOC(pool, block, size) tap(TOLD_ALLOC, block, size, 0)
#define VALGRIND_MEMPOOL_FREE(pool, block) tap(TOLD_FREE, block, 0, 0)
#define VALGRIND_MEMPOOL_CHANGE(pool, old, block, size) tap(TOLD_MOVE, old, (uintptr_t)(block), 0)
#define VALGRIND_DISABLE_ERROR_REPORTING tap(TOLD_PAUSE, 0, 0, 0)
#define VALGRIND_ENABLE_ERROR_REPORTING tap(TOLD_RESUME, 0, 0, 0)
#endif

#endif
