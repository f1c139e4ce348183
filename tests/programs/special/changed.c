/* Prints what its functions give. tests/tools/changes.c and tests/pin/changes.cc change them alike,
 * by their names: at_ marks an instruction, and f_ a function. */
#include "../program.h"

#include <execinfo.h>
#include <limits.h>
#include <malloc.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>

#define OPAQUE __attribute__((noinline, weak))
#define LABEL(name) ".globl " #name "; .type " #name ", @function; " #name ": "

enum {
    /* In the sixth argument of a system call. */
    CHANGE_ARGUMENT = 0x5db10001,
    CHANGE_NUMBER,
    CHANGE_RESULT,
    SKIP_CALL,
};

/* clang-format off */
__asm__(".text\n"
        LABEL(at_set) "mov %rdi, %rax; ret\n"
        LABEL(set_part) "mov %rdi, %rax\n" LABEL(at_set_ah) "ret\n"
        LABEL(set_carry) "xor %eax, %eax\n" LABEL(at_set_carry) "adc $10, %eax; ret\n"
        LABEL(at_double) "ret\n"
        LABEL(at_write) "ret\n"

        LABEL(skips) "mov $1, %eax; mov $8, %ecx\n"
        LABEL(at_skip_1) "mov $100, %eax\n"
        LABEL(at_skip_2) "ud2\n"
        "add $1, %eax\n"
        LABEL(at_skip_3) "rep stosb\n"
        LABEL(at_skip_4) "call at_set\n"
        LABEL(at_skip_5) "jmp *%rsi\n"
        LABEL(at_skip_6) "jnz 1f\n"
        "add %ecx, %eax\n"
        LABEL(at_skip_7) "syscall\n"
        LABEL(at_skip_8) "ret\n"
        "add $1, %eax; 1: ret\n"

        LABEL(jump_before) "mov $1, %eax\n" LABEL(at_jump_before) "mov $2, %eax; ret\n"
        LABEL(jump_after) "mov $1, %eax\n" LABEL(at_jump_after) "mov $2, %eax; ret\n"
        LABEL(jump_by_rdi) "mov $3, %eax\n" LABEL(at_jump_by_rdi) "ret\n"
        LABEL(execute) "mov $1, %eax\n" LABEL(at_execute) "ret\n"
        LABEL(jump_in_place) "mov $5, %eax\n" LABEL(at_jump_in_place) "jmp at_set\n"
        LABEL(landing) "add $100, %eax; ret\n"

        /* Each of these accesses goes 8 bytes higher. */
        LABEL(at_move_1) "mov (%rdi), %rax; ret\n"
        LABEL(at_move_2) "addq $5, words(%rip); ret\n"
        LABEL(copy_two) "mov $2, %ecx\n" LABEL(at_move_3) "rep movsq; mov %rdi, %rax; ret\n"
        LABEL(pop_second) "push $1; push $2\n" LABEL(at_move_4) "pop %rax; pop %rdx; ret\n"
        /* Gives 0 if rsp and rbp come out right. Each push fills the word pushed before it. */
        LABEL(odd_moves) "push $0; mov %rsp, %rdx\n" LABEL(at_move_7) "push %rsp\n"
        "pop %rax; pop %rax; sub %rdx, %rax; mov $65, %ecx\n"
        LABEL(at_move_8) "bts %rcx, (%rdi)\n"
        "push $0\n" LABEL(at_move_9) "enter $16, $0\n"
        "lea 8(%rbp), %rcx; sub %rdx, %rcx; add %rcx, %rax; lea 8(%rbp), %rsp; pop %rbp; ret\n"
        LABEL(at_move_5) "jmp *(%rdi)\n"
        LABEL(at_move_6) "mov 8(%rdi), %eax; ret\n"

        LABEL(keeps) ".cfi_startproc; xor %eax, %eax; mov %rdi, %rcx; stc\n"
        LABEL(at_call) "adc %rcx, %rax; cvttsd2si %xmm0, %rdx; add %rdx, %rax; ret; .cfi_endproc\n"
        LABEL(f_tail) "jmp f_wrapped\n"
        LABEL(f_result_by_tail) "jmp f_plain\n.size f_result_by_tail, . - f_result_by_tail\n"

        LABEL(load) "mov (%rdi), %rax; ret\n"
        LABEL(quotient) "mov %rdi, %rax; xor %edx, %edx\n" LABEL(at_divide) "div %rsi; ret\n"
        LABEL(raise_at) "xor %eax, %eax\n" LABEL(at_raise) "nop; ret\n"
        LABEL(at_mend) "ret\n");
