#include "script/mutate.h"

#include "script/mix.h"

/* A walk follows each step, so the cost of a script grows with the square of its length. */
enum { IDS = 64, THREADS = 4, LONGEST = 160, MAX_REGION = 1 << 20 };

typedef struct mutator {
    script *list;
    const picket_subject *subject;
    const script_target_info *target;
    uint64_t random;
    bool favours_large;

    /* What the operations before `position` have done, if no request was refused. */
    size_t position;
    uint64_t live; /* a bit for each id */
    uint64_t freed;
    uint64_t sizes[IDS];
    script_id last_id;
    uint32_t thread;
} mutator;

static uint64_t any(mutator *m) {
    return script_mix(m->random++);
}

static uint64_t below(mutator *m, uint64_t bound) {
    return any(m) % bound;
}

static bool chance(mutator *m, unsigned percent) {
    return below(m, 100) < percent;
}

/* Each power of two up to the bound is as likely as the next. */
static uint64_t scaled(mutator *m, uint64_t bound) {
    const unsigned bits = 64 - (unsigned)__builtin_clzll(bound | 1);
    return below(m, (bound >> below(m, bits)) + 1);
}

static void follow(mutator *m, const script_op *op) {
    m->thread = op->thread;
    if (op->id >= IDS || script_kinds[op->kind].takes == SCRIPT_TAKES_NOTHING) {
        return;
    }
    const uint64_t bit = UINT64_C(1) << op->id;
    m->last_id = op->id;
    if (op->kind <= SCRIPT_REALLOC || op->kind == SCRIPT_LARGEST) {
        m->live |= bit;
        m->freed &= ~bit;
        m->sizes[op->id] = op->kind == SCRIPT_CALLOC ? op->size * op->extra : op->size;
    } else if (op->kind <= SCRIPT_FREE_SIZED && op->offset == 0) {
        m->freed |= m->live & bit;
        m->live &= ~bit;
    }
}

static void seek(mutator *m, size_t position) {
    m->live = m->freed = 0;
    for (m->position = 0; m->position < position; m->position++) {
        follow(m, &m->list->ops[m->position]);
    }
}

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

