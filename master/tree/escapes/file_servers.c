#include "master/tree/escapes/file_servers.h"

#include <glib.h>
#include <linux/fuse.h>
#include <sys/syscall.h>
#include <utlist.h>

static void note_server(struct process *p)
{
    p->serves_files = p->tree->has_file_servers = true;
}

static bool has_device_open(const struct process *p)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d/fd", p->pid);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing != NULL && (name = g_dir_read_name(listing)) != NULL;) {
        if (descriptor_kind(&(struct tracee){.pid = p->pid}, (int)strtol(name, NULL, 10)) ==
            DESCRIPTOR_FUSE)
            return true;
    }
    return false;
}

/* Where a setuid helper has mounted it unseen. The sizes keep nearly all reads from a closer look.
 */
static bool has_read_first_request(const struct thread *t)
{
    const struct transfer transfer = t->rule.transfer;
    const int64_t body = t->call.result - (int64_t)sizeof(struct fuse_in_header);
    const int64_t short_body = 16, long_body = 64; /* before Linux 5.17, and since */
    return (body == short_body || body == long_body) && transfer.from != 0 && transfer.to == 0 &&
           transfer.flags == 0 &&
           (transfer.shape != MOVES_BUFFER ||
            t->call.args[transfer.data + 1] >= FUSE_MIN_READ_BUFFER) &&
           descriptor_kind(&t->tracee, transfer_descriptor(transfer, t->call.args)) ==
               DESCRIPTOR_FUSE;
}

void file_servers_note_call(struct thread *t)
{
    if (call_failed(&t->call))
        return;
    if (t->rule.serves == SERVES_ITSELF || has_read_first_request(t))
        note_server(t->process);
    struct process *p;
    DL_FOREACH (t->rule.serves == SERVES_MOUNT ? t->process->tree->processes : NULL, p) {
        if (!p->has_ended && has_device_open(p))
            note_server(p);
    }
}

bool file_servers_check_call(struct thread *t)
{
    struct syscall_rule *rule = &t->rule;
    if (!t->process->tree->has_file_servers)
        return false;
    /* Its outputs are then relayed. Those of futex are where it waits, and must stay in place. */
    if (rule->handling == HANDLE_JOURNAL && rule->waiting == WAITS_BRIEFLY &&
        t->call.number != SYS_futex && rule->outputs[0].kind != OUTPUT_NONE)
        rule->waiting = WAITS_AT_TIMES;
    return rule->handling == HANDLE_EXEC || rule->file.named_by != BY_DESCRIPTOR ||
           (rule->open_flags != 0 && t->call.number != SYS_fcntl);
}
