/* A run with probes: superdbi becomes the program, whose dynamic linker loads the tool. */
#include "master/cli/commands.h"
#include "master/cli/options/environment.h"
#include "master/os/executable.h"
#include "master/os/host.h"
#include "master/ptrace/launch.h"
#include "slice/contract/probe_order.h"
#include "slice/contract/probe_target.h"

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

static struct probe_order make_order(const struct options *options)
{
    g_autofree char *tool = g_canonicalize_filename(options->tool_path, NULL);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add(words, tool);
    g_strv_builder_addv(words, (const char **)options->tool_words);
    return (struct probe_order){getpid(), options->follows_execv, options->quiet, find_library(),
                                g_strv_builder_end(words)};
}

void probed_run(const struct options *options)
{
    const char *program = executable_find(options->command[0]);
    struct probe_order order = make_order(options);
    char **environment = environment_make(options, NULL).whole;
    struct probe_target target =
        probe_target_inspect(program, environment, probe_target_find_linker());
    if (target.obstacle != NULL)
        FATAL("'%s' %s, so probes cannot get into it; use RTN_Replace or RTN_InsertCall, and "
              "PIN_StartProgram",
              program, target.obstacle);
    environment = probe_order_add(&order, environment, target.tls_bytes);
    fatal_if(environment != NULL ? 0 : -ENOMEM, "pass the tool on");
    if (options->dry_run)
        exit(EXIT_SUCCESS);
    if (!options->aslr)
        launch_fix_addresses();
    execve(program, options->command, environment);
    executable_fail(program, errno);
}
