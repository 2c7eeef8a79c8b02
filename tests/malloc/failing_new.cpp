// The allocator's operator new must find the C++ runtime however that was linked. This file is also
// a plugin that a C program loads privately, as Python does its extensions.
#include <cstdint>
#include <cstdlib>
#include <malloc.h>
#include <new>

static int handler_calls;

extern "C" bool new_fails_properly() {
    std::set_new_handler([] {
        handler_calls++;
        std::set_new_handler(nullptr);
    });
    volatile size_t too_much = SIZE_MAX / 2;
    try {
        operator delete(operator new(too_much));
    } catch (const std::bad_alloc &) {
        return handler_calls == 1 && !operator new(too_much, std::nothrow);
    }
    return false;
}

int main() {
    const bool on_picket = malloc_usable_size(malloc(1)) == 1;
    return new_fails_properly() && on_picket ? EXIT_SUCCESS : EXIT_FAILURE;
}
