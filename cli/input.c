#include "input.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "script/codec.h"
#include "terminal.h"

/* The ten million operations of a long recording take a twentieth of this. */
#define MAX_INPUT_BYTES (UINT64_C(4) << 30)

const picket_subject *custom_subject;

static struct stat file_read;

static void choose_target(input_choices *choices, const char *name, bool engine_only) {
    script_target *target = &choices->header.target;
    choices->has_target = script_target_named(name, strlen(name), target);
    if (engine_only && !(choices->has_target && *target <= SCRIPT_TARGET_MALLOC)) {
        fail_usage("--engine takes heap or malloc, not '%s'", name);
    }
    if (!choices->has_target) {
        char names[1024] = "";
        for (size_t i = 0, length = 0; i < SCRIPT_TARGET_CUSTOM; i++) {
            length += (size_t)sprintf(names + length, " %s", script_targets[i].name);
        }
        fail_usage("no target is called '%s'. There are:%s", name, names);
    }
}

static void choose_setting(input_choices *choices, const char *text) {
    const size_t name_length = strcspn(text, "=");
    for (unsigned setting = 0; setting < SCRIPT_SETTING_COUNT && text[name_length]; setting++) {
        const char *name = script_settings[setting].name;
        if (strlen(name) == name_length && strncasecmp(name, text, name_length) == 0) {
            char *line = format_text("%s %s", name, text + name_length + 1);
            script_op unused;
            script_error error = {0};
            if (script_parse_line(line, strlen(line), &choices->header, &unused, &error) !=
                SCRIPT_LINE_SETTING) {
                fail_usage("--set %s: %s", text, error.cause);
            }
            free(line);
            choices->chosen |= UINT32_C(1) << setting;
            return;
        }
    }
    char names[1024] = "";
    for (size_t i = 0, length = 0; i < SCRIPT_SETTING_COUNT; i++) {
        length += (size_t)sprintf(names + length, " %s", script_settings[i].name);
    }
    fail_usage("--set takes NAME=VALUE, not '%s'. The names are:%s", text, names);
}

bool input_take_option(input_choices *choices, int option, const char *value) {
    if (option == 'e' || option == 'T') {
        choose_target(choices, value, option == 'e');
    } else if (option == 'V') {
        choose_setting(choices, value);
    } else if (option == 'R') {
        choices->raw = true;
    } else {
        return false;
    }
    return true;
}

void input_apply(const input_choices *choices, script_header *header) {
    if (choices->has_target) {
        header->target = choices->header.target;
    } else if (custom_subject) {
        header->target = SCRIPT_TARGET_CUSTOM;
    }
    const script_target_info *target = &script_targets[header->target];
    for (unsigned setting = 0; setting < SCRIPT_SETTING_COUNT; setting++) {
        if (choices->chosen >> setting & 1) {
            if (!(target->settings >> setting & 1)) {
                fail_usage("%s has no setting '%s'", target->name, script_settings[setting].name);
            }
            header->settings[setting] = choices->header.settings[setting];
        }
    }
}

input_file input_read(const char *path) {
    const bool is_standard = strcmp(path, "-") == 0;
    input_file file = {.name = is_standard ? "<stdin>" : path};
    FILE *in = is_standard ? stdin : fopen(path, "re");
    for (uint64_t capacity = 1 << 16; in && !feof(in) && !ferror(in); capacity *= 2) {
        if (capacity > MAX_INPUT_BYTES || capacity > SIZE_MAX / 2) {
            fail("%s: too large; the limit is %zu MiB", file.name, file.size >> 20);
        }
        file.data = resize_array(file.data, (size_t)capacity, 1);
        file.size += fread(file.data + file.size, 1, (size_t)capacity - file.size, in);
    }
    if (!in || ferror(in) || fstat(fileno(in), &file_read) != 0) {
        fail("%s: %s", file.name, strerror(errno));
    }
    fclose(in);
    return file;
}

void input_protect_from(const char *output) {
    struct stat other;
    if (output && S_ISREG(file_read.st_mode) && stat(output, &other) == 0 &&
        other.st_dev == file_read.st_dev && other.st_ino == file_read.st_ino) {
        fail("%s is the input, and its script would be lost: give -o another name", output);
    }
}

void append_op(script *list, const script_op *op) {
    if (!script_append(list, op, &script_hosted_memory)) {
        fail("out of memory");
    }
}

static bool open_reader(script_reader *reader, const input_file *file,
                        const input_choices *choices) {
    if (!choices->raw) {
        return script_reader_open(reader, file->data, file->size, &script_hosted_memory);
    }
    if (!choices->has_target && !custom_subject) {
        fail_usage("--raw needs a --target");
    }
    return script_reader_open_input(reader, file->data, file->size,
                                    choices->has_target ? choices->header.target
                                                        : SCRIPT_TARGET_CUSTOM);
}

script input_parse(const input_file *file, const input_choices *choices) {
    script_reader reader;
    const bool opened = open_reader(&reader, file, choices);
    script list = {0};
    for (script_op op; opened && script_reader_next(&reader, &op);) {
        append_op(&list, &op);
        if (list.count % 65536 == 0 && progress_due()) {
            progress_show("reading: %.0f%%", 100.0 * (double)reader.position / (double)file->size);
        }
    }
    progress_clear();
    if (script_reader_failed(&reader)) {
        fprintf(stderr, "%s:%zu: %s\n", file->name, reader.error.line, reader.error.cause);
        exit(EXIT_TROUBLE);
    }
    list.header = reader.header;
    script_reader_close(&reader);
    input_apply(choices, &list.header);
    return list;
}

script input_load(const char *path, const input_choices *choices) {
    const input_file file = input_read(path);
    const script list = input_parse(&file, choices);
    free(file.data);
    return list;
}
