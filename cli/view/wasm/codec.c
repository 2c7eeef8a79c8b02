/* Reads and prints scripts for the page, to which an operation is opaque bytes. */
#include "bridge.h"

static script_reader reader;
static char text[SCRIPT_HEADER_MAX];

EXPORTED size_t view_op_size(void) {
    return sizeof(script_op);
}

EXPORTED const char *view_error(void) {
    return reader.error.cause;
}

EXPORTED size_t view_error_line(void) {
    return reader.error.line;
}

/* Returns whether the file is in the text form, which may have comments. */
EXPORTED bool view_open(const void *data, size_t size) {
    script_reader_open(&reader, data, size, &view_memory);
    view_header = reader.header;
    return reader.format == SCRIPT_FORMAT_TEXT;
}

/* Reads up to `most` operations, with the line of each. Returns how many. */
EXPORTED size_t view_read(script_op *ops, size_t *lines, size_t most) {
    size_t count = 0;
    while (count < most && !script_reader_failed(&reader) &&
           script_reader_next(&reader, &ops[count])) {
        lines[count++] = reader.line;
    }
    return count;
}

EXPORTED script_line view_parse_line(const char *line, size_t length, script_op *op) {
    reader.error.cause[0] = '\0';
    return script_parse_line(line, length, &view_header, op, &reader.error);
}

EXPORTED void view_clear_header(void) {
    view_header = (script_header){0};
}

EXPORTED const char *view_header_text(void) {
    script_header_to_text(&view_header, text);
    return text;
}

EXPORTED const char *view_op_text(const script_op *op) {
    script_op_to_text(op, text);
    return text;
}
