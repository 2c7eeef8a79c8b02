#include "script/hosted.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "script/aborts.h"
#include "script/heap_extremes.h"
#include "script/heap_subject.h"
#include "script/interfaces.h"
#include "script/malloc_subject.h"

enum { MAPPED_FROM = 1 << 20, ALIGNMENT = 16 };

static void *obtain(void *context, size_t size) {
    (void)context;
    if (size < MAPPED_FROM) {
        void *memory = NULL;
        return posix_memalign(&memory, ALIGNMENT, size) == 0 ? memory : NULL;
    }
    void *const memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory != MAP_FAILED ? memory : NULL;
}

static void release(void *context, void *memory, size_t size) {
    (void)context;
    if (size < MAPPED_FROM) {
        free(memory);
    } else {
        munmap(memory, size);
    }
}

const script_memory script_hosted_memory = {obtain, release, NULL};

script_run_options script_hosted_options(script_target target, const picket_subject *subject) {
    static const script_host host = {script_catch_abort, script_try_another_heap};
    const picket_subject *const own =
        script_targets[target].is_malloc ? &script_malloc_subject : &script_heap_subject;
    return (script_run_options){
        .memory = &script_hosted_memory,
        .subject = subject != NULL ? subject : own,
        .interfaces = subject != NULL ? NULL : script_interfaces,
        .host = &host,
        .reserve = SIZE_MAX / 4 > PICKET_HEAP_MAX_REGION ? PICKET_HEAP_MAX_REGION : SIZE_MAX / 4,
        .walk_stride = script_targets[target].max_region > 0 ? 1 : 0,
    };
}

void script_print_verdict(FILE *out, const script_verdict *verdict) {
    fprintf(out, "rule %s broken at step %zu", script_rule_name(verdict->rule), verdict->step);
    if (verdict->block <= SCRIPT_ID_MAX) {
        fprintf(out, ", block %lu, offset %td", (unsigned long)verdict->block, verdict->offset);
    }
    fprintf(out, "\n  expected: %s\n  seen:     %s\n", verdict->expected, verdict->seen);
}
