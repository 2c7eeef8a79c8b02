/* Chooses operations and settings that are likely to matter, given those that came before. */
#include "script/mutator.h"

/* Often the id just used or the one after, since their blocks tend to be neighbours. */
static script_id id_among(mutator *m, uint64_t set) {
    const script_id near = (m->last_id + IDS - 1 + (script_id)below(m, 3)) % IDS;
    if (set == 0 || ((set >> near & 1) != 0 && chance(m, 40))) {
        return near;
    }
    for (uint64_t skip = below(m, (uint64_t)__builtin_popcountll(set)); skip > 0; skip--) {
        set &= set - 1;
    }
    return (script_id)__builtin_ctzll(set);
}

script_id mutator_unused_id(mutator *m) {
    const uint64_t unused = ~(m->live | m->freed);
    return unused != 0 ? (script_id)__builtin_ctzll(unused) : id_among(m, ~m->live);
}

/* A large block whose canary lies at the edge of a page. */
static uint64_t near_page_edge(mutator *m) {
    const uint64_t *const settings = m->list->header.settings;
    const uint64_t page = settings[SCRIPT_SET_PAGE] > 4096 ? settings[SCRIPT_SET_PAGE] : 4096;
    const uint64_t small =
        settings[SCRIPT_SET_SMALL_LIMIT] > 0 ? settings[SCRIPT_SET_SMALL_LIMIT] : 1 << 17;
    return (small / page + 1) * (1 + below(m, 8)) * page + 1 - scaled(m, 10);
}

static uint64_t some_size(mutator *m) {
    if (m->target->is_malloc && chance(m, m->favours_large ? 90 : 2)) {
        return near_page_edge(m);
    }
    const uint64_t region = m->list->header.settings[SCRIPT_SET_REGION];
    const uint64_t roll = below(m, 100);
    if (roll < 40) {
        return below(m, 73);
    }
    if (roll < 65 && (m->live | m->freed) != 0) {
        const uint64_t like = m->sizes[id_among(m, m->live | m->freed)];
        return chance(m, 60) || like < 32 ? like : like + 8 * below(m, 9) - 32;
    }
    if (roll < 80) {
        return below(m, 600);
    }
    if (roll < 90) {
        return scaled(m, region > 0 && region < 1 << 18 ? region
                         : m->target->is_malloc         ? 1 << 18
                                                        : 1 << 14);
    }
    if (roll < 96) {
        return (UINT64_C(16) << below(m, m->target->is_malloc ? 14 : 9)) - below(m, 18) + 1;
    }
    return roll < 98 ? UINT64_MAX - scaled(m, 8192)
                     : (UINT64_C(1) << (28 + below(m, 36))) + below(m, 64) - 48;
}

script_kind mutator_some_kind(mutator *m) {
    static const uint8_t weights[SCRIPT_KIND_COUNT] = {
        [SCRIPT_ALLOC] = 56,    [SCRIPT_CALLOC] = 6,   [SCRIPT_ALIGNED] = 10,
        [SCRIPT_REALLOC] = 24,  [SCRIPT_FREE] = 52,    [SCRIPT_FREE_SIZED] = 6,
        [SCRIPT_SIZE] = 2,      [SCRIPT_LARGEST] = 3,  [SCRIPT_EXTEND] = 2,
        [SCRIPT_FAIL] = 2,      [SCRIPT_ITERATE] = 3,  [SCRIPT_CHECK] = 8,
        [SCRIPT_TRIM] = 4,      [SCRIPT_EXIT] = 4,     [SCRIPT_OVERFLOW] = 2,
        [SCRIPT_UNDERFLOW] = 2, [SCRIPT_FLIP] = 7,     [SCRIPT_WRITE] = 1,
        [SCRIPT_SCRIBBLE] = 6,  [SCRIPT_BURST] = 1,    [SCRIPT_FORK] = 1,
        [SCRIPT_RACE] = 1,      [SCRIPT_MAPPINGS] = 1, [SCRIPT_FORGE] = 1,
        [SCRIPT_SABOTAGE] = 1,  [SCRIPT_ANOTHER] = 1,
    };
    for (;;) {
        const script_kind kind = (script_kind)below(m, SCRIPT_KIND_COUNT);
        const bool favoured = kind >= SCRIPT_FLIP && m->target->mode == SCRIPT_MODE_DAMAGE;
        if (below(m, favoured ? 16 : 56) < weights[kind] &&
            script_carries_out(m->list->header.target, m->subject, kind)) {
            return kind;
        }
    }
}

