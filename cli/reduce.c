#include "reduce.h"

#include <string.h>

#include "input.h"
#include "script/id_map.h"
#include "terminal.h"

/* Passes that try pairs of operations wait until a script is this short. */
enum { SHORT_SCRIPT = 40 };

typedef struct search {
    script best;
    script candidate;
    reduce_judge *judge;
    void *context;
    double deadline;
    size_t gains;
} search;

void copy_script(script *to, const script *from) {
    to->header = from->header;
    to->count = 0;
    for (size_t i = 0; i < from->count; i++) {
        append_op(to, &from->ops[i]);
    }
}

static bool has_time(const search *s) {
    return seconds_now() < s->deadline;
}

static script *edit(search *s) {
    copy_script(&s->candidate, &s->best);
    return &s->candidate;
}

/* Keeps the edited script if it still fails. Every edit makes a script simpler, so this ends. */
static bool keep(search *s) {
    if (!has_time(s) || !s->judge(&s->candidate, s->context)) {
        return false;
    }
    const script beaten = s->best;
    s->best = s->candidate;
    s->candidate = beaten;
    s->gains++;
    return true;
}

static void cut(script *list, size_t start, size_t length) {
    length = length < list->count - start ? length : list->count - start;
    list->count -= length;
    memmove(list->ops + start, list->ops + start + length,
            (list->count - start) * sizeof(script_op));
}

static bool has_id(const script_op *op) {
    return script_kinds[op->kind].takes != SCRIPT_TAKES_NOTHING && op->id <= SCRIPT_ID_MAX;
}

script_id renumber_ids(script *list, bool per_block) {
    id_map names = {0};
    script_id highest = 0;
    for (script_op *op = list->ops; op != NULL && op < list->ops + list->count; op++) {
        if (!has_id(op)) {
            continue;
        }
        script_id name;
        if (!id_map_get(&names, op->id, &name) || (per_block && op_makes_block(op))) {
            name = ++highest;
            if (!id_map_put(&names, op->id, name, &script_hosted_memory)) {
                fail("out of memory");
            }
        }
        op->id = name;
    }
    id_map_release(&names, &script_hosted_memory);
    return highest;
}

/* Drops whole lives of blocks: in a long trace, a block's calls lie far apart. */
static void drop_blocks(search *s) {
    const size_t gains = s->gains;
    const script_id highest = renumber_ids(edit(s), true);
    if (!keep(s)) {
        return;
    }
    s->gains = gains; /* renaming alone is none */
    for (uint64_t span = highest; span > 0; span = span > 1 ? (span + 1) / 2 : 0) {
        for (uint64_t first = 1; first <= highest && has_time(s); first += span) {
            script *list = edit(s);
            size_t kept = 0;
            for (size_t i = 0; i < list->count; i++) {
                if (!has_id(&list->ops[i]) || list->ops[i].id - first >= span) {
                    list->ops[kept++] = list->ops[i];
                }
            }
            if (kept < list->count) {
                list->count = kept;
                keep(s);
            }
        }
    }
}

static void drop_runs(search *s) {
    for (size_t length = s->best.count; length > 0; length = length > 1 ? (length + 1) / 2 : 0) {
        for (size_t start = 0; start < s->best.count && has_time(s);) {
            cut(edit(s), start, length);
            start += keep(s) ? 0 : length;
        }
    }
}

typedef bool pair_edit(script *list, size_t first, size_t second);

static bool drop_both(script *list, size_t first, size_t second) {
    cut(list, second, 1);
    cut(list, first, 1);
    return true;
}

/* One block takes the other's size, or the room of both. */
static bool take_size(script *list, size_t first, size_t second) {
    list->ops[first].size = list->ops[second].size;
    const bool applies = list->ops[first].kind <= SCRIPT_REALLOC && //
                         list->ops[second].kind <= SCRIPT_REALLOC;
    cut(list, second, 1);
    return applies;
}

