/* A seccomp filter would judge the tracer's calls too, and could kill the program for one. So each
 * filter gets a preamble that lets two kinds through: skipped calls, which is what all of the
 * lane's are, and those with the tracer's passphrase. The program's own calls meet the filter as it
 * was given. Strict mode has no such room, and so is put off until a call offends against it. */
#include "master/capture/direct/direct.h"

#include "master/capture/boundaries/boundaries.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum {
    PREAMBLE_LENGTH = 10,
    DESCRIPTOR_ARGUMENT = 4, /* of mmap */
    LAST_ARGUMENT = 5,
    PROGRAM_ARGUMENT = 2, /* of both seccomp and prctl */
};

struct rewritten_filter {
    struct sock_fprog header;
    struct sock_filter code[BPF_MAXINSNS];
};

static void write_preamble(struct sock_filter *code)
{
    const uint32_t last = offsetof(struct seccomp_data, args[LAST_ARGUMENT]);
    const struct sock_filter preamble[PREAMBLE_LENGTH] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, UINT32_MAX, 6, 0),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                 offsetof(struct seccomp_data, args[DESCRIPTOR_ARGUMENT]) + sizeof(uint32_t)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)(tracee_passphrase() >> 32), 4, 0),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, last),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)tracee_passphrase(), 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, last + sizeof(uint32_t)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)(tracee_passphrase() >> 32), 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_LD | BPF_IMM, 0),
    };
    memcpy(code, preamble, sizeof preamble);
}

/* A filter that cannot be read is left for the kernel to refuse. */
static void rewrite_filter(struct thread *t)
{
    static struct rewritten_filter own;
    struct scratch_buffer *buffer = &t->restart.scratch;
    struct sock_fprog given;
    if (tracee_read(&t->tracee, t->call.args[PROGRAM_ARGUMENT], &given, sizeof given) != 0 ||
        given.len == 0 || given.len > BPF_MAXINSNS)
        return;
    if (given.len > BPF_MAXINSNS - PREAMBLE_LENGTH ||
        !scratch_reserve(buffer, process_scratch(t->process), &t->tracee, sizeof own)) {
        boundary_release_at_call(
            t, "installs a seccomp filter that leaves no room for superdbi's own calls");
        return;
    }
    if (tracee_read(&t->tracee, (guest_addr)given.filter, own.code + PREAMBLE_LENGTH,
                    given.len * sizeof *own.code) != 0)
        return;
    write_preamble(own.code);
    own.header =
        (struct sock_fprog){given.len + PREAMBLE_LENGTH,
                            (void *)(buffer->room.start + offsetof(struct rewritten_filter, code))};
    tracee_write(&t->tracee, buffer->room.start, &own, sizeof own);
    call_change_argument(&t->tracee, &t->call, PROGRAM_ARGUMENT, buffer->room.start);
    EACH_NODE (each, t->process->threads) /* it may be meant for all */
        each->tracee.has_filter = true;
}

static bool asks_for_strict_mode(const struct call *call)
{
    return call->number == SYS_prctl ? call->args[1] == SECCOMP_MODE_STRICT
                                     : (unsigned)call->args[0] == SECCOMP_SET_MODE_STRICT;
}

static bool is_allowed_in_strict_mode(long number)
{
    return number == SYS_read || number == SYS_write || number == SYS_exit ||
           number == SYS_rt_sigreturn;
}

static void mark_as_tracers(struct thread *t)
{
    t->tracee.regs.r9 = tracee_passphrase();
    t->call.has_changed_arguments = true;
    tracee_store_registers(&t->tracee);
}

void sandboxes_begin_call(struct thread *t)
{
    struct process *p = t->process;
    if (vdso_is_amid_patch(&process_memory_owner(p)->vdso,
                           t->call.before.pc)) { /* natively no call */
        if (t->tracee.has_filter)
            mark_as_tracers(t);
    } else if (t->settings.is_strict && !is_allowed_in_strict_mode(t->call.number)) {
        t->rule = (struct syscall_rule){.handling = HANDLE_CUT};
        TRACEE_INJECT(&t->tracee, SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
    } else if (t->rule.handling == HANDLE_FILTER && !asks_for_strict_mode(&t->call)) {
        rewrite_filter(t);
    } else if (t->rule.handling == HANDLE_FILTER && !unsupported_dry_run_fails(t)) {
        process_go_direct(p, t->rule.release_cause, TERM_LIFE);
        syscall_rule_skip(&t->rule, 0);
        t->settings.is_strict = t->settings.traps_counter = true;
    }
}

/* The tracer may have put another call in the place of the program's. */
void sandboxes_restart_call(struct thread *t)
{
    if (t->tracee.has_filter && t->tracee.regs.orig_rax != t->call.before.gpr[RAX])
        mark_as_tracers(t);
}
