/* Prints the library that serves malloc. The loader only warns about a preload that it cannot
 * load, and says nothing of one that defines no malloc. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    Dl_info library;
    if (!dladdr(dlsym(RTLD_DEFAULT, "malloc"), &library)) {
        return EXIT_FAILURE;
    }
    puts(library.dli_fname);
    return EXIT_SUCCESS;
}
