/* The words for faults. */
#include "picket/fault.h"

#include "core/text.h"

typedef struct wording {
    const char *name;
    const char *meaning;
} wording;

static const wording statuses[] = {
    [PICKET_OK] = {"ok", "nothing is wrong"},
    [PICKET_OVERFLOW] = {"overflow", "something wrote past the end of the block"},
    [PICKET_UNDERFLOW] = {"underflow", "something wrote before the start of the block"},
    [PICKET_DOUBLE_FREE] = {"double free", "the block was already freed"},
    [PICKET_INVALID_POINTER] = {"invalid pointer", "this is not a block that the heap returned"},
    [PICKET_WRITE_AFTER_FREE] = {"write after free", "something wrote to freed memory"},
    [PICKET_WRONG_SIZE] = {"wrong size", "the block was requested with another size or alignment"},
    [PICKET_CORRUPT] = {"corrupt heap", "a wild write, or a bug in the allocator"},
    [PICKET_BAD_ARGUMENT] = {"bad argument", "the call was refused"},
};

static const wording calls[] = {
    [PICKET_CALL_ALLOC] = {"alloc", ""}, [PICKET_CALL_REALLOC] = {"realloc", ""},
    [PICKET_CALL_FREE] = {"free", ""},   [PICKET_CALL_SIZE] = {"size query", ""},
    [PICKET_CALL_CHECK] = {"check", ""}, [PICKET_CALL_ITERATE] = {"iteration", ""},
    [PICKET_CALL_TRIM] = {"trim", ""},
};

static const wording rules[] = {
    [PICKET_RULE_NONE] = {"none", ""},
    [PICKET_RULE_CANARY] = {"canary", "the bytes around a live block keep their pattern"},
    [PICKET_RULE_WIPED] = {"wiped", "freed memory stays zero"},
    [PICKET_RULE_COUNTERS] = {"counters", "the counters equal the sums over the blocks"},
    [PICKET_RULE_CONTROL] = {"control", "the control block matches its seal"},
    [PICKET_RULE_TAG] = {"tag", "each header carries the tag of its fields and place"},
    [PICKET_RULE_TILING] = {"tiling", "blocks fill the region, with no gap or overlap"},
    [PICKET_RULE_FOOTER] = {"footer", "a free block ends with its size"},
    [PICKET_RULE_NEIGHBOUR_BIT] = {"neighbour-bit", "a header knows if the block before is free"},
    [PICKET_RULE_COALESCED] = {"coalesced", "no two free blocks touch"},
    [PICKET_RULE_LINK] = {"link", "list links are in bounds, mutual and lead to freed blocks"},
    [PICKET_RULE_RIGHT_LIST] = {"right-list", "a freed block is on the list for its size"},
    [PICKET_RULE_LISTED] = {"listed", "every freed block is on exactly one list"},
    [PICKET_RULE_ORDER] = {"order", "address-ordered lists ascend"},
    [PICKET_RULE_BITMAP] = {"bitmap", "the bitmaps mark just the lists that have blocks"},
    [PICKET_RULE_QUARANTINE] = {"quarantine", "held blocks match their queues and caps"},
    [PICKET_RULE_PAGE_MAP] = {"page-map", "each unit is idle or leads to the slab that covers it"},
    [PICKET_RULE_STATE] = {"state", "each slot's state word is valid and agrees with its slab"},
    [PICKET_RULE_QUEUE] = {"queue", "each queued slot is in its thread's queue, and only there"},
    [PICKET_RULE_OWNER] = {"owner", "a slab is on its owner's lists just when it has work to do"},
    [PICKET_RULE_RANGE] = {"range", "each large block lies in its range and is found by address"},
};

#define WORDING_OF(table, index) wording_at(table, sizeof(table) / sizeof(wording), (size_t)(index))

static const wording *wording_at(const wording *table, size_t count, size_t index) {
    static const wording unknown = {"unknown", "unknown"};
    return index < count ? &table[index] : &unknown;
}

const char *picket_status_name(picket_status status) {
    return WORDING_OF(statuses, status)->name;
}

const char *picket_call_name(picket_call call) {
    return WORDING_OF(calls, call)->name;
}

const char *picket_rule_name(picket_rule rule) {
    return WORDING_OF(rules, rule)->name;
}

size_t picket_fault_format(const picket_fault *fault, char *text, size_t capacity) {
    text_buffer line = {text, capacity, 0};
    picket_text_add(&line, picket_status_name(fault->kind));
    picket_text_add(&line, " found by ");
    picket_text_add(&line, picket_call_name(fault->call));
    picket_text_add(&line, " at 0x");
    picket_text_add_number(&line, (uintptr_t)fault->block, 16);
    if (fault->size != PICKET_SIZE_UNKNOWN) {
        picket_text_add(&line, ", size ");
        picket_text_add_number(&line, fault->size, 10);
    }
    if (fault->rule != PICKET_RULE_NONE) {
        const uintptr_t offset = (uintptr_t)fault->offset;
        picket_text_add(&line, fault->offset < 0 ? ", offset -" : ", offset ");
        picket_text_add_number(&line, fault->offset < 0 ? 0 - offset : offset, 10);
    }
    picket_text_add(&line, ": ");
    picket_text_add(&line, WORDING_OF(statuses, fault->kind)->meaning);
    if (fault->rule != PICKET_RULE_NONE) {
        picket_text_add(&line, " (broken rule '");
        picket_text_add(&line, picket_rule_name(fault->rule));
        picket_text_add(&line, "': ");
        picket_text_add(&line, WORDING_OF(rules, fault->rule)->meaning);
        picket_text_add(&line, ")");
    }
    return line.length;
}
