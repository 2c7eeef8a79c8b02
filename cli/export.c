#include "export.h"

#include <string.h>
#include <unistd.h>

#include "c_test/c_test.h"
#include "command.h"
#include "input.h"
#include "output.h"
#include "script/codec.h"
#include "terminal.h"

bool export_take_option(export_choices *choices, int option, const char *value) {
    if (option == 'o') {
        choices->path = value;
    } else if (option != 'F') {
        return false;
    } else if (strcasecmp(value, "text") == 0) {
        choices->form = EXPORT_TEXT;
    } else if (strcasecmp(value, "bytes") == 0) {
        choices->form = EXPORT_BYTES;
    } else if (strcasecmp(value, "c") == 0) {
        choices->form = EXPORT_C;
    } else {
        fail_usage("--to takes text, bytes or c, not '%s'", value);
    }
    return true;
}

static bool has_ending(const char *path, const char *ending) {
    const char *dot = path ? strrchr(path, '.') : NULL;
    return dot && strcasecmp(dot, ending) == 0;
}

FILE *export_open(export_choices *choices) {
    if (choices->form == EXPORT_BY_NAME) {
        choices->form = has_ending(choices->path, ".c")     ? EXPORT_C
                        : has_ending(choices->path, ".bin") ? EXPORT_BYTES
                                                            : EXPORT_TEXT;
    }
    const bool to_standard = !choices->path || strcmp(choices->path, "-") == 0;
    if (choices->form == EXPORT_BYTES && to_standard && isatty(STDOUT_FILENO)) {
        fail_usage("bytes would garble the terminal: give -o FILE");
    }
    if (choices->form == EXPORT_C) {
        input_protect_from(choices->path);
    }
    return output_open(choices->path);
}

void export_header(FILE *out, export_form form, const script_header *header) {
    char text[SCRIPT_HEADER_MAX];
    const size_t length = form == EXPORT_BYTES ? script_header_to_bytes(header, (uint8_t *)text)
                                               : script_header_to_text(header, text);
    fwrite(text, 1, length, out);
}

void export_op(FILE *out, export_form form, const script_op *op) {
    char text[SCRIPT_OP_MAX];
    const size_t length = form == EXPORT_BYTES ? script_op_to_bytes(op, (uint8_t *)text)
                                               : script_op_to_text(op, text);
    fwrite_unlocked(text, 1, length, out);
}

void export_script(FILE *out, export_form form, const script *list, const trial_plan *plan) {
    if (form == EXPORT_C) {
        write_c_test(out, list, plan);
    } else {
        export_header(out, form, &list->header);
        for (size_t i = 0; i < list->count; i++) {
            export_op(out, form, &list->ops[i]);
            if (i % 65536 == 0 && progress_due()) {
                progress_show("writing operation %zu of %zu", i, list->count);
            }
        }
    }
    progress_clear();
    output_commit(out);
}