static void aim_call(mutator *m, script_op *op) {
    op->id = id_among(m, m->live);
    if (m->target->mode != SCRIPT_MODE_MISUSE || chance(m, 88)) {
        return;
    }
    const uint64_t roll = below(m, 10);
    op->id = roll < 6 ? id_among(m, m->freed)
             : roll < 8
                 ? op->id
                 : SCRIPT_ID_NULL + (script_id)below(m, SCRIPT_ID_UNMAPPED - SCRIPT_ID_NULL + 1);
    if (roll >= 5 && roll < 9) {
        op->offset = ((int32_t)scaled(m, 64) - 2) * (chance(m, 75) ? 16 : 1);
    }
}

static void aim_write(mutator *m, script_op *op) {
    const bool anywhere = m->target->mode == SCRIPT_MODE_DAMAGE;
    if (anywhere && chance(m, 45)) {
        op->id = SCRIPT_ID_REGION;
        op->offset = (int32_t)below(m, chance(m, 50) ? 200 : 1000);
        return;
    }
    op->id = id_among(m, chance(m, 70) && m->freed != 0 ? m->freed : m->live);
    const int32_t size = (int32_t)(m->sizes[op->id] % (1 << 20));
    const uint64_t roll = below(m, 10);
    if (roll < 3 || (m->live >> op->id & 1) != 0) {
        op->offset = chance(m, 65) ? -1 - (int32_t)below(m, 8) : size + (int32_t)scaled(m, 24);
    } else if (roll < 5) {
        op->offset = (int32_t)below(m, 8);
    } else if (roll < 7) {
        op->offset = size - 1 - (int32_t)below(m, 8) + (anywhere ? (int32_t)below(m, 16) : 0);
    } else {
        op->offset = (int32_t)below(m, (uint64_t)size + 1);
    }
}

static uint64_t some_mask(mutator *m) {
    return chance(m, 60) ? UINT64_C(1) << below(m, 8) : 1 + below(m, 255);
}

static uint64_t some_alignment(mutator *m) {
    return chance(m, 94)   ? UINT64_C(1) << below(m, chance(m, 80)          ? 10
                                                     : m->target->is_malloc ? 24
                                                                            : 14)
           : chance(m, 50) ? UINT64_C(1) << below(m, 64)
                           : below(m, 100);
}

/* Where most limits lie. */
static uint64_t near_power(mutator *m) {
    const uint64_t power = chance(m, 25) ? UINT64_C(1) << 32 : UINT64_C(1) << below(m, 20);
    return power + 2 - (chance(m, 80) ? below(m, 5) : scaled(m, 8192));
}

void mutator_choose_operands(mutator *m, script_op *op) {
    switch (op->kind) {
    case SCRIPT_CALLOC:
        op->extra = chance(m, 90) ? below(m, 5) : (UINT64_C(1) << below(m, 64)) + below(m, 2);
        op->size =
            op->extra > 4 && chance(m, 50) ? UINT64_MAX / op->extra + below(m, 3) : some_size(m);
        break;
    case SCRIPT_ALIGNED:
        op->extra = some_alignment(m);
        op->size = some_size(m);
        break;
    case SCRIPT_ALLOC:
    case SCRIPT_REALLOC:
    case SCRIPT_EXTEND:
    case SCRIPT_FORK:
        op->size = some_size(m);
        break;
    case SCRIPT_FREE_SIZED: {
        const bool lies = m->target->mode == SCRIPT_MODE_MISUSE && chance(m, 40);
        op->size = lies ? m->sizes[op->id % IDS] + below(m, 33) - 16 : SCRIPT_OWN_SIZE;
        op->extra = m->target->is_malloc && chance(m, 30) ? some_alignment(m) : 0;
        break;
    }
    case SCRIPT_FAIL:
        op->size = 1 + scaled(m, 8);
        op->extra = scaled(m, 6);
        break;
    case SCRIPT_BURST:
        op->size = some_size(m);
        op->extra = 8 + scaled(m, 600);
        break;
    case SCRIPT_SABOTAGE:
        op->size = below(m, 16);
        op->extra = below(m, 16);
        break;
    case SCRIPT_ANOTHER:
        op->size = near_power(m);
        op->extra = m->target->is_malloc ? below(m, 16) : near_power(m);
        break;
    case SCRIPT_MAPPINGS:
    case SCRIPT_ITERATE:
    case SCRIPT_CHECK:
        op->size = scaled(m, 40);
        break;
    case SCRIPT_SCRIBBLE:
        op->size = 1 + scaled(m, 64);
        op->extra = scaled(m, 180);
        break;
    default:
        op->extra = op->kind >= SCRIPT_OVERFLOW ? some_mask(m) : 0;
    }
}

