/* picket view */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "input.h"
#include "output.h"
#include "script/codec.h"

/* The page takes about 60 bytes of the browser's memory for each. */
enum { MAX_OPERATIONS = 12000000 };

/* The page without its script, as assemble.cmake made it. */
__asm__(".pushsection .rodata\n"
        "view_page: .incbin \"" PICKET_VIEW_PAGE "\"\n"
        ".byte 0\n"
        ".popsection");
extern const char view_page[] __attribute__((visibility("hidden")));

static void put_hex(FILE *out, const void *data, size_t size) {
    for (size_t i = 0; i < size; i++) {
        fprintf(out, "%02x", ((const uint8_t *)data)[i]);
    }
}

static void begin_part(FILE *out, const char *name) {
    fprintf(out, "<script type=\"text/plain\" id=\"embedded-%s\">", name);
}

static void end_part(FILE *out) {
    fputs("</script>\n", out);
}

/* As hexadecimal, nothing of the user's can be taken for markup. */
static void put_part(FILE *out, const char *name, const void *data, size_t size) {
    begin_part(out, name);
    put_hex(out, data, size);
    end_part(out);
}

static void put_bytes_form(FILE *out, const script *list) {
    uint8_t bytes[SCRIPT_HEADER_MAX];
    begin_part(out, "script");
    put_hex(out, bytes, script_header_to_bytes(&list->header, bytes));
    for (size_t i = 0; i < list->count; i++) {
        put_hex(out, bytes, script_op_to_bytes(&list->ops[i], bytes));
    }
    end_part(out);
}

static bool has_comments(const input_file *file) {
    script_reader reader;
    const bool is_text =
        script_reader_open(&reader, file->data, file->size, &script_hosted_memory) &&
        reader.format == SCRIPT_FORMAT_TEXT;
    script_reader_close(&reader);
    return is_text && (memchr(file->data, '#', file->size) || memchr(file->data, '/', file->size));
}

static void put_page(FILE *out, const char *name, const script *list, const input_file *commented) {
    char header[SCRIPT_HEADER_MAX];
    fputs(view_page, out);
    put_part(out, "name", name, strlen(name));
    put_part(out, "header", header, script_header_to_text(&list->header, header));
    if (commented != NULL) {
        put_part(out, "script", commented->data, commented->size);
    } else {
        put_bytes_form(out, list);
    }
    fputs("</body>\n</html>\n", out);
}

static int view(int argc, char **argv) {
    static const struct option options[] = {
        HELP_OPTION, {"output", required_argument, NULL, 'o'}, INPUT_OPTIONS, {0}};
    input_choices input = {0};
    const char *output = NULL;
    for (int option; (option = next_option(argc, argv, options)) != -1;) {
        if (!input_take_option(&input, option, optarg)) {
            output = optarg;
        }
    }
    if (output == NULL && isatty(STDOUT_FILENO)) {
        fail_usage("name the page to write, as in -o heap.html");
    }
    const char *const path = file_argument(argc, argv, false);
    input_file file = {.name = ""};
    script list = {0};
    if (path != NULL) {
        file = input_read(path);
        list = input_parse(&file, &input);
    } else {
        input_apply(&input, &list.header);
    }
    if (list.count > MAX_OPERATIONS) {
        fail("%s: %zu operations are too many for a page; the limit is %d", file.name, list.count,
             MAX_OPERATIONS);
    }
    const script_target target = list.header.target;
    if (script_targets[target].is_malloc || target == SCRIPT_TARGET_CUSTOM) {
        fprintf(stderr, "%s: the page runs this %s script on the region heap\n", program_name(),
                script_targets[target].name);
    }
    input_protect_from(output);
    FILE *const out = output_open(output);
    put_page(out, file.name, &list,
             path != NULL && !input.raw && has_comments(&file) ? &file : NULL);
    output_commit(out);
    script_release(&list, &script_hosted_memory);
    free(file.data);
    return EXIT_CLEAN;
}

const command view_command = {
    .name = "view",
    .arguments = "[OPTION...] [FILE]",
    .summary = "Write a page that draws the heap, step by step",
    .help =
        "The page is one file that needs no network. It runs the region heap itself, so you\n"
        "can type more operations there and change the policy. Without a FILE it starts empty.\n"
        "\n"
        "Options:\n"
        "  -o, --output FILE  write the page there, not to standard output\n" INPUT_OPTIONS_HELP
        "\n"
        "Examples:\n"
        "  @ view crash-1a2b -o heap.html\n"
        "  @ view --set region=1024 --set lists=1 --set quarantine=off -o empty.html\n"
        "\n"
        "Exit status: 0, or 2 for bad usage or a bad file.\n",
    .run = view,
};
