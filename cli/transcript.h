/* Turns a program's calls, which name addresses, into operations, which name ids. */
#ifndef PICKET_CLI_TRANSCRIPT_H
#define PICKET_CLI_TRANSCRIPT_H

#include "export.h"
#include "recorder/ring.h"
#include "script/id_map.h"

/* All zeros, with `out` and `form` set, are an empty one. */
typedef struct transcript {
    FILE *out;
    export_form form;
    size_t operations;
    size_t threads;

    /* Private. */
    id_map ids; /* by address; 0 is none. A freed block keeps its id until the address is reused */
    struct named_block *blocks; /* by id */
    size_t block_capacity;
    script_id highest_id;
    script_id spare_id;            /* heads a chain of those that name nothing */
    struct open_realloc *reallocs; /* by thread */
    size_t thread_capacity;
    size_t searches;
} transcript;

void transcript_add(transcript *calls, const recorded_call *call);

/* Writes the calls that never returned, and releases the memory. The counts stay. */
void transcript_end(transcript *calls);

#endif
