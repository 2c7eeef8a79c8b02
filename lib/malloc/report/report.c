/* The text of a report. */
#include "malloc/report/report.h"

#include "core/text.h"
#include "malloc/libc/process.h"
#include "malloc/report/parts.h"

enum { ROW_BYTES = 16, SMALLEST_PAGE = 4096, LINE_BYTES = PICKET_FAULT_TEXT_MAX + 16 };

/* Keeps two threads' reports apart. */
static pthread_mutex_t printing = PTHREAD_MUTEX_INITIALIZER;

static void print_line(text_buffer *line) {
    picket_text_add(line, "\n");
    picket_process_log(line->start, line->length);
    line->length = 0;
}

static void add_address(text_buffer *line, const void *address) {
    picket_text_add(line, "0x");
    picket_text_add_number(line, (uintptr_t)address, 16);
}

static void print_row(text_buffer *line, const unsigned char *row, const unsigned char *damaged) {
    char letters[ROW_BYTES + 1] = {0};
    picket_text_add(line, "    ");
    add_address(line, row);
    picket_text_add(line, row == damaged ? " [" : "  ");
    for (size_t i = 0; i < ROW_BYTES; i++) {
        const unsigned char byte = row[i];
        picket_text_add_number(line, byte / 16, 16);
        picket_text_add_number(line, byte % 16, 16);
        const bool opens = i + 1 < ROW_BYTES && &row[i + 1] == damaged;
        picket_text_add(line, &row[i] == damaged ? "]" : opens ? "[" : " ");
        letters[i] = (char)(byte >= ' ' && byte <= '~' ? byte : '.');
    }
    picket_text_add(line, " ");
    picket_text_add(line, letters);
    print_line(line);
}

/* Stays on the damaged byte's page, since the next may be a guard. */
static void print_bytes(text_buffer *line, const unsigned char *damaged) {
    picket_text_add(line, "  damaged bytes, the first in brackets:");
    print_line(line);
    const unsigned char *const row = damaged - (uintptr_t)damaged % ROW_BYTES;
    if ((uintptr_t)row % SMALLEST_PAGE != 0) {
        print_row(line, row - ROW_BYTES, damaged);
    }
    print_row(line, row, damaged);
    if ((uintptr_t)(row + ROW_BYTES) % SMALLEST_PAGE != 0) {
        print_row(line, row + ROW_BYTES, damaged);
    }
}

static void print_event(text_buffer *line, const char *verb, event what) {
    picket_text_add(line, verb);
    picket_text_add(line, " by thread ");
    picket_text_add_number(line, (uintptr_t)what.thread_id, 10);
    picket_text_add(line, what.where != NULL ? " at:" : ", at an unknown place");
    print_line(line);
    if (what.where != NULL) {
        picket_stack_print(what.where->frames, what.where->depth);
    }
}

static void print_current_stack(text_buffer *line, bool interrupted) {
    picket_text_add(line, "  found at:");
    print_line(line);
    call_stack stack;
    picket_stack_take(&stack, interrupted);
    picket_stack_print(stack.frames, stack.depth);
}

static void print_history(text_buffer *line, const block_record *record) {
    if (was_freed(record)) {
        print_event(line, "  freed", record->freed);
    }
    print_event(line, "  allocated", record->allocated);
}

static bool find_record(const picket_fault *fault, block_record *record) {
    const unsigned char *const address = (const unsigned char *)fault->block + fault->offset;
    switch (fault->kind) {
    case PICKET_INVALID_POINTER:
        return picket_history_around(address, 0, record);
    case PICKET_WRITE_AFTER_FREE: /* the slab may have been cut to another size since */
        return picket_history_around(address, 0, record) || picket_history_of(fault->block, record);
    default:
        return picket_history_of(fault->block, record);
    }
}

void picket_print_report(const picket_fault *fault) {
    char storage[LINE_BYTES];
    text_buffer line = {storage, sizeof storage, 0};
    block_record record;
    const bool recorded = find_record(fault, &record);
    picket_fault completed = *fault;
    if (recorded && record.block == fault->block && fault->size == PICKET_SIZE_UNKNOWN) {
        completed.size = record.size;
    }
    pthread_mutex_lock(&printing);
    picket_text_add(&line, "picket: ");
    line.length += picket_fault_format(&completed, storage + line.length, PICKET_FAULT_TEXT_MAX);
    print_line(&line);
    if (recorded && record.block != fault->block) {
        picket_text_add(&line, "  this is within the block at ");
        add_address(&line, record.block);
        picket_text_add(&line, ", size ");
        picket_text_add_number(&line, record.size, 10);
        print_line(&line);
    }
    if (fault->rule == PICKET_RULE_CANARY || fault->rule == PICKET_RULE_WIPED) {
        print_bytes(&line, (const unsigned char *)fault->block + fault->offset);
    }
    print_current_stack(&line, false);
    if (recorded) {
        print_history(&line, &record);
    } else if (fault->kind != PICKET_INVALID_POINTER && fault->kind != PICKET_CORRUPT) {
        picket_text_add(&line, "  PICKET_OPTIONS=stacks=1 shows where the block came from, and "
                               "guard=1 stops a bad access as it happens");
        print_line(&line);
    }
    pthread_mutex_unlock(&printing);
}

void picket_print_bad_access(const block_record *record, const void *address, const char *access) {
    char storage[LINE_BYTES];
    text_buffer line = {storage, sizeof storage, 0};
    const uintptr_t offset = (uintptr_t)address - (uintptr_t)record->block;
    const bool before = (intptr_t)offset < 0;
    const bool freed = was_freed(record);
    pthread_mutex_lock(&printing);
    picket_text_add(&line, "picket: ");
    picket_text_add(&line, freed ? "use after free" : before ? "underflow" : "overflow");
    picket_text_add(&line, " found by guard page at ");
    add_address(&line, record->block);
    picket_text_add(&line, ", size ");
    picket_text_add_number(&line, record->size, 10);
    picket_text_add(&line, before ? ", offset -" : ", offset ");
    picket_text_add_number(&line, before ? 0 - offset : offset, 10);
    picket_text_add(&line, ": something ");
    picket_text_add(&line, access);
    picket_text_add(&line, freed    ? " freed memory"
                           : before ? " before the start of the block"
                                    : " past the end of the block");
    print_line(&line);
    print_current_stack(&line, true);
    print_history(&line, record);
    pthread_mutex_unlock(&printing);
}
