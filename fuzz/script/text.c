/* The text form. */
#include "script/formats.h"

#define FIRST_LINE "picket-script"

static const char *const pointer_names[] = {"null", "region", "stack", "foreign", "unmapped"};
_Static_assert(sizeof pointer_names / sizeof *pointer_names ==
                   SCRIPT_ID_UNMAPPED - SCRIPT_ID_NULL + 1,
               "each special id has a name");

bool script_target_named(const char *name, size_t length, script_target *target) {
    for (script_target each = 0; each < SCRIPT_TARGET_COUNT; each++) {
        if (script_word_is((text_span){name, length}, script_targets[each].name)) {
            *target = each;
            return true;
        }
    }
    return false;
}

static bool parse_id(text_span word, script_id *id, script_error *error) {
    for (script_id special = SCRIPT_ID_NULL; special <= SCRIPT_ID_UNMAPPED; special++) {
        if (script_word_is(word, pointer_names[special - SCRIPT_ID_NULL])) {
            *id = special;
            return true;
        }
    }
    uint64_t number = 0;
    const bool parsed = script_parse_number(word, "id", SCRIPT_ID_MAX, &number, error);
    *id = (script_id)number;
    return parsed;
}

/* ID, ID+OFFSET or ID-OFFSET. */
static bool parse_pointer(text_span word, script_op *op, script_error *error) {
    size_t sign = word.length > 0 ? 1 : 0;
    while (sign < word.length && word.start[sign] != '+' && word.start[sign] != '-') {
        sign++;
    }
    if (!parse_id((text_span){word.start, sign}, &op->id, error)) {
        return false;
    }
    if (sign == word.length) {
        return true;
    }
    const bool negative = word.start[sign] == '-';
    const text_span digits = {word.start + sign + 1, word.length - sign - 1};
    uint64_t distance = 0;
    if (!script_parse_number(digits, "offset", (uint64_t)INT32_MAX + negative, &distance, error)) {
        return false;
    }
    op->offset = (int32_t)(negative ? -(int64_t)distance : (int64_t)distance);
    return true;
}

static bool parse_operands(text_span rest, script_op *op, script_error *error) {
    const script_kind_info *const info = &script_kinds[op->kind];
    if (info->takes == SCRIPT_TAKES_ID && !parse_id(script_take_word(&rest), &op->id, error)) {
        return false;
    }
    if (info->takes == SCRIPT_TAKES_POINTER && !parse_pointer(script_take_word(&rest), op, error)) {
        return false;
    }
    for (size_t i = 0; i < script_operand_count(op->kind); i++) {
        const script_operand *const operand = &info->operands[i];
        const text_span word = script_take_word(&rest);
        uint64_t value = operand->fallback;
        if ((word.length > 0 || !operand->optional) &&
            !script_parse_number(word, operand->name, operand->max, &value, error)) {
            return false;
        }
        script_operand_set(op, operand, value);
    }
    return script_line_ends(rest, error);
}

static bool parse_setting(const script_setting_info *info, text_span word, uint64_t *value,
                          script_error *error) {
    if (info->words[0] == NULL) {
        return script_parse_number(word, info->name, info->max, value, error);
    }
    char choices[64];
    size_t length = 0;
    for (*value = 0; *value <= info->max; ++*value) {
        if (script_word_is(word, info->words[*value])) {
            return true;
        }
        length += script_print(choices + length, sizeof choices - length,
                               *value == 0 ? "'%s'" : " or '%s'", info->words[*value]);
    }
    return script_reject(error, "%s must be %s, not '%.*s'", info->name, choices, QUOTED(word));
}

static bool parse_header_line(text_span name, text_span rest, script_header *header,
                              script_error *error) {
    const text_span word = script_take_word(&rest);
    if (script_word_is(name, FIRST_LINE)) {
        uint64_t version = 0;
        return script_parse_number(word, "version", UINT64_MAX, &version, error) &&
               script_check_version(version, error) && script_line_ends(rest, error);
    }
    if (script_word_is(name, "target")) {
        return script_line_ends(rest, error) &&
               (script_target_named(word.start, word.length, &header->target) ||
                script_reject(error, "unknown target '%.*s'", QUOTED(word)));
    }
    for (script_setting each = 0; each < SCRIPT_SETTING_COUNT; each++) {
        if (script_word_is(name, script_settings[each].name)) {
            uint64_t value = 0;
            if (!parse_setting(&script_settings[each], word, &value, error) ||
                !script_line_ends(rest, error)) {
                return false;
            }
            header->settings[each] = value;
            return true;
        }
    }
    return script_reject(error, "unknown operation or setting '%.*s' (a comment starts with #)",
                         QUOTED(name));
}

