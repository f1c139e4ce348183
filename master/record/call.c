#include "master/record/call.h"

#include <fcntl.h>
#include <stdio.h>

/* The kernel's own, which only a tracer sees. */
enum {
    ERESTARTSYS = 512,
    ERESTARTNOINTR = 513,
    ERESTARTNOHAND = 514,
    ERESTART_RESTARTBLOCK = 516,
};

struct call call_from_entry(const struct tracee *t)
{
    const struct user_regs_struct *r = &t->regs;
    struct call call = {
        .number = (long)r->orig_rax,
        .args = {r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9},
        .before = tracee_convert_registers(r),
    };
    call.before.gpr[RAX] = r->orig_rax;
    return call;
}

bool call_will_restart(int64_t result)
{
    return result == -ERESTARTSYS || result == -ERESTARTNOINTR || result == -ERESTARTNOHAND ||
           result == -ERESTART_RESTARTBLOCK;
}

void call_descriptor_path(const struct tracee *t, uint64_t fd, char path[CALL_PATH_BYTES])
{
    snprintf(path, CALL_PATH_BYTES, "/proc/%d/fd/%d", t->pid, (int)fd);
}

void call_file_path(const struct tracee *t, int directory_fd, guest_addr name,
                    char path[CALL_PATH_BYTES])
{
    char text[4096];
    text[tracee_read_some(t, name, text, sizeof text - 1)] = '\0';
    if (text[0] == '/')
        snprintf(path, CALL_PATH_BYTES, "/proc/%d/root%s", t->pid, text);
    else if (directory_fd == AT_FDCWD)
        snprintf(path, CALL_PATH_BYTES, "/proc/%d/cwd/%s", t->pid, text);
    else
        snprintf(path, CALL_PATH_BYTES, "/proc/%d/fd/%d%s%s", t->pid, directory_fd,
                 text[0] != '\0' ? "/" : "", text);
}
