/* C++'s operators and the parts of its runtime that they need, under their mangled names. An
 * std::align_val_t is passed as a size_t, and an std::nothrow_t by its address. */
#ifndef PICKET_MALLOC_CXX_H
#define PICKET_MALLOC_CXX_H

#include "malloc/libc/process.h"

/* A program may replace any of them. */
#define REPLACEABLE(name) __asm__(name) __attribute__((weak, visibility("default")))

void *cxx_new(size_t size) REPLACEABLE("_Znwm");
void *cxx_new_array(size_t size) REPLACEABLE("_Znam");
void *cxx_new_aligned(size_t size, size_t alignment) REPLACEABLE("_ZnwmSt11align_val_t");
void *cxx_new_array_aligned(size_t size, size_t alignment) REPLACEABLE("_ZnamSt11align_val_t");

/* Whether that form of new, and the one that it calls, are still picket's. */
HIDDEN bool picket_cxx_owns_new(bool array, bool aligned);

#define GET_NEW_HANDLER "_ZSt15get_new_handlerv"
#define THROW_BAD_ALLOC "_ZSt17__throw_bad_allocv"
typedef void new_handler(void);

/* Runs the program's new_handler, or throws std::bad_alloc if there is none. The archive and the
 * shared library each have their own way to reach the runtime. */
HIDDEN void picket_cxx_out_of_memory(void);

#endif