static bool add_sizes(script *list, size_t first, size_t second) {
    enum { HEADER_AND_SLACK = 16 };
    list->ops[second].size += list->ops[first].size + HEADER_AND_SLACK;
    return take_size(list, first, second);
}

/* The later block goes, and the calls on it are made on the earlier one. */
static bool share_block(script *list, size_t first, size_t second) {
    const script_id gone = list->ops[second].id;
    const bool applies = op_makes_block(&list->ops[first]) && op_makes_block(&list->ops[second]);
    for (size_t i = second; i < list->count; i++) {
        if (has_id(&list->ops[i]) && list->ops[i].id == gone) {
            list->ops[i].id = list->ops[first].id;
        }
    }
    cut(list, second, 1);
    return applies;
}

static void edit_pairs(search *s) {
    static pair_edit *const edits[] = {drop_both, take_size, add_sizes, share_block};
    for (size_t kind = 0; kind < COUNT_OF(edits) && s->best.count <= SHORT_SCRIPT; kind++) {
        for (size_t first = 0; first < s->best.count; first++) {
            for (size_t second = first + 1; second < s->best.count; second++) {
                if (edits[kind](edit(s), first, second)) {
                    keep(s);
                }
            }
        }
    }
}

/* The plainer operations that may stand for one, by `choice` from 0. False past the last. */
static bool make_plainer(script_op *op, unsigned choice) {
    const script_op was = *op;
    const script_op as_alloc = {was.size, 0, SCRIPT_ALLOC, was.id, 0, was.thread};
    const script_op as_free = {0, 0, SCRIPT_FREE, was.id, was.offset, was.thread};
    const bool resizes = was.kind == SCRIPT_REALLOC;
    if (choice == 0) {
        op->thread = 0;
    } else if (choice == 1) {
        op->offset = 0;
    } else if (choice == 2 && has_id(&was) && (op_makes_block(&was) || resizes)) {
        *op = as_alloc;
        op->size *= was.kind == SCRIPT_CALLOC ? was.extra : 1;
    } else if (choice == 3 && (resizes || was.kind == SCRIPT_FREE_SIZED)) {
        *op = as_free;
    }
    return choice <= 3;
}

static void simplify_ops(search *s) {
    for (size_t i = 0; i < s->best.count && has_time(s); i++) {
        for (unsigned choice = 0; i < s->best.count; choice++) {
            script_op op = s->best.ops[i];
            if (!make_plainer(&op, choice)) {
                break;
            }
            if (memcmp(&op, &s->best.ops[i], sizeof op) != 0) {
                edit(s)->ops[i] = op;
                keep(s);
            }
        }
    }
}

/* A number in a script: a setting, one operand, or every size of one value. */
typedef struct number {
    enum { SETTING, OPERAND, EQUAL_SIZES, OFFSET } is;
    size_t index;
    const script_operand *operand;
} number;

static uint64_t value_of(const script *list, number which) {
    if (which.is == SETTING) {
        return list->header.settings[which.index];
    }
    if (which.index >= list->count) {
        return 0;
    }
    const script_op *op = &list->ops[which.index];
    if (which.is == OFFSET) {
        return (uint64_t)(op->offset < 0 ? -(int64_t)op->offset : op->offset);
    }
    return script_operand_get(op, which.operand);
}

static bool try_value(search *s, number which, uint64_t value) {
    const uint64_t was = value_of(&s->best, which);
    if (value >= was) {
        return false;
    }
    script *list = edit(s);
    if (which.is == SETTING) {
        list->header.settings[which.index] = value;
    } else if (which.is == OFFSET) {
        int32_t *offset = &list->ops[which.index].offset;
        *offset = *offset < 0 ? -(int32_t)value : (int32_t)value;
    } else if (which.is == OPERAND) {
        script_operand_set(&list->ops[which.index], which.operand, value);
    } else {
        for (size_t i = 0; i < list->count; i++) {
            list->ops[i].size = list->ops[i].size == was ? value : list->ops[i].size;
        }
    }
    return keep(s);
}

