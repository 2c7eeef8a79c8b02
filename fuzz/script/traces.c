/* Other tools' traces: the malloc lab's .rep, and the log of glibc's mtrace. */
#include "script/formats.h"

static bool starts_with_digit(text_span word) {
    return word.length > 0 && word.start[0] >= '0' && word.start[0] <= '9';
}

/* Both headers of four numbers have the count of operations third; that of two has it second. */
bool script_rep_begin(script_reader *reader) {
    uint64_t numbers[4] = {0};
    size_t count = 0;
    text_span line;
    while (script_peek_line(reader, &line) && starts_with_digit(script_take_word(&line))) {
        script_next_line(reader, &line);
        for (text_span word; (word = script_take_word(&line)).length > 0; count++) {
            if (count == 4) {
                return script_reject(&reader->error, "a .rep header has at most four numbers");
            }
            if (!script_parse_number(word, "header value", UINT64_MAX, &numbers[count],
                                     &reader->error)) {
                return false;
            }
        }
    }
    if (count % 2 != 0) {
        return script_reject(&reader->error, "a .rep header has two or four numbers, not %zu",
                             count);
    }
    reader->has_count = count > 0;
    reader->promised_ops = numbers[count / 2];
    return true;
}

bool script_rep_next(script_reader *reader, script_op *op) {
    script_error *const error = &reader->error;
    text_span line;
    if (!script_next_line(reader, &line)) {
        if (reader->seen_ops < reader->promised_ops) {
            script_reject(error, "the file is cut off after %llu of its %llu operations",
                          (script_llu)reader->seen_ops, (script_llu)reader->promised_ops);
        }
        return false;
    }
    const text_span letter = script_take_word(&line);
    *op = (script_op){.kind = SCRIPT_FREE, .id = SCRIPT_ID_NULL};
    if (script_word_is(letter, "a")) {
        op->kind = SCRIPT_ALLOC;
    } else if (script_word_is(letter, "r")) {
        op->kind = SCRIPT_REALLOC;
    } else if (!script_word_is(letter, "f")) {
        return script_reject(error, "a .rep operation is a, r or f, not '%.*s'", QUOTED(letter));
    }
    const text_span id = script_take_word(&line);
    if (op->kind != SCRIPT_FREE || !script_word_is(id, "-1")) {
        uint64_t number = 0;
        if (!script_parse_number(id, "id", SCRIPT_ID_MAX, &number, error)) {
            return false;
        }
        op->id = (script_id)number;
    }
    if (op->kind != SCRIPT_FREE &&
        !script_parse_number(script_take_word(&line), "size", UINT64_MAX, &op->size, error)) {
        return false;
    }
    if (++reader->seen_ops > reader->promised_ops && reader->has_count) {
        return script_reject(error, "the header promises only %llu operations",
                             (script_llu)reader->promised_ops);
    }
    return script_line_ends(line, error);
}

/* One line of a log: [@ CALLER] SIGN ADDRESS [SIZE]. */
typedef struct mtrace_event {
    char sign; /* + alloc, - free, < and > the two halves of a realloc, ! a failed one, = a mark */
    uint64_t address;
    uint64_t size;
} mtrace_event;

/* The caller's path may hold blanks or a #, but it always ends in [ADDRESS]. */
static bool skip_caller(text_span *line, script_error *error) {
    for (size_t i = 0; i + 1 < line->length; i++) {
        if (line->start[i] != ']') {
            continue;
        }
        const text_span rest = {line->start + i + 1, line->length - i - 1};
        text_span probe = rest;
        const text_span sign = script_take_word(&probe);
        if (sign.length == 1 && sign.start != rest.start) {
            *line = rest;
            return true;
        }
    }
    return script_reject(error, "an mtrace line needs a caller in [brackets], then an event");
}

static bool parse_event(text_span line, mtrace_event *event, script_error *error) {
    text_span sign = script_take_word(&line);
    if (script_word_is(sign, "@")) {
        if (!skip_caller(&line, error)) {
            return false;
        }
        sign = script_take_word(&line);
    }
    *event = (mtrace_event){.sign = (char)(sign.length == 1 ? sign.start[0] : '?')};
    if (event->sign == '=') {
        return true;
    }
    const bool has_size = event->sign == '+' || event->sign == '>' || event->sign == '!';
    if (!has_size && event->sign != '-' && event->sign != '<') {
        return script_reject(error, "an mtrace event is + - < > ! or =, not '%.*s'", QUOTED(sign));
    }
    const text_span address = script_take_word(&line);
    return (script_word_is(address, "(nil)") ||
            script_parse_number(address, "address", UINT64_MAX, &event->address, error)) &&
           (!has_size || script_parse_number(script_take_word(&line), "size", UINT64_MAX,
                                             &event->size, error)) &&
           script_line_ends(line, error);
}

static bool next_event(script_reader *reader, mtrace_event *event) {
    text_span line;
    return script_next_line(reader, &line) && parse_event(line, event, &reader->error);
}

static bool new_id(script_reader *reader, script_id *id) {
    *id = reader->next_id++;
    return *id <= SCRIPT_ID_MAX || script_reject(&reader->error, "too many blocks");
}

static bool bind(script_reader *reader, uint64_t address, script_id id) {
    return id_map_put(&reader->addresses, address, id, reader->memory) ||
           script_reject(&reader->error, "out of memory");
}

static bool read_realloc(script_reader *reader, uint64_t old_address, script_op *op) {
    mtrace_event event = {0};
    if (!next_event(reader, &event) || event.sign != '>') {
        return !script_reader_failed(reader) &&
               script_reject(&reader->error, "a realloc is cut off: '>' must follow '<'");
    }
    *op = (script_op){.kind = SCRIPT_REALLOC, .id = SCRIPT_ID_NULL, .size = event.size};
    id_map_get(&reader->addresses, old_address, &op->id);
    /* The id moves with the block, so the old address no longer stands for it. */
    return (op->id != SCRIPT_ID_NULL || new_id(reader, &op->id)) &&
           bind(reader, old_address, SCRIPT_ID_NULL) && bind(reader, event.address, op->id);
}

/* Failed calls are left out, and so are frees of blocks from before the log began. */
bool script_mtrace_next(script_reader *reader, script_op *op) {
    for (mtrace_event event = {0}; next_event(reader, &event);) {
        if (event.sign == '>') {
            return script_reject(&reader->error, "'>' must follow '<'");
        }
        if (event.sign == '<') {
            return read_realloc(reader, event.address, op);
        }
        if (event.sign == '+' && event.address != 0) {
            *op = (script_op){.kind = SCRIPT_ALLOC, .size = event.size};
            return new_id(reader, &op->id) && bind(reader, event.address, op->id);
        }
        *op = (script_op){.kind = SCRIPT_FREE};
        if (event.sign == '-' && id_map_get(&reader->addresses, event.address, &op->id) &&
            op->id != SCRIPT_ID_NULL) {
            return true;
        }
    }
    return false;
}
