/* Calls that would take the process out of superdbi's reach, but fail or change nothing. */
#include "../program.h"

#include <elf.h>
#include <linux/filter.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static volatile bool has_heard_of_child;

static void note_child(int signal)
{
    has_heard_of_child = signal == SIGCHLD;
}

/* A 32-bit program whose dynamic linker is missing, or one for another processor. */
static void execute_foreign(Elf32_Half machine)
{
    struct image {
        Elf32_Ehdr header;
        Elf32_Phdr interpreter;
        char name[16];
    } image = {
        {.e_ident = ELFMAG "\1\1\1",
         .e_type = ET_EXEC,
         .e_machine = machine,
         .e_version = EV_CURRENT,
         .e_phoff = sizeof image.header,
         .e_phentsize = sizeof image.interpreter,
         .e_phnum = 1},
        {PT_INTERP, sizeof image.header + sizeof image.interpreter, .p_filesz = sizeof image.name},
        "/absent/ld.so",
    };
    int file = make_file("foreign", 0);
    CHECK(write(file, &image, sizeof image) == sizeof image && fchmod(file, 0700) == 0);
    CHECK(close(file) == 0 && execl("./foreign", "foreign", NULL) == -1);
    printf("execve: %m\n");
}

#define SHOW(call) printf("%s: %s\n", #call, (call) < 0 ? strerror(errno) : "done")

int main(void)
{
    signal(SIGCHLD, note_child);
    SHOW(setns(-1, 0));
    SHOW(setns(open("/proc/self/ns/net", O_RDONLY), 0));
    SHOW(unshare(0));
    SHOW(unshare(CLONE_FILES | CLONE_FS));
    SHOW(unshare(CLONE_NEWNS | CLONE_PTRACE));
    SHOW(chroot("absent"));
    SHOW(chroot("/"));
    SHOW(syscall(SYS_clone, CLONE_NEWUSER | CLONE_FS | SIGCHLD, 0, 0, 0, 0));
    SHOW(syscall(SYS_clone, CLONE_UNTRACED | CLONE_THREAD, 0, 0, 0, 0));
    struct clone_args untraced = {.flags = CLONE_UNTRACED | CLONE_VM | CLONE_NEWNS | CLONE_FS};
    SHOW(syscall(SYS_clone3, &untraced, sizeof untraced));
    SHOW(syscall(SYS_landlock_restrict_self, -1, 0));
    SHOW(setresuid(getuid(), geteuid(), (uid_t)-1));
    if (geteuid() != 0)
        SHOW(setuid(geteuid() + 1));

    struct sock_filter no_return = BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0);
    SHOW(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    SHOW(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &no_return}));
    SHOW(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){0, NULL}));
    SHOW(prctl(PR_SET_SECCOMP, 99));
    SHOW(ptrace(PTRACE_ATTACH, getpid(), NULL, NULL));
    execute_foreign(EM_386);
    execute_foreign(EM_NONE);
    CHECK(!has_heard_of_child && waitpid(-1, NULL, __WALL) == -1 && errno == ECHILD);
    return 0;
}
