/* Every way to get a block and every call that takes one, C++'s too, behind two signatures. */
#ifndef PICKET_TESTS_ENTRY_POINTS_H
#define PICKET_TESTS_ENTRY_POINTS_H

#include <picket/fault.h>
#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct source {
    const char *name;
    size_t alignment; /* that the block is requested with; 0 for none */
    void *(*allocate)(size_t size);
} source;

typedef enum sink_takes { TAKES_POINTER, TAKES_SIZE, TAKES_SIZE_AND_ALIGNMENT } sink_takes;

typedef struct sink {
    const char *name;
    picket_call call;
    sink_takes takes;
    /* Returns what a call that can fail returned, so false after a fault; the others give false. */
    bool (*use)(void *block, size_t size, size_t alignment);
} sink;

/* malloc and free come first, and a NULL name last. */
extern const source sources[];
extern const sink sinks[];

#ifdef __cplusplus
}
#endif

#endif
