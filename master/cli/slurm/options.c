/* The options that batch and replay have for Slurm. */
#include "master/cli/slurm/slurm.h"
#include "master/os/host.h"

/* These would undo the array, hide it from squeue, or keep the merge from being submitted. */
static void check_sbatch_word(const char *word)
{
    static const char *const refused[][2] = {
        {"^(-a|--array(=|$))",
         "superdbi makes the array, and -jobs N limits how many tasks run at once"},
        {"^(-M|--clusters?(=|$))", "set SLURM_CLUSTERS to one cluster, so that squeue asks it too"},
        {"^(-[Doe]|--(chdir|output|error)(=|$))",
         "the logs go to " SLURM_FOLDER " in the folder of -out"},
        {"^(-W$|--wait$|--test-only$|--wrap(=|$))",
         "superdbi submits its own scripts, one after another"},
        {"^(-Q|--quiet)$", "superdbi needs the ids that sbatch prints; -q keeps them from you"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++) {
        if (g_regex_match_simple(refused[i][0], word, G_REGEX_RAW, 0))
            FATAL("-sbatch cannot pass on '%s': %s", word, refused[i][1]);
    }
}

static void take_sbatch_words(GStrvBuilder *taken, const char *text)
{
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(text, NULL, &words, NULL) || words[0][0] != '-')
        FATAL("-sbatch takes options of sbatch in one word, such as '-p long --mem=8G', not '%s'",
              text);
    for (char **word = words; *word != NULL; word++) {
        check_sbatch_word(*word);
        g_strv_builder_add(taken, *word);
    }
}

struct slurm_options slurm_read_options(const struct cluster_options *given)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (char **text = given->sbatch_texts; text != NULL && *text != NULL; text++)
        take_sbatch_words(words, *text);
    if (given->sbatch_texts != NULL && !given->is_wanted)
        FATAL("-sbatch needs -slurm");
    return (struct slurm_options){given->is_wanted, g_strv_builder_end(words)};
}
