#include "writer.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Points into a page that a fork wipes, so that a child records nothing, however it was made. */
static call_ring *_Atomic *attached;
static pthread_key_t exit_key;
static _Atomic uint32_t threads_seen;
static _Thread_local uint32_t thread_plus_one __attribute__((tls_model("initial-exec")));

static call_ring *map_ring(void) {
    const char *path = secure_getenv(RING_PATH_VARIABLE);
    const int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (file < 0) {
        return NULL;
    }
    void *ring = mmap(NULL, sizeof(call_ring), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return ring == MAP_FAILED ? NULL : ring;
}

static bool is_wanted(const call_ring *ring) {
    if (ring->program[0] == '\0') {
        return getppid() == ring->reader;
    }
    return strcmp(ring->program, program_invocation_short_name) == 0;
}

static bool claim(call_ring *ring) {
    int32_t writer = 0;
    const int32_t self = getpid();
    if (is_wanted(ring) && atomic_compare_exchange_strong(&ring->writer, &writer, self)) {
        return true;
    }
    /* A wrapper script that ends in exec hands the recording on to the real program. */
    return atomic_load(&ring->writer) == self;
}

static void note_thread_exit(void *unused) {
    (void)unused;
    writer_add(CALL_THREAD_EXIT, NULL, 0, 0);
}

static bool publish_until_fork(call_ring *ring) {
    const size_t size = sizeof *attached;
    void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED || madvise(page, size, MADV_WIPEONFORK) != 0) {
        return false;
    }
    attached = page;
    *attached = ring;
    return true;
}

void writer_attach(void) {
    const int saved_errno = errno;
    call_ring *ring = map_ring();
    if (ring && !claim(ring)) {
        atomic_fetch_add(&ring->others, 1);
        munmap(ring, sizeof *ring);
    } else if (ring) {
        atomic_store(&ring->exec_at, atomic_load(&ring->reserved));
        if (pthread_key_create(&exit_key, note_thread_exit) != 0 || !publish_until_fork(ring)) {
            atomic_store(&ring->writer, 0);
        }
    }
    errno = saved_errno;
}

static uint32_t this_thread(void) {
    if (thread_plus_one == 0) {
        thread_plus_one = atomic_fetch_add(&threads_seen, 1) + 1;
        pthread_setspecific(exit_key, &thread_plus_one);
    }
    return thread_plus_one - 1;
}

static bool has_room(call_ring *ring, uint64_t place) {
    return place < atomic_load_explicit(&ring->consumed, memory_order_acquire) + RING_SLOTS;
}

/* Returns false if the reader has gone: the program must not hang on it. */
static bool wait_for_room(call_ring *ring, uint64_t place) {
    const int saved_errno = errno;
    int cancel_state; /* malloc is no cancellation point, and a place left empty stalls the ring */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    bool gone = false;
    while (!has_room(ring, place) && !gone) {
        nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
        gone = atomic_load(&ring->abandoned) || (kill(ring->reader, 0) != 0 && errno == ESRCH);
    }
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    return !gone;
}

void writer_add(call_kind kind, const void *address, size_t size, size_t argument) {
    call_ring *ring = attached ? atomic_load_explicit(attached, memory_order_relaxed) : NULL;
    if (!ring) {
        return;
    }
    const uint32_t thread = this_thread();
    const uint64_t place = atomic_fetch_add(&ring->reserved, 1);
    if (!has_room(ring, place) && !wait_for_room(ring, place)) {
        *attached = NULL;
        return;
    }
    ring_slot *slot = &ring->slots[place % RING_SLOTS];
    slot->call = (recorded_call){kind, thread, (uintptr_t)address, size, argument};
    atomic_store_explicit(&slot->filled, place + 1, memory_order_release);
}
