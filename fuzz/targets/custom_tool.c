/* The picket command's replay, shrink and convert, on a user's own allocator. */
#include "commands.h"
#include "input.h"

static const char about[] =
    "A FILE is a crash input, a text script, a .rep trace or a glibc mtrace log, told apart by\n"
    "content. - is standard input. It runs on the allocator that this program was built with.\n"
    "\n"
    "Examples:\n"
    "  @ replay crash-1a2b                       say what goes wrong, and where\n"
    "  @ shrink crash-1a2b -o small.txt          cut it to a few readable lines\n"
    "  @ convert small.txt -o corpus/small.bin   keep it for the fuzzer\n"
    "\n"
    "Exit status: 0 for success, 1 if replay finds a fault or shrink finds none, 2 for bad usage\n"
    "or a bad file.\n";

int main(int argc, char **argv) {
    static const command *const commands[] = {&replay_command, &shrink_command, &convert_command,
                                              NULL};
    custom_subject = &picket_fuzz_subject;
    return command_main(argc, argv, commands, about);
}