/* clang-format on */

long at_set(long), set_part(long), set_carry(void), at_write(long *), skips(char *, void *);
long jump_before(void), jump_after(void), jump_by_rdi(long (*)(void)), execute(void), landing(void);
long jump_in_place(void), odd_moves(long *), at_move_1(long *), *copy_two(long *, long *),
    pop_second(void), at_move_5(void *);
long at_move_6(void *), keeps(long, double), f_tail(long), f_result_by_tail(long), load(long *);
long quotient(long, long), at_divide(void), raise_at(long), at_raise(void), at_mend(void);
double at_double(double);
void at_move_2(void);

long f_replaced(long), f_wrapped(long), f_recursive(long), f_waits(long), f_escapes(long);
long f_many(long, long, long, long, long, long, long, long), f_plain(long), f_result(long);
long f_arguments(long, long, long, long, long, long, long), f_unwinds(void);
double f_real(double, long, double), f_called(long, long, long, long, long, long, long, double);

long words[4] = {1, 2, 3, 4};
static jmp_buf escape;
static int ends[2];
static volatile long handled;
static void *outer_return;

#define SAY(...) say((long[]){__VA_ARGS__}, sizeof((long[]){__VA_ARGS__}) / sizeof(long))

static void say(const long *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        printf("%ld ", numbers[i]);
    fflush(stdout);
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *))
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_RESTART};
    CHECK(sigaction(number, &action, NULL) == 0);
}

OPAQUE long f_replaced(long x)
{
    return x;
}

OPAQUE long f_plain(long x)
{
    return x;
}

OPAQUE long f_wrapped(long x)
{
    return 2 * x;
}

OPAQUE long f_recursive(long x)
{
    long (*volatile self)(long) = f_recursive;
    return x > 5 ? 0 : 2 * self(x);
}

OPAQUE long f_waits(long x)
{
    char byte;
    CHECK(read(ends[0], &byte, 1) == 1);
    return x;
}

OPAQUE long f_escapes(long x)
{
    if (x % 2 == 0)
        longjmp(escape, 1);
    return x;
}

OPAQUE long f_many(long a, long b, long c, long d, long e, long f, long g, long h)
{
    return a + b + c + d + e + f + 100 * g + 1000 * h;
}

OPAQUE double f_real(double a, long b, double c)
{
    return a * (double)b + c;
}

OPAQUE long f_arguments(long a, long b, long c, long d, long e, long f, long g)
{
    return a + b + c + d + e + f + 100 * g;
}

OPAQUE long f_result(long x)
{
    return x;
}

OPAQUE long f_unwinds(void)
{
    void *frames[32];
    long found = 0;
    for (int left = backtrace(frames, 32); left > 0; left--)
        found += frames[left - 1] == outer_return;
    return found;
}

OPAQUE double f_called(long a, long b, long c, long d, long e, long f, long g, double real)
{
    handled = f_unwinds();
    return (double)(a + b + c + d + e + f + 100 * g) * real;
}

static void registers(void)
{
    SAY(at_set(1), set_part(0x10001), set_carry(), (long)at_double(21));
}

