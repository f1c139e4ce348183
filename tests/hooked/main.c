/* Calls the functions whose names start with h_, and prints what a tool must find for each: its
 * entries, its returns and the sum of its results. Its word is "alone", "threads", "forks",
 * "interrupted" or "coroutines". */
#include "../programs/program.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <setjmp.h>
#include <sys/time.h>
#include <ucontext.h>

enum {
    ROUNDS = 600,
    THREADS = 3,
};

/* clang-format off */
#define HOOKED(X) \
    X(callee) X(direct) X(conditional) X(indirect) X(through_plt) X(chain) X(ping) X(recursive) \
    X(split) X(falls) X(fallen_into) X(loops) X(lends_end) X(only_returns) X(to_only_return) \
    X(may_be_abandoned) X(handler) X(faults) X(forks) X(twin) X(sought) X(helped) X(versioned)
/* clang-format on */

typedef uint64_t function(uint64_t);

#define DECLARE(name) function h_##name;
HOOKED(DECLARE)
function other_twin, borrows_end, unhooked, old_versioned, leave_if_odd, leave_handler_at_times;

static struct truth {
#define MEMBER(name) uint64_t name[3];
    HOOKED(MEMBER)
} truth;

static _Thread_local sigjmp_buf escape;
static _Thread_local uint64_t signals;
static function *sought;
static uint64_t *guarded;

/* NOLINTNEXTLINE(readability-non-const-parameter): the atomic additions write them */
static void note(uint64_t figures[3], uint64_t entries, uint64_t returns, uint64_t results)
{
    __atomic_fetch_add(&figures[0], entries, __ATOMIC_RELAXED);
    __atomic_fetch_add(&figures[1], returns, __ATOMIC_RELAXED);
    __atomic_fetch_add(&figures[2], results, __ATOMIC_RELAXED);
}

static uint64_t note_call(uint64_t figures[3], uint64_t result)
{
    note(figures, 1, 1, result);
    return result;
}

/* All from one call instruction, which tells nothing of whom it has called. */
__attribute__((noinline)) static uint64_t call_blindly(function *callee, uint64_t argument)
{
    __asm__ volatile("" : "+r"(callee));
    uint64_t result = callee(argument);
    __asm__ volatile("");
    return result;
}

