/* Linked with a malloc of its own, which no preload can replace. */
#include <stdio.h>

int main(void) {
    return puts("allocates stdout's buffer") < 0;
}
