#include "malloc/libc/options.h"

#include <stddef.h>
#include <string.h>

#include "core/port.h"
#include "core/text.h"

typedef enum option_type { OPTION_SWITCH, OPTION_NUMBER, OPTION_PATH } option_type;

/* Arrays, not pointers, so that the loader has nothing to relocate. */
typedef struct option {
    char name[16];
    option_type type;
    size_t offset;
    char help[88];
} option;

#define OPTION(field, type, help)                                                                  \
    { #field, type, offsetof(process_options, field), help }

static const option known[] = {
    OPTION(memory_limit, OPTION_NUMBER, "requests fail with ENOMEM past this many bytes; 0: none"),
    OPTION(seed, OPTION_NUMBER, "fixes the canaries and the shuffling, to repeat a run"),
    OPTION(check_every, OPTION_NUMBER, "walks the whole heap every N calls; 0: never"),
    OPTION(check_at_exit, OPTION_SWITCH, "walks the whole heap at exit"),
    OPTION(check_sizes, OPTION_SWITCH, "a sized free must give the right size; on by default"),
    OPTION(stacks, OPTION_SWITCH, "reports say where a block was allocated and freed; lists leaks"),
    OPTION(guard, OPTION_NUMBER, "puts one block in N against a guard page; 1: all, 0: none"),
    OPTION(guard_front, OPTION_SWITCH, "that page is the one before the block, not the one after"),
    OPTION(redirect_libc, OPTION_SWITCH,
           "lookups that find libc's own malloc get picket's; on by default"),
    OPTION(stats, OPTION_SWITCH, "prints statistics at exit"),
    OPTION(log_path, OPTION_PATH, "appends reports to this file in place of stderr"),
    OPTION(help, OPTION_SWITCH, "prints this list"),
};

static const struct {
    char placeholder[8];
    char expected[80];
} forms[] = {
    [OPTION_SWITCH] = {"=0|1", "expected 0 or 1"},
    [OPTION_NUMBER] = {"=N", "expected a whole number below 2^64, such as 4096, 0x1000 or 4K"},
    [OPTION_PATH] = {"=FILE", "expected a path of 1 to 1023 bytes"},
};

#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])
#define BLANKS " \t\r\n"
#define SEPARATORS ":," BLANKS

typedef struct span {
    const char *start;
    size_t length;
} span;

/* By hand, since libc's locale may not be set up yet. */
static char lower(char letter) {
    return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

static bool spells(span text, const char *word) {
    size_t same = 0;
    while (same < text.length && lower(text.start[same]) == word[same]) {
        same++;
    }
    return same == text.length && word[same] == '\0';
}

static bool parse_switch(span text, bool *value) {
    static const char words[][6] = {"0", "1", "false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (spells(text, words[i])) {
            *value = i % 2 == 1;
            return true;
        }
    }
    return false;
}

static bool parse_unit(span text, uint64_t *unit) {
    static const char letters[] = "kmgt";
    const char *const letter = text.length > 0 ? strchr(letters, lower(*text.start)) : NULL;
    *unit = 1;
    if (letter != NULL) {
        *unit <<= 10 * (letter - letters + 1);
        text = (span){text.start + 1, text.length - 1};
    }
    return text.length == 0 || spells(text, "b") || (letter != NULL && spells(text, "ib"));
}

static bool parse_number(span text, uint64_t *value) {
    static const char digits[] = "0123456789abcdef";
    const bool is_hex = text.length > 2 && spells((span){text.start, 2}, "0x");
    const size_t base = is_hex ? 16 : 10;
    const size_t first = is_hex ? 2 : 0;
    uint64_t number = 0;
    size_t at = first;
    for (const char *digit;
         at < text.length && (digit = memchr(digits, lower(text.start[at]), base)) != NULL; at++) {
        if (__builtin_mul_overflow(number, base, &number) ||
            __builtin_add_overflow(number, digit - digits, &number)) {
            return false;
        }
    }
    uint64_t unit;
    if (at == first || !parse_unit((span){text.start + at, text.length - at}, &unit) ||
        __builtin_mul_overflow(number, unit, &number)) {
        return false;
    }
    *value = number;
    return true;
}

static bool parse_path(span text, char *path) {
    if (text.length == 0 || text.length >= OPTION_PATH_MAX) {
        return false;
    }
    memcpy(path, text.start, text.length);
    path[text.length] = '\0';
    return true;
}

static void complain(span setting, const char *cause) {
    char quoted[100] = "";
    memcpy(quoted, setting.start,
           setting.length < sizeof quoted ? setting.length : sizeof quoted - 1);
    char storage[256];
    text_buffer line = {storage, sizeof storage, 0};
    picket_text_add(&line, "picket: PICKET_OPTIONS: ignored '");
    picket_text_add(&line, quoted);
    picket_text_add(&line, "': ");
    picket_text_add(&line, cause);
    picket_text_add(&line, "\n");
    picket_port_print(storage, line.length);
}

static void apply(span setting, span name, span value, process_options *options) {
    for (const option *each = known; each < known + COUNT_OF(known); each++) {
        if (spells(name, each->name)) {
            void *const field = (char *)options + each->offset;
            if (!(each->type == OPTION_SWITCH   ? parse_switch(value, field)
                  : each->type == OPTION_NUMBER ? parse_number(value, field)
                                                : parse_path(value, field))) {
                complain(setting, forms[each->type].expected);
            }
            return;
        }
    }
    complain(setting, "no such option; help=1 lists them");
}

/* Reads a value, which quotes protect from the separators, and returns its end. */
static const char *read_value(const char *text, span *value) {
    const char *const closing = *text == '\'' || *text == '"' ? strchr(text + 1, *text) : NULL;
    if (closing != NULL) {
        *value = (span){text + 1, (size_t)(closing - text - 1)};
        return closing + 1;
    }
    *value = (span){text, strcspn(text, SEPARATORS)};
    return text + value->length;
}

static void print_help(void) {
    static const char title[] = "picket: PICKET_OPTIONS=name=value:name=value takes\n";
    picket_port_print(title, sizeof title - 1);
    for (const option *each = known; each < known + COUNT_OF(known); each++) {
        char storage[128];
        text_buffer line = {storage, sizeof storage, 0};
        picket_text_add(&line, "  ");
        picket_text_add(&line, each->name);
        picket_text_add(&line, forms[each->type].placeholder);
        while (line.length < 24) {
            picket_text_add(&line, " ");
        }
        picket_text_add(&line, each->help);
        picket_text_add(&line, "\n");
        picket_port_print(storage, line.length);
    }
}

void picket_options_parse(const char *text, process_options *options) {
    while (*(text += strspn(text, SEPARATORS)) != '\0') {
        const span name = {text, strcspn(text, "=" SEPARATORS)};
        span value = {text, 0};
        text += name.length;
        const char *const sign = text + strspn(text, BLANKS);
        if (*sign == '=') {
            /* Blanks after the sign belong to the setting only if some came before it. */
            text = read_value(sign + 1 + (sign > text ? strspn(sign + 1, BLANKS) : 0), &value);
        }
        apply((span){name.start, (size_t)(text - name.start)}, name, value, options);
    }
    if (options->help) {
        print_help();
    }
}
