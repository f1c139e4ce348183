#include "master/trace/tripwire.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static size_t wires_set;

/* Most descriptors are needed for mapped files, snapshots and lanes. */
static bool open_pipe(int ends[2])
{
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    bool has_room = ends[1] < sysconf(_SC_OPEN_MAX) / 4;
    for (int i = 0; i < 2 && !has_room; i++)
        close(ends[i]);
    return has_room;
}

/* Either end may be the first to be closed. */
void tripwire_set(struct tripwire *wire, pid_t thread)
{
    if (!wire->is_set && open_pipe(wire->ends)) {
        wire->is_set = true;
        wires_set++;
    }
    for (int i = 0; i < 2 && wire->is_set; i++) {
        fcntl(wire->ends[i], F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, thread});
        fcntl(wire->ends[i], F_SETSIG, SIGSTOP);
        fcntl(wire->ends[i], F_SETFL, O_ASYNC);
    }
}

void tripwire_remove(struct tripwire *wire)
{
    if (!wire->is_set)
        return;
    fcntl(wire->ends[0], F_SETFL, 0);
    fcntl(wire->ends[1], F_SETFL, 0);
    close(wire->ends[0]);
    close(wire->ends[1]);
    wire->is_set = false;
    wires_set--;
}

struct tripwire_copies tripwire_expect_copies(void)
{
    struct tripwire_copies copies = {0};
    copies.are_made = wires_set > 0 && pipe2(copies.witness, O_CLOEXEC) == 0;
    return copies;
}

void tripwire_await_closing(struct tripwire_copies copies)
{
    if (!copies.are_made)
        return;
    close(copies.witness[1]);
    (void)!TEMP_FAILURE_RETRY(read(copies.witness[0], &(char){0}, 1));
    close(copies.witness[0]);
}
