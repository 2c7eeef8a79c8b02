/* The archive's way to the C++ runtime. Only a program that uses new links this file. The nothrow
 * forms of new must catch, which C cannot, so they stay the runtime's, and call picket's plain
 * ones. */
#include "malloc/libc/cxx.h"

new_handler *get_new_handler(void) __asm__(GET_NEW_HANDLER);
void throw_bad_alloc(void) __asm__(THROW_BAD_ALLOC);

void picket_cxx_out_of_memory(void) {
    new_handler *const handler = get_new_handler();
    (handler != NULL ? handler : throw_bad_alloc)();
}