static void memory(void)
{
    uint8_t *pages = map(2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
    CHECK(mprotect(pages + PAGE, PAGE, PROT_READ) == 0);
    SAY(at_write(words), at_write((long *)(pages + PAGE - 3)), at_write(NULL));
    SAY(words[0], pages[PAGE - 3]);
}

static void skipping(void)
{
    char bytes[8] = {0};
    SAY(skips(bytes, NULL));
    SAY(bytes[0]);
}

static void jumps(void)
{
    SAY(jump_before(), jump_after(), jump_by_rdi(landing), execute(), jump_in_place());
}

static void report_address(int number, siginfo_t *info, void *context)
{
    greg_t *saved = ((ucontext_t *)context)->uc_mcontext.gregs;
    (void)number;
    SAY((long)info->si_addr, saved[REG_RDI], saved[REG_RIP] == (greg_t)at_move_6);
    saved[REG_RDI] = (greg_t)words;
}

static void moves(void)
{
    long copy[4] = {0};
    long (*const choices[])(void) = {NULL, pop_second};
    at_move_2();
    SAY(at_move_1(words), words[0], copy_two(copy, words) - copy);
    SAY(copy[0], copy[1], copy[2], copy[3], at_move_5((void *)choices));
    copy[2] = 0;
    SAY(odd_moves(copy));
    SAY(copy[2]);
    handle(SIGSEGV, report_address);
    SAY(at_move_6((void *)64));
    SAY(copy_two((long *)64, words) - words);
}

static void replacements(void)
{
    SAY(f_replaced(1), f_wrapped(1), f_tail(2), f_recursive(3), f_many(1, 1, 1, 1, 1, 1, 2, 3));
    SAY((long)f_real(1.5, 4, 2));
}

static void references(void)
{
    SAY(f_arguments(1, 1, 1, 1, 1, 1, 1), f_result(1), f_result_by_tail(2), f_plain(3));
}

static __attribute__((noinline)) void calls(void)
{
    outer_return = __builtin_return_address(0);
    SAY(keeps(5, 30));
    SAY(handled);
}

static long wrap_often(long times)
{
    long sum = 0;
    for (long i = 0; i < times; i++)
        sum += f_wrapped(i) - 2 * i;
    return sum;
}

static void escapes(void)
{
    static long sum;
    for (volatile long i = 0; i < 200000; i++) {
        if (setjmp(escape) == 0)
            sum += f_escapes(i) - i;
    }
    SAY(sum);
}

static void *wait_and_wrap(void *number)
{
    return (void *)(f_waits((long)number) + wrap_often(20000));
}

static void threads(void)
{
    pthread_t all[4];
    CHECK(pipe(ends) == 0);
    for (long i = 0; i < 4; i++)
        all[i] = start_thread(wait_and_wrap, (void *)i);
    usleep(20000);
    CHECK(write(ends[1], "four", 4) == 4);
    for (size_t i = 0; i < 4; i++) {
        void *result;
        CHECK(pthread_join(all[i], &result) == 0);
        SAY((long)result);
    }
}

static void wrap_in_handler(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    CHECK(f_wrapped(0) == 1002);
    handled++;
}

static void timers(void)
{
    handle(SIGALRM, wrap_in_handler);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL) == 0);
    while (handled < 100)
        CHECK(wrap_often(100) == 100200);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL) == 0);
    SAY(1);
}

static void children(void)
{
    SAY(status_of(start_child(replacements)));
}

/* `size` gets what rdx holds afterwards. */
static long call_system(long number, long fd, void *bytes, long *size, long wish)
{
    long third = *size;
    register long sixth __asm__("r9") = wish;
    __asm__ volatile("syscall"
                     : "+a"(number), "+d"(third), "+r"(sixth)
                     : "D"(fd), "S"(bytes)
                     : "rcx", "r11", "memory");
    __asm__ volatile("xor %%r9d, %%r9d" : : : "r9");
    *size = third;
    return number;
}

static void feed_pipe(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    CHECK(call_system(SYS_write, ends[1], "12345678", &(long){8}, 0) == 8);
}

