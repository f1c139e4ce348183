/* Reads a subcommand's command line into struct options. */

#include "master/cli/options/catalogue.h"
#include "master/cli/options/tool_changes.h"
#include "master/cli/options/tool_probes.h"
#include "master/cli/options/words.h"
#include "master/os/executable.h"
#include "master/os/host.h"
#include "master/os/memory/gauges.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* The master loads no tool. */
static void show_tool_help_if_asked(const struct options *options)
{
    /* A tool may have an option -h, unless there is nothing to run. */
    bool takes_h =
        options->command == NULL &&
        (options->tool_has_main || (options->subcommand == SUBCOMMAND_NONE && options->pid == 0));
    for (char *const *word = options->tool_words; *word != NULL; word++) {
        if (!word_names(*word, "help") && !(takes_h && strcmp(*word, "-h") == 0))
            continue;
        char *merge = host_library_path("superdbi-merge");
        execl(merge, merge, options->tool_has_main ? "-main-help" : "-help", options->tool_path,
              NULL);
        FATAL("cannot start superdbi-merge: %s", strerror(errno));
    }
}

static void require(const struct options *options, bool holds, const char *mistake)
{
    if (!holds)
        mistake_in_usage(options->subcommand, mistake);
}

/* Returns the first word that is not superdbi's own. */
static char **parse_own_words(struct options *options)
{
    char **word = options->own_words;
    while (*word != NULL) {
        if (**word == '-' && !word_names(*word, "t"))
            words_apply(options, words_take_option(options->subcommand, &word));
        else if (**word != '-' && options->subcommand == SUBCOMMAND_REPLAY &&
                 options->directory == NULL)
            options->directory = *word++;
        else
            break;
    }
    return word;
}

static void take_tool(struct options *options, char **word)
{
    if (options->subcommand == SUBCOMMAND_RECORD) {
        require(options, *word == NULL,
                *word != NULL && **word == '-' ? "the tool is given to `superdbi replay`"
                                               : "no program follows a '--'");
        options_use_no_tool(options);
        return;
    }
    struct debug_options *debug = &options->debug;
    debug->is_wanted |= debug->runs_first || debug->has_port || debug->socket_path != NULL;
    require(options, !debug->has_port || debug->socket_path == NULL,
            "gdb connects to a socket or to a port, not to both");
    require(options, !debug->is_wanted || options->part_path == NULL,
            "-appdebug cannot go with -partial");
    if (debug->is_wanted && *word == NULL) {
        options_use_no_tool(options);
        return;
    }
    if (options->subcommand == SUBCOMMAND_NONE && *word != NULL && **word != '-')
        mistake_check_command(*word);
    require(options, *word != NULL && IS_AMONG(*word, "-t", "--t") && word[1] != NULL,
            "no tool is named");
    options->tool_words = word + 2;
    const char *name = options->tool_for_64_bits ?: word[1];
    options->tool_path = catalogue_find_tool(name);
    if (options->tool_path == NULL)
        mistake_in_tool_name(name, errno);
    options->tool_has_main = executable_exports(options->tool_path, "sdbi_main");
    show_tool_help_if_asked(options);
    tool_changes_choose_mode(options);
}

static void check_operands(struct options *options)
{
    bool has_operands = options->command != NULL && options->command[0] != NULL;
    if (options->subcommand == SUBCOMMAND_REPLAY) {
        require(options, options->directory != NULL, "no recording is named");
        require(options, !has_operands, "the recording holds the program, so none follows");
        require(options,
                !options->has_slices || options->part_path != NULL || options->cluster.is_wanted,
                "-slices needs -partial FILE");
        require(options,
                options->cluster.is_wanted ||
                    (options->cluster.tasks == 0 && options->job_limit == 0 &&
                     options->results_directory == NULL),
                "-tasks, -jobs and -out need -slurm");
    } else if (options->subcommand == SUBCOMMAND_MERGE) {
        require(options, has_operands, "no parts follow a '--'");
        options->parts = options->command;
    } else {
        require(options, has_operands || options->pid != 0, "no program follows a '--'");
        require(options, !has_operands || options->pid == 0, "-pid takes the place of a program");
        require(options, options->attach_ns == 0 || options->pid != 0, "-for needs -pid N");
        require(options, options->subcommand != SUBCOMMAND_RECORD || options->directory != NULL,
                "no folder is named for the recording");
    }
}

void options_parse_for(enum subcommand subcommand, struct options *options, char **argv)
{
    *options = table_defaults(subcommand);
    options->own_words = argv + (argv[0] != NULL);
    options->idle_tool_path = host_library_path("tools/icount.so");
    mistake_check_order(subcommand, options->own_words);
    for (char **word = options->own_words; options->command == NULL && *word != NULL; word++) {
        if (strcmp(*word, "--") == 0) {
            *word = NULL;
            options->command = word + 1;
        }
    }
    take_tool(options, parse_own_words(options));
    check_operands(options);
    tool_probes_choose_mode(options);
    require(options, options->outputs[OUTPUT_LOG] == NULL || options->log_mask != 0,
            "-log_to needs -log LIST");
    options->dry_run |= options->is_for_elsewhere;
    if (subcommand != SUBCOMMAND_MERGE) /* which looks at no other process */
        host_require_proc();
    options->cores = host_usable_cpu_count();
    if (options->lanes == 0)
        options->lanes = options->cores;
    if (options->memory_bytes == 0)
        options->memory_bytes = gauges_available_memory() / 2;
}

char **options_parse_plain(enum subcommand subcommand, struct options *options, char **argv)
{
    *options = table_defaults(subcommand);
    g_autoptr(GStrvBuilder) operands = g_strv_builder_new();
    char **word = argv + 1;
    while (!word_ends_options(*word)) {
        if (word_is_option(*word))
            words_apply(options, words_take_option(subcommand, &word));
        else
            g_strv_builder_add(operands, *word++);
    }
    g_strv_builder_addv(operands, (const char **)word + (*word != NULL));
    char **words = g_strv_builder_end(operands);
    if (words[0] != NULL && subcommands[subcommand].operands == OPERANDS_NONE)
        mistake_in_usage(subcommand, g_strdup_printf("'%s' is a word too many", words[0]));
    return words;
}
