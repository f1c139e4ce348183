/* What the site allows. */
#include "master/cli/slurm/internal.h"
#include "master/os/host.h"

#include <sys/resource.h>

enum {
    USUAL_MAX_ARRAY_SIZE = 1001,
    USUAL_MAX_JOB_COUNT = 10000,
    USUAL_STACK_BYTES = 8 << 20,
    /* An array's script has a line for each task, and Slurm takes 4 MB. One more is asked for. */
    LARGEST_ARRAY = 1001,
    MOST_SUBMISSIONS = 1000, /* at a time, since the merge names each on its command line */
};

static bool matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW | G_REGEX_MULTILINE, 0);
}

/* `before` is a pattern. */
static size_t find_number(const char *config, const char *before, size_t otherwise)
{
    g_autofree char *pattern = g_strconcat(before, "(\\d+)", NULL);
    g_auto(GStrv) pieces =
        g_regex_split_simple(pattern, config, G_REGEX_RAW | G_REGEX_MULTILINE, 0);
    return g_strv_length(pieces) > 1 ? strtoul(pieces[1], NULL, 10) : otherwise;
}

/* By default Slurm gives a job all soft limits of the login node, which are not meant for it. But
 * programs may need the stack that the user has asked for, and core files stay unwanted. */
static const char *choose_propagation(const char *config)
{
    bool is_withheld = matches("^PropagateResourceLimitsExcept *=.*\\b(ALL|STACK)\\b", config) ||
                       matches("^PropagateResourceLimits *= (?!.*(ALL|STACK|null))", config);
    struct rlimit stack = {0};
    getrlimit(RLIMIT_STACK, &stack);
    return stack.rlim_cur > USUAL_STACK_BYTES ||
                   (stack.rlim_cur == USUAL_STACK_BYTES && !is_withheld)
               ? "--propagate=CORE,STACK"
               : "--propagate=CORE";
}

/* Where users may not see the configuration, slurm_find_room still keeps within it. */
struct slurm_site slurm_read_site(char **environment)
{
    g_autofree char *complaint = NULL;
    g_autofree char *answer =
        slurm_call(environment, (char *[]){"scontrol", "show", "config", NULL}, &complaint, NULL);
    const char *config = answer ?: "";
    size_t size =
        MIN(find_number(config, "^MaxArraySize *= ", USUAL_MAX_ARRAY_SIZE),
            find_number(config, "(?i)^SchedulerParameters *=.*max_array_tasks=", SIZE_MAX));
    size = size > 1 ? MIN(size, LARGEST_ARRAY) : 0;
    /* MaxJobCount is for all users together, and counts ended jobs for some minutes. */
    size_t share = find_number(config, "^MaxJobCount *= ", USUAL_MAX_JOB_COUNT) / 2;
    return (struct slurm_site){size, CLAMP(share, 1, MOST_SUBMISSIONS * (size > 0 ? size - 1 : 1)),
                               choose_propagation(config)};
}

GStrvBuilder *slurm_begin_sbatch(const struct submitter *submitter)
{
    g_autofree char *naming = g_strconcat("--job-name=", submitter->work.name, NULL);
    GStrvBuilder *words = g_strv_builder_new();
    g_strv_builder_add_many(words, "sbatch", naming, submitter->site.propagation, NULL);
    g_strv_builder_addv(words, (const char **)submitter->sbatch_words);
    return words;
}

/* Which submit limits apply depends on the account, the QOS and the partition that the site's
 * plug-ins give a job, and on what others have queued. Only the controller knows all that. Its
 * other objections are left to the real submission. */
static bool has_room(const struct submitter *submitter, size_t count)
{
    g_autofree char *range = g_strdup_printf("--array=0-%zu", count - 1), *complaint = NULL;
    g_autoptr(GStrvBuilder) builder = slurm_begin_sbatch(submitter);
    g_strv_builder_add_many(builder, "--test-only", "--dependency=", "--wrap=true",
                            count > 1 ? range : NULL, NULL);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    g_autofree char *output = slurm_call(submitter->environment, words, &complaint, NULL);
    return output != NULL || complaint == NULL ||
           !matches("SubmitJob|Invalid job array|MaxJobCount|failure: Resource temp", complaint);
}

size_t slurm_find_room(const struct submitter *submitter, size_t wanted)
{
    size_t fits = 0, too_many = wanted + 1;
    for (size_t count = wanted; count > fits; count = (fits + too_many) / 2)
        *(has_room(submitter, count) ? &fits : &too_many) = count;
    return fits;
}
