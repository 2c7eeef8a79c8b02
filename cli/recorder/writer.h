/* The recorded program's end of the ring. */
#ifndef PICKET_CLI_WRITER_H
#define PICKET_CLI_WRITER_H

#include <stddef.h>

#include "ring.h"

/* Joins the ring that the environment names, if this is the process to record. */
void writer_attach(void);

/* Does nothing in a process that is not recorded. Keeps errno. */
void writer_add(call_kind kind, const void *address, size_t size, size_t argument);

#endif
