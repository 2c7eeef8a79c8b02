/* Threads, their ends, and fork, through libc's entry points. */
#include "process.h"
#include "sizes.h"
#include "support/testing.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <malloc.h>
#include <picket/malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *use_every_size(void *unused) {
    for (size_t i = 0; i < COUNT_OF(typical_sizes); i++) {
        char *block = realloc(calloc(typical_sizes[i], 1), typical_sizes[i] + 1);
        assert_non_null(block);
        block[typical_sizes[i]] = 'x';
        free(block);
    }
    return unused;
}

static atomic_bool stop;
static void *_Atomic shared[64];

static void *churn_until_stopped(void *unused) {
    for (size_t i = 0; !stop; i++) {
        free(atomic_exchange(&shared[i * 7 % COUNT_OF(shared)], malloc(i * i % 200000 >> i % 12)));
        if (i % 4096 == 0) {
            malloc_trim(0);
        }
    }
    return unused;
}

static void use_heap_in_handler(void) {
    use_every_size(NULL);
}

/* On a thread of its own, but qemu-user may abort if the child of a threaded program starts one. */
static void in_child(void *(*work)(void *)) {
#ifdef EMULATOR
    work(NULL);
#else
    on_new_thread(work, NULL);
#endif
}

static void fork_is_safe_while_threads_allocate(void) {
    assert_int_equal(pthread_atfork(use_heap_in_handler, use_heap_in_handler, use_heap_in_handler),
                     0);
    pthread_t threads[3];
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, churn_until_stopped, NULL), 0);
    }
    for (size_t round = 0; round < 40; round++) {
        const pid_t child = fork();
        if (child == 0) {
            alarm(200);
            for (size_t i = 0; i < COUNT_OF(shared); i++) {
                free(shared[i]);
            }
            in_child(use_every_size);
            malloc_trim(0);
            assert_int_equal(picket_malloc_check(NULL), PICKET_OK);
            _exit(0);
        }
        int status;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
    }
    stop = true;
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        pthread_join(threads[i], NULL);
    }
    assert_int_equal(picket_malloc_check(NULL), PICKET_OK);
}

static atomic_bool is_flushing;

static ssize_t write_slowly(void *cookie, const char *bytes, size_t length) {
    (void)cookie;
    (void)bytes;
    is_flushing = true;
    usleep(100000);
    use_every_size(NULL);
    return (ssize_t)length;
}

static void *flush_all_streams(void *unused) {
    assert_int_equal(fflush(NULL), 0);
    return unused;
}

/* glibc's fork takes the lock on the list of streams, and takes it after the fork handlers. */
static void fork_is_safe_while_stdio_allocates(void) {
#ifndef __GLIBC__
    skip_unless(false); /* musl gives no way to take its lock first */
#endif
    alarm(60);
    FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_slowly});
    assert_true(stream && fputs("text", stream) >= 0);
    pthread_t flusher;
    assert_int_equal(pthread_create(&flusher, NULL, flush_all_streams, NULL), 0);
    while (!is_flushing) {
        usleep(1000);
    }
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        in_child(flush_all_streams);
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    on_new_thread(flush_all_streams, NULL);
}

static pthread_key_t late_key;

/* Setting the key again earns another round, so the last call follows every other destructor. */
static void late_destructor(void *block) {
    static _Thread_local unsigned rounds;
    free(realloc(block, 3000));
    if (++rounds < PTHREAD_DESTRUCTOR_ITERATIONS) {
        pthread_setspecific(late_key, malloc(40));
    }
}

static void *leave_work_for_teardown(void *block) {
    pthread_setspecific(late_key, block);
    /* glibc frees this text after the destructors. */
    return strerror(123456);
}

static void *leave_first_call_for_teardown(void *block) {
    pthread_setspecific(late_key, block);
    return NULL;
}

static void run_threads(size_t count) {
    for (size_t i = 0; i < count; i++) {
        on_new_thread(i % 2 ? leave_work_for_teardown : leave_first_call_for_teardown, malloc(8));
    }
    malloc_trim(0);
}

static size_t own_resident_bytes(void) {
#ifdef EMULATOR /* qemu-user itself keeps memory for each thread that has ended */
    return picket_malloc_get_statistics().used_bytes;
#else
    return resident_bytes();
#endif
}