script_line script_parse_line(const char *text, size_t length, script_header *header, script_op *op,
                              script_error *error) {
    text_span rest = {text, length};
    text_span word = script_take_word(&rest);
    if (word.length == 0) {
        return SCRIPT_LINE_BLANK;
    }
    const bool has_thread = word.start[0] == '@';
    uint64_t thread = 0;
    if (has_thread) {
        const text_span digits = {word.start + 1, word.length - 1};
        if (!script_parse_number(digits, "thread", UINT32_MAX, &thread, error)) {
            return SCRIPT_LINE_BAD;
        }
        word = script_take_word(&rest);
    }
    for (script_kind kind = 0; kind < SCRIPT_KIND_COUNT; kind++) {
        if (script_word_is(word, script_kinds[kind].name)) {
            *op = (script_op){.kind = kind, .thread = (uint32_t)thread};
            return parse_operands(rest, op, error) ? SCRIPT_LINE_OP : SCRIPT_LINE_BAD;
        }
    }
    if (has_thread) {
        script_reject(error, "an operation must follow the thread, not '%.*s'", QUOTED(word));
        return SCRIPT_LINE_BAD;
    }
    return parse_header_line(word, rest, header, error) ? SCRIPT_LINE_SETTING : SCRIPT_LINE_BAD;
}

bool script_text_begin(script_reader *reader) {
    for (;;) {
        const size_t position = reader->position;
        const size_t number = reader->line;
        text_span line;
        script_op op;
        if (!script_next_line(reader, &line)) {
            return true;
        }
        const script_line found =
            script_parse_line(line.start, line.length, &reader->header, &op, &reader->error);
        if (found == SCRIPT_LINE_OP) {
            reader->position = position;
            reader->line = number;
        }
        if (found != SCRIPT_LINE_SETTING) {
            return found == SCRIPT_LINE_OP;
        }
    }
}

bool script_text_next(script_reader *reader, script_op *op) {
    text_span line;
    if (!script_next_line(reader, &line)) {
        return false;
    }
    script_header ignored;
    const script_line found =
        script_parse_line(line.start, line.length, &ignored, op, &reader->error);
    if (found == SCRIPT_LINE_SETTING) {
        script_reject(&reader->error, "settings must come before the first operation");
    }
    return found == SCRIPT_LINE_OP;
}

enum { NUMBER_TEXT_MAX = 24 };

static size_t print_number(char *out, uint64_t number, bool is_byte) {
    if (is_byte) {
        return script_print(out, NUMBER_TEXT_MAX, " 0x%llx", (script_llu)number);
    }
    if (number == UINT64_MAX) {
        return script_print(out, NUMBER_TEXT_MAX, " max");
    }
    if (UINT64_MAX - number <= UINT32_MAX) {
        return script_print(out, NUMBER_TEXT_MAX, " max-%llu", (script_llu)(UINT64_MAX - number));
    }
    return script_print(out, NUMBER_TEXT_MAX, number > INT32_MAX ? " 0x%llx" : " %llu",
                        (script_llu)number);
}

static size_t print_pointer(char *out, const script_op *op) {
    size_t length = op->id <= SCRIPT_ID_MAX ? script_print(out, NUMBER_TEXT_MAX, " %u", op->id)
                                            : script_print(out, NUMBER_TEXT_MAX, " %s",
                                                           pointer_names[op->id - SCRIPT_ID_NULL]);
    if (op->offset != 0) {
        length += script_print(out + length, NUMBER_TEXT_MAX, op->offset > 0 ? "+%td" : "%td",
                               (ptrdiff_t)op->offset);
    }
    return length;
}

static bool goes_without_saying(const script_op *op, const script_operand *operand) {
    return operand->optional && op->kind != SCRIPT_WRITE &&
           script_operand_get(op, operand) == operand->fallback;
}

size_t script_op_to_text(const script_op *op, char out[SCRIPT_OP_MAX]) {
    const script_kind_info *const info = &script_kinds[op->kind];
    size_t length = op->thread == 0 ? 0 : script_print(out, NUMBER_TEXT_MAX, "@%u ", op->thread);
    length += script_print(out + length, NUMBER_TEXT_MAX, "%s", info->name);
    if (info->takes != SCRIPT_TAKES_NOTHING) {
        length += print_pointer(out + length, op);
    }
    size_t count = script_operand_count(op->kind);
    while (count > 0 && goes_without_saying(op, &info->operands[count - 1])) {
        count--;
    }
    for (size_t i = 0; i < count; i++) {
        const script_operand *const operand = &info->operands[i];
        length += print_number(out + length, script_operand_get(op, operand),
                               operand->is_extra && operand->max == UINT8_MAX);
    }
    return length + script_print(out + length, 2, "\n");
}

size_t script_header_to_text(const script_header *header, char out[SCRIPT_HEADER_MAX]) {
    size_t length = script_print(out, SCRIPT_HEADER_MAX, FIRST_LINE " %u\ntarget %s\n",
                                 SCRIPT_VERSION, script_targets[header->target].name);
    for (script_setting each = 0; each < SCRIPT_SETTING_COUNT; each++) {
        const script_setting_info *const info = &script_settings[each];
        if (header->settings[each] == 0) {
            continue;
        }
        length += script_print(out + length, NUMBER_TEXT_MAX, "%s", info->name);
        length += info->words[0] == NULL ? print_number(out + length, header->settings[each], false)
                                         : script_print(out + length, NUMBER_TEXT_MAX, " %s",
                                                        info->words[header->settings[each]]);
        length += script_print(out + length, 2, "\n");
    }
    return length;
}
