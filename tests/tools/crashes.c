/* Crashes in the callback that the variable CRASH_IN names. */
#include <stdlib.h>
#include <string.h>
#include <superdbi.h>

static void crash_if_in(const char *callback)
{
    const char *wanted = getenv("CRASH_IN");
    if (wanted != NULL && strcmp(wanted, callback) == 0)
        __builtin_trap();
}

__attribute__((constructor)) static void load(void)
{
    crash_if_in("constructor");
}

static void instrument(sdbi_block *block)
{
    (void)block;
    crash_if_in("instrument");
}

static void reduce(void *total, const void *slice)
{
    (void)total, (void)slice;
    crash_if_in("reduce");
}

static void report(const void *total, sdbi_report *out)
{
    (void)total, (void)out;
    crash_if_in("report");
}

SDBI_TOOL(.name = "crashes", .instrument = instrument, .reduce = reduce, .report = report);
