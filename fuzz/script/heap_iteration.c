/* What picket/heap.h promises of iteration, and of the lists that it shows. */
#include "script/heap_state.h"
#include "script/mix.h"

typedef struct visit {
    script_run *run;
    size_t limit;
    size_t count;
    uintptr_t next_header;
    const model_block *next_live;
    size_t blocks[PICKET_BLOCK_RETIRED + 1];
    size_t bytes[PICKET_BLOCK_RETIRED + 1];
    uint64_t one_way_links; /* each `next` of a free block is added, and each `prev` taken off */
    uint64_t unlinked;      /* the same for the list that each of the two says it is on */
    uint8_t has_end[2][PICKET_HEAP_MAX_LISTS / 8]; /* a bit for each free and each held list */
    picket_heap_block last_free;
} visit;

static const model_block *live_from(const model_block *block) {
    while (block != NULL && !block->live) {
        block = block->next;
    }
    return block;
}

/* Of a free block only: nothing says which held block a link comes from. */
static uint64_t place_on_list(const void *address, const picket_heap_block *member) {
    return address != NULL && member->state == PICKET_BLOCK_FREE
               ? script_mix((uintptr_t)address * PICKET_HEAP_MAX_LISTS + member->list)
               : 0;
}

static const char *flaw_in(const visit *progress, const picket_heap_block *block) {
    const model_block *const live = progress->next_live;
    const bool is_live = live != NULL && live->address == (uintptr_t)block->address;
    if ((uintptr_t)block->address != progress->next_header + HEAP_HEADER) {
        return "it does not follow the block before";
    }
    if (is_live != (block->state == PICKET_BLOCK_LIVE)) {
        return is_live ? "a live block is given as freed" : "a freed block is given as live";
    }
    if ((is_live && block->size != live->size) || block->span != span_taken(block->size)) {
        return "its size is wrong";
    }
    const void *const links[] = {block->next, block->prev};
    for (size_t i = 0; i < 2; i++) {
        const uintptr_t link = (uintptr_t)links[i];
        if (link != 0 && (is_live || link < progress->run->first_header || link % HEAP_UNIT != 0 ||
                          !region_holds(&progress->run->region, link, 1))) {
            return "it has a stray link";
        }
    }
    return NULL;
}

static const char *flaw_in_list(visit *progress, const picket_heap_block *block) {
    const picket_heap_options *const options = &((heap_state *)progress->run->state)->options;
    const bool is_held = block->state == PICKET_BLOCK_HELD;
    const bool is_last =
        progress->next_header + block->span == script_heap_end_of_blocks(progress->run);
    if (block->list >= (options->lists > 0 && !is_held ? options->lists : PICKET_HEAP_MAX_LISTS)) {
        return "its list does not exist";
    }
    /* The unused end of the region is on no list, and makes a block before it seem larger. */
    if (block->next == NULL && (is_held || !is_last)) {
        uint8_t *const ends = &progress->has_end[is_held][block->list / 8];
        if ((*ends >> block->list % 8 & 1) != 0) {
            return "it is the second to end its list";
        }
        *ends |= (uint8_t)(1U << block->list % 8);
    }
    progress->unlinked += place_on_list(block->next, block);
    if (is_held) {
        const model_block *const freed =
            model_at(&progress->run->blocks, (uintptr_t)block->address);
        const bool is_latest = freed != NULL && freed == progress->run->just_freed;
        return block->prev != NULL                       ? "a held block has a `prev`"
               : is_latest && block->size != freed->size ? "its size is not the one requested"
               : is_latest && block->next != NULL        ? "the block just freed is not the newest"
                                                         : NULL;
    }
    progress->unlinked -= block->prev != NULL ? place_on_list(block->address, block) : 0;
    const picket_heap_block before = progress->last_free;
    progress->last_free = *block;
    if (block->size != block->span - HEAP_HEADER) {
        return "its size is not the largest that fits";
    }
    if (options->address_order && block->next != NULL && block->next < block->address) {
        return "its list is out of order";
    }
    const bool is_misfiled =
        before.address != NULL && !is_last &&
        (before.span <= block->span ? before.list > block->list : before.list < block->list);
    return is_misfiled ? "lists do not go by size" : NULL;
}

static uint64_t link_digest(const void *from, const void *to) {
    return from != NULL && to != NULL ? script_mix(script_mix((uintptr_t)from) + (uintptr_t)to) : 0;
}

static bool visit_block(const picket_heap_block *block, void *context) {
    visit *const progress = context;
    if (run_is_intact(progress->run)) {
        const char *flaw = flaw_in(progress, block);
        if (flaw == NULL && block->state != PICKET_BLOCK_LIVE) {
            flaw = flaw_in_list(progress, block);
        }
        if (flaw != NULL) {
            run_fail(progress->run, SCRIPT_RULE_ITERATION, (uintptr_t)block->address, 0,
                     "iteration gives each block, in address order", "at block %zu, %s",
                     progress->count + 1, flaw);
            return false;
        }
        if (block->state == PICKET_BLOCK_LIVE) {
            progress->next_live = live_from(progress->next_live->next);
        }
        if (block->state == PICKET_BLOCK_FREE) {
            progress->one_way_links +=
                link_digest(block->address, block->next) - link_digest(block->prev, block->address);
        }
        progress->next_header += block->span;
        progress->blocks[block->state]++;
        progress->bytes[block->state] += block->span;
    }
    return ++progress->count != progress->limit;
}

void script_heap_iterate(script_run *run, size_t limit) {
    const heap_state *const state = run->state;
    visit progress = {.run = run,
                      .limit = limit,
                      .next_header = run->first_header,
                      .next_live = live_from(run->blocks.first)};
    const picket_status status = picket_heap_iterate(state->heap, visit_block, &progress);
    run_expect_equal(run, SCRIPT_RULE_CONTRACT, "the status of iteration", state->reported, status);
    if (limit == 0 && status == PICKET_OK && script_heap_has_broken_header(run)) {
        run_fail(run, SCRIPT_RULE_MISSED, 0, 0, "a damaged header ends iteration with a fault",
                 "it went through");
    }
    if (limit > 0 && progress.count >= limit) {
        run_expect_equal(run, SCRIPT_RULE_ITERATION, "blocks visited", limit, progress.count);
    } else if (run_is_intact(run) && !run->over) {
        const picket_heap_stats stats = picket_heap_get_stats(state->heap);
        run_expect_equal(run, SCRIPT_RULE_ITERATION, "bytes visited",
                         script_heap_end_of_blocks(run) - run->first_header,
                         progress.next_header - run->first_header);
        run_expect_equal(run, SCRIPT_RULE_ITERATION, "free lists with a link that is not mutual", 0,
                         (progress.one_way_links | progress.unlinked) != 0);
        run_statistic_is(run, "live_blocks", progress.blocks[PICKET_BLOCK_LIVE], stats.live_blocks);
        run_statistic_is(run, "used_bytes", progress.bytes[PICKET_BLOCK_LIVE], stats.used_bytes);
        run_statistic_is(run, "held_blocks", progress.blocks[PICKET_BLOCK_HELD], stats.held_blocks);
        run_statistic_is(run, "held_bytes", progress.bytes[PICKET_BLOCK_HELD], stats.held_bytes);
        run_statistic_is(run, "free_blocks", progress.blocks[PICKET_BLOCK_FREE], stats.free_blocks);
        run_statistic_is(run, "free_bytes", progress.bytes[PICKET_BLOCK_FREE], stats.free_bytes);
    }
}
