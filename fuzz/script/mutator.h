/* The mutator's state and its dice. choose.c makes operations; mutate.c arranges them. */
#ifndef PICKET_SCRIPT_MUTATOR_H
#define PICKET_SCRIPT_MUTATOR_H

#include "script/mix.h"
#include "script/runner.h"

enum { IDS = 64, THREADS = 4 };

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

static inline uint64_t any(mutator *m) {
    return script_mix(m->random++);
}

static inline uint64_t below(mutator *m, uint64_t bound) {
    return any(m) % bound;
}

static inline bool chance(mutator *m, unsigned percent) {
    return below(m, 100) < percent;
}

/* Each power of two up to the bound is as likely as the next. */
static inline uint64_t scaled(mutator *m, uint64_t bound) {
    const unsigned bits = 64 - (unsigned)__builtin_clzll(bound | 1);
    return below(m, (bound >> below(m, bits)) + 1);
}

script_id mutator_unused_id(mutator *m);
script_kind mutator_some_kind(mutator *m);
script_op mutator_some_op(mutator *m, script_kind kind);
void mutator_choose_operands(mutator *m, script_op *op);
uint64_t mutator_some_value(mutator *m, script_setting setting);

#endif