static void system_calls(void)
{
    char bytes[8] = {0};
    long size = 8;
    CHECK(pipe(ends) == 0);
    SAY(call_system(SYS_getppid, 0, NULL, &size, CHANGE_NUMBER) == getpid());
    SAY(call_system(SYS_getppid, 0, NULL, &size, CHANGE_RESULT));
    SAY(call_system(SYS_write, ends[1], "skipped.", &size, SKIP_CALL));
    handle(SIGALRM, feed_pipe); /* so the call is restarted */
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0}, {0, 50000}}, NULL) == 0);
    SAY(call_system(SYS_read, ends[0], bytes, &size, CHANGE_ARGUMENT));
    SAY(bytes[0] - '0', size);

    CHECK(read(ends[0], bytes, 4) == 4 &&
          sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = feed_pipe}, NULL) == 0);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0}, {0, 50000}}, NULL) == 0);
    SAY(call_system(SYS_read, ends[0], bytes, &size, CHANGE_RESULT));
}

static void count_signal(int number, siginfo_t *info, void *context)
{
    (void)info, (void)context;
    handled += number;
}

static void signals(void)
{
    CHECK(raise(SIGTERM) == 0);
    handle(SIGUSR1, count_signal);
    handle(SIGUSR2, count_signal);
    CHECK(raise(SIGUSR1) == 0 && raise(SIGUSR2) == 0);
    SAY(handled, load((long *)8));
}

static void unblocked(void)
{
    sigset_t set;
    sigfillset(&set);
    CHECK(sigprocmask(SIG_SETMASK, &set, NULL) == 0 && sigprocmask(SIG_BLOCK, NULL, &set) == 0);
    SAY(sigismember(&set, SIGUSR1), sigismember(&set, SIGUSR2));
}

static void report_fault(int number, siginfo_t *info, void *context)
{
    greg_t *saved = ((ucontext_t *)context)->uc_mcontext.gregs;
    const greg_t pc = (greg_t)(number == SIGFPE ? at_divide : at_raise);
    SAY(number, info->si_code, (greg_t)info->si_addr - (number == SIGFPE ? pc : 0),
        saved[REG_RIP] == pc);
    saved[REG_RSI] = 3;
    saved[REG_RIP] += number != SIGFPE;
}

static void exceptions(void)
{
    handle(SIGFPE, report_fault);
    handle(SIGSEGV, report_fault);
    SAY(quotient(12, 4));
    SAY(quotient(12, 0));
    SAY(raise_at(SIGSEGV), at_mend());
}

static void count_fault(int number, siginfo_t *info, void *context)
{
    (void)info;
    handled = number;
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP]++;
}

static void every_exception(void)
{
    const int numbers[] = {SIGILL, SIGTRAP, SIGBUS, SIGFPE};
    for (size_t i = 0; i < 4; i++) {
        handle(numbers[i], count_fault);
        SAY(raise_at(numbers[i]));
        SAY(handled);
    }
}

static void blocked_exception(void)
{
    sigset_t set;
    sigfillset(&set);
    handle(SIGSEGV, report_fault);
    CHECK(sigprocmask(SIG_SETMASK, &set, NULL) == 0);
    SAY(raise_at(SIGSEGV));
}

static void ignored_exception(void)
{
    signal(SIGSEGV, SIG_IGN);
    SAY(raise_at(SIGSEGV));
}

static void failures(void)
{
    char path[PATH_MAX];
    for (int i = 0; i < 6; i++)
        SAY((i < 3 ? realpath("/", path) == NULL : chdir("/") != 0) ? errno : 0);
}

static void allocation(void)
{
    void *block = malloc(24);
    SAY((long)malloc_usable_size(block));
    free(block);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"registers", registers},
        {"memory", memory},
        {"skipping", skipping},
        {"jumps", jumps},
        {"moves", moves},
        {"replacements", replacements},
        {"references", references},
        {"calls", calls},
        {"escapes", escapes},
        {"threads", threads},
        {"timers", timers},
        {"children", children},
        {"system_calls", system_calls},
        {"failures", failures},
        {"allocation", allocation},
        {"signals", signals},
        {"every_exception", every_exception},
        {"unblocked", unblocked},
        {"exceptions", exceptions},
        {"blocked_exception", blocked_exception},
        {"ignored_exception", ignored_exception},
        {0},
    };
    return argc == 2 && run_scenario(scenarios, argv[1]) ? 0 : 2;
}
