#include "script/mutate.h"

#include "script/mutator.h"

/* A walk follows each step, so the cost of a script grows with the square of its length. */
enum { LONGEST = 160, MAX_REGION = 1 << 20 };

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
    } else if ((op->kind <= SCRIPT_FREE_SIZED || op->kind == SCRIPT_RACE) && op->offset == 0) {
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
        const script_kind kind = has_blocks ? mutator_some_kind(m) : SCRIPT_ALLOC;
        /* A walk in steps must cope with whatever happens between two of them. */
        const bool cuts_into_walk = chance(m, kind >= SCRIPT_OVERFLOW ? 15 : 1);
        if (cuts_into_walk) {
            insert(m, (script_op){.kind = SCRIPT_CHECK, .size = 1 + below(m, 100)});
        }
        insert(m, mutator_some_op(m, kind));
        if (cuts_into_walk) {
            insert(m, mutator_some_op(m, SCRIPT_CHECK));
        }
    }
}

/* A row of blocks, a row of frees, or churn: what fills a slab, a list or the quarantine. */
static void insert_row(mutator *m) {
    const uint64_t shape = below(m, 4);
    script_op op = mutator_some_op(m, SCRIPT_ALLOC);
    for (uint64_t count = 2 + scaled(m, 32); count > 0; count--) {
        if (shape == 0) {
            insert(m, mutator_some_op(m, SCRIPT_FREE));
            continue;
        }
        op.size = shape == 1 ? below(m, 120) : op.size;
        op.id = shape == 2 ? op.id : mutator_unused_id(m);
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
        *op = mutator_some_op(m, op->kind);
    } else if (roll == 1 && op->kind <= SCRIPT_REALLOC) {
        op->size += (below(m, 9) - 4) * (chance(m, 50) ? 1 : 8);
    } else if (roll == 2) {
        script_op *const other = &m->list->ops[below(m, m->list->count)];
        const script_op moved = *other;
        *other = *op;
        *op = moved;
    } else {
        mutator_choose_operands(m, op);
    }
}

static void change_setting(mutator *m) {
    script_setting setting = SCRIPT_SET_REGION;
    do {
        setting = (script_setting)below(m, SCRIPT_SETTING_COUNT);
    } while ((m->target->settings >> setting & 1) == 0);
    uint64_t *const value = &m->list->header.settings[setting];
    *value = *value != 0 && setting != SCRIPT_SET_REGION && chance(m, 50)
                 ? 0
                 : mutator_some_value(m, setting);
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
        list->header.settings[each] = set ? mutator_some_value(m, each) : 0;
    }
    /* Most users have the default options and a heap that is well in use, with paths of its own. */
    if ((m->target->settings >> SCRIPT_SET_LISTS & 1) != 0 && chance(m, 15)) {
        const uint64_t region = (chance(m, 25) ? 1 << 20 : 16 << 10) + scaled(m, 48 << 10);
        list->header = (script_header){list->header.target, {region}};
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
