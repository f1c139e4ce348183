/* A run with probes: superdbi becomes the program, whose dynamic linker loads the tool. */
#include "master/cli/commands.h"
#include "master/cli/options/environment.h"
#include "master/os/executable.h"
#include "master/os/host.h"
#include "master/ptrace/launch.h"
#include "slice/contract/probe_order.h"

#include <errno.h>
#include <gnu/libc-version.h>
#include <stdlib.h>
#include <unistd.h>

/* Earlier ones slow down each call between libraries once there is an auditor, and reset its
 * thread-local data. */
#define LEAST_GLIBC "2.35"

static char *find_library(void)
{
    if (strverscmp(gnu_get_libc_version(), LEAST_GLIBC) < 0)
        FATAL("probes need glibc " LEAST_GLIBC " or later, and this host has %s; use RTN_Replace "
              "and PIN_StartProgram",
              gnu_get_libc_version());
    char *library = host_library_path("superdbi-probes.so");
    if (access(library, R_OK) != 0)
        FATAL("cannot read %s: %s; install superdbi again", library, strerror(errno));
    if (strchr(library, ':') != NULL)
        FATAL("probes cannot load %s; install superdbi in a path with no colon", library);
    return library;
}

static char **make_environment(const struct options *options, const char *library)
{
    g_autofree char *tool = g_canonicalize_filename(options->tool_path, NULL);
    g_autoptr(GStrvBuilder) list = g_strv_builder_new();
    g_strv_builder_add(list, tool);
    g_strv_builder_addv(list, (const char **)options->tool_words);
    g_auto(GStrv) words = g_strv_builder_end(list);
    struct probe_order order = {getpid(), options->follows_execv, options->quiet, words};
    char *variables[PROBE_VARIABLES + 1] = {0};
    fatal_if(probe_order_write(&order, library, variables) ? 0 : -ENOMEM, "pass the tool on");
    g_strv_builder_addv(list, (const char **)environment_make(options, NULL).whole);
    g_strv_builder_addv(list, (const char **)variables);
    return g_strv_builder_end(list);
}

void probed_run(const struct options *options)
{
    const char *program = executable_find(options->command[0]);
    const char *obstacle = probe_order_find_obstacle(program, probe_order_find_linker());
    if (obstacle != NULL)
        FATAL("'%s' %s, so probes cannot get into it; use RTN_Replace or RTN_InsertCall, and "
              "PIN_StartProgram",
              program, obstacle);
    char **environment = make_environment(options, find_library());
    if (options->dry_run)
        exit(EXIT_SUCCESS);
    if (!options->aslr)
        launch_fix_addresses();
    execve(program, options->command, environment);
    executable_fail(program, errno);
}
