/* Usage: late_load LIBRARY
 *
 * A program that opens the library long after its start keeps glibc's heap whole. */
#include <dlfcn.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    void *const before = dlsym(RTLD_DEFAULT, "free");
    const int is_open = argc == 2 && dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) != NULL;
    return is_open && dlsym(RTLD_DEFAULT, "free") == before ? EXIT_SUCCESS : EXIT_FAILURE;
}