static void calls_during_thread_teardown_leak_no_state(void) {
    assert_int_equal(pthread_key_create(&late_key, late_destructor), 0);
    run_threads(100);
    const size_t live = picket_malloc_get_statistics().live_blocks;
    const size_t resident = own_resident_bytes();
    run_threads(1500);
    assert_int_equal(picket_malloc_get_statistics().live_blocks, live);
    assert_in_range(own_resident_bytes(), 0, resident + MIB);
    assert_int_equal(picket_malloc_check(NULL), PICKET_OK);
}

static int find_tls_size(struct dl_phdr_info *object, size_t size, void *result) {
    (void)size;
    for (size_t i = 0; strstr(object->dlpi_name, "libpicket-malloc") && i < object->dlpi_phnum;
         i++) {
        if (object->dlpi_phdr[i].p_type == PT_TLS) {
            *(size_t *)result = object->dlpi_phdr[i].p_memsz;
        }
    }
    return 0;
}

static void static_tls_is_one_word(void) {
    size_t size = 0;
    dl_iterate_phdr(find_tls_size, &size);
    assert_int_equal(size, sizeof(void *));
}

static void works_on_the_smallest_stack(void) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    assert_int_equal(pthread_attr_setstacksize(&attributes, (size_t)PTHREAD_STACK_MIN), 0);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, &attributes, use_every_size, NULL), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
}

static void cxx_is_absent_until_a_plugin_brings_it(void) {
    assert_null(dlsym(RTLD_DEFAULT, "__cxa_throw"));
    void *plugin = dlopen(CXX_PLUGIN, RTLD_NOW | RTLD_LOCAL);
    assert_non_null(plugin);
    bool (*new_fails_properly)(void) = (bool (*)(void))dlsym(plugin, "new_fails_properly");
    assert_true(new_fails_properly());
}

static void *ask_for_size(void *block) {
    for (size_t i = 0; i < 200000; i++) {
        assert_int_equal(malloc_usable_size(block), *(size_t *)block);
    }
    return NULL;
}

static void threads_may_ask_for_one_blocks_size_at_once(void) {
    for (size_t size = 100; size <= MIB; size *= 10000) {
        size_t *block = malloc(size);
        *block = size;
        pthread_t other;
        assert_int_equal(pthread_create(&other, NULL, ask_for_size, block), 0);
        ask_for_size(block);
        pthread_join(other, NULL);
    }
}

enum { RACED_BLOCKS = 20000 };
static void *raced[RACED_BLOCKS];
static pthread_barrier_t start_line;
static atomic_size_t double_frees;

static void count_double_free(const picket_fault *fault, void *unused) {
    (void)unused;
    /* A loser may find that the winner has already wiped the canary, or released the slab. */
    assert_int_not_equal(fault->kind, PICKET_CORRUPT);
    double_frees++;
}

static void *free_raced_blocks(void *unused) {
    for (size_t i = 0; i < RACED_BLOCKS; i++) {
        if (i % 500 == 0) {
            pthread_barrier_wait(&start_line);
        }
        free(raced[i]);
    }
    return unused;
}

static void racing_frees_never_hand_out_a_slot_twice(void) {
    picket_malloc_set_fault_handler(count_double_free, NULL);
    pthread_barrier_init(&start_line, NULL, 2);
    for (size_t i = 0; i < RACED_BLOCKS; i++) {
        raced[i] = filled_block(40);
    }
    pthread_t rival;
    assert_int_equal(pthread_create(&rival, NULL, free_raced_blocks, NULL), 0);
    free_raced_blocks(NULL);
    pthread_join(rival, NULL);
    assert_in_range(double_frees, 1, 2 * RACED_BLOCKS);

    static size_t *blocks[3 * RACED_BLOCKS];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        blocks[i] = malloc(40);
        assert_non_null(blocks[i]);
        *blocks[i] = i;
    }
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        assert_int_equal(*blocks[i], i);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ISOLATED(fork_is_safe_while_threads_allocate),
        ISOLATED(fork_is_safe_while_stdio_allocates),
        ISOLATED(calls_during_thread_teardown_leak_no_state),
        ISOLATED(static_tls_is_one_word),
        ISOLATED(works_on_the_smallest_stack),
        ISOLATED(cxx_is_absent_until_a_plugin_brings_it),
        ISOLATED(threads_may_ask_for_one_blocks_size_at_once),
        ISOLATED(racing_frees_never_hand_out_a_slot_twice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