script_op mutator_some_op(mutator *m, script_kind kind) {
    script_op op = {.kind = kind};
    if (m->target->is_malloc) {
        op.thread = chance(m, 75) ? m->thread : (uint32_t)below(m, THREADS);
    }
    if (kind >= SCRIPT_FLIP) {
        aim_write(m, &op);
    } else if (kind >= SCRIPT_OVERFLOW || kind == SCRIPT_RACE) {
        op.id = id_among(m, m->live);
    } else if (kind == SCRIPT_FORGE) {
        op.id = id_among(m, m->target->is_malloc ? m->live : m->live | m->freed);
    } else if (script_kinds[kind].takes == SCRIPT_TAKES_POINTER) {
        aim_call(m, &op);
    } else if (script_kinds[kind].takes == SCRIPT_TAKES_ID) {
        op.id = mutator_unused_id(m);
    }
    mutator_choose_operands(m, &op);
    return op;
}

uint64_t mutator_some_value(mutator *m, script_setting setting) {
    const uint64_t max = script_settings[setting].max;
    switch (setting) {
    case SCRIPT_SET_REGION:
        if (m->subject->engine == NULL) {
            return 1024 + scaled(m, 1 << 17);
        }
        if (chance(m, 4)) {
            return SCRIPT_ROOMY_LEAST + scaled(m, SCRIPT_ROOMY_MOST - SCRIPT_ROOMY_LEAST);
        }
        return chance(m, 10) ? below(m, 300) : 256 + below(m, UINT64_C(512) << below(m, 7));
    case SCRIPT_SET_SPARE:
        return scaled(m, 1 << 15);
    case SCRIPT_SET_GROW:
    case SCRIPT_SET_QUARANTINE_BYTES:
        return scaled(m, 4096);
    case SCRIPT_SET_LISTS:
        return chance(m, 50) ? 1 + below(m, 4) : scaled(m, 420);
    case SCRIPT_SET_QUARANTINE_BLOCKS:
    case SCRIPT_SET_SLAB_SLOTS:
    case SCRIPT_SET_QUEUE_SLOTS:
    case SCRIPT_SET_SEGMENT_UNITS:
    case SCRIPT_SET_BUCKETS:
    case SCRIPT_SET_RECHECK_PERIOD:
    case SCRIPT_SET_KEPT_RANGES:
    case SCRIPT_SET_GUARD_EVERY:
        return 1 + scaled(m, 12);
    case SCRIPT_SET_MAPPING_BUDGET:
        return 1 + scaled(m, 80);
    case SCRIPT_SET_INTERFACE:
        return chance(m, 40) ? below(m, max + 1) : 0;
    case SCRIPT_SET_MAPPED_LIMIT:
        return (256 << 10) + scaled(m, 1 << 22);
    case SCRIPT_SET_LANES:
        return UINT64_C(16) << below(m, 2);
    case SCRIPT_SET_PAGE:
        return UINT64_C(4096) << 2 * below(m, 3);
    case SCRIPT_SET_SMALL_LIMIT:
        return 100 + scaled(m, 1 << 16);
    case SCRIPT_SET_IDLE_LIMIT:
    case SCRIPT_SET_HUGE_AFTER:
        return 1 + scaled(m, 1 << 19);
    case SCRIPT_SET_MEMORY_LIMIT:
        return (1 + scaled(m, 32)) << 16;
    default:
        return max == 1 ? 1 : scaled(m, max < 190 ? max : 190);
    }
}
