/* Loads the FILE that a command was given, as its options say. */
#ifndef PICKET_CLI_INPUT_H
#define PICKET_CLI_INPUT_H

#include "command.h"
#include "script/hosted.h"

/* A user's own allocator. If set before command_main, every script runs on it. */
extern const picket_subject *custom_subject;

// clang-format off
#define SCRIPT_OPTIONS                                                                             \
    {"engine", required_argument, NULL, 'e'},                                                      \
    {"target", required_argument, NULL, 'T'},                                                      \
    {"set", required_argument, NULL, 'V'}

#define INPUT_OPTIONS SCRIPT_OPTIONS, {"raw", no_argument, NULL, 'R'}
// clang-format on

#define SCRIPT_OPTIONS_HELP                                                                        \
    "  -e, --engine NAME  use the region heap (heap) or the process allocator (malloc)\n"          \
    "  --target NAME      use that fuzz target's engine and limits, such as heap_ops\n"            \
    "  --set NAME=VALUE   change a setting of the script, such as lists=3 or order=address\n"

#define INPUT_OPTIONS_HELP                                                                         \
    SCRIPT_OPTIONS_HELP                                                                            \
    "  --raw              read FILE as the --target reads its inputs: any bytes will do\n"

/* All zeros leave a script as it is. */
typedef struct input_choices {
    bool has_target;
    bool raw;
    script_header header; /* the target and settings that were chosen */
    uint32_t chosen;      /* a bit for each script_setting */
} input_choices;

/* Returns whether the option, as next_option gave it, is one of INPUT_OPTIONS. */
bool input_take_option(input_choices *choices, int option, const char *value);

void input_apply(const input_choices *choices, script_header *header);

typedef struct input_file {
    const char *name; /* for messages */
    uint8_t *data;    /* the caller frees it */
    size_t size;
} input_file;

/* Reads a file, or standard input for "-". */
input_file input_read(const char *path);

/* Exits if `output` is the file that was read. For output that cannot be read back as a script. */
void input_protect_from(const char *output);

/* Takes any format. A bad file ends the program with `file:line: cause`. Release the script with
 * script_hosted_memory. */
script input_parse(const input_file *file, const input_choices *choices);

/* Both of those. */
script input_load(const char *path, const input_choices *choices);

/* script_append that fails for the caller. */
void append_op(script *list, const script_op *op);

static inline bool op_makes_block(const script_op *op) {
    return op->kind == SCRIPT_ALLOC || op->kind == SCRIPT_CALLOC || op->kind == SCRIPT_ALIGNED ||
           op->kind == SCRIPT_LARGEST;
}

#endif
