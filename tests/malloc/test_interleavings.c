/* Moments between two threads that a stress test meets only by luck, made to happen every time. */
#include "malloc/internal.h"
#include "support/testing.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SIZE = 20, LARGE_BYTES = 200000, MOST_TURNS = 200, HOLD_MICROSECONDS = 50000 };

static size_t page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

static thread_context *attach_to_new(void) {
    const instance_config config = picket_instance_defaults(page_size());
    instance *heap = picket_instance_create(&config);
    assert_non_null(heap);
    return picket_instance_attach(heap);
}

/* The walker reads a block's state, then its canary, and on a mismatch both again. One of the two
 * pages is always protected, so the program gets a turn between any two of those reads. */
static struct {
    thread_context *thread;
    void *block;
    void *pages[2]; /* of the block, and of its state */
    void (*steps[2])(void);
    size_t turns;
} play;

static void take_turn(int signal_number) {
    if (play.turns == MOST_TURNS) {
        signal(signal_number, SIG_DFL); /* no page is protected, so this is a true crash */
        return;
    }
    const size_t side = play.turns++ % 2;
    mprotect(play.pages[side], page_size(), PROT_READ | PROT_WRITE);
    play.steps[side]();
    if (play.turns < MOST_TURNS) {
        mprotect(play.pages[!side], page_size(), PROT_NONE);
    }
}

static void *page_of(const void *address) {
    return (void *)((uintptr_t)address / page_size() * page_size());
}

static void walk_beside(void (*before_canary)(void), void (*before_state)(void)) {
    play.thread = attach_to_new();
    instance *const heap = play.thread->heap;
    play.block = picket_instance_alloc(play.thread, SIZE);
    play.pages[0] = page_of(play.block);
    play.pages[1] = page_of(view_at(heap, play.block)->states);
    play.steps[0] = before_canary;
    play.steps[1] = before_state;
    play.turns = 0;

    struct sigaction before;
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = take_turn}, &before);
    mprotect(play.pages[0], page_size(), PROT_NONE);
    const picket_status status = picket_instance_check(heap, false, NULL);
    mprotect(play.pages[play.turns % 2], page_size(), PROT_READ | PROT_WRITE);
    sigaction(SIGSEGV, &before, NULL);

    assert_int_equal(status, PICKET_OK);
    assert_true(play.turns >= 2);
    assert_int_equal(picket_instance_check(heap, true, NULL), PICKET_OK);
    picket_instance_destroy(heap);
}

static void free_block(void) {
    picket_instance_free(play.thread, play.block);
}

static void free_block_once(void) {
    if (play.turns == 1) {
        free_block();
    }
}

static void do_nothing(void) {}

static void get_block_back(void) {
    for (void *block; (block = picket_instance_alloc(play.thread, SIZE)) != play.block;) {
        picket_instance_free(play.thread, block);
    }
}

static void grow_block(void) {
    picket_instance_realloc(play.thread, play.block, SIZE + 1);
}

static void shrink_block(void) {
    picket_instance_realloc(play.thread, play.block, SIZE);
}

static void the_walker_passes_a_block_that_is_freed_under_it(void **state) {
    (void)state;
    walk_beside(free_block_once, do_nothing);
}

static void the_walker_passes_a_block_that_is_freed_and_comes_back(void **state) {
    (void)state;
    walk_beside(free_block, get_block_back);
}

static void the_walker_passes_a_block_that_grows_and_shrinks_back(void **state) {
    (void)state;
    walk_beside(grow_block, shrink_block);
}

static void *allocate_large(void *thread) {
    return picket_instance_alloc(thread, LARGE_BYTES);
}

static void a_thread_waits_for_a_lock_past_its_spinning(void **state) {
    (void)state;
    thread_context *const thread = attach_to_new();
    instance *const heap = thread->heap;
    pthread_t worker;
    picket_instance_freeze(heap);
    assert_int_equal(pthread_create(&worker, NULL, allocate_large, thread), 0);
    usleep(HOLD_MICROSECONDS);
    const size_t while_frozen = heap->large.live_count;
    picket_instance_thaw(heap);
    assert_int_equal(pthread_join(worker, NULL), 0);
    assert_int_equal(while_frozen, 0);
    assert_int_equal(heap->large.live_count, 1);
    picket_instance_destroy(heap);
}

static void *end_thread(void *thread) {
    picket_instance_detach(thread);
    return NULL;
}

static void slots_go_home_only_under_their_owners_lock(void **state) {
    (void)state;
    thread_context *const owner = attach_to_new();
    thread_context *const other = picket_instance_attach(owner->heap);
    const slab_set *const set = &owner->sets[class_for_request(SIZE)];
    picket_instance_free(other, picket_instance_alloc(owner, SIZE));
    picket_instance_free(other, picket_instance_alloc(owner, SIZE));
    const size_t room = set->room;
    pthread_t worker;
    pthread_mutex_lock(&owner->lock);
    assert_int_equal(pthread_create(&worker, NULL, end_thread, other), 0);
    usleep(HOLD_MICROSECONDS);
    const size_t while_locked = set->room;
    pthread_mutex_unlock(&owner->lock);
    assert_int_equal(pthread_join(worker, NULL), 0);
    assert_int_equal(while_locked, room);
    assert_int_equal(set->room, room + 1);
    picket_instance_destroy(owner->heap);
}

