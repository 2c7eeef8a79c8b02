/* Runs a fuzz target on saved inputs, without libFuzzer: each argument is a file or a folder. */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "targets/harness.h"

enum { OPEN_FOLDERS = 8, EXIT_BAD_INPUT = 2 };

static size_t inputs;

static int run_file(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)place;
    if (type == FTW_D) {
        return 0;
    }
    FILE *const file = fopen(path, "rb");
    if (file == NULL) {
        perror(path);
        return 1;
    }
    /* Of the exact size, so that AddressSanitizer sees a read past the input. */
    const size_t size = (size_t)status->st_size;
    uint8_t *const data = malloc(size > 0 ? size : 1);
    const bool complete = data != NULL && fread(data, 1, size, file) == size;
    fclose(file);
    fprintf(stderr, complete ? "%s\n" : "%s: cannot be read\n", path);
    if (complete) {
        LLVMFuzzerTestOneInput(data, size);
        inputs++;
    }
    free(data);
    return !complete;
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        const int result = nftw(argv[i], run_file, OPEN_FOLDERS, 0);
        if (result < 0) {
            perror(argv[i]);
        }
        if (result != 0) {
            return EXIT_BAD_INPUT;
        }
    }
    if (inputs == 0) {
        fprintf(stderr, "%s: no inputs; give files, or folders that hold some\n", argv[0]);
        return EXIT_BAD_INPUT;
    }
    fprintf(stderr, "%zu inputs passed\n", inputs);
    return 0;
}
