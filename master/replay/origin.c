#include "master/replay/origin.h"

#include "master/host.h"
#include "master/windows/choice.h"

#include <sys/stat.h>

void origin_protect(const struct options *options, const char *path)
{
    struct stat input, named;
    for (char *const *word = options->own_words; *word != NULL && stat(path, &input) == 0; word++) {
        const char *name = **word == '-' && strchr(*word, '=') ? strchr(*word, '=') + 1 : *word;
        if (stat(name, &named) == 0 && named.st_dev == input.st_dev && named.st_ino == input.st_ino)
            fatal(EXIT_SUPERDBI_FAILED, "'%s' is being read, so no output may go there", name);
    }
}

pid_t origin_take(struct run *run, const struct execution *execution)
{
    run->options.command = execution->command;
    run->facts.kept_variables = execution->variables;
    run->facts.executable = execution->executable;
    run->facts.checksum = execution->checksum;
    run->facts.cpu = execution->processor.name;
    run->facts.recording = execution_name(execution);
    run->facts.traps_cpuid = execution->processor.answers->len == 0;
    run->facts.program_status = execution->status;
    const GArray *processes = execution->processes;
    return processes->len > 0 ? g_array_index(processes, struct process_entry, 0).pid : 0;
}

void origin_review(struct run *run, const struct execution *execution)
{
    execution_add_findings(execution, run->windows, &run->ledger);
    choice_review_run(run->windows, &run->ledger);
}
