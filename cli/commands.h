/* The subcommands. The first three are in the picket_commands library, so that they also serve a
 * user's own allocator. */
#ifndef PICKET_CLI_COMMANDS_H
#define PICKET_CLI_COMMANDS_H

#include "command.h"

extern const command replay_command;
extern const command shrink_command;
extern const command convert_command;

extern const command run_command;
extern const command record_command;
extern const command bench_command;
extern const command view_command;

#endif
