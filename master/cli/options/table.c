#include "master/cli/options/table.h"

#include "master/cli/options/values.h"

#define PROGRAMS_STATUS                                                                            \
    "The exit status is the program's own, or 125 if superdbi failed or the result is not whole, " \
    "126 if the program cannot be run, and 127 if it is not found."
#define RESULTS_STATUS "The exit status is 0, or 125 if superdbi failed or the result is not whole."

const struct subcommand_row subcommands[SUBCOMMAND_COUNT] = {
    [SUBCOMMAND_NONE] =
        {"a live run",
         {"superdbi [options] -t TOOL [tool options] -- PROGRAM [ARGS...]",
          "superdbi -pid N [-for SECONDS] [options] -t TOOL [tool options]"},
         "Runs PROGRAM natively, and analyses it with TOOL in slices that run in parallel.",
         PROGRAMS_STATUS,
         OPERANDS_PROGRAM,
         true},
    [SUBCOMMAND_RECORD] =
        {"record",
         {"superdbi record -out DIR [options] -- PROGRAM [ARGS...]"},
         "Runs PROGRAM natively, and stores all that `superdbi replay` needs to analyse it. With "
         "windows, it keeps only their slices.",
         PROGRAMS_STATUS,
         OPERANDS_PROGRAM,
         false},
    [SUBCOMMAND_REPLAY] = {"replay",
                           {"superdbi replay DIR [options] -t TOOL [tool options]"},
                           "Analyses a recording with TOOL, in slices that run in parallel.",
                           RESULTS_STATUS,
                           OPERANDS_FILES,
                           true},
    [SUBCOMMAND_MERGE] =
        {"merge",
         {"superdbi merge [options] -t TOOL [tool options] -- PARTS..."},
         "Reduces the parts that `superdbi replay -partial` has made, given in any order.",
         RESULTS_STATUS,
         OPERANDS_PARTS,
         true},
    [SUBCOMMAND_JOURNAL] =
        {"journal",
         {"superdbi journal DIR [-slices A-B]"},
         "Prints a recording's journals as text: all that each slice gets from outside.",
         "The exit status is 0, or 125 if the recording cannot be read.",
         OPERANDS_FILES,
         false},
    [SUBCOMMAND_BATCH] =
        {"batch",
         {"superdbi batch JOBS... -out DIR [options] -t TOOL [tool options]"},
         "Runs each job under superdbi, and writes DIR/summary.csv and DIR/summary.json. The same "
         "command later runs only what is unfinished or changed. JOBS is a file with one shell "
         "command a line, perhaps after `name:`, or a run directory of SPEC CPU. In any value, %n "
         "is the job's name. Outputs such as -o FILE go into each job's folder.",
         "The exit status is 125 unless all jobs succeed.",
         OPERANDS_FILES,
         true},
    [SUBCOMMAND_SIMPOINT] =
        {"simpoint",
         {"superdbi simpoint [options] VECTORS",
          "superdbi simpoint -simpoints FILE -weights FILE [options] VECTORS",
          "superdbi simpoint -simpoints FILE -weights FILE -interval N [-o FILE]"},
         "Chooses regions for -regions by clustering the vectors of bbv.so, or takes over those "
         "that SimPoint has chosen. VECTORS is plain text or .gz, or - for stdin.",
         "The exit status is 0, or 125 if no regions were written.",
         OPERANDS_FILES,
         false},
    [SUBCOMMAND_DOCTOR] =
        {"doctor",
         {"superdbi doctor"},
         "Tries all that superdbi needs of this host, and says what each lack costs and how to "
         "mend it.",
         "The exit status is 0, or 125 if no run can work.",
         OPERANDS_NONE,
         false},
    [SUBCOMMAND_TOOLS] = {"tools",
                          {"superdbi tools"},
                          "Lists the tools in this installation, and what each is for.",
                          "The exit status is 0, or 125 if there are none or one cannot be loaded.",
                          OPERANDS_NONE,
                          false},
};

