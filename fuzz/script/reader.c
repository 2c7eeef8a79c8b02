/* Tells formats apart, and gives one reader for all of them. */
#include "script/formats.h"

bool script_check_version(uint64_t version, script_error *error) {
    if (version > SCRIPT_VERSION) {
        return script_reject(error, "script version %llu needs a newer picket; this one reads %u",
                             (script_llu)version, SCRIPT_VERSION);
    }
    return version > 0 || script_reject(error, "there is no script version 0");
}

static bool is_text(script_reader *reader) {
    const uint8_t *const data = reader->data;
    if (reader->size >= 2 && data[0] >= 0xFE && (data[0] ^ data[1]) == 1) {
        return script_reject(&reader->error, "the file is UTF-16; save it as UTF-8");
    }
    if (reader->size >= 2 && data[0] == 0x1F && data[1] == 0x8B) {
        return script_reject(&reader->error, "the file is compressed; unpack it with gunzip");
    }
    for (size_t i = 0; i < reader->size && i < 256; i++) {
        if (data[i] < '\t' || data[0] == 0x89) {
            return script_reject(&reader->error, "the file is neither text nor a whole script in "
                                                 "bytes; a bare fuzz input needs its target named");
        }
    }
    return true;
}

static script_format format_of_text(text_span line) {
    const text_span word = script_take_word(&line);
    const char first = word.start[0];
    if ((first >= '0' && first <= '9') || script_word_is(word, "a") || script_word_is(word, "r") ||
        script_word_is(word, "f")) {
        return SCRIPT_FORMAT_REP;
    }
    const bool is_event =
        first == '=' || first == '@' || first == '+' || first == '-' || first == '<';
    return word.length == 1 && is_event ? SCRIPT_FORMAT_MTRACE : SCRIPT_FORMAT_TEXT;
}

static bool begin(script_reader *reader) {
    if (script_has_bytes_prefix(reader->data, reader->size)) {
        return script_bytes_begin(reader);
    }
    text_span line;
    if (!is_text(reader)) {
        return false;
    }
    if (!script_peek_line(reader, &line)) {
        return script_reject(&reader->error, "the file holds no script");
    }
    reader->format = format_of_text(line);
    if (reader->format == SCRIPT_FORMAT_REP) {
        return script_rep_begin(reader);
    }
    return reader->format == SCRIPT_FORMAT_MTRACE || script_text_begin(reader);
}

static bool note_line(script_reader *reader, bool success) {
    if (script_reader_failed(reader)) {
        reader->error.line = reader->line > 0 ? reader->line : 1;
    }
    return success;
}

bool script_reader_open(script_reader *reader, const void *data, size_t size,
                        const script_memory *memory) {
    *reader = (script_reader){.data = data, .size = size, .memory = memory};
    return note_line(reader, begin(reader));
}

bool script_reader_open_input(script_reader *reader, const void *data, size_t size,
                              script_target target) {
    *reader = (script_reader){.data = data, .size = size, .lenient = true};
    reader->header.target = target;
    return note_line(reader, script_bytes_begin(reader));
}

bool script_reader_next(script_reader *reader, script_op *op) {
    static bool (*const parsers[])(script_reader *, script_op *) = {
        [SCRIPT_FORMAT_BYTES] = script_bytes_next,
        [SCRIPT_FORMAT_TEXT] = script_text_next,
        [SCRIPT_FORMAT_REP] = script_rep_next,
        [SCRIPT_FORMAT_MTRACE] = script_mtrace_next,
    };
    return !script_reader_failed(reader) && note_line(reader, parsers[reader->format](reader, op));
}

bool script_reader_load(script_reader *reader, script *list, const script_memory *memory) {
    list->header = reader->header;
    for (script_op op; script_reader_next(reader, &op);) {
        if (!script_append(list, &op, memory)) {
            return note_line(reader, script_reject(&reader->error, "out of memory"));
        }
    }
    return !script_reader_failed(reader);
}

void script_reader_close(script_reader *reader) {
    id_map_release(&reader->addresses, reader->memory);
}
