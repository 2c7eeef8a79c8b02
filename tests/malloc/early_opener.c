/* A library whose constructor runs before picket's, and looks up malloc on libc's handle. */
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <stddef.h>

static void *libc;
static void *block;

__attribute__((constructor)) static void allocate(void) {
    libc = dlopen(LIBC_SO, RTLD_NOW);
    block = ((void *(*)(size_t))dlsym(libc, "malloc"))(100);
}

__attribute__((destructor)) static void release(void) {
    ((void (*)(void *))dlsym(libc, "free"))(block);
}
