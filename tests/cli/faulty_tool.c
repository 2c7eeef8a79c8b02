/* The commands on an allocator with bugs. */
#include "commands.h"
#include "input.h"

int main(int argc, char **argv) {
    static const command *const commands[] = {&replay_command, &shrink_command, &convert_command,
                                              NULL};
    custom_subject = &picket_fuzz_subject;
    return command_main(argc, argv, commands, "");
}
