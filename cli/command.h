/* A program made of subcommands: dispatch, help, options and fatal errors. */
#ifndef PICKET_CLI_COMMAND_H
#define PICKET_CLI_COMMAND_H

#include <getopt.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdnoreturn.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

typedef enum exit_code {
    EXIT_CLEAN = 0,
    EXIT_FAULT = 1,
    EXIT_TROUBLE = 2, /* bad usage, a bad file, or a failure of the system */
    /* A command that runs a program passes on its status, so its own are those of env(1). */
    EXIT_LAUNCHER_TROUBLE = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
} exit_code;

typedef struct command {
    const char *name;
    const char *arguments; /* for the usage line */
    const char *summary;
    const char *help;                  /* each '@' stands for the program's name */
    bool runs_program;                 /* options end at the first word that is none */
    int (*run)(int argc, char **argv); /* argv[0] is the command's name */
} command;

/* Runs the command that argv[1] names. `commands` ends with NULL. `about` ends the program's help.
 */
int command_main(int argc, char **argv, const command *const *commands, const char *about);

/* The name that messages and examples call the program by. */
const char *program_name(void);

/* Starts every table given to next_option. */
#define HELP_OPTION                                                                                \
    { "help", no_argument, NULL, 'h' }

/* getopt_long that answers --help and exits on a bad option. An option whose value is a lower-case
 * letter also has that short form. Returns -1 after the last. */
int next_option(int argc, char **argv, const struct option *options);

/* The one argument left after the options. If there is none and `required` is false, NULL. */
const char *file_argument(int argc, char **argv, bool required);

/* A whole number in a range, for the option `name`. */
uint64_t number_argument(const char *name, const char *text, uint64_t least, uint64_t most);

/* These print the message after the program's name, and exit. */
noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
noreturn void fail_usage(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* reallocarray and asprintf that fail for the caller. */
void *resize_array(void *array, size_t count, size_t item_size) __attribute__((returns_nonnull));
char *format_text(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

#endif
