/* What the dynamic linker calls; see rtld-audit(7). No call of the program's is audited. */
#include "probes/process/process.h"
#include "tools/sdk/tool.h"

#include <unistd.h>

struct process process;

static char **command;

static __attribute__((constructor)) void note_command(int argc, char **argv)
{
    (void)argc;
    command = argv;
}

SDBI_PUBLIC unsigned la_version(unsigned version)
{
    if (!probe_order_take(&process.order, environ))
        return 0;
    process.pid = getpid();
    executions_init();
    life_begin(command);
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

/* The image is mapped, and none of its code has run. It is not relocated yet. */
SDBI_PUBLIC unsigned la_objopen(struct link_map *map, Lmid_t lmid, uintptr_t *cookie)
{
    lock_take();
    *cookie = (uintptr_t)loaded_add(map, lmid == LM_ID_BASE);
    lock_give();
    return 0;
}

/* At exit the images stay mapped, and in use. */
/* NOLINTNEXTLINE(readability-non-const-parameter): <link.h> declares it so */
SDBI_PUBLIC unsigned la_objclose(uintptr_t *cookie)
{
    lock_take();
    if (*cookie != 0 && !process.is_exiting)
        loaded_remove((struct loaded_image *)*cookie);
    lock_give();
    return 0;
}

/* The first time, all images are relocated, and no constructor has run. */
/* NOLINTNEXTLINE(readability-non-const-parameter): as above */
SDBI_PUBLIC void la_activity(uintptr_t *cookie, unsigned flag)
{
    (void)cookie;
    static bool has_started;
    if (flag != LA_ACT_CONSISTENT || has_started)
        return;
    has_started = true;
    hooks_watch_forks();
    lock_take();
    if (!process.is_detached)
        process.tool.slice_begin(NULL);
    lock_give();
}
