/* Runs each input of the region heap's corpora as its fuzz target does. */
#include "board.h"
#include "script/codec.h"
#include "script/heap_subject.h"
#include "script/print.h"

/* For each input: "target/name" and a NUL, a 32-bit size, and the bytes. Then a NUL. */
extern const char corpus[];

static _Alignas(16) uint8_t arena[3 << 20];
static size_t arena_used;
static size_t checked;

static void *obtain(void *context, size_t size) {
    (void)context;
    const size_t start = arena_used;
    if (size > sizeof arena - start) {
        return NULL;
    }
    arena_used += (size + 15) / 16 * 16;
    return arena + start;
}

static void release(void *context, void *memory, size_t size) {
    (void)context;
    (void)memory;
    (void)size;
}

static const char *find(const char *text, char wanted) {
    while (*text != wanted) {
        text++;
    }
    return text;
}

static bool passes(const char *name, const char *data, size_t size) {
    static const script_memory memory = {obtain, release, NULL};
    const script_run_options options = {
        .memory = &memory, .subject = &script_heap_subject, .walk_stride = 1};
    script_target target;
    script_reader reader;
    arena_used = 0;
    if (!script_target_named(name, (size_t)(find(name, '/') - name), &target) ||
        !script_reader_open_input(&reader, data, size, target)) {
        return false;
    }
    /* The board has no memory for a roomy region, and a build for size no such policy. */
    uint64_t *const region = &reader.header.settings[SCRIPT_SET_REGION];
    *region = *region < SCRIPT_ROOMY_LEAST ? *region : UINT32_MAX;
    script_run *const run = script_run_start(&reader.header, &options);
    if (run == NULL) {
        return false;
    }
    for (script_op op; script_reader_next(&reader, &op) && script_run_step(run, &op);) {
    }
    checked += script_run_totals(run).checked;
    if (script_run_finish(run)) {
        return true;
    }
    const script_verdict *const verdict = script_run_verdict(run);
    char text[1024];
    script_print(text, sizeof text, "rule %s broken at step %zu: expected %s; seen %s\n",
                 script_rule_name(verdict->rule), verdict->step, verdict->expected, verdict->seen);
    board_print(text);
    return false;
}

int main(void) {
    size_t inputs = 0;
    size_t failures = 0;
    char text[160];
    for (const char *name = corpus; *name != '\0'; inputs++) {
        uint32_t size;
        __builtin_memcpy(&size, find(name, '\0') + 1, sizeof size);
        const char *const data = find(name, '\0') + 1 + sizeof size;
        if (!passes(name, data, size)) {
            script_print(text, sizeof text, "FAILED: %s\n", name);
            board_print(text);
            failures++;
        }
        name = data + size;
    }
    script_print(text, sizeof text, "%zu inputs, %zu operations, %zu failures\n", inputs, checked,
                 failures);
    board_print(text);
    return failures > 0 || checked == 0;
}
