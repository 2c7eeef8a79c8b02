/* Programs for `picket run` and `picket record`, chosen by the first argument. */
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4, SHARED_BLOCKS = 1000 };

/* Hides the misuse from compilers and linters. */
static void (*volatile free_unseen)(void *) = free;
static void *_Atomic shared[SHARED_BLOCKS];
static size_t rounds;

static char *make_block(void) {
    return malloc(24);
}

static void drop_block(char *block) {
    free_unseen(block);
}

static void drop_again(char *block) {
    free_unseen(block);
}

static int read_freed(const char *block) {
    return block[3];
}

static void make_each_call(void) {
    void *aligned = NULL;
    void *block = realloc(calloc(3, 1001), 4002);
    if (posix_memalign(&aligned, 256, 1003) == 0) {
        free_unseen(aligned);
    }
    free_unseen(block);
    free_unseen(valloc(1004));
}

/* Each round makes two or three calls, mostly on blocks of other threads. */
static void *trade_blocks(void *seed) {
    unsigned state = (unsigned)(size_t)seed;
    for (size_t i = 0; i < rounds; i++) {
        void *_Atomic *slot = &shared[(size_t)rand_r(&state) % SHARED_BLOCKS];
        void *block = malloc(1 + (size_t)rand_r(&state) % 300);
        if (i % 4 == 0) {
            void *larger = realloc(block, 301 + i % 999);
            block = larger ? larger : block;
        }
        free_unseen(atomic_exchange(slot, block));
    }
    return NULL;
}

static void run_threads(void) {
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        pthread_create(&threads[i], NULL, trade_blocks, (void *)i);
    }
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
}

static void allocate_on_both_sides_of_fork(void) {
    const pid_t child = fork();
    free_unseen(malloc(child == 0 ? 1111 : 2222));
    if (child == 0) {
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

int main(int argc, char **argv) {
    const char *name = argc > 1 ? argv[1] : "";
    char *block = make_block();
    if (strcmp(name, "interior") == 0) {
        drop_block(block + 16);
    }
    drop_block(block);
    if (strcmp(name, "double-free") == 0) {
        drop_again(block);
    } else if (strcmp(name, "read-freed") == 0) {
        return read_freed(block);
    } else if (strcmp(name, "calls") == 0) {
        make_each_call();
    } else if (strcmp(name, "threads") == 0 && argc > 2) {
        rounds = strtoul(argv[2], NULL, 10);
        run_threads();
    } else if (strcmp(name, "fork") == 0) {
        allocate_on_both_sides_of_fork();
    } else if (strcmp(name, "wait") == 0) {
        puts("ready");
        fflush(stdout);
        pause();
    }
    return 0;
}