/* Failure is seldom monotonic in a size. So this tries small values outright, and then subtracts
 * falling powers of two, which keeps the remainder by each size class for as long as it can. */
static void lower(search *s, number which) {
    for (unsigned bit = 0; bit <= 64; bit++) {
        if (try_value(s, which, bit == 0 ? 0 : UINT64_C(1) << (bit - 1))) {
            break;
        }
    }
    for (uint64_t step = UINT64_C(1) << 63; step > 0; step /= 2) {
        const uint64_t value = value_of(&s->best, which);
        if (step <= value) {
            try_value(s, which, value - step);
        }
    }
}

static void lower_operand(search *s, size_t index, const script_operand *operand) {
    const script_op op = s->best.ops[index];
    if (operand->optional && script_operand_get(&op, operand) == operand->fallback) {
        return; /* which the text form leaves out */
    }
    if (operand->optional) {
        script_operand_set(&edit(s)->ops[index], operand, operand->fallback);
        if (keep(s)) {
            return;
        }
    }
    /* No key is simpler than another. */
    if (op.kind != SCRIPT_SCRIBBLE || !operand->is_extra) {
        lower(s, (number){OPERAND, index, operand});
    }
}

static size_t count_of_size(const script *list, uint64_t size) {
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        count += list->ops[i].size == size;
    }
    return count;
}

static void lower_numbers(search *s) {
    static const script_operand size = {.name = "size"};
    for (size_t i = 0; i < s->best.count && has_time(s); i++) {
        const script_op op = s->best.ops[i];
        if (op.kind <= SCRIPT_REALLOC && op.size != SCRIPT_OWN_SIZE &&
            count_of_size(&s->best, op.size) > 1) {
            lower(s, (number){EQUAL_SIZES, i, &size});
        }
        for (size_t k = 0; k < script_operand_count(op.kind) && i < s->best.count; k++) {
            lower_operand(s, i, &script_kinds[op.kind].operands[k]);
        }
        lower(s, (number){OFFSET, i, NULL});
    }
}

static void simplify_settings(search *s, bool bisect) {
    for (size_t i = 0; i < SCRIPT_SETTING_COUNT; i++) {
        const number setting = {SETTING, i, NULL};
        if (!try_value(s, setting, 0) && bisect && i != SCRIPT_SET_SECRET) {
            lower(s, setting);
        }
    }
}

/* The quarantine puts operations between a bug and its cause: those that push a block out. */
static void try_without_quarantine(search *s) {
    const script_header *header = &s->best.header;
    if (header->settings[SCRIPT_SET_NO_QUARANTINE] ||
        !(script_targets[header->target].settings >> SCRIPT_SET_NO_QUARANTINE & 1)) {
        return;
    }
    const size_t gains = s->gains;
    script before = {0};
    copy_script(&before, &s->best);
    edit(s)->header.settings[SCRIPT_SET_NO_QUARANTINE] = 1;
    if (keep(s)) {
        drop_runs(s);
        if (s->best.count >= before.count) {
            copy_script(&s->best, &before);
            s->gains = gains;
        }
    }
    script_release(&before, &script_hosted_memory);
}

bool reduce_script(script *list, reduce_judge *judge, void *context, double deadline) {
    search s = {.best = *list, .judge = judge, .context = context, .deadline = deadline};
    size_t gains;
    do {
        gains = s.gains;
        drop_blocks(&s);
        drop_runs(&s);
        try_without_quarantine(&s);
        simplify_settings(&s, false);
        simplify_ops(&s);
        if (gains == s.gains) { /* the dearer passes, once the cheap ones are stuck */
            edit_pairs(&s);
            lower_numbers(&s);
            simplify_settings(&s, true);
        }
    } while (gains != s.gains && has_time(&s));
    script_release(&s.candidate, &script_hosted_memory);
    *list = s.best;
    return has_time(&s);
}
