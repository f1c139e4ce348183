/* Stops in gdb as each thread ends, and can be told to stop at writes, or to crash. */
#include <stdlib.h>
#include <string.h>
#include <superdbi.h>
#include <sys/syscall.h>

static bool is_to_crash, stops_at_writes;

static void stop(uint64_t thread)
{
    if (is_to_crash)
        abort();
    sdbi_debug_stop("thread %d ends", (int)thread);
}

static void before_syscall(const sdbi_syscall *call)
{
    if (stops_at_writes && call->number == SYS_write)
        sdbi_debug_stop("a write");
}

static bool debug_command(const char *command, FILE *reply)
{
    (void)reply;
    if (strcmp(command, "crash") == 0)
        abort();
    is_to_crash = strcmp(command, "crash later") == 0;
    stops_at_writes = strcmp(command, "writes") == 0;
    return is_to_crash || stops_at_writes;
}

static void reduce(void *total, const void *slice)
{
    (void)total, (void)slice;
}

SDBI_TOOL(.name = "stops", .reduce = reduce, .thread_exit = stop, .before_syscall = before_syscall,
          .debug_command = debug_command);
