/* What the reader shares with the parser of each format. */
#ifndef PICKET_SCRIPT_FORMATS_H
#define PICKET_SCRIPT_FORMATS_H

#include "script/codec.h"
#include "script/print.h"

/* A piece of the input, which has no NUL at its end. */
typedef struct text_span {
    const char *start;
    size_t length;
} text_span;

/* The arguments of "%.*s" that quote a word in an error. */
#define QUOTED(word) (int)((word).length < 40 ? (word).length : 40), (word).start

/* Sets the cause, and returns false. */
SCRIPT_PRINTF(2) bool script_reject(script_error *error, const char *format, ...);

/* Takes the next word off a line. It is empty at the line's end, and at a comment. */
text_span script_take_word(text_span *line);
bool script_word_is(text_span word, const char *lower_case);
bool script_line_ends(text_span rest, script_error *error);

/* Decimal or 0x, times k, m or g if one follows; or max; or max-N. `what` names it in an error. */
bool script_parse_number(text_span word, const char *what, uint64_t max, uint64_t *number,
                         script_error *error);

/* Gives the next line that is not blank or a comment, and counts the lines on the way. */
bool script_next_line(script_reader *reader, text_span *line);
bool script_peek_line(const script_reader *reader, text_span *line);

/* Each format has one call that reads its header, and one that acts as script_reader_next. */
bool script_has_bytes_prefix(const uint8_t *data, size_t size);
bool script_bytes_begin(script_reader *reader);
bool script_bytes_next(script_reader *reader, script_op *op);
bool script_text_begin(script_reader *reader);
bool script_text_next(script_reader *reader, script_op *op);
bool script_rep_begin(script_reader *reader);
bool script_rep_next(script_reader *reader, script_op *op);
bool script_mtrace_next(script_reader *reader, script_op *op);

bool script_check_version(uint64_t version, script_error *error);

#endif
