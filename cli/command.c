#include "command.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "terminal.h"

static const command *running;

const char *program_name(void) {
    return program_invocation_short_name;
}

static void print_error(const char *format, va_list arguments) {
    progress_clear();
    fprintf(stderr, "%s: ", program_name());
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

static noreturn void exit_troubled(void) {
    exit(running && running->runs_program ? EXIT_LAUNCHER_TROUBLE : EXIT_TROUBLE);
}

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_error(format, arguments);
    va_end(arguments);
    exit_troubled();
}

void fail_usage(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_error(format, arguments);
    va_end(arguments);
    fprintf(stderr, "Try '%s %s%s--help'.\n", program_name(), running ? running->name : "",
            running ? " " : "");
    exit_troubled();
}

void *resize_array(void *array, size_t count, size_t item_size) {
    void *resized = reallocarray(array, count ? count : 1, item_size);
    if (!resized) {
        fail("out of memory");
    }
    return resized;
}

char *format_text(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        fail("out of memory");
    }
    return text;
}

static void print_with_name(const char *text) {
    for (; *text; text++) {
        if (*text == '@') {
            fputs(program_name(), stdout);
        } else {
            putchar(*text);
        }
    }
}

static void print_command_help(const command *subject) {
    printf("Usage: %s %s %s\n\n%s.\n\n", program_name(), subject->name, subject->arguments,
           subject->summary);
    print_with_name(subject->help);
}

static void print_program_help(const command *const *commands, const char *about) {
    printf("Usage: %s COMMAND [OPTION...] [ARGUMENT...]\n\nCommands:\n", program_name());
    for (; *commands; commands++) {
        printf("  %-8s %s\n", (*commands)->name, (*commands)->summary);
    }
    print_with_name("\n'@ COMMAND --help' gives a command's options, and '@ --version' the "
                    "version.\n\n");
    print_with_name(about);
}

int next_option(int argc, char **argv, const struct option *options) {
    char letters[2 * 26 + 3] = "+:";
    size_t length = 2;
    for (const struct option *option = options; option->name; option++) {
        if (islower(option->val)) {
            letters[length++] = (char)option->val;
            if (option->has_arg == required_argument) {
                letters[length++] = ':';
            }
        }
    }
    const int found = getopt_long(argc, argv, letters + !running->runs_program, options, NULL);
    if (found == 'h') {
        print_command_help(running);
        exit(EXIT_CLEAN);
    }
    if (found == ':') {
        fail_usage("%s needs a value", argv[optind - 1]);
    }
    if (found == '?' && optopt && strncmp(argv[optind - 1], "--", 2) != 0) {
        fail_usage("unknown option '-%c'", optopt);
    }
    if (found == '?') {
        fail_usage(optopt ? "'%s' takes no value" : "unknown option '%s'", argv[optind - 1]);
    }
    return found;
}

const char *file_argument(int argc, char **argv, bool required) {
    if (optind + 1 < argc) {
        fail_usage("%s takes one FILE, but '%s' is a second", running->name, argv[optind + 1]);
    }
    if (optind == argc && required) {
        fail_usage("%s needs a FILE, or - for standard input", running->name);
    }
    return argv[optind];
}

uint64_t number_argument(const char *name, const char *text, uint64_t least, uint64_t most) {
    char *end;
    errno = 0;
    const uint64_t value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    if (!isdigit((unsigned char)*text) || *end || errno || value < least || value > most) {
        fail_usage("%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", name, least,
                   most, text);
    }
    return value;
}

static const command *find_command(const command *const *commands, const char *name) {
    for (; *commands; commands++) {
        if (strcmp((*commands)->name, name) == 0) {
            return *commands;
        }
    }
    fail_usage("unknown %s '%s'", name[0] == '-' ? "option" : "command", name);
}

static int dispatch(int argc, char **argv, const command *const *commands, const char *about) {
    if (argc < 2) {
        fail_usage("no command given");
    }
    const char *word = argv[1];
    if (strcmp(word, "--version") == 0) {
        puts("picket " PICKET_VERSION_TEXT);
    } else if (strcmp(word, "help") == 0 && argc > 2) {
        print_command_help(find_command(commands, argv[2]));
    } else if (strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 ||
               strcmp(word, "-h") == 0) {
        print_program_help(commands, about);
    } else {
        running = find_command(commands, word);
        return running->run(argc - 1, argv + 1);
    }
    return EXIT_CLEAN;
}

int command_main(int argc, char **argv, const command *const *commands, const char *about) {
    const int status = dispatch(argc, argv, commands, about);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fail("standard output: %s", strerror(errno));
    }
    return status;
}