/* Sets of subcommands. */
enum {
    LIVE = 1 << SUBCOMMAND_NONE,
    RECORD = 1 << SUBCOMMAND_RECORD,
    REPLAY = 1 << SUBCOMMAND_REPLAY,
    MERGE = 1 << SUBCOMMAND_MERGE,
    JOURNAL = 1 << SUBCOMMAND_JOURNAL,
    BATCH = 1 << SUBCOMMAND_BATCH,
    SIMPOINT = 1 << SUBCOMMAND_SIMPOINT,
    RUNS = LIVE | BATCH,
    TRACING = RUNS | RECORD,
    ANALYSIS = RUNS | REPLAY,
    SLICING = RUNS | RECORD | REPLAY,
    ENGINE = SLICING | MERGE,
    ALL = (1 << SUBCOMMAND_COUNT) - 1,
};

enum {
    LANE_LIMIT = 1024,
    SLICE_LIMIT_MS = 86400000,
    TASK_LIMIT = 1000,
    CLUSTER_LIMIT = 1000,
    DIMENSION_LIMIT = 100,
};

#define USUAL_PATIENCE_S 60
#define USUAL_CLUSTERS 30
#define USUAL_DIMENSIONS 15
#define USUAL_SEED 1
#define DEFAULT(number) " (default: " G_STRINGIFY(number) ")"

#define WITHIN(act, member, least, most) act, offsetof(struct options, member), least, most
#define INTO(act, member) WITHIN(act, member, 0, 0)
#define NUMBER(member, least, most) WITHIN(value_number, member, least, most)
#define COUNT(member, least, most) WITHIN(value_count, member, least, most)
#define CLUSTERS WITHIN(value_clusters, simpoint.most_clusters, 1, CLUSTER_LIMIT)
#define PORT WITHIN(value_port, debug.port, 0, UINT16_MAX)
#define SWITCH(member) INTO(value_switch, member)
#define PATH(member) INTO(value_path, member)
#define OUTPUT(output) PATH(outputs[output])
#define BY(act) act, 0, 0, 0

