/* picket convert */
#include "commands.h"
#include "export.h"
#include "input.h"

static int convert(int argc, char **argv) {
    static const struct option options[] = {
        HELP_OPTION, EXPORT_OPTIONS, INPUT_OPTIONS, TRIAL_OPTIONS, {0}};
    input_choices input = {0};
    export_choices output = {0};
    trial_plan plan = {.timeout = DEFAULT_TIMEOUT_SECONDS};
    for (int option; (option = next_option(argc, argv, options)) != -1;) {
        input_take_option(&input, option, optarg);
        export_take_option(&output, option, optarg);
        trial_take_option(&plan, option, optarg);
    }
    script list = input_load(file_argument(argc, argv, true), &input);
    FILE *out = export_open(&output);
    export_script(out, output.form, &list, &plan);
    script_release(&list, &script_hosted_memory);
    return EXIT_CLEAN;
}

const command convert_command = {
    .name = "convert",
    .arguments = "[OPTION...] FILE",
    .summary = "Write a script as text, as bytes for the corpus, or as a C test",
    .help = "The C test needs only picket's public headers and library. It exits 0 if the\n"
            "allocator does right by the script, which includes catching the script's misuse.\n"
            "Its first lines say how to compile it.\n"
            "\n"
            "Options:\n" EXPORT_OPTIONS_HELP INPUT_OPTIONS_HELP TRIAL_OPTIONS_HELP "\n"
            "Examples:\n"
            "  @ convert crash-1a2b\n"
            "  @ convert small.txt --to bytes -o corpus/heap_ops/split-at-end\n"
            "  @ convert small.txt -o regression.c\n"
            "\n"
            "Exit status: 0, or 2 for bad usage or a bad file.\n",
    .run = convert,
};