/* As when one thread's count is read before a refill, and its queue after. */
static void statistics_that_are_read_midway_never_go_below_zero(void **state) {
    (void)state;
    thread_context *const thread = attach_to_new();
    picket_instance_free(thread, picket_instance_alloc(thread, SIZE));
    _Atomic size_t *const counts[] = {&thread->taken_slots, &thread->taken_bytes};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        const size_t truth = atomic_exchange(counts[i], 0);
        const picket_malloc_statistics stats = picket_instance_statistics(thread->heap);
        assert_int_equal(stats.live_blocks, 0);
        assert_int_equal(stats.live_bytes, 0);
        *counts[i] = truth;
    }
    picket_instance_destroy(thread->heap);
}

static bool out_of_memory;

static void *map_unless_out(void *context, size_t length, size_t alignment, size_t lead) {
    return out_of_memory ? NULL : picket_system_pages.map(context, length, alignment, lead);
}

static bool refuse_guard(void *context, void *start, size_t length) {
    (void)context, (void)start, (void)length;
    return false;
}

/* Another thread may take the last of the memory, which looks at first like the last mapping. */
static void a_lack_of_memory_costs_one_block_its_guards_for_each_try(void **state) {
    (void)state;
    enum { BLOCKS = 8, TRIES = 2 };
    instance_config config = picket_instance_defaults(page_size());
    config.pages.map = map_unless_out;
    config.pages.guard = refuse_guard;
    instance *const heap = picket_instance_create(&config);
    thread_context *const thread = picket_instance_attach(heap);
    void *blocks[BLOCKS];
    for (size_t i = 0; i < BLOCKS; i++) {
        blocks[i] = allocate_large(thread);
    }
    out_of_memory = true;
    assert_null(allocate_large(thread));
    out_of_memory = false;
    size_t guarded = 0;
    for (size_t i = 0; i < BLOCKS; i++) {
        guarded += picket_range_find(&heap->large, blocks[i])->memory.back_guarded;
    }
    assert_int_equal(guarded, BLOCKS - TRIES);
    assert_true(picket_range_find(&heap->large, allocate_large(thread))->memory.back_guarded);
    picket_instance_destroy(heap);
}

static bool move_if_unlisted(void *heap, void *from, size_t length, void *to, size_t new_length) {
    assert_null(picket_range_find(&(*(instance **)heap)->large, from));
    return picket_system_pages.move(NULL, from, length, to, new_length);
}

/* Another thread may map the old address as soon as the pages have left it. */
static void a_range_leaves_the_table_before_its_pages_move(void **state) {
    (void)state;
    instance *heap = NULL;
    instance_config config = picket_instance_defaults(page_size());
    config.pages.move = move_if_unlisted;
    config.pages_context = (void *)&heap;
    heap = picket_instance_create(&config);
    thread_context *const thread = picket_instance_attach(heap);
    void *const block = allocate_large(thread);
    assert_ptr_not_equal(picket_instance_realloc(thread, block, (size_t)4 * LARGE_BYTES), block);
    picket_instance_destroy(heap);
}

/* Two frees that race can both be counted, so that the count says empty before the states do. */
static void a_slab_with_a_live_block_stays_whatever_its_count(void **state) {
    (void)state;
    thread_context *const thread = attach_to_new();
    instance *const heap = thread->heap;
    unsigned char *blocks[8];
    unsigned char *last = NULL;
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        blocks[i] = picket_instance_alloc(thread, SIZE);
        last = blocks[i] > last ? blocks[i] : last;
    }
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        picket_instance_free(thread, blocks[i] != last ? blocks[i] : NULL);
    }
    picket_instance_free(thread, allocate_large(thread));
    picket_instance_trim(thread);
    slab *const owned = &segment_of(heap, last)->slabs[view_at(heap, last)->first_unit];
    picket_slab_give(owned, 1, 0);
    assert_int_equal(owned->free_count, owned->carved_count);
    assert_int_equal(picket_instance_size(thread, last), SIZE);
    picket_instance_destroy(heap);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_walker_passes_a_block_that_is_freed_under_it),
        cmocka_unit_test(the_walker_passes_a_block_that_is_freed_and_comes_back),
        cmocka_unit_test(the_walker_passes_a_block_that_grows_and_shrinks_back),
        cmocka_unit_test(a_thread_waits_for_a_lock_past_its_spinning),
        cmocka_unit_test(slots_go_home_only_under_their_owners_lock),
        cmocka_unit_test(statistics_that_are_read_midway_never_go_below_zero),
        cmocka_unit_test(a_lack_of_memory_costs_one_block_its_guards_for_each_try),
        cmocka_unit_test(a_range_leaves_the_table_before_its_pages_move),
        cmocka_unit_test(a_slab_with_a_live_block_stays_whatever_its_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
