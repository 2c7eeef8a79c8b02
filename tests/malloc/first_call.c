/* Usage: first_call [ENTRY_POINT]
 *
 * Makes that call before any constructor, and again after main. With no argument it then runs
 * itself for each entry point. It also sets the traps of start-up: functions that set-up must not
 * use, so many thread keys that a further one allocates, and fork handlers that are older than the
 * allocator's and allocate. */
#include "own_program.h"

#include <fcntl.h>
#include <malloc.h>
#include <picket/malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *entry_point;
static bool setting_up;

static void require(bool holds) {
    if (!holds) {
        abort();
    }
}

#ifndef LINKED_STATICALLY
void *dlsym(void *handle, const char *name);
void *dlsym(void *handle, const char *name) {
    (void)handle;
    (void)name;
    require(!setting_up);
    return NULL;
}

int vsnprintf(char *text, size_t capacity, const char *format, va_list values) { // NOLINT
    (void)text, (void)capacity, (void)format, (void)values;
    abort();
}
#endif

static bool is(const char *name) {
    return strcmp(entry_point, name) == 0;
}

static void *call_entry_point(void) {
    void *block = NULL;
    if (is("free")) {
        free(NULL);
    } else if (is("malloc_usable_size")) {
        require(malloc_usable_size(NULL) == 0);
    } else if (is("malloc_trim")) {
        malloc_trim(0);
    } else if (is("mallinfo2")) {
        (void)mallinfo2();
    } else if (is("picket_malloc_check")) {
        require(picket_malloc_check(NULL) == PICKET_OK);
    } else if (is("posix_memalign")) {
        require(posix_memalign(&block, 64, 100) == 0);
        return block;
    } else if (is("calloc")) {
        return calloc(10, 10);
    } else if (is("realloc")) {
        return realloc(NULL, 100);
    } else if (is("aligned_alloc")) {
        return aligned_alloc(1 << 20, 100);
    } else if (is("valloc")) {
        return valloc(100);
    } else {
        require(is("malloc"));
    }
    return malloc(100);
}

static void use_heap(void) {
    void *block = call_entry_point();
    require(block && malloc_usable_size(block) == 100);
    for (size_t size = 1; size < 1000000; size *= 7) {
        block = realloc(block, size);
        require(block != NULL);
    }
    free(block);
}

static void before_constructors(int argc, char **argv, char **environment) {
    (void)environment;
    entry_point = argc > 1 ? argv[1] : "malloc";
    for (size_t i = 0; i < 40; i++) {
        pthread_key_t key;
        require(pthread_key_create(&key, NULL) == 0);
    }
    require(pthread_atfork(use_heap, use_heap, use_heap) == 0);
    setting_up = true;
    use_heap();
    setting_up = false;
}

#ifdef __GLIBC__
__attribute__((section(".preinit_array"),
               used)) static void (*const first)(int, char **, char **) = before_constructors;
#else
/* musl runs no .preinit_array, and gives constructors no arguments. */
__attribute__((constructor(101))) static void first(void) {
    static char words[PATH_MAX];
    require(read(open("/proc/self/cmdline", O_RDONLY), words, sizeof words - 2) > 0);
    char *argv[] = {words, words + strlen(words) + 1};
    before_constructors(argv[1][0] != '\0' ? 2 : 1, argv, NULL);
}
#endif

__attribute__((destructor(101))) static void after_main(void) {
    use_heap();
}

/* exit flushes streams last of all, after the allocator's own destructors. */
static ssize_t write_at_the_very_end(void *cookie, const char *bytes, size_t length) {
    (void)cookie;
    use_heap();
    return write(STDOUT_FILENO, bytes, length);
}

static void *in_thread(void *unused) {
    use_heap();
    return unused;
}

static void wait_for(pid_t child) {
    int status;
    require(waitpid(child, &status, 0) == child && status == 0);
}

static void run_each_entry_point(void) {
    static const char *const names[] = {
        "free",
        "malloc_usable_size",
        "malloc_trim",
        "mallinfo2",
        "picket_malloc_check",
        "posix_memalign",
        "calloc",
        "realloc",
        "aligned_alloc",
        "valloc",
    };
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++) {
        const pid_t child = fork();
        if (child == 0) {
            become_own_program(names[i]);
        }
        wait_for(child);
    }
}

int main(int argc, char **argv) {
    (void)argv;
    if (argc == 1) {
        run_each_entry_point();
    }
    pthread_t thread;
    require(pthread_create(&thread, NULL, in_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);

    require(pthread_atfork(use_heap, use_heap, use_heap) == 0);
    const pid_t child = fork();
    if (child == 0) {
        use_heap();
        _exit(0);
    }
    wait_for(child);

    require(atexit(use_heap) == 0);
    FILE *late = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_at_the_very_end});
    require(late && fputs("done\n", late) >= 0);
    return 0;
}
