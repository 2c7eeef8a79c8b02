/* A program that knows nothing of picket, with a bug that glibc's malloc hides. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *greeting_for(const char *name) {
    /* The bug: this leaves no room for the final NUL. */
    char *const greeting = malloc(strlen("Hello, !") + strlen(name));
    if (greeting != NULL) {
        sprintf(greeting, "Hello, %s!", name);
    }
    return greeting;
}

int main(int argc, char **argv) {
    char *const greeting = greeting_for(argc > 1 ? argv[1] : "world");
    if (greeting == NULL) {
        return EXIT_FAILURE;
    }
    puts(greeting);
    free(greeting);
    return EXIT_SUCCESS;
}
