#include "master/cli/recorded.h"

#include "master/cli/windows/selection.h"
#include "master/os/host.h"

#include <inttypes.h>

static void refuse_if_same(const char *output, const char *input)
{
    if (output != NULL && output_file_is_same(output, input))
        FATAL("'%s' is being read, so no output may go there", output);
}

/* Only the tool knows which of its options name outputs, so any of its words may. */
void recorded_protect(const struct options *options, const char *path)
{
    for (enum run_output i = 0; i < OUTPUT_COUNT; i++)
        refuse_if_same(options->outputs[i], path);
    refuse_if_same(options->part_path, path);
    refuse_if_same(options->debug.socket_path, path);
    for (char *const *word = options->tool_words; *word != NULL; word++)
        refuse_if_same(**word == '-' && strchr(*word, '=') ? strchr(*word, '=') + 1 : *word, path);
}

uint64_t recorded_find_end(const struct options *options, const char *directory, uint64_t count)
{
    uint64_t end = options->last_slice != NO_END ? options->last_slice + 1 : count;
    if (count == 0)
        FATAL("cannot %s '%s': it holds no finished slice",
              options->subcommand == SUBCOMMAND_REPLAY ? "replay" : "print", directory);
    if (options->first_slice >= count || end > count)
        FATAL("-slices goes too far: '%s' has the slices 0-%" PRIu64, directory, count - 1);
    return end;
}

pid_t recorded_take_facts(struct run *run, const struct execution *execution)
{
    run->options.command = execution->command;
    run->facts.kept_variables = execution->variables;
    run->facts.executable = execution->executable;
    run->facts.checksum = execution->checksum;
    run->facts.cpu = execution->processor.name;
    run->facts.recording = execution_name(execution);
    run->stats.has_untrapped_cpuid =
        execution->processor.answers->len > 0 && !execution->has_trapped_cpuid;
    run->facts.program_status = execution->status;
    bool is_from_here = execution->host == g_str_hash(g_get_host_name());
    run->windows->lifetime =
        (struct lifetime){execution->start_ns, is_from_here ? execution->end_ns : 0, geteuid()};
    const GArray *processes = execution->processes;
    return processes->len > 0 ? g_array_index(processes, struct process_entry, 0).pid : 0;
}

void recorded_review(struct run *run, const struct execution *execution)
{
    execution_add_problems(execution, run->windows, &run->stats);
    selection_review_run(run->windows, &run->stats);
}
