#include "script/script.h"

#include "picket/heap.h"
#include "script/array.h"

#define SIZE(label)                                                                                \
    { .name = (label), .max = UINT64_MAX }
#define EXTRA(label)                                                                               \
    { .name = (label), .is_extra = true, .max = UINT64_MAX }
#define OPTIONAL_SIZE(label, value)                                                                \
    { .name = (label), .optional = true, .fallback = (value), .max = UINT64_MAX }
#define OPTIONAL_EXTRA(label, value, most)                                                         \
    { .name = (label), .is_extra = true, .optional = true, .fallback = (value), .max = (most) }
#define MASK OPTIONAL_EXTRA("mask", 0xFF, 0xFF)

const script_kind_info script_kinds[SCRIPT_KIND_COUNT] = {
    [SCRIPT_ALLOC] = {"alloc", SCRIPT_TAKES_ID, {SIZE("size")}},
    [SCRIPT_CALLOC] = {"calloc", SCRIPT_TAKES_ID, {EXTRA("count"), SIZE("size")}},
    [SCRIPT_ALIGNED] = {"aligned", SCRIPT_TAKES_ID, {SIZE("size"), EXTRA("alignment")}},
    [SCRIPT_REALLOC] = {"realloc", SCRIPT_TAKES_POINTER, {SIZE("size")}},
    [SCRIPT_FREE] = {"free", SCRIPT_TAKES_POINTER, {{0}}},
    [SCRIPT_FREE_SIZED] = {"free_sized",
                           SCRIPT_TAKES_POINTER,
                           {OPTIONAL_SIZE("size", SCRIPT_OWN_SIZE),
                            OPTIONAL_EXTRA("alignment", 0, UINT64_MAX)}},
    [SCRIPT_SIZE] = {"size", SCRIPT_TAKES_POINTER, {{0}}},
    [SCRIPT_LARGEST] = {"largest", SCRIPT_TAKES_ID, {{0}}},
    [SCRIPT_EXTEND] = {"extend", SCRIPT_TAKES_NOTHING, {SIZE("size")}},
    [SCRIPT_FAIL] = {"fail",
                     SCRIPT_TAKES_NOTHING,
                     {OPTIONAL_SIZE("count", 1), OPTIONAL_EXTRA("delay", 0, UINT64_MAX)}},
    [SCRIPT_ITERATE] = {"iterate", SCRIPT_TAKES_NOTHING, {OPTIONAL_SIZE("count", 0)}},
    [SCRIPT_CHECK] = {"check", SCRIPT_TAKES_NOTHING, {OPTIONAL_SIZE("budget", 0)}},
    [SCRIPT_TRIM] = {"trim", SCRIPT_TAKES_NOTHING, {{0}}},
    [SCRIPT_EXIT] = {"exit", SCRIPT_TAKES_NOTHING, {{0}}},
    [SCRIPT_BURST] = {"burst",
                      SCRIPT_TAKES_NOTHING,
                      {{.name = "count", .is_extra = true, .max = 4095}, SIZE("size")}},
    [SCRIPT_FORK] = {"fork", SCRIPT_TAKES_NOTHING, {OPTIONAL_SIZE("size", 0)}},
    [SCRIPT_RACE] = {"race", SCRIPT_TAKES_ID, {{0}}},
    [SCRIPT_MAPPINGS] = {"mappings", SCRIPT_TAKES_NOTHING, {{.name = "count", .max = UINT32_MAX}}},
    [SCRIPT_FORGE] = {"forge", SCRIPT_TAKES_ID, {{0}}},
    [SCRIPT_SABOTAGE] = {"sabotage",
                         SCRIPT_TAKES_NOTHING,
                         {{.name = "call", .max = 0xFF}, OPTIONAL_EXTRA("moment", 0, 0xFF)}},
    [SCRIPT_ANOTHER] = {"another", SCRIPT_TAKES_NOTHING, {SIZE("size"), EXTRA("limit")}},
    [SCRIPT_OVERFLOW] = {"overflow", SCRIPT_TAKES_ID, {MASK}},
    [SCRIPT_UNDERFLOW] = {"underflow", SCRIPT_TAKES_ID, {MASK}},
    [SCRIPT_FLIP] = {"flip", SCRIPT_TAKES_POINTER, {MASK}},
    [SCRIPT_WRITE] = {"write", SCRIPT_TAKES_POINTER, {OPTIONAL_EXTRA("byte", 'A', 0xFF)}},
    [SCRIPT_SCRIBBLE] = {"scribble",
                         SCRIPT_TAKES_POINTER,
                         {{.name = "length", .max = 0xFF}, OPTIONAL_EXTRA("key", 1, UINT64_MAX)}},
};