static script_id unused_id(mutator *m) {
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

static script_kind some_kind(mutator *m) {
    static const uint8_t weights[SCRIPT_KIND_COUNT] = {
        [SCRIPT_ALLOC] = 56, [SCRIPT_CALLOC] = 6,     [SCRIPT_ALIGNED] = 10, [SCRIPT_REALLOC] = 24,
        [SCRIPT_FREE] = 52,  [SCRIPT_FREE_SIZED] = 6, [SCRIPT_SIZE] = 2,     [SCRIPT_LARGEST] = 3,
        [SCRIPT_EXTEND] = 2, [SCRIPT_FAIL] = 2,       [SCRIPT_ITERATE] = 3,  [SCRIPT_CHECK] = 8,
        [SCRIPT_TRIM] = 4,   [SCRIPT_EXIT] = 4,       [SCRIPT_OVERFLOW] = 2, [SCRIPT_UNDERFLOW] = 2,
        [SCRIPT_FLIP] = 7,   [SCRIPT_WRITE] = 1,      [SCRIPT_SCRIBBLE] = 6,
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
        op->offset = chance(m, 85) ? -1 - (int32_t)below(m, 8) : size + (int32_t)below(m, 24);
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

static void choose_operands(mutator *m, script_op *op) {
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

static script_op some_op(mutator *m, script_kind kind) {
    script_op op = {.kind = kind};
    if (m->target->is_malloc) {
        op.thread = chance(m, 75) ? m->thread : (uint32_t)below(m, THREADS);
    }
    if (kind >= SCRIPT_FLIP) {
        aim_write(m, &op);
    } else if (kind >= SCRIPT_OVERFLOW) {
        op.id = id_among(m, m->live);
    } else if (script_kinds[kind].takes == SCRIPT_TAKES_POINTER) {
        aim_call(m, &op);
    } else if (script_kinds[kind].takes == SCRIPT_TAKES_ID) {
        op.id = unused_id(m);
    }
    choose_operands(m, &op);
    return op;
}

static void insert(mutator *m, script_op op) {
    script *const list = m->list;
    if (list->count < list->capacity && list->count < LONGEST) {
        script_op *const place = &list->ops[m->position++];
        __builtin_memmove(place + 1, place, (size_t)(list->ops + list->count - place) * sizeof op);
        list->count++;
        *place = op;
        follow(m, place);
    }
}

static void insert_random(mutator *m, uint64_t count) {
    while (count-- > 0) {
        const bool has_blocks = m->live != 0 || chance(m, 20);
        const script_kind kind = has_blocks ? some_kind(m) : SCRIPT_ALLOC;
        /* A walk in steps must cope with whatever happens between two of them. */
        const bool cuts_into_walk = chance(m, kind >= SCRIPT_OVERFLOW ? 15 : 1);
        if (cuts_into_walk) {
            insert(m, (script_op){.kind = SCRIPT_CHECK, .size = 1 + below(m, 100)});
        }
        insert(m, some_op(m, kind));
        if (cuts_into_walk) {
            insert(m, some_op(m, SCRIPT_CHECK));
        }
    }
}

/* A row of blocks, a row of frees, or churn: what fills a slab, a list or the quarantine. */
static void insert_row(mutator *m) {
    const uint64_t shape = below(m, 4);
    script_op op = some_op(m, SCRIPT_ALLOC);
    for (uint64_t count = 2 + scaled(m, 32); count > 0; count--) {
        if (shape == 0) {
            insert(m, some_op(m, SCRIPT_FREE));
            continue;
        }
        op.size = shape == 1 ? below(m, 120) : op.size;
        op.id = shape == 2 ? op.id : unused_id(m);
        insert(m, op);
        if (shape == 2) {
            insert(m, (script_op){.kind = SCRIPT_FREE, .id = op.id, .thread = op.thread});
        }
    }
}

static void erase(mutator *m) {
    script *const list = m->list;
    const size_t left = list->count - m->position;
    const size_t count = 1 + (size_t)scaled(m, left - 1);
    __builtin_memmove(&list->ops[m->position], &list->ops[m->position + count],
                      (left - count) * sizeof *list->ops);
    list->count -= count;
}

static void alter(mutator *m) {
    script_op *const op = &m->list->ops[m->position];
    const uint64_t roll = below(m, 4);
    if (roll == 0) {
        *op = some_op(m, op->kind);
    } else if (roll == 1 && op->kind <= SCRIPT_REALLOC) {
        op->size += (below(m, 9) - 4) * (chance(m, 50) ? 1 : 8);
    } else if (roll == 2) {
        script_op *const other = &m->list->ops[below(m, m->list->count)];
        const script_op moved = *other;
        *other = *op;
        *op = moved;
    } else {
        choose_operands(m, op);
    }
}

static uint64_t some_value(mutator *m, script_setting setting) {
    const uint64_t max = script_settings[setting].max;
    switch (setting) {
    case SCRIPT_SET_REGION:
        if (m->subject->engine == NULL) {
            return 1024 + scaled(m, 1 << 17);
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
    case SCRIPT_SET_MAPPING_BUDGET:
    case SCRIPT_SET_GUARD_EVERY:
        return 1 + scaled(m, 12);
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

static void change_setting(mutator *m) {
    script_setting setting = SCRIPT_SET_REGION;
    do {
        setting = (script_setting)below(m, SCRIPT_SETTING_COUNT);
    } while ((m->target->settings >> setting & 1) == 0);
    uint64_t *const value = &m->list->header.settings[setting];
    *value =
        *value != 0 && setting != SCRIPT_SET_REGION && chance(m, 50) ? 0 : some_value(m, setting);
}

/* Small limits bring rare paths near. The other settings mostly take paths away. */
static unsigned percent_set(script_setting setting) {
    if (setting == SCRIPT_SET_REGION) {
        return 100;
    }
    if (setting >= SCRIPT_SET_SLAB_SLOTS && setting <= SCRIPT_SET_KEPT_RANGES) {
        return 70;
    }
    if (setting == SCRIPT_SET_SMALL_LIMIT || setting == SCRIPT_SET_IDLE_LIMIT ||
        setting == SCRIPT_SET_LANES) {
        return 50;
    }
    return setting >= SCRIPT_SET_PAGE ? 15 : 25;
}

static void start_afresh(mutator *m) {
    script *const list = m->list;
    list->count = 0;
    seek(m, 0);
    for (script_setting each = 0; each < SCRIPT_SETTING_COUNT; each++) {
        const bool set = (m->target->settings >> each & 1) != 0 && chance(m, percent_set(each));
        list->header.settings[each] = set ? some_value(m, each) : 0;
    }
    /* Most users have the default options and a heap that is well in use, with paths of its own. */
    if ((m->target->settings >> SCRIPT_SET_LISTS & 1) != 0 && chance(m, 15)) {
        list->header = (script_header){list->header.target, {(16 << 10) + scaled(m, 48 << 10)}};
        insert(m, (script_op){.kind = SCRIPT_ALLOC, .size = (8 << 10) + scaled(m, 4 << 10)});
        insert_row(m);
    }
    insert_random(m, 4 + below(m, 40));
}

static void change(mutator *m) {
    const size_t count = m->list->count;
    const uint64_t roll = below(m, 100);
    if (count == 0 || roll < 2) {
        start_afresh(m);
    } else if (roll < 12) {
        change_setting(m);
    } else if (roll < 55 && count < LONGEST) {
        seek(m, chance(m, 35) ? count : (size_t)below(m, count + 1));
        if (roll < 20) {
            insert_row(m);
        } else {
            insert_random(m, 1 + scaled(m, 12));
        }
    } else {
        seek(m, (size_t)below(m, count));
        if (roll < 75) {
            erase(m);
        } else {
            alter(m);
        }
    }
}

void script_mutate(script *list, const picket_subject *subject, uint64_t seed) {
    mutator m = {.list = list,
                 .subject = subject,
                 .target = &script_targets[list->header.target],
                 .random = script_mix(seed)};
    m.favours_large = chance(&m, 10);
    do {
        change(&m);
    } while (chance(&m, 30));
    script_tidy(list, subject);
}

void script_tidy(script *list, const picket_subject *subject) {
    const script_target_info *const target = &script_targets[list->header.target];
    uint64_t *const settings = list->header.settings;
    for (script_setting each = 0; each < SCRIPT_SETTING_COUNT; each++) {
        settings[each] = (target->settings >> each & 1) != 0 ? settings[each] : 0;
    }
    if (subject->engine == NULL && settings[SCRIPT_SET_REGION] - 1 >= MAX_REGION) {
        settings[SCRIPT_SET_REGION] = MAX_REGION;
    }
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        script_op op = list->ops[i];
        op.thread = target->is_malloc ? op.thread % THREADS : 0;
        if (script_carries_out(list->header.target, subject, op.kind)) {
            list->ops[kept++] = op;
        }
    }
    list->count = kept;
}
