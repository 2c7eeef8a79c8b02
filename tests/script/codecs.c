/* The four formats: what they mean, how people may spell them, and how bad files are refused. */
#include <ctype.h>
#include <string.h>

#include "script/mutate.h"
#include "scripts.h"

enum { ROOM = 1 << 16 };

static const char *as_text(const script *list) {
    static char text[ROOM];
    size_t length = script_header_to_text(&list->header, text);
    for (size_t i = 0; i < list->count; i++) {
        length += script_op_to_text(&list->ops[i], text + length);
    }
    return text;
}

static size_t as_bytes(const script *list, uint8_t *bytes) {
    size_t size = script_header_to_bytes(&list->header, bytes);
    for (size_t i = 0; i < list->count; i++) {
        size += script_op_to_bytes(&list->ops[i], bytes + size);
    }
    return size;
}

static void assert_means(const char *input, const char *canonical) {
    script list = load(input);
    assert_string_equal(as_text(&list), canonical);
    unload(&list);
}

static void assert_refused(const void *data, size_t size, size_t line, const char *cause) {
    script_reader reader;
    script list = {0};
    assert_false(script_reader_open(&reader, data, size, &script_hosted_memory) &&
                 script_reader_load(&reader, &list, &script_hosted_memory));
    if (strstr(reader.error.cause, cause) == NULL || reader.error.line != line) {
        fail_msg("wanted %zu: %s; got %zu: %s", line, cause, reader.error.line, reader.error.cause);
    }
    script_reader_close(&reader);
    unload(&list);
}

#define PLAIN "picket-script 1\ntarget heap\n"

static const struct {
    const char *input;
    const char *canonical;
} samples[] = {
    {"target malloc\nregion 4m\n@2 calloc 1 3 0x10\nfree_sized 1+16 48 8\nalloc 2 max-7\n",
     "picket-script 1\ntarget malloc\nregion 4194304\n"
     "@2 calloc 1 3 16\nfree_sized 1+16 48 8\nalloc 2 max-7\n"},
    {"order address\nwrite 0-1\nfree stack\noverflow 0 0xff\n",
     PLAIN "order address\nwrite 0-1 0x41\nfree stack\noverflow 0\n"},
    {"1\n2\n3\n40\na 0 40\nr 1 8\nf 0\n", PLAIN "alloc 0 40\nrealloc 1 8\nfree 0\n"},
    {"20000\n1\n2\n1\na 0 40\nf -1\n", PLAIN "alloc 0 40\nfree null\n"},
    {"1\n2\na 0 40\nf 0\n", PLAIN "alloc 0 40\nfree 0\n"},
    {"= Start\n@ ./my app:[0x4011] + 0x10a0 0x20\n@ [0x4012] - 0x9990\n@ [0x4013] + (nil) 0x99\n"
     "@ [0x4014] < 0x10a0\n@ [0x4014] > 0x20b0 0x40\n@ [0x4015] ! 0x20b0 0x77\n"
     "@ ./a:(main+0x1)[0x4016] - 0x20b0\n= End\n",
     PLAIN "alloc 0 32\nrealloc 0 64\nfree 0\n"},
};

static void each_format_means_what_it_says(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        assert_means(samples[i].input, samples[i].canonical);
    }
}

typedef struct spelling {
    const char *top;
    const char *blank;
    const char *line_end;
    bool upper_case;
} spelling;

static char *append(char *end, const char *text) {
    return mempcpy(end, text, strlen(text));
}

/* The result has no final newline. */
static void respell(const char *text, spelling style, char *out) {
    out = append(out, style.top);
    for (; text[1] != '\0'; text++) {
        if (*text == ' ' || *text == '\n') {
            out = append(out, *text == ' ' ? style.blank : style.line_end);
        } else {
            *out++ = (char)(style.upper_case ? toupper(*text) : *text);
        }
    }
    *out = '\0';
}

static void each_format_reads_the_same_however_it_was_saved(void **state) {
    (void)state;
    static const spelling styles[] = {
        {"", " ", "\r\n", false},
        {"", "\t", "\r", true},
        {"\n\n", "  ", " \n\n\t", false},
        {"\xEF\xBB\xBF# A title\n", "\xC2\xA0", " # why\n// more\n", true},
    };
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        for (size_t k = 0; k < COUNT_OF(styles); k++) {
            char text[1024];
            respell(samples[i].input, styles[k], text);
            assert_means(text, samples[i].canonical);
        }
    }
}

