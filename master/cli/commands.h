/* The subcommands, each in the file of its name; options/table.c says what they do. `argv` starts
 * with the subcommand, and the result is the exit status. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "master/cli/slurm/slurm.h"

typedef int command_main(char **argv);

command_main live_main, record_main; /* live.c */
command_main replay_main, merge_main, journal_main, batch_main, simpoint_main, doctor_main,
    tools_main;

/* A live run of a tool with probes, in probed.c. */
_Noreturn void probed_run(const struct options *options);

/* `superdbi replay -slurm`, in replay_slurm.c. */
int slurm_replay(const struct slurm_options *slurm, const struct options *options);

#endif
