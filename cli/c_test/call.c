/* Spells one operation in C. */
#include <inttypes.h>

#include "c_test.h"
#include "script/mix.h"

/* In a form, I is the id, P the pointer, S the size, X the extra operand and N the noise. */
static const char *const forms[SCRIPT_KIND_COUNT] = {
    [SCRIPT_ALLOC] = "allocate(I, S)",
    [SCRIPT_CALLOC] = "allocate_zeroed(I, X, S)",
    [SCRIPT_ALIGNED] = "allocate_aligned(I, S, X)",
    [SCRIPT_REALLOC] = "resize(I, P, S)",
    [SCRIPT_FREE] = "release(P)",
    [SCRIPT_FREE_SIZED] = "release_sized(P, S)",
    [SCRIPT_SIZE] = "ask_size(P)",
    [SCRIPT_LARGEST] = "allocate_largest(I)",
    [SCRIPT_EXTEND] = "extend(S)",
    [SCRIPT_FAIL] = "fail_requests(S, X)",
    [SCRIPT_ITERATE] = "iterate()",
    [SCRIPT_CHECK] = "walk(S)",
    [SCRIPT_TRIM] = "malloc_trim(0)",
    [SCRIPT_EXIT] = "end_thread()",
    [SCRIPT_OVERFLOW] = "overflow(I, X)",
    [SCRIPT_UNDERFLOW] = "underflow(I, X)",
    [SCRIPT_FLIP] = "flip(P, X)",
    [SCRIPT_WRITE] = "write_byte(P, X)",
    [SCRIPT_SCRIBBLE] = "scribble(P, S, N)",
};

void write_c_size(FILE *out, uint64_t size) {
    if (size == UINT64_MAX) {
        fputs("SIZE_MAX", out);
    } else if (size > UINT64_MAX - UINT32_MAX) {
        fprintf(out, "SIZE_MAX - %" PRIu64, UINT64_MAX - size);
    } else {
        fprintf(out, size > INT32_MAX ? "0x%" PRIx64 : "%" PRIu64, size);
    }
}

void write_c_pointer(FILE *out, const script_op *op) {
    if (op->id == SCRIPT_ID_REGION) {
        fprintf(out, "region + %" PRId32, op->offset);
    } else if (op->id == SCRIPT_ID_STACK || op->id == SCRIPT_ID_FOREIGN) {
        fprintf(out, "%s(%" PRId32 ")", op->id == SCRIPT_ID_STACK ? "outside" : "foreign",
                op->offset);
    } else if (op->id == SCRIPT_ID_UNMAPPED) {
        fprintf(out, "at(0, %" PRIu32 ")", 256 + (uint32_t)op->offset % 64);
    } else {
        fprintf(out, "%s(%" PRIu32 ", %" PRId32 ")", op->kind >= SCRIPT_OVERFLOW ? "byte_at" : "at",
                op->id <= SCRIPT_ID_MAX ? op->id : 0, op->offset);
    }
}

static void write_noise(FILE *out, const script_op *op) {
    fputc('"', out);
    for (size_t i = 0; i < op->size; i++) {
        fprintf(out, "\\x%02x", script_noise(op->extra, i));
    }
    fputc('"', out);
}

void write_c_call(FILE *out, const script_op *op) {
    for (const char *form = forms[op->kind]; *form; form++) {
        if (*form == 'I') {
            write_c_size(out, op->id <= SCRIPT_ID_MAX ? op->id : 0);
        } else if (*form == 'P') {
            write_c_pointer(out, op);
        } else if (*form == 'S' || *form == 'X') {
            write_c_size(out, *form == 'S' ? op->size : op->extra);
        } else if (*form == 'N') {
            write_noise(out, op);
        } else {
            fputc(*form, out);
        }
    }
}
