/* The picket command's replay, shrink and convert, on a copy of lib/ with mutants. */
#include "../../cli/commands.h"

int main(int argc, char **argv) {
    static const command *const commands[] = {&replay_command, &shrink_command, &convert_command,
                                              NULL};
    return command_main(argc, argv, commands, "PICKET_MUTANT gives the number of the mutant.\n");
}
