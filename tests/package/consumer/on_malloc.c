/* It allocates only through libc, so a linker sees no reason of its own to keep picket. */
#include <stdio.h>

int main(void) {
    FILE *const file = fopen("/dev/null", "r");
    return file == NULL || fclose(file) != 0;
}
