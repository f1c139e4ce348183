#include "master/follow/output_sizes.h"

#include <fcntl.h>
#include <glib.h>
#include <sys/param.h>
#include <sys/select.h>
#include <sys/syscall.h>

enum {
    SECTOR_BYTES = 512, /* no direct transfer has a smaller unit */
};

static bool is_direct(const struct tracee *t, int fd)
{
    return (descriptor_flags(t, fd) & O_DIRECT) && descriptor_kind(t, fd) == DESCRIPTOR_FILE;
}

void output_sizes_survey(struct tree *tree, pid_t pid)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d/fd", pid);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing != NULL && (name = g_dir_read_name(listing)) != NULL;)
        tree->has_direct_io |= is_direct(&(struct tracee){.pid = pid}, (int)strtol(name, NULL, 10));
}

static bool asks_for_direct_io(const struct thread *t)
{
    if (t->rule.open_flags == 0)
        return false;
    uint64_t flags = t->call.args[t->rule.open_flags];
    if (t->call.number == SYS_openat2) /* they are the first word of a struct */
        tracee_read_some(&t->tracee, flags, &flags, sizeof flags);
    return flags & O_DIRECT;
}

/* The device writes whole blocks, and so past the end of the file. It waits for no other thread. */
static void widen_direct_read(struct thread *t)
{
    struct syscall_rule *rule = &t->rule;
    const struct transfer transfer = rule->transfer;
    bool is_read =
        transfer.from != 0 && transfer.flags == 0 &&
        (transfer.shape == MOVES_VECTOR ||
         (transfer.shape == MOVES_BUFFER && t->call.args[transfer.data + 1] % SECTOR_BYTES == 0));
    if (is_read && is_direct(&t->tracee, transfer_descriptor(transfer, t->call.args))) {
        rule->outputs[0].occasion = WRITTEN_ALWAYS;
        rule->waiting = WAITS_BRIEFLY;
    }
}

/* select stops at the end of the descriptor table, so programs pass their limit on descriptors with
 * sets that are far smaller. Below FD_SETSIZE, relay.c makes up for that without asking. */
static void count_set_bits(struct thread *t)
{
    uint32_t count = (uint32_t)MAX((int)t->call.args[t->rule.outputs[0].count], 0);
    t->call.set_bits = count > FD_SETSIZE ? MIN(count, call_descriptor_slots(&t->tracee)) : count;
}

void output_sizes_note_entry(struct thread *t)
{
    struct tree *tree = t->process->tree;
    tree->has_direct_io |= asks_for_direct_io(t);
    if (t->process->mode != MODE_ANALYSED)
        return;
    if (tree->has_direct_io)
        widen_direct_read(t);
    if (t->rule.outputs[0].kind == OUTPUT_BITS)
        count_set_bits(t);
}
