/* Lets a script outlive a call that is meant to abort. */
#ifndef PICKET_SCRIPT_ABORTS_H
#define PICKET_SCRIPT_ABORTS_H

#include <stdbool.h>
#include <stddef.h>

/* As script_host describes it. The call must hold no lock of libc's when it aborts. */
bool script_catch_abort(void (*call)(void *context), void *context, char *printed, size_t capacity);

#endif
