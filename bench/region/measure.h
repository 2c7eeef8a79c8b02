#ifndef PICKET_BENCH_MEASURE_H
#define PICKET_BENCH_MEASURE_H

#include "contender.h"
#include "trace.h"

enum { MAX_CONTENDERS = 4 };

typedef struct figures {
    double ns_per_step; /* payload writes included */
    double speed;       /* against the first contender */
    double p99_ns;      /* of the calls alone, like the next two */
    double p999_ns;
    double worst_ns;
    double utilisation; /* 0 without a region */
} figures;

/* Gives one set of figures for each contender, or exits if one cannot serve the trace. */
void measure(const trace *steps, const contender *contenders, size_t count, size_t rounds,
             figures *results);

#endif