static void a_bad_file_gets_its_line_and_cause(void **state) {
    (void)state;
    static const struct {
        const char *input;
        size_t line;
        const char *cause;
    } cases[] = {
        {"", 1, "holds no script"},
        {"picket-script 2\n", 1, "needs a newer picket"},
        {"target tlsf\n", 1, "unknown target 'tlsf'"},
        {"\r\n\r\nmalloc 0 1\r\n", 3, "unknown operation or setting 'malloc'"},
        {"alloc 0 1\nalloc 1\n", 2, "the size is missing"},
        {"alloc 0 -1\n", 1, "whole number"},
        {"alloc 0 18446744073709551616\n", 1, "past the limit"},
        {"free 0 0\n", 1, "unexpected '0'"},
        {"free 0\nwipe off\n", 2, "settings must come before"},
        {"wipe no\n", 1, "'on' or 'off'"},
        {"@1 wipe off\n", 1, "must follow the thread"},
        {"\x1B[2Jfree\n", 1, "'?[2Jfree'"},
        {"1\n2\na 0 8\n", 3, "cut off after 1 of its 2"},
        {"1\n1\na 0 8\nf 0\n", 4, "promises only 1"},
        {"1\n2\n3\na 0 8\n", 3, "two or four numbers"},
        {"a 0 8\nx 0\n", 2, "a, r or f"},
        {"+ 0x10 0x8\n< 0x10\n", 2, "realloc is cut off"},
        {"= Start\n@ [0x1] + 0x10\n", 2, "the size is missing"},
        {"\xFF\xFE", 1, "UTF-16"},
        {"\x1F\x8B", 1, "compressed"},
        {"\x01\x02\x03", 1, "neither text nor"},
        {"\x89PKT\x02\x01", 1, "needs a newer picket"},
        {"\x89PKT\x01\x63", 1, "unknown target number 99"},
        {"\x89PKT\x01", 1, "cut off inside the header"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_refused(cases[i].input, strlen(cases[i].input), cases[i].line, cases[i].cause);
    }
}

/* Saved inputs outlive the code, so this layout changes only with the version. */
static void the_byte_form_is_fixed(void **state) {
    (void)state;
    static const uint8_t expected[] = {0x89, 'P', 'K', 'T',  1, 3, 1, 0,    0xD0, 0,
                                       0,    1,   24,  0x44, 1, 0, 2, 0xF8, 7};
    script list = load("target heap_misuse\nregion 4096\nalloc 1 24\n@1 free 1\nalloc 2 max-7\n");
    uint8_t bytes[SCRIPT_HEADER_MAX + 3 * SCRIPT_OP_MAX];
    assert_int_equal(as_bytes(&list, bytes), sizeof expected);
    assert_memory_equal(bytes, expected, sizeof expected);
    unload(&list);

    assert_refused(expected, sizeof expected - 1, 4, "cut off inside an operation");
    script_reader reader;
    assert_true(
        script_reader_open_input(&reader, expected, sizeof expected - 1, SCRIPT_TARGET_HEAP_OPS));
    assert_true(script_reader_load(&reader, &list, &script_hosted_memory));
    assert_int_equal(list.header.target, SCRIPT_TARGET_HEAP_OPS);
    assert_int_equal(list.count, 2);
    unload(&list);
}

static void assert_reads_as(const void *data, size_t size, const script *list) {
    script_reader reader;
    script copy = {0};
    assert_true(script_reader_open(&reader, data, size, &script_hosted_memory));
    assert_true(script_reader_load(&reader, &copy, &script_hosted_memory));
    assert_int_equal(copy.header.target, list->header.target);
    assert_memory_equal(copy.header.settings, list->header.settings, sizeof copy.header.settings);
    assert_int_equal(copy.count, list->count);
    assert_memory_equal(copy.ops, list->ops, list->count * sizeof *list->ops);
    unload(&copy);
}

static void generated_scripts_round_trip(void **state) {
    (void)state;
    static script_op ops[256];
    static uint8_t bytes[ROOM];
    for (script_target target = 0; target < SCRIPT_TARGET_CUSTOM; target++) {
        script list = {.header.target = target, .ops = ops, .capacity = COUNT_OF(ops)};
        for (uint64_t seed = 0; seed < 200; seed++) {
            script_mutate(&list, script_hosted_options(target, NULL).subject, seed);
            assert_reads_as(bytes, as_bytes(&list, bytes), &list);
            const char *const text = as_text(&list);
            assert_reads_as(text, strlen(text), &list);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_format_means_what_it_says),
        cmocka_unit_test(each_format_reads_the_same_however_it_was_saved),
        cmocka_unit_test(a_bad_file_gets_its_line_and_cause),
        cmocka_unit_test(the_byte_form_is_fixed),
        cmocka_unit_test(generated_scripts_round_trip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
