#include "master/capture/transparency/call_state.h"

#include "master/capture/transparency/restarts.h"
#include "master/capture/transparency/settings.h"
#include "master/os/proc.h"

#include <fcntl.h>
#include <linux/ethtool.h>
#include <net/if.h>
#include <sys/syscall.h>

enum {
    SECTOR_BYTES = 512, /* no direct transfer has a smaller unit */
};

static bool is_direct(const struct tracee *t, int fd)
{
    return (descriptor_flags(t, fd) & O_DIRECT) && descriptor_kind(t, fd) == DESCRIPTOR_FILE;
}

void call_state_scan_descriptors(struct tree *tree, pid_t pid)
{
    g_autoptr(DIR) listing = proc_list(pid, "fd");
    for (int fd; (fd = proc_next(listing)) >= 0;)
        tree->has_direct_io |= is_direct(&(struct tracee){.pid = pid}, fd);
}

static bool asks_for_direct_io(const struct thread *t)
{
    if (t->rule.open_flags == 0)
        return false;
    uint64_t flags = t->call.args[t->rule.open_flags];
    if (t->call.number == SYS_openat2) /* the flags are a struct's first word */
        tracee_read_some(&t->tracee, flags, &flags, sizeof flags);
    return flags & O_DIRECT;
}

/* With O_DIRECT the device writes whole blocks, even past the file's end. It awaits no thread. */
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
 * far smaller sets. Up to FD_SETSIZE, scratch.c makes up for that without reading /proc. */
static void count_set_bits(struct thread *t)
{
    uint32_t count = (uint32_t)MAX((int)t->call.args[t->rule.outputs[0].count], 0);
    t->call.set_bits = count > FD_SETSIZE ? MIN(count, call_descriptor_slots(&t->tracee)) : count;
}

/* MPI libraries ask every interface for its speed, many times over. */
static void size_ethtool_answer(struct thread *t)
{
    struct output *output = &t->rule.outputs[0];
    const guest_addr data = tracee_read_number(
        &t->tracee, t->call.args[output->pointer] + offsetof(struct ifreq, ifr_data), sizeof data);
    const uint64_t command = tracee_read_number(&t->tracee, data, sizeof(uint32_t));
    output->unit = command == ETHTOOL_GSET       ? sizeof(struct ethtool_cmd)
                   : command == ETHTOOL_GDRVINFO ? sizeof(struct ethtool_drvinfo)
                                                 : 0;
    if (output->unit == 0)
        t->rule = (struct syscall_rule){.handling = HANDLE_CUT};
}

static void correct_output_sizes(struct thread *t)
{
    struct tree *tree = t->process->tree;
    tree->has_direct_io |= asks_for_direct_io(t);
    if (t->process->mode != MODE_ANALYSED)
        return;
    if (tree->has_direct_io)
        widen_direct_read(t);
    if (t->rule.outputs[0].kind == OUTPUT_BITS)
        count_set_bits(t);
    if (t->rule.outputs[0].kind == OUTPUT_ETHTOOL)
        size_ethtool_answer(t);
}

/* Through int 0x80, calls have other numbers and other registers, and rcx and r11 are not set. */
static bool is_32_bit_call(const struct tracee *t)
{
    return (t->regs.rcx != t->regs.rip || t->regs.r11 != t->regs.eflags) &&
           tracee_read_number(t, t->regs.rip - SYSCALL_INSTRUCTION_BYTES, 1) == 0xcd;
}

/* glibc aborts if a new thread is refused the rseq area that the others got before the attach. So
 * the call is made, as a cut, and the area is unregistered again. */
bool call_state_is_foreign_rseq(const struct thread *t)
{
    return t->call.number == SYS_rseq && t->tracee.is_foreign;
}

void call_state_enter(struct thread *t)
{
    t->call_state = CALL_ENTERED;
    t->call = call_from_entry(&t->tracee);
    t->call_entered_ns = t->process->tree->thread_count > 1 ? now_ns() : recent_ns();
    if (is_32_bit_call(&t->tracee))
        t->call.number = -1;
    t->rule = call_state_is_foreign_rseq(t) ? (struct syscall_rule){.handling = HANDLE_CUT}
                                            : syscall_rule_for(&t->call);
    if (t->rule.handling == HANDLE_SKIP && !process_has_tool(t->process))
        t->rule.handling = HANDLE_CUT; /* nothing is refused to such a process */
    t->plan = (struct call_plan){0};
    t->vfork_child = 0;
    t->writes_unseen = false;
    correct_output_sizes(t);
    restarts_note_entry(t);
}

static void show_affinity(const struct thread *t)
{
    const struct call *call = &t->call;
    if (call_failed(call) ||
        (call->number != SYS_sched_getaffinity && call->number != SYS_sched_setaffinity))
        return;
    pid_t tid = (pid_t)call->args[0] != 0 ? (pid_t)call->args[0] : t->tracee.pid;
    struct thread *subject = tree_find_thread(t->process->tree, tid);
    if (subject == NULL || !subject->process->has_traps)
        return;
    if (call->number == SYS_sched_setaffinity)
        affinity_note_change(&subject->affinity, tid);
    else
        tracee_write(&t->tracee, call->args[2], &subject->affinity.shown,
                     MIN((size_t)call->result, sizeof(cpu_set_t)));
}

void call_state_settle(struct thread *t)
{
    struct process *p = t->process;
    struct tracee *tracee = &t->tracee;
    struct call *call = &t->call;
    const int64_t given = call->result;
    scratch_copy_back(&t->buffer, process_scratch(p), tracee, call);
    call_restore_arguments(tracee, call);
    if (t->rule.handling == HANDLE_SKIP) {
        call->result = t->rule.skip_result;
        tracee->regs.orig_rax = (uint64_t)call->number;
    }
    show_affinity(t);
    if (t->rule.is_setting)
        settings_finish_call(t);
    if (p->tree->options->repeatable && p->has_traps)
        repeatable_finish_call(&p->repeatable, tracee, call);
    if (t->rule.handling == HANDLE_SKIP || call->result != given) {
        tracee->regs.rax = (uint64_t)call->result;
        tracee_store_registers(tracee);
    }
}
