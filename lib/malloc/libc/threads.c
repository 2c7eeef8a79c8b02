/* Gives each thread a context, and takes it back when the thread ends or a fork leaves it behind.
 *
 * A key's destructor notices most ends. Calls that come after it borrow a context each. A thread
 * whose first call comes after the destructors ends unseen, so each thread also holds its context's
 * robust mutex, which the kernel marks at that end. */
#include <errno.h>

#include "malloc/internal.h"
#include "malloc/libc/process.h"

enum { CONTEXTS_PROBED = 4 };

_Thread_local intptr_t picket_thread_word __attribute__((tls_model("initial-exec")));

static pthread_key_t end_key;
static bool has_end_key;
static thread_context *probed; /* under the registry's lock */

static thread_context *own_context(void) {
    const intptr_t word = picket_thread_word;
    return (thread_context *)(word < 0 ? ~word : word);
}

static void set_word(const thread_context *thread) {
    picket_thread_word = picket_is_watched || thread->lane_bytes != LANE_BYTES_MAX
                             ? ~(intptr_t)thread
                             : (intptr_t)thread;
}

void picket_thread_rewatch(void) {
    if (own_context() != NULL) {
        set_word(own_context());
    }
}

static void hold(thread_context *thread) {
    pthread_mutexattr_t robust;
    pthread_mutexattr_init(&robust);
    pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
    picket_lock(thread->heap, &thread->heap->registry_lock);
    thread->is_held = pthread_mutex_init(&thread->alive, &robust) == 0 &&
                      pthread_mutex_trylock(&thread->alive) == 0;
    picket_unlock(thread->heap, &thread->heap->registry_lock);
}

/* The caller holds the registry's lock. */
static void let_go(thread_context *thread) {
    if (thread->is_held) {
        thread->is_held = false;
        pthread_mutex_unlock(&thread->alive);
    }
}

static thread_context *take_abandoned(instance *heap) {
    thread_context *found = NULL;
    picket_lock(heap, &heap->registry_lock);
    for (unsigned i = 0; i < CONTEXTS_PROBED && found == NULL && heap->thread_count > 0; i++) {
        probed = thread_after(heap, probed);
        if (probed->is_held && pthread_mutex_trylock(&probed->alive) == EOWNERDEAD) {
            found = probed;
            let_go(found);
        }
    }
    picket_unlock(heap, &heap->registry_lock);
    return found;
}

static void end_thread(void *context) {
    thread_context *const thread = context;
    picket_thread_word = THREAD_ENDED;
    picket_lock(thread->heap, &thread->heap->registry_lock);
    let_go(thread);
    picket_unlock(thread->heap, &thread->heap->registry_lock);
    picket_instance_detach(thread);
}

COLD static thread_context *enter_without_context(void) {
    instance *const heap = picket_process_heap();
    if (heap == NULL || own_context() != NULL) { /* set-up's last step may allocate */
        return own_context();
    }
    if (picket_thread_word == THREAD_ENDED) {
        return picket_instance_attach(heap);
    }
    thread_context *thread = take_abandoned(heap);
    if (thread != NULL || (thread = picket_instance_attach(heap)) != NULL) {
        hold(thread);
        set_word(thread);
        /* Last, since it may allocate. If it fails, the mutex still tells of the end. */
        const int saved_errno = errno;
        if (has_end_key) {
            pthread_setspecific(end_key, thread);
        }
        errno = saved_errno;
    }
    return thread;
}

thread_context *picket_thread_enter(void) {
    thread_context *const thread = own_context();
    return LIKELY(thread != NULL) ? thread : enter_without_context();
}

void picket_thread_leave(thread_context *thread) {
    if (UNLIKELY(picket_thread_word == THREAD_ENDED) && thread != NULL) {
        picket_instance_detach(thread);
    }
}

void picket_threads_set_up(void) {
    has_end_key = pthread_key_create(&end_key, end_thread) == 0;
}

/* glibc's fork locks its list of streams after the handlers have run. A thread that holds that lock
 * may be allocating, so it must be taken before the heap's locks. It is recursive. */
void _IO_list_lock(void) __attribute__((weak));
void _IO_list_unlock(void) __attribute__((weak));
void _IO_list_resetlock(void) __attribute__((weak));

static void call_if_linked(void (*function)(void)) {
    if (function != NULL) {
        function();
    }
}

static void before_fork(void) {
    call_if_linked(_IO_list_lock);
    picket_instance_freeze(picket_process_heap());
}

static void after_fork_in_parent(void) {
    picket_instance_thaw(picket_process_heap());
    call_if_linked(_IO_list_unlock);
}

static void after_fork_in_child(void) {
    instance *const heap = picket_process_heap();
    /* A child inherits no robust mutex. */
    for (thread_context *thread = LOAD(heap->threads); thread != NULL; thread = thread->next) {
        thread->is_held = false;
    }
    picket_instance_forget_others(heap, own_context());
    picket_instance_thaw(heap);
    call_if_linked(_IO_list_resetlock);
}

/* As early as can be: handlers that are registered later take their locks before the heap's. */
void picket_threads_handle_forks(void) {
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
