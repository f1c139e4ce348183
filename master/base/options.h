/* What the command line asks for. master/cli/options/table.c defines it. */
#ifndef BASE_OPTIONS_H
#define BASE_OPTIONS_H

#include "merge/contract/windows.h"

#define SUPERDBI_VERSION "0.1.0"

/* Damage done on purpose, to show that it is noticed. */
struct fault {
    enum {
        FAULT_NONE,
        FAULT_FLIP,
        FAULT_MISS,
        FAULT_KILL,
        FAULT_BUG, /* an invariant of the tracer breaks */
        FAULT_LANE_BUG
    } kind;
    uint64_t slice;
    uint64_t attempts; /* how many of its runs suffer */
    uint64_t address;  /* FAULT_FLIP */
};

enum {
    MILLION = 1000000,
};

struct window_options {
    uint64_t skip, length, warmup; /* a length of 0 is none */
    bool has_skip, has_warmup;     /* given, if only as 0 */
    const char *symbols[MARKS], *regions_path;
    bool exits;
};

struct debug_options {
    bool is_wanted, runs_first, has_port;
    const char *socket_path;
    uint64_t port;
};

struct batch_options {
    char **sweeps;       /* each OPTION=A/B/C, ending with NULL; or NULL */
    uint64_t timeout_ns; /* 0 for none */
    bool is_independent;
    const char *plan_path; /* for Slurm's tasks and its merge, in the place of the jobs */
    uint64_t chain;        /* NO_END for none */
};

struct cluster_options {
    bool is_wanted;
    char **sbatch_texts; /* ends with NULL; or NULL */
    uint64_t tasks;      /* 0 if not given */
};

struct simpoint_options {
    const char *vectors, *output, *map, *simpoints, *weights;
    uint64_t most_clusters, dimensions, seed, interval;
    bool is_fixed, is_unchecked;
};

/* The files that the tracer itself writes, each named by an option. */
enum run_output {
    OUTPUT_PAGE,
    OUTPUT_TIMELINE,
    OUTPUT_STATS,
    OUTPUT_LOG,
    OUTPUT_COUNT,
};

enum subcommand {
    SUBCOMMAND_NONE,
    SUBCOMMAND_RECORD,
    SUBCOMMAND_REPLAY,
    SUBCOMMAND_MERGE,
    SUBCOMMAND_JOURNAL,
    SUBCOMMAND_BATCH,
    SUBCOMMAND_SIMPOINT,
    SUBCOMMAND_DOCTOR,
    SUBCOMMAND_TOOLS,
    SUBCOMMAND_COUNT,
};

struct options {
    enum subcommand subcommand;
    uint32_t log_mask;
    uint64_t lanes, cores; /* the second is what the host lets this run use */
    uint64_t slice_ms;     /* 0 for adaptive */
    uint64_t call_limit;   /* UINT64_MAX for none */
    uint64_t memory_bytes;
    uint64_t patience_s;
    unsigned cpu_level; /* 2 to 4, or 0 for the host's */
    bool serial, repeatable, aslr, quiet, careful, no_cpuid_trap, unguarded, no_follow, perf_map;
    bool shows_real_cpu; /* -cpu native */
    bool follows_execv, has_pause;
    bool probes;               /* asked for, or all that the tool can do */
    bool is_direct;            /* -direct */
    bool tool_inherits;        /* the descriptors that superdbi was started with */
    bool tool_reads_process;   /* through /proc, or its descriptors */
    bool tool_changes_program; /* which implies that */
    char **variables;          /* of -env: each NAME or NAME=VALUE, ending with NULL; or NULL */
    char **only; /* the names of the programs to analyse, ending with NULL; or NULL for all */
    const char *outputs[OUTPUT_COUNT]; /* each a path, or NULL */
    struct window_options windows;
    uint64_t sample_ppm; /* slices in a million; 0 for all */
    struct fault fault;
    struct debug_options debug;
    bool shell, dry_run;
    bool is_for_elsewhere; /* so a dry run asks nothing of this processor, and boots no lane */
    const char *output_directory, *share_path;
    int pid;            /* to attach to, or 0; `command` is then left to be set */
    uint64_t attach_ns; /* for how long; 0 for no limit */

    const char *directory; /* of the recording */
    uint64_t size_limit;   /* of that; 0 for none */
    bool has_slices;
    uint64_t first_slice, last_slice;
    const char *part_path;
    char **parts; /* to merge; it ends with NULL */

    const char *results_directory; /* of a batch, or of the parts under -slurm */
    uint64_t job_limit;            /* 0 for none */
    struct batch_options batch;
    struct cluster_options cluster;
    struct simpoint_options simpoint;

    char *tool_path, *idle_tool_path;
    bool tool_has_main; /* see superdbi_main.h */
    const char *tool_for_64_bits;
    /* These lists end with NULL. */
    char **tool_words, **command;
    char **own_words; /* all before the `--` */
};

/* A lane loads a tool even if it runs none. This puts `idle_tool_path` in the place of the user's.
 */
void options_use_no_tool(struct options *options);

/* Whether every process runs directly, from its start. */
static inline bool options_run_directly(const struct options *options)
{
    return options->is_direct || options->tool_changes_program || options->tool_reads_process;
}

/* Whether any of the options for windows is given, -exit and -warmup aside. */
bool options_have_windows(const struct options *options);

/* `first`, a list that ends with NULL, and then `TOOL [tool options] -- PROGRAM [ARGS...]`. It
 * frees the words of `first`, and the caller frees the result with g_strfreev. */
char **options_pass_on(const struct options *options, char *const *first);

#endif