const struct option option_table[] = {
    {RECORD, "out", "DIR", "the folder to make", PATH(directory)},
    {RECORD, "maxsize", "SIZE", "stop recording before DIR grows past this, such as 50G",
     INTO(value_size, size_limit)},
    {REPLAY, "partial", "FILE", "store the slices' results, unreduced, for `superdbi merge`",
     PATH(part_path)},
    {REPLAY, "slices", "A-B",
     "with -partial, only these, from 0 and with both ends; A- is all the rest", BY(value_slices)},
    {JOURNAL, "slices", "A-B", "only these, from 0 and with both ends; A- is all the rest",
     BY(value_slices)},

    {BATCH, "out", "DIR", "where the summaries go, and a folder for each job",
     PATH(results_directory)},
    {BATCH, "sweep", "OPTION=A/B/C",
     "run each job under each value of this option of superdbi or the tool; may be repeated",
     INTO(value_list, batch.sweeps)},
    {BATCH, "timeout", "TIME", "end a job after this long, such as 90, 30m or 12h",
     BY(value_timeout)},
    {BATCH, "spmp", "N", "lanes for all jobs together", NUMBER(lanes, 1, LANE_LIMIT)},
    {BATCH, "spmem", "SIZE", "memory for the snapshots and slices of all jobs together",
     INTO(value_size, memory_bytes)},
    {BATCH, "jobs", "N", "jobs at once, at most (default: one for each lane)",
     NUMBER(job_limit, 1, MILLION)},
    {BATCH, "independent", NULL, "let a job's configurations run at once: it writes no files",
     SWITCH(batch.is_independent)},
    {BATCH, "q", NULL, "tell only of failures", SWITCH(quiet)},
    /* For Slurm's tasks and their merge. */
    {BATCH, "plan", "FILE", NULL, PATH(batch.plan_path)},
    {BATCH, "chain", "N", NULL, NUMBER(batch.chain, 0, MILLION)},

    {BATCH | REPLAY, "slurm", NULL, "submit the work and its merge through sbatch",
     SWITCH(cluster.is_wanted)},
    {BATCH | REPLAY, "sbatch", "OPTIONS", "pass these on to sbatch; may be repeated",
     INTO(value_list, cluster.sbatch_texts)},
    {REPLAY, "tasks", "N", "with -slurm, make so many parts" DEFAULT(USUAL_TASKS),
     NUMBER(cluster.tasks, 1, TASK_LIMIT)},
    {REPLAY, "jobs", "N", "with -slurm, tasks at once, at most", NUMBER(job_limit, 1, TASK_LIMIT)},
    {REPLAY, "out", "FOLDER", "with -slurm, where the parts go (default: DIR.parts)",
     PATH(results_directory)},

    {SIMPOINT, "o", "FILE", "write the regions there (default: stdout)", PATH(simpoint.output)},
    {SIMPOINT, "maxk", "N", "choose N regions at most" DEFAULT(USUAL_CLUSTERS), CLUSTERS},
    {SIMPOINT, "maxK", "N", NULL, CLUSTERS}, /* SimPoint's name */
    {SIMPOINT, "k", "N", "choose just N", CLUSTERS},
    {SIMPOINT, "dim", "N", "dimensions of the random projection" DEFAULT(USUAL_DIMENSIONS),
     COUNT(simpoint.dimensions, 1, DIMENSION_LIMIT)},
    {SIMPOINT, "seed", "N", "for the projection and the first centres" DEFAULT(USUAL_SEED),
     COUNT(simpoint.seed, 0, UINT32_MAX)},
    {SIMPOINT, "map", "FILE", "bbv's map of blocks, for the checksums (default: VECTORS.map)",
     PATH(simpoint.map)},
    {SIMPOINT, "unchecked", NULL,
     "write no checksums, for a program whose runs cannot be made to repeat",
     SWITCH(simpoint.is_unchecked)},
    {SIMPOINT, "simpoints", "FILE", "SimPoint's file of intervals", PATH(simpoint.simpoints)},
    {SIMPOINT, "weights", "FILE", "SimPoint's file of weights", PATH(simpoint.weights)},
    {SIMPOINT, "interval", "N", "the instructions in an interval, if the vectors are not at hand",
     COUNT(simpoint.interval, 1, INT64_MAX)},

    {SLICING & ~BATCH, "spmp", "N", "slices at once (default: the CPUs that superdbi may use)",
     NUMBER(lanes, 1, LANE_LIMIT)},
    {TRACING, "spmsec", "MS", "native milliseconds a slice (default: adaptive)",
     NUMBER(slice_ms, 1, SLICE_LIMIT_MS)},
    {TRACING, "spsysrecs", "N", "end a slice after N system calls; 0 ends one at every call",
     NUMBER(call_limit, 0, INT64_MAX)},
    {SLICING & ~BATCH, "spmem", "SIZE",
     "memory for snapshots and slices (default: half of what is available)",
     INTO(value_size, memory_bytes)},
    {ANALYSIS, "sp", "0", "one lane, and one tool state that sees the whole run in order",
     WITHIN(value_mode, serial, 0, 1)},
    {ANALYSIS & ~REPLAY, "direct", NULL, "run the program itself under the tool, with no replay",
     SWITCH(is_direct)},
    {SLICING, "skip", "N", "show the tool nothing of the first N instructions, such as 100M or 2G",
     INTO(value_instructions, windows.skip)},
    {SLICING, "length", "N", "show it N instructions, and then let the program run natively",
     INTO(value_instructions, windows.length)},
    {SLICING, "regions", "FILE", "show it the regions that `superdbi simpoint` has chosen",
     PATH(windows.regions_path)},
    {SLICING, "warmup", "N",
     "have it simulate or trace N instructions before each region, uncounted; cachesim has a "
     "default for -regions",
     INTO(value_instructions, windows.warmup)},
    {SLICING, "start", "SYMBOL", "open a window each time that this function or label is reached",
     INTO(value_symbol, windows.symbols[MARK_START])},
    {SLICING, "stop", "SYMBOL", "close it each time that this one is",
     INTO(value_symbol, windows.symbols[MARK_STOP])},
    {SLICING, "exit", NULL, "end the program after the last window", SWITCH(windows.exits)},
    {ANALYSIS, "sample", "P", "run the tool on P percent of the slices", BY(value_sample)},
    {LIVE | RECORD, "pid", "N", "attach to this running process, in the place of -- PROGRAM",
     WITHIN(value_pid, pid, 1, INT32_MAX)},
    {LIVE | RECORD, "for", "SECONDS", "with -pid, detach after this long (default: at Ctrl-C)",
     BY(value_duration)},
    {TRACING, "nofollow", NULL, "leave child processes alone", SWITCH(no_follow)},
    {TRACING, "only", "NAME", "analyse only the programs of this name; may be repeated",
     INTO(value_program_name, only)},
    {LIVE | RECORD, "shell", NULL, "PROGRAM is a shell: analyse what it starts, and not itself",
     SWITCH(shell)},
    {LIVE, "outdir", "DIR",
     "take the relative names of outputs, and of the tool's files, from there",
     PATH(output_directory)},
    {LIVE | REPLAY, "dryrun", NULL, "check the options and the tool, and run nothing",
     SWITCH(dry_run)},
    {LIVE | REPLAY, "elsewhere", NULL, NULL, SWITCH(is_for_elsewhere)},
    {LIVE, "share", "FILE", NULL, PATH(share_path)}, /* see pipeline/share.h */
    {SLICING, "follow_execv", NULL, "start a Pin tool anew in each program that is executed",
     INTO(value_pin_switch, follows_execv)},
    {LIVE, "t64", "TOOL", NULL, PATH(tool_for_64_bits)}, /* Pin's, when -t names a 32-bit one */
    {LIVE, "probe", NULL, "use probes, with a Pin tool that can start the program either way",
     INTO(value_pin_switch, probes)},
    {ANALYSIS, "appdebug", NULL, "wait for gdb, and let it step through the run in both directions",
     SWITCH(debug.is_wanted)},
    {ANALYSIS, "appdebug_enable", NULL,
     "wait for gdb only once the tool stops the program, or a signal kills it",
     SWITCH(debug.runs_first)},
    {ANALYSIS, "appdebug_socket", "PATH", "the Unix socket for gdb (default: one in $TMPDIR)",
     PATH(debug.socket_path)},
    {ANALYSIS, "appdebug_port", "N",
     "a loopback port in its place, which admits only you; 0 takes any", PORT},
    {ANALYSIS, "appdebug_server_port", "N", NULL, PORT}, /* Pin's name */
    {TRACING, "cpu", "LEVEL",
     "show the program a fixed x86-64-v2, x86-64-v3 or x86-64-v4; or native, to hide nothing",
     BY(value_cpu)},
    {TRACING, "repeatable", NULL,
     "fix the random bytes, the clock, and the environment but for OMP_*, LD_PRELOAD and the like",
     SWITCH(repeatable)},
    {TRACING, "env", "NAME[=VALUE]",
     "set this variable for the program, or keep it under -repeatable; may be repeated",
     INTO(value_variable, variables)},
    {TRACING, "aslr", NULL, "leave address randomisation on", SWITCH(aslr)},
    {ENGINE, "stats", "FILE", "describe the run as JSON", OUTPUT(OUTPUT_STATS)},
    {ANALYSIS | MERGE, "report", "FILE",
     "write a web page with the results, the costliest source lines, and charts",
     OUTPUT(OUTPUT_PAGE)},
    {SLICING, "timeline", "FILE", "write the timeline as trace events, for Perfetto",
     OUTPUT(OUTPUT_TIMELINE)},
    {ENGINE & ~BATCH, "q", NULL, "no progress line and no summary", SWITCH(quiet)},
    {ANALYSIS, "patience", "S",
     "CPU seconds that one call of the tool may take in a slice" DEFAULT(USUAL_PATIENCE_S),
     NUMBER(patience_s, 1, INT32_MAX)},
    {TRACING, "no_cpuid_trap", NULL, "act as on a host that cannot trap cpuid",
     SWITCH(no_cpuid_trap)},
    {TRACING, "unguarded", NULL, "log calls with no stop even on a host without protection keys",
     SWITCH(unguarded)},
    {SLICING, "careful", NULL, "take no shortcuts in translating and tracing", SWITCH(careful)},
    {ANALYSIS, "perfmap", NULL,
     "leave /tmp/perf-PID.map for each slice, so that perf can name its code", SWITCH(perf_map)},
    {SLICING & ~BATCH, "log", "LIST", "log the work of these subsystems: " LOG_CHOICES,
     BY(value_log)},
    {SLICING & ~BATCH, "log_to", "FILE", "write that log there (default: stderr)",
     OUTPUT(OUTPUT_LOG)},
    {SLICING, "fault", "WHAT", "damage a slice on purpose, to test superdbi", BY(value_fault)},

    /* Those of Pin's launcher that have no meaning here. */
    {ENGINE, "xyzzy", NULL, NULL, BY(value_ignored)},
    {ENGINE, "ifeellucky", NULL, NULL, BY(value_ignored)},
    {ENGINE, "smc_strict", NULL, NULL, BY(value_ignored)},
    {ENGINE, "unique_logfile", NULL, NULL, BY(value_ignored)},
    {ENGINE, "mt", NULL, NULL, BY(value_ignored)},
    {ENGINE, "inline", NULL, NULL, BY(value_ignored)},
    {ENGINE, "smc_support", NULL, NULL, BY(value_ignored)},
    {ENGINE, "slow_asserts", NULL, NULL, BY(value_ignored)},
    {ENGINE, "virtual_segments", NULL, NULL, BY(value_ignored)},
    {ENGINE, "late_injection", NULL, NULL, BY(value_ignored)},
    {ENGINE, "log_inline", NULL, NULL, BY(value_ignored)},
    {ENGINE, "unique_error_file", NULL, NULL, BY(value_ignored)},
    {ENGINE, "error_file", "FILE", NULL, BY(value_ignored)},
    {ENGINE, "mesgon", "KIND", NULL, BY(value_ignored)},
    {ENGINE, "p32", "FILE", NULL, BY(value_ignored)},
    {ENGINE, "p64", "FILE", NULL, BY(value_ignored)},
    {ENGINE, "pin_memory_range", "RANGE", NULL, BY(value_ignored)},
    {ENGINE, "pin_memory_size", "N", NULL, BY(value_ignored)},
    {ENGINE, "cc_memory_size_64", "N", NULL, BY(value_ignored)},
    {ENGINE, "injection", "MODE", NULL, BY(value_ignored)},
    {ENGINE, "logfile", "FILE", NULL, BY(value_ignored)},
    {ENGINE, "pause_tool", "SECONDS", NULL, SWITCH(has_pause)},

    {ALL, "help", NULL, "list the options", BY(texts_show_help)},
    {ALL, "h", NULL, NULL, BY(texts_show_help)},
    {ALL, "version", NULL, "show the version", BY(texts_show_version)},
    /* For the Makefile, and for completion.sh. */
    {LIVE, "print_manual", NULL, NULL, BY(texts_show_manual)},
    {LIVE, "print_completion", NULL, NULL, BY(texts_show_completion)},
    {LIVE, "print_options_of", "TOOL", NULL, BY(texts_show_tool_options)},
    {0},
};

bool table_is_passed_to_jobs(const struct option *option)
{
    return (option->subcommands & RUNS) == RUNS && option->subcommands != ALL;
}

bool table_names_output(const struct option *option)
{
    return option->offset >= offsetof(struct options, outputs[0]) &&
           option->offset <= offsetof(struct options, outputs[OUTPUT_COUNT - 1]);
}

enum subcommand table_find_subcommand(const char *name)
{
    for (enum subcommand each = SUBCOMMAND_RECORD; each < SUBCOMMAND_COUNT; each++) {
        if (strcmp(subcommands[each].name, name) == 0)
            return each;
    }
    return SUBCOMMAND_NONE;
}

struct options table_defaults(enum subcommand subcommand)
{
    return (struct options){
        .subcommand = subcommand,
        .call_limit = UINT64_MAX,
        .patience_s = USUAL_PATIENCE_S,
        .last_slice = NO_END,
        .batch.chain = NO_END,
        .simpoint = {.most_clusters = USUAL_CLUSTERS,
                     .dimensions = USUAL_DIMENSIONS,
                     .seed = USUAL_SEED},
    };
}
