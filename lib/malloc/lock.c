/* Locks, and freezing the heap by taking them all. */
#include "malloc/internal.h"

/* Locks are held for microseconds, which is less than it costs to sleep. Each try waits longer. */
enum { SPINS = 50 };

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

bool picket_is_frozen_here(instance *heap) {
    const uintptr_t holder = LOAD(heap->frozen_by);
    return UNLIKELY(holder != 0) && holder == (uintptr_t)pthread_self();
}

bool picket_try_lock(instance *heap, pthread_mutex_t *lock) {
    return picket_is_frozen_here(heap) || pthread_mutex_trylock(lock) == 0;
}

void picket_lock(instance *heap, pthread_mutex_t *lock) {
    for (unsigned spin = 0; spin < SPINS; spin++) {
        if (picket_try_lock(heap, lock)) {
            return;
        }
        for (unsigned waited = 0; waited < spin; waited++) {
            relax();
        }
    }
    pthread_mutex_lock(lock);
}

void picket_unlock(instance *heap, pthread_mutex_t *lock) {
    if (!picket_is_frozen_here(heap)) {
        pthread_mutex_unlock(lock);
    }
}

static void for_inner_locks(instance *heap, int (*apply)(pthread_mutex_t *)) {
    for (thread_context *thread = LOAD(heap->threads); thread != NULL; thread = thread->next) {
        apply(&thread->lock);
    }
    apply(&heap->pool.lock);
    apply(&heap->large.lock);
    apply(&heap->records_lock);
}

void picket_instance_freeze(instance *heap) {
    if (!picket_is_frozen_here(heap)) {
        pthread_mutex_lock(&heap->registry_lock);
        for_inner_locks(heap, pthread_mutex_lock);
        STORE(heap->frozen_by, (uintptr_t)pthread_self());
    }
    heap->freeze_depth++;
}

void picket_instance_thaw(instance *heap) {
    if (--heap->freeze_depth == 0) {
        STORE(heap->frozen_by, 0);
        for_inner_locks(heap, pthread_mutex_unlock);
        pthread_mutex_unlock(&heap->registry_lock);
    }
}
