/* The picket command. */
#include "commands.h"

static const command *const commands[] = {
    &replay_command, &shrink_command, &convert_command, &view_command,
    &run_command,    &record_command, &bench_command,   NULL,
};

static const char about[] =
    "A FILE is a crash input, a text script, a .rep trace or a glibc mtrace log, told apart by\n"
    "content. - is standard input.\n"
    "\n"
    "Examples:\n"
    "  @ replay crash-1a2b                    say what goes wrong, and where\n"
    "  @ shrink crash-1a2b -o small.txt       cut it to a few readable lines\n"
    "  @ convert small.txt -o regression.c    make it a C test\n"
    "  @ run --stacks -- ./server             find misuse in a real program\n"
    "  @ record -o ls.txt -- ls -l            turn a program into a script\n"
    "\n"
    "Exit status: 0 for success, 1 if replay finds a fault or shrink finds none, 2 for bad usage\n"
    "or a bad file. run and record exit as their program does.\n";

int main(int argc, char **argv) {
    return command_main(argc, argv, commands, about);
}
