/* Says what the last step did, and what is wrong with the heap. */
#include "machine.h"

/* page/engine.js reads these as 32-bit words, in this order. A text is NULL if it does not apply.
 */
typedef struct step_report {
    const void *region;
    uint32_t region_size;
    region_offset high_water;
    uint32_t live_blocks;
    region_offset pointer; /* that the step returned, was given, or wrote to */
    const char *skipped;

    const char *fault;
    const char *fault_kind;
    region_offset fault_block;
    region_offset damaged_byte;

    const char *broken_rule;
    const char *expected;
    const char *seen;
} step_report;

static step_report report;
static char fault_text[PICKET_FAULT_TEXT_MAX];

static void locate(const void *block, ptrdiff_t offset, bool has_byte) {
    report.fault_block = view_offset_of(block);
    report.damaged_byte = has_byte && report.fault_block != NOWHERE
                              ? view_offset_of((const uint8_t *)block + offset)
                              : NOWHERE;
}

static void describe_fault(picket_fault fault) {
    locate(fault.block, fault.offset, fault.rule != PICKET_RULE_NONE);
    /* The page knows places by their offsets. */
    if (report.fault_block != NOWHERE) {
        fault.block = (const void *)(uintptr_t)report.fault_block;
    }
    picket_fault_format(&fault, fault_text, sizeof fault_text);
    report.fault = fault_text;
    report.fault_kind = picket_status_name(fault.kind);
}

static void describe_verdict(const script_verdict *verdict) {
    if (verdict->fault.kind != PICKET_OK) {
        describe_fault(verdict->fault);
    } else {
        locate(verdict->address, verdict->offset, true);
    }
    report.broken_rule = script_rule_name(verdict->rule);
    report.expected = verdict->expected;
    report.seen = verdict->seen;
}

EXPORTED const step_report *view_report(void) {
    const script_outcome *const outcome = script_run_outcome(view_run);
    size_t size;
    const void *const region = script_run_region(view_run, &size);
    report = (step_report){.region = region,
                           .region_size = (uint32_t)size,
                           .high_water = NOWHERE,
                           .live_blocks = (uint32_t)script_run_totals(view_run).live_blocks,
                           .pointer = view_offset_of(outcome->pointer),
                           .skipped = outcome->skipped,
                           .fault_block = NOWHERE,
                           .damaged_byte = NOWHERE};
    const picket_heap *const heap = view_readable_heap();
    if (heap != NULL) {
        report.high_water = view_offset_of(heap) + (uint32_t)picket_heap_get_stats(heap).high_water;
    }
    if (script_run_verdict(view_run)->rule != SCRIPT_RULE_NONE) {
        describe_verdict(script_run_verdict(view_run));
    } else if (outcome->fault.kind != PICKET_OK) {
        describe_fault(outcome->fault);
    } else if (view_damage.kind != PICKET_OK) {
        describe_fault(view_damage);
    }
    return &report;
}
