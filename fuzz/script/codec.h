/* Reads scripts from bytes, text, malloc-lab traces and glibc mtrace logs, and writes the first
 * two. Time is linear in the input. Text and bytes hold any script exactly. */
#ifndef PICKET_SCRIPT_CODEC_H
#define PICKET_SCRIPT_CODEC_H

#include "script/id_map.h"
#include "script/script.h"

typedef enum script_format {
    SCRIPT_FORMAT_BYTES,
    SCRIPT_FORMAT_TEXT,
    SCRIPT_FORMAT_REP,
    SCRIPT_FORMAT_MTRACE,
} script_format;

typedef struct script_error {
    size_t line;     /* from 1. In bytes, the header is line 1 and each operation is a line */
    char cause[200]; /* printable ASCII; empty if nothing went wrong */
} script_error;

typedef struct script_reader {
    script_format format;
    script_header header;
    script_error error;
    size_t line;     /* of the last operation read */
    size_t position; /* bytes read so far */

    /* Private. */
    const uint8_t *data;
    size_t size;
    const script_memory *memory;
    bool lenient;
    bool has_count;
    uint64_t promised_ops;
    uint64_t seen_ops;
    id_map addresses;
    script_id next_id;
} script_reader;

/* Tells the format by content, and reads the header. Returns false with reader->error set. `data`
 * and `memory` must outlive the reader, which must be closed either way. */
bool script_reader_open(script_reader *reader, const void *data, size_t size,
                        const script_memory *memory);

/* Reads any bytes as that fuzz target does: the prefix is optional, the target that it names is
 * replaced, and a cut-off operation is dropped. Fails only on a newer version. */
bool script_reader_open_input(script_reader *reader, const void *data, size_t size,
                              script_target target);

/* Returns false at the end, or on an error: script_reader_failed tells which. */
bool script_reader_next(script_reader *reader, script_op *op);

/* Appends the remaining operations to an empty list, and sets its header. False on an error. */
bool script_reader_load(script_reader *reader, script *list, const script_memory *memory);

void script_reader_close(script_reader *reader);

static inline bool script_reader_failed(const script_reader *reader) {
    return reader->error.cause[0] != '\0';
}

typedef enum script_line {
    SCRIPT_LINE_BLANK,   /* or a comment */
    SCRIPT_LINE_SETTING, /* `header` was changed */
    SCRIPT_LINE_OP,      /* `op` was set */
    SCRIPT_LINE_BAD,     /* error->cause was set */
} script_line;

/* Parses one line of the text form, without its newline. */
script_line script_parse_line(const char *text, size_t length, script_header *header, script_op *op,
                              script_error *error);

/* Finds a target by its name, in any letter case. */
bool script_target_named(const char *name, size_t length, script_target *target);

/* Room for what one call of a writer gives. */
enum { SCRIPT_HEADER_MAX = 1024, SCRIPT_OP_MAX = 128 };

/* A file is its header, then each operation. These return the length written. Text ends in a
 * newline, and then a NUL that is not counted. */
size_t script_header_to_bytes(const script_header *header, uint8_t out[SCRIPT_HEADER_MAX]);
size_t script_op_to_bytes(const script_op *op, uint8_t out[SCRIPT_OP_MAX]);
size_t script_header_to_text(const script_header *header, char out[SCRIPT_HEADER_MAX]);
size_t script_op_to_text(const script_op *op, char out[SCRIPT_OP_MAX]);

#endif
