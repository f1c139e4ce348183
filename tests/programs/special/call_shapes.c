/* Reaches `work` in all the ways that confuse a call stack. With `plain`, it takes only those that
 * Callgrind follows by the same rules; with `fork`, it runs itself in a child. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#if __has_attribute(noipa)
#define APART __attribute__((noipa)) static
#else
#define APART __attribute__((noinline)) static
#endif
#define NO_TAIL_CALL() __asm__ volatile("")

enum {
    ROUNDS = 20,
    STACK_BYTES = 1 << 16,
};

/* 200,001 instructions, which read more memory than a first level holds. */
void work(void);
__asm__(".text\n.type work, @function\nwork:\n.cfi_startproc\n"
        "mov $66666, %ecx\n"
        "lea lines(%rip), %rdx\n"
        "1: mov 64(%rdx, %rcx, 8), %rax\n"
        "dec %ecx\n"
        "jnz 1b\n"
        "ret\n.cfi_endproc\n.size work, . - work\n"
        ".lcomm lines, 1 << 20");

static sigjmp_buf way_out;
static ucontext_t contexts[3];

static volatile int sink;

/* NOLINTBEGIN(misc-no-recursion): that is the point */

APART void descend(int depth)
{
    if (depth > 0)
        descend(depth - 1);
    if (depth % 1000 == 0)
        work();
    NO_TAIL_CALL();
}

APART void pong(int depth);

APART void ping(int depth)
{
    work();
    if (depth > 0)
        pong(depth);
    NO_TAIL_CALL();
}

APART void pong(int depth)
{
    ping(depth - 1);
    NO_TAIL_CALL();
}

APART void odd(int count);

APART void even(int count)
{
    if (count == 0)
        work();
    else
        odd(count - 1);
}

APART void odd(int count)
{
    even(count - 1);
}

APART void throw_from(int depth)
{
    if (depth > 0)
        throw_from(depth - 1);
    work();
    if (sink == 0)
        siglongjmp(way_out, 1);
}

/* NOLINTEND(misc-no-recursion) */

APART void recursion(void)
{
    descend(19999);
    ping(9);
    NO_TAIL_CALL();
}

APART void last_of_tail(void)
{
    work();
}

static void (*volatile pointer)(void) = last_of_tail;

APART void middle_of_tail(void)
{
    pointer();
}

APART void first_of_tail(void)
{
    work();
    middle_of_tail();
}

APART void tail_calls(void)
{
    for (int i = 0; i < ROUNDS; i++)
        first_of_tail();
}

APART void tail_loop(void)
{
    even(1000000);
    work();
    NO_TAIL_CALL();
}

/* The work after the jump lies in no call, so nothing else shows that `throw_from` has ended. */
APART void long_jumps(void)
{
    for (volatile int i = 0; i < ROUNDS; i++) {
        if (sigsetjmp(way_out, 0) == 0)
            throw_from(5);
        for (int j = 0; j < 100000; j++)
            __asm__ volatile("");
    }
}

APART void library(void)
{
    for (int i = 0; i < 1000; i++)
        sink = getppid() < 0;
}

APART void on_signal(int number)
{
    work();
    if (number == SIGSEGV)
        siglongjmp(way_out, 1);
}

APART void fault(void)
{
    *(volatile int *)(long)sink = 0;
}

APART void signals(void)
{
    sigaltstack(&(stack_t){.ss_sp = alloca(STACK_BYTES), .ss_size = STACK_BYTES}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_signal}, NULL);
    for (volatile int i = 0; i < ROUNDS; i++) {
        raise(SIGUSR1);
        raise(SIGUSR2);
        if (sigsetjmp(way_out, 1) == 0)
            fault();
        work();
    }
}

APART void leave(int number)
{
    siglongjmp(way_out, number);
}

APART void recover(void)
{
    work();
    siglongjmp(way_out, 1);
}

APART void divert(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] = (greg_t)recover;
}

/* Handlers end in the very function that has faulted, and in one that nobody calls. */
APART void probes(void)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = leave}, NULL);
    if (sigsetjmp(way_out, 1) == 0)
        *(volatile int *)(long)sink = 0;
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = divert, .sa_flags = SA_SIGINFO}, NULL);
    if (sigsetjmp(way_out, 1) == 0)
        fault();
    work();
    NO_TAIL_CALL();
}

APART void yield(int own)
{
    swapcontext(&contexts[own], &contexts[0]);
    NO_TAIL_CALL();
}

APART void coroutine(int own)
{
    for (int i = 0; i < ROUNDS; i++) {
        work();
        yield(own);
    }
}

/* The two stacks lie inside the first thread's. */
APART void coroutines(void)
{
    char stacks[3][STACK_BYTES];
    for (int i = 1; i <= 2; i++) {
        getcontext(&contexts[i]);
        contexts[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = STACK_BYTES};
        contexts[i].uc_link = &contexts[0];
        makecontext(&contexts[i], (void (*)(void))coroutine, 1, i);
    }
    for (int i = 0; i < 2 * (ROUNDS + 1); i++) {
        swapcontext(&contexts[0], &contexts[1 + i % 2]);
        work();
    }
}

APART void *in_thread(void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        work();
        sched_yield();
    }
    return unused;
}

APART void threads(void)
{
    pthread_t list[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&list[i], NULL, in_thread, NULL);
    work();
    for (int i = 0; i < 3; i++)
        pthread_join(list[i], NULL);
}

APART void processes(const char *self)
{
    if (fork() == 0) {
        work();
        execl(self, self, "leaf", NULL);
    }
    wait(NULL);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "fork") == 0)
        processes(argv[0]);
    if (argc > 1 && strcmp(argv[1], "plain") != 0) {
        work();
        return 0;
    }
    recursion();
    tail_calls();
    long_jumps();
    library();
    if (argc > 1)
        return 0;
    tail_loop();
    signals();
    probes();
    coroutines();
    threads();
    return 0;
}
