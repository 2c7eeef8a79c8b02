/* Lines, words and numbers, as all three text formats spell them. */
#include "script/formats.h"

bool script_reject(script_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    script_vprint(error->cause, sizeof error->cause, format, arguments);
    va_end(arguments);
    return false;
}

static char lower(char letter) {
    return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

static text_span after(text_span text, size_t count) {
    return (text_span){text.start + count, text.length - count};
}

/* The length of the blank that starts the text: ASCII's, a no-break space or a byte order mark. */
static size_t blank_length(text_span text) {
    const unsigned char *const bytes = (const unsigned char *)text.start;
    if (bytes[0] == ' ' || (bytes[0] >= '\t' && bytes[0] <= '\r')) {
        return 1;
    }
    if (text.length >= 2 && bytes[0] == 0xC2 && bytes[1] == 0xA0) {
        return 2;
    }
    return text.length >= 3 && bytes[0] == 0xEF && bytes[1] == 0xBB && bytes[2] == 0xBF ? 3 : 0;
}

static bool starts_comment(text_span text) {
    return text.start[0] == '#' ||
           (text.length >= 2 && text.start[0] == '/' && text.start[1] == '/');
}

text_span script_take_word(text_span *line) {
    while (line->length > 0 && blank_length(*line) > 0) {
        *line = after(*line, blank_length(*line));
    }
    text_span word = {line->start, 0};
    while (line->length > 0 && blank_length(*line) == 0 && !starts_comment(*line)) {
        *line = after(*line, 1);
        word.length++;
    }
    return word;
}

bool script_word_is(text_span word, const char *lower_case) {
    for (size_t i = 0; i < word.length; i++) {
        if (lower_case[i] == '\0' || lower(word.start[i]) != lower_case[i]) {
            return false;
        }
    }
    return lower_case[word.length] == '\0';
}

bool script_line_ends(text_span rest, script_error *error) {
    const text_span word = script_take_word(&rest);
    return word.length == 0 || script_reject(error, "unexpected '%.*s' at the end", QUOTED(word));
}

static unsigned digit_value(char letter) {
    if (letter >= '0' && letter <= '9') {
        return (unsigned)(letter - '0');
    }
    return lower(letter) >= 'a' && lower(letter) <= 'f' ? (unsigned)(lower(letter) - 'a' + 10) : 16;
}

static unsigned unit_shift(char letter) {
    return lower(letter) == 'k' ? 10 : lower(letter) == 'm' ? 20 : lower(letter) == 'g' ? 30 : 0;
}

typedef enum number_result { NUMBER_OK, NUMBER_MALFORMED, NUMBER_TOO_LARGE } number_result;

static number_result read_digits(text_span word, uint64_t *number) {
    unsigned base = 10;
    if (word.length > 2 && word.start[0] == '0' && lower(word.start[1]) == 'x') {
        base = 16;
        word = after(word, 2);
    }
    const unsigned shift = word.length > 1 ? unit_shift(word.start[word.length - 1]) : 0;
    word.length -= shift != 0;
    bool too_large = false;
    *number = 0;
    for (size_t i = 0; i < word.length; i++) {
        const unsigned digit = digit_value(word.start[i]);
        if (digit >= base) {
            return NUMBER_MALFORMED;
        }
        too_large |= *number > (base == 10 ? UINT64_MAX / 10 : UINT64_MAX / 16);
        too_large |= __builtin_add_overflow(*number * base, digit, number);
    }
    too_large |= *number > UINT64_MAX >> shift;
    *number <<= shift;
    return too_large ? NUMBER_TOO_LARGE : NUMBER_OK;
}

bool script_parse_number(text_span word, const char *what, uint64_t max, uint64_t *number,
                         script_error *error) {
    if (word.length == 0) {
        return script_reject(error, "the %s is missing", what);
    }
    number_result result = NUMBER_OK;
    if (script_word_is(word, "max")) {
        *number = UINT64_MAX;
    } else if (word.length > 4 && script_word_is((text_span){word.start, 4}, "max-")) {
        result = read_digits(after(word, 4), number);
        *number = UINT64_MAX - *number;
    } else {
        result = read_digits(word, number);
    }
    if (result == NUMBER_MALFORMED) {
        return script_reject(error, "the %s must be a whole number from 0 up, not '%.*s'", what,
                             QUOTED(word));
    }
    if (result == NUMBER_TOO_LARGE || *number > max) {
        return script_reject(error, "the %s '%.*s' is past the limit of %llu", what, QUOTED(word),
                             (script_llu)max);
    }
    return true;
}

/* A line ends at LF, CR LF or CR. */
static text_span take_line(script_reader *reader) {
    const char *const text = (const char *)reader->data;
    const size_t start = reader->position;
    size_t end = start;
    while (end < reader->size && text[end] != '\n' && text[end] != '\r') {
        end++;
    }
    const bool is_pair = end + 1 < reader->size && text[end] == '\r' && text[end + 1] == '\n';
    reader->position = end + (end < reader->size) + is_pair;
    reader->line++;
    return (text_span){text + start, end - start};
}

bool script_next_line(script_reader *reader, text_span *line) {
    while (reader->position < reader->size) {
        *line = take_line(reader);
        text_span rest = *line;
        if (script_take_word(&rest).length > 0) {
            return true;
        }
    }
    return false;
}

bool script_peek_line(const script_reader *reader, text_span *line) {
    script_reader copy = *reader;
    return script_next_line(&copy, line);
}