/* By name in even rounds, and through a pointer in odd ones. */
#define CALL(name, argument) \
    note_call(truth.name, round % 2 != 0 ? call_blindly(h_##name, argument) : h_##name(argument))

static void make_tail_calls(uint64_t round)
{
    CALL(callee, round);
    note_call(truth.callee, CALL(direct, round));
    note_call(truth.callee, CALL(conditional, 2 * round + 1));
    CALL(conditional, 2 * round);
    CALL(indirect, round);
    CALL(through_plt, round);
    note_call(truth.callee, note_call(truth.direct, CALL(chain, round)));
    CHECK(note_call(truth.callee, CALL(ping, 3)) == 0);
    note(truth.ping, 3, 3, 0);
    CHECK(CALL(recursive, 2) == 3);
    note(truth.recursive, 2, 2, 1 + 2);
    note_call(truth.callee, 1);
    note_call(truth.only_returns, CALL(to_only_return, 0));
}

static void call_odd_shapes(uint64_t round)
{
    CALL(split, round / 2);
    note_call(truth.fallen_into, CALL(falls, round));
    CALL(fallen_into, round);
    CALL(loops, 10000);
    CALL(lends_end, round);
    call_blindly(borrows_end, round);
}

__attribute__((noinline)) static uint64_t tail_call_other_twin(uint64_t round)
{
    return other_twin(round);
}

static void call_linked(uint64_t round)
{
    other_twin(round);
    tail_call_other_twin(round);
    note_call(truth.twin, h_twin(round));
    note_call(truth.helped, h_helped(round));
    note_call(truth.sought, call_blindly(sought, round));
#ifdef SHARED
    __asm__(".symver old_versioned, h_versioned@OLD");
    note_call(truth.versioned, h_versioned(round));
    note_call(truth.versioned, old_versioned(round));
#endif
}

uint64_t leave_if_odd(uint64_t number)
{
    unhooked(0);
    if (number % 2 != 0)
        siglongjmp(escape, 1);
    return 11;
}

uint64_t leave_handler_at_times(uint64_t signal)
{
    return leave_if_odd(++signals) + signal;
}

/* The call after one that is abandoned has its return address in the same place. */
static void abandon_calls(uint64_t round)
{
    if (sigsetjmp(escape, 0) == 0)
        note_call(truth.may_be_abandoned, call_blindly(h_may_be_abandoned, round));
    else
        note(truth.may_be_abandoned, 1, 0, 0);
    call_blindly(unhooked, 0);
    if (round % 50 != 0)
        return;
    if (sigsetjmp(escape, 1) == 0 && raise(SIGUSR1) == 0)
        note_call(truth.handler, 11 + SIGUSR1);
    else
        note(truth.handler, 1, 0, 0);
}

static void *run_rounds(void *unused)
{
    for (uint64_t round = 0; round < ROUNDS; round++) {
        make_tail_calls(round);
        call_odd_shapes(round);
        call_linked(round);
        abandon_calls(round);
    }
    return unused;
}

static void unguard(int signal)
{
    (void)signal;
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): it is a plain system call */
    mprotect(guarded, PAGE, PROT_READ);
}

static void call_sought(void)
{
    call_blindly(sought, 0);
}

/* The call is entered once, and returns in each process. Neither it nor the choice of h_sought can
 * be read from a child's memory. */
static void fork_twice(void)
{
    pid_t child = (pid_t)call_blindly(h_forks, 0);
    if (child == 0) {
        pid_t grandchild = start_child(call_sought);
        call_sought();
        _exit(status_of(grandchild));
    }
    note(truth.forks, 1, 2, (uint64_t)child);
    note(truth.sought, 2, 2, 2 * note_call(truth.sought, call_blindly(sought, 0)));
    CHECK(status_of(child) == 0);
}

static ucontext_t contexts[2];

static void switch_back_for_ever(void)
{
    for (;;)
        swapcontext(&contexts[1], &contexts[0]);
}

/* The coroutine's last call never returns. */
static void switch_contexts(void)
{
    getcontext(&contexts[1]);
    contexts[1].uc_stack = (stack_t){
        .ss_sp = map(16 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1), .ss_size = 16 * PAGE};
    makecontext(&contexts[1], switch_back_for_ever, 0);
    for (int round = 0; round < ROUNDS; round++)
        swapcontext(&contexts[0], &contexts[1]);
    printf("%d %d 0", 2 * ROUNDS, 2 * ROUNDS - 1);
    exit(0);
}

static void escape_from_loop(int signal)
{
    siglongjmp(escape, signal);
}

static void interrupt_loops(void)
{
    signal(SIGVTALRM, escape_from_loop);
    for (volatile int calls = 0; calls < 5; calls++) {
        if (sigsetjmp(escape, 1) != 0)
            continue;
        /* It counts time in user mode, and so cannot run out before the loop has begun. */
        setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL);
        call_blindly(h_loops, UINT64_MAX);
    }
    printf("h_loops 5 0 0\n");
    exit(0);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
#ifdef SHARED
    sought = (function *)dlsym(RTLD_DEFAULT, "h_sought"); /* so no GOT entry holds it */
#else
    sought = h_sought;
#endif
    signal(SIGUSR1, (void (*)(int))(void (*)(void))h_handler);
    signal(SIGSEGV, unguard);
    guarded = map(PAGE, PROT_NONE, MAP_PRIVATE, -1);
    note_call(truth.faults, h_faults((uint64_t)guarded));
    if (strcmp(argv[1], "interrupted") == 0)
        interrupt_loops();
    if (strcmp(argv[1], "coroutines") == 0)
        switch_contexts();
    if (strcmp(argv[1], "forks") == 0)
        fork_twice();

    pthread_t threads[THREADS];
    size_t count = strcmp(argv[1], "threads") == 0 ? THREADS : 0;
    for (size_t i = 0; i < count; i++)
        threads[i] = start_thread(run_rounds, NULL);
    run_rounds(NULL);
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);

#define PRINT(name)                                                                               \
    if (truth.name[0] > 0)                                                                        \
        printf("h_" #name " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", truth.name[0], truth.name[1], \
               truth.name[2]);
    HOOKED(PRINT)
}