const script_setting_info script_settings[SCRIPT_SETTING_COUNT] = {
    [SCRIPT_SET_REGION] = {"region", UINT64_C(1) << 40, {0}},
    [SCRIPT_SET_SPARE] = {"spare", UINT64_C(1) << 40, {0}},
    [SCRIPT_SET_GROW] = {"grow", UINT32_MAX, {0}},
    [SCRIPT_SET_SKEW] = {"skew", 63, {0}},
    [SCRIPT_SET_SECRET] = {"secret", UINT64_MAX, {0}},
    [SCRIPT_SET_NO_WIPE] = {"wipe", 1, {"on", "off"}},
    [SCRIPT_SET_LISTS] = {"lists", 2 * PICKET_HEAP_MAX_LISTS, {0}},
    [SCRIPT_SET_ADDRESS_ORDER] = {"order", 1, {"lifo", "address"}},
    [SCRIPT_SET_NO_QUARANTINE] = {"quarantine", 1, {"on", "off"}},
    [SCRIPT_SET_QUARANTINE_BLOCKS] = {"quarantine_blocks", UINT32_MAX, {0}},
    [SCRIPT_SET_QUARANTINE_BYTES] = {"quarantine_bytes", UINT32_MAX, {0}},
    [SCRIPT_SET_LOCKS] = {"locks", 1, {"off", "on"}},
    [SCRIPT_SET_PAGE] = {"page", 64 << 10, {0}},
    [SCRIPT_SET_SMALL_LIMIT] = {"small_limit", (128 << 10) - 2, {0}},
    [SCRIPT_SET_SLAB_SLOTS] = {"slab_slots", UINT16_MAX, {0}},
    [SCRIPT_SET_QUEUE_SLOTS] = {"queue_slots", 256, {0}},
    [SCRIPT_SET_SEGMENT_UNITS] = {"segment_units", 64, {0}},
    [SCRIPT_SET_BUCKETS] = {"buckets", UINT16_MAX, {0}},
    [SCRIPT_SET_RECHECK_PERIOD] = {"recheck_period", UINT16_MAX, {0}},
    [SCRIPT_SET_KEPT_RANGES] = {"kept_ranges", UINT16_MAX, {0}},
    [SCRIPT_SET_IDLE_LIMIT] = {"idle_limit", UINT32_MAX, {0}},
    [SCRIPT_SET_MAPPING_BUDGET] = {"mapping_budget", UINT16_MAX, {0}},
    [SCRIPT_SET_HUGE_AFTER] = {"huge_after", UINT32_MAX, {0}},
    [SCRIPT_SET_MEMORY_LIMIT] = {"memory_limit", UINT64_C(1) << 40, {0}},
    [SCRIPT_SET_NO_LIGHT_GUARDS] = {"guards", 1, {"light", "protect"}},
    [SCRIPT_SET_NO_SIZE_CHECK] = {"size_check", 1, {"on", "off"}},
    [SCRIPT_SET_GUARD_EVERY] = {"guard_every", UINT32_MAX, {0}},
    [SCRIPT_SET_INTERFACE] = {"interface", 3, {"create", "map", "mem", "getmem"}},
    [SCRIPT_SET_WATCHED] = {"watched", 1, {"off", "on"}},
    [SCRIPT_SET_MAPPED_LIMIT] = {"mapped_limit", UINT64_C(1) << 40, {0}},
    [SCRIPT_SET_LANES] = {"lanes", 64, {0}},
};

#define KIND(name) (UINT32_C(1) << SCRIPT_##name)
#define CALLS                                                                                      \
    (KIND(ALLOC) | KIND(CALLOC) | KIND(ALIGNED) | KIND(REALLOC) | KIND(FREE) | KIND(FREE_SIZED) |  \
     KIND(SIZE))
