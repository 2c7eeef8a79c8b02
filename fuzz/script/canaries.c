/* What both engines promise of a canary's value. */
#include "script/run.h"

enum { TOP_BIT = 0x80, WORD = 8, PART = 3, ENOUGH_BLOCKS = 8 };

void run_judge_canary(script_run *run, const model_block *block) {
    uint8_t byte = TOP_BIT;
    script_run_peek(run, (const void *)(block->address + block->size), &byte);
    if (byte < TOP_BIT) {
        run_fail(run, SCRIPT_RULE_CONTRACT, block->address, (ptrdiff_t)block->size,
                 "a canary's first byte has its top bit set", "it is 0x%llx", (script_llu)byte);
    }
}

/* Three bytes of a whole word of canary, or 0 if the block has no such word. */
static uint32_t part_of_canary(const script_run *run, const model_block *block, size_t first) {
    const uintptr_t canary = block->address + block->size;
    if (!block->live || canary % WORD != 0 || run_promised_after(run, block) < WORD ||
        !run_can_touch(run, canary, WORD)) {
        return 0;
    }
    uint32_t part = 1;
    for (size_t i = first; i < first + PART; i++) {
        part = part << 8 | script_region_peek((const void *)(canary + i));
    }
    return part;
}

/* Even evenly spaced, eight blocks agree in three bytes under only one key in millions. */
void run_judge_canaries_vary(script_run *run) {
    for (size_t first = 0; first < WORD; first += WORD - PART) {
        uint32_t common = 0;
        size_t count = 0;
        const model_block *block = run->blocks.first;
        for (; block != NULL; block = block->next) {
            const uint32_t part = part_of_canary(run, block, first);
            if (part != 0 && count++ > 0 && part != common) {
                break;
            }
            common = part != 0 ? part : common;
        }
        if (block == NULL && count >= ENOUGH_BLOCKS) {
            run_fail(run, SCRIPT_RULE_CONTRACT, 0, 0, "canaries are keyed by the address",
                     "%zu blocks agree in bytes %zu to %zu", count, first, first + PART - 1);
        }
    }
}
