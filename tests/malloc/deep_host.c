/* Usage: deep_host PLUGIN
 *
 * Trades a block with a deeply bound plugin. It is linked in the ways that hide its import of
 * dlopen, and with OWN_MALLOC it has a malloc of its own over glibc's heap. */
#include "deep_plugin.h"

#include <dlfcn.h>
#include <stdlib.h>

#ifdef OWN_MALLOC
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void __libc_free(void *block);

#pragma GCC visibility push(default)

void *malloc(size_t size) {
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size) {
    return __libc_calloc(count, size);
}

void *realloc(void *block, size_t size) {
    return __libc_realloc(block, size);
}

void free(void *block) {
    __libc_free(block);
}

#pragma GCC visibility pop
#endif

int main(int argc, char **argv) {
#ifdef TAKES_ADDRESS
    void *(*volatile const open_plugin)(const char *, int) = dlopen;
#else
#define open_plugin dlopen
#endif
    void *const handle = argc == 2 ? open_plugin(argv[1], RTLD_NOW | RTLD_DEEPBIND) : NULL;
    const plugin_calls *const plugin = handle != NULL ? dlsym(handle, "deep_plugin") : NULL;
    if (plugin == NULL) {
        return EXIT_FAILURE;
    }
    free(plugin->allocate(100));
    plugin->release(malloc(100));
    return EXIT_SUCCESS;
}