#define HEAP_CALLS (CALLS | KIND(LARGEST) | KIND(EXTEND) | KIND(FAIL) | KIND(ITERATE) | KIND(CHECK))
#define MALLOC_CALLS                                                                               \
    (CALLS | KIND(FAIL) | KIND(ITERATE) | KIND(CHECK) | KIND(TRIM) | KIND(EXIT) | KIND(FORK) |     \
     KIND(MAPPINGS))
#define TRIALS (KIND(FORGE) | KIND(ANOTHER))
#define FLIPS (KIND(OVERFLOW) | KIND(UNDERFLOW) | KIND(FLIP))
#define WRITES (FLIPS | KIND(WRITE))

#define SETTING(name) (UINT32_C(1) << SCRIPT_SET_##name)
#define HEAP_SETTINGS (((SETTING(LOCKS) << 1) - 1) | SETTING(INTERFACE) | SETTING(WATCHED))
#define MALLOC_SETTINGS                                                                            \
    (SETTING(SECRET) | SETTING(MAPPED_LIMIT) | SETTING(LANES) |                                    \
     ((SETTING(GUARD_EVERY) << 1) - SETTING(PAGE)))

enum { HEAP_BOUND = 128 << 10, MALLOC_BOUND = 16 << 20, CUSTOM_BOUND = 128 << 20 };

const script_target_info script_targets[SCRIPT_TARGET_COUNT] = {
    [SCRIPT_TARGET_HEAP] = {"heap", SCRIPT_MODE_MISUSE, false, HEAP_CALLS | WRITES | KIND(SCRIBBLE),
                            HEAP_SETTINGS, 0},
    [SCRIPT_TARGET_MALLOC] = {"malloc", SCRIPT_MODE_MISUSE, true,
                              MALLOC_CALLS | WRITES | KIND(RACE), MALLOC_SETTINGS, 0},
    [SCRIPT_TARGET_HEAP_OPS] = {"heap_ops", SCRIPT_MODE_VALID, false, HEAP_CALLS, HEAP_SETTINGS,
                                HEAP_BOUND},
    [SCRIPT_TARGET_HEAP_MISUSE] = {"heap_misuse", SCRIPT_MODE_MISUSE, false,
                                   HEAP_CALLS | WRITES | KIND(BURST), HEAP_SETTINGS, HEAP_BOUND},
    [SCRIPT_TARGET_HEAP_DAMAGE] = {"heap_damage", SCRIPT_MODE_DAMAGE, false,
                                   HEAP_CALLS | FLIPS | KIND(SCRIBBLE) | TRIALS | KIND(SABOTAGE),
                                   HEAP_SETTINGS & ~SETTING(INTERFACE), HEAP_BOUND},
    [SCRIPT_TARGET_MALLOC_OPS] = {"malloc_ops", SCRIPT_MODE_VALID, true, MALLOC_CALLS,
                                  MALLOC_SETTINGS, MALLOC_BOUND},
    [SCRIPT_TARGET_MALLOC_MISUSE] = {"malloc_misuse", SCRIPT_MODE_MISUSE, true,
                                     MALLOC_CALLS | WRITES | KIND(BURST) | KIND(RACE) | TRIALS,
                                     MALLOC_SETTINGS, MALLOC_BOUND},
    [SCRIPT_TARGET_CUSTOM] = {"custom", SCRIPT_MODE_MISUSE, false, CALLS | WRITES,
                              SETTING(REGION) | SETTING(SECRET) | SETTING(SKEW), CUSTOM_BOUND},
};

bool script_append(script *list, const script_op *op, const script_memory *memory) {
    if (list->count == list->capacity) {
        script_op *const ops = script_array_grow(list->ops, &list->capacity, sizeof *op, memory);
        if (ops == NULL) {
            return false;
        }
        list->ops = ops;
    }
    list->ops[list->count++] = *op;
    return true;
}

void script_release(script *list, const script_memory *memory) {
    script_array_release(list->ops, list->capacity, sizeof *list->ops, memory);
    *list = (script){0};
}
