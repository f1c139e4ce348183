/* Runs Slurm's commands, and makes command lines for its jobs. */
#include "master/cli/slurm/internal.h"
#include "master/os/host.h"

#include <stdio.h>

char **slurm_make_environment(void)
{
    /* These would narrow squeue's answer, pass for the new job's allocation or limits, or do what
     * -sbatch refuses. */
    static const char *const misleading[] = {"^SQUEUE_", "^SLURM_(MEM_PER|CPUS|RLIMIT|ARRAY|STEP)_",
                                             "^SBATCH_(ARRAY_INX|WAIT|ERROR)$"};
    char **environment = g_get_environ();
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name != NULL; name++) {
        for (size_t i = 0; i < G_N_ELEMENTS(misleading); i++) {
            if (g_regex_match_simple(misleading[i], *name, G_REGEX_RAW, 0))
                environment = g_environ_unsetenv(environment, *name);
        }
    }
    /* Only sbatch reads the first. */
    const char *cluster = getenv("SBATCH_CLUSTERS") ?: getenv("SLURM_CLUSTERS");
    if (cluster == NULL)
        return environment;
    if (strchr(cluster, ',') != NULL || strcmp(cluster, "all") == 0)
        FATAL("a job can only wait for those of its own cluster, and '%s' are several; set "
              "SLURM_CLUSTERS to one",
              cluster);
    return g_environ_setenv(environment, "SLURM_CLUSTERS", cluster, TRUE);
}

char *slurm_call(char **environment, char **words, char **complaint, GError **error)
{
    g_autofree char *output = NULL;
    int status;
    if (!g_spawn_sync(NULL, words, environment, G_SPAWN_SEARCH_PATH_FROM_ENVP, NULL, NULL, &output,
                      complaint, &status, error)) {
        g_prefix_error(error, "cannot run Slurm's %s on this host: ", words[0]);
        return NULL;
    }
    if (status == 0)
        return g_steal_pointer(&output);
    g_set_error(error, G_SPAWN_ERROR, G_SPAWN_ERROR_FAILED, "%s has failed, as it says above",
                words[0]);
    return NULL;
}

void slurm_quote(GString *command, const char *const *words)
{
    for (; *words != NULL; words++) {
        g_autofree char *quoted = g_shell_quote(*words);
        g_string_append_printf(command, "%s%s", command->len > 0 ? " " : "", quoted);
    }
}

bool slurm_excuse_host(const char *complaint)
{
    /* A library that the dynamic linker has looked for has no slash in its name. */
    static const char lacks[] = ": [^/\\s]+: cannot open shared object|version `[^']*' not found|"
                                "ISA level|SIG(ILL|XCPU|KILL)|failed to map segment|(?i)allocate|"
                                "(no|out of) memory|Resource temporarily unavailable";
    if (!g_regex_match_simple(lacks, complaint, G_REGEX_RAW, 0))
        return false;
    fprintf(stderr,
            "superdbi: note: the tool cannot work on this host, so that is left to the "
            "jobs. Here it says:\n%s%s",
            complaint, g_str_has_suffix(complaint, "\n") ? "" : "\n");
    return true;
}
