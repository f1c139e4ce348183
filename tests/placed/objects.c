/* Makes a known number of accesses to data of every kind. The argument chooses the case. A comment
 * at the end of a line names it for test_data.c. */
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

/* NOLINTBEGIN(clang-analyzer-*): only the accesses matter, and no block need be freed */

#define KEPT __attribute__((noinline, used)) /* and so not cloned */

enum {
    PAGE = 4096,
    LARGE = 1 << 22,
    STACK = 1 << 17,
};

/* The three lie in one word. */
__asm__(".data\n.balign 8\n"
        ".type first, @object\n.size first, 1\nfirst: .byte 0\n"
        ".type second, @object\n.size second, 2\nsecond: .short 0\n"
        ".type third, @object\n.size third, 5\nthird: .zero 5\n.text");
extern volatile char first[], second[], third[];

static char table[1 << 18];
static volatile long direct;

/* Reads each of these bytes, and writes it twice. A system call lets a slice end. */
static KEPT void use(volatile void *start, size_t size, size_t step, int rounds)
{
    volatile char *bytes = start;
    for (int round = 0; round < rounds; round++) {
        for (size_t i = 0; i < size; i += step) {
            bytes[i] = bytes[i];
            bytes[i] = 0;
        }
    }
    getppid();
}

static void use_once(void *block, size_t size)
{
    use(block, size, 1, 1);
}

static KEPT void globals(void)
{
    use(first, 1, 1, 100);
    use(second, 2, 1, 100);
    use(third, 5, 1, 100);
    for (int i = 0; i < 7; i++)
        first[0] = 1;
    use(table, sizeof table, 64, 2);
    use(table, 1, 1, 70000); /* more than a counter holds */
    for (int i = 0; i < 1000; i++)
        direct = direct + 1;
}

static KEPT void *by_tail_call(size_t size)
{
    return calloc(size, 1); /* tail */
}

static KEPT void blocks(void)
{
    char *a = malloc(100); /* a */
    char *b = malloc(100); /* b */
    use_once(a, 100);
    use(b, 100, 1, 2);
    free(a);
    char *again = malloc(100); /* again */
    if (again != a)
        abort();
    use(again, 100, 1, 3);
    b = realloc(b, 3000); /* grown */
    use_once(b, 3000);
    char *large = malloc(LARGE); /* large */
    use(large, LARGE, 64, 2);
    free(large);
    void *stored;
    if (posix_memalign(&stored, 256, 50) == 0) /* stored */
        use_once(stored, 50);
    use_once(aligned_alloc(64, 128), 128); /* aligned */
    use_once(by_tail_call(60), 60);
    char *slack = malloc(1); /* slack */
    use(slack + malloc_usable_size(slack) - 1, 1, 1, 9);
    static const char *volatile text = "some text";
    use(strdup(text), 1, 1, 100000); /* copied */
}

/* Most of the time goes by inside the allocator, so that is where slices end. */
static KEPT void churn(void)
{
    static volatile char *volatile kept[64];
    for (unsigned i = 0; i < 200000; i++) {
        volatile char *block;
        if (i % 2 == 0) {
            block = calloc(1, 8 + i % 1500); /* even */
        } else {
            if (posix_memalign((void **)&block, 32, 8 + i % 700) != 0) /* odd */
                abort();
            block[1] = 1;
        }
        block[0] = 1;
        free((void *)kept[i * 7 % 64]);
        kept[i * 7 % 64] = block;
    }
}

static KEPT void mappings(void)
{
    const int both = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANONYMOUS;
    char *mapped = mmap(NULL, 2UL * PAGE, both, flags, -1, 0); /* mapped */
    use(mapped, 2UL * PAGE, 8, 1);
    char *over = mmap(mapped, PAGE, both, flags | MAP_FIXED, -1, 0); /* over */
    use(over, 2UL * PAGE, 16, 1);
}

/* Their addresses have the same low half. */
static KEPT void twins(void)
{
    const int both = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANONYMOUS;
    const size_t apart = 1UL << 32;
    char *room = mmap(NULL, apart + PAGE, PROT_NONE, flags, -1, 0);
    char *lower = mmap(room, PAGE, both, flags | MAP_FIXED, -1, 0); /* lower */
    use(lower, PAGE, 8, 1);
    char *upper = mmap(room + apart, PAGE, both, flags | MAP_FIXED, -1, 0); /* upper */
    use(upper, PAGE, 8, 3);
    use(lower, PAGE, 8, 1);
}

static KEPT void strings(void)
{
    char *from = malloc(5000); /* from */
    char *to = malloc(5000);   /* to */
    size_t count = 5000;
    __asm__ volatile("rep movsb" : "+S"(from), "+D"(to), "+c"(count) : : "memory");
    to -= 8;
    count = 600;
    __asm__ volatile("std; rep stosq; cld" : "+D"(to), "+c"(count) : "a"(0) : "memory");
    count = 5000;
    to += 8;
    __asm__ volatile("repe scasb" : "+D"(to), "+c"(count) : "a"(1) : "memory");
}

static sigjmp_buf escape;

static void leave_handler(int number)
{
    siglongjmp(escape, number);
}

static KEPT void faults(void)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    volatile long *fixed = mmap(NULL, PAGE, PROT_READ, flags, -1, 0); /* read_only */
    signal(SIGSEGV, leave_handler);
    for (volatile int i = 0; i < 5; i++) {
        if (sigsetjmp(escape, 1) == 0)
            fixed[1] = fixed[0];
    }
}

/* By rsp. */
static KEPT void use_stack(void)
{
    volatile long word = 0;
    for (int i = 0; i < 100000; i++)
        word = word + 1;
}

static void handle(int number)
{
    (void)number;
    use_stack();
}

static KEPT void on_signal_stack(void)
{
    sigaltstack(&(stack_t){.ss_sp = malloc(STACK), .ss_size = STACK}, NULL); /* for_signals */
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
}

static KEPT void in_coroutine(void)
{
    static ucontext_t outer, inner;
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = malloc(STACK), .ss_size = STACK}; /* for_coroutine */
    inner.uc_link = &outer;
    makecontext(&inner, use_stack, 0);
    swapcontext(&outer, &inner);
}

static void *work(void *shared)
{
    use_stack();
    use_once(shared, 64);
    char *own = malloc(64); /* of_thread */
    use_once(own, 64);
    return own;
}

/* The second thread gets the stack of the first, and the third has one from the heap. */
static KEPT void threads(void)
{
    char *shared = malloc(64); /* shared */
    pthread_attr_t given;
    pthread_attr_init(&given);
    pthread_attr_setstack(&given, aligned_alloc(PAGE, STACK / 2), STACK / 2);
    for (int i = 0; i < 3; i++) {
        pthread_t thread;
        void *own;
        pthread_create(&thread, i == 2 ? &given : NULL, work, shared);
        pthread_join(thread, &own);
        use_once(own, 64);
        use_once(shared, 64);
    }
}

static KEPT void libraries(void)
{
    const char *const paths[] = {"./one.so", "./other.so", "./one.so"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        void *library = dlopen(paths[i], RTLD_NOW);
        void *(*make)(size_t) = dlsym(library, "make");
        use_once(dlsym(library, "variable"), 100);
        use_once(make(10), 10);
        dlclose(library);
    }
}

static KEPT void forks(const char *self)
{
    char *inherited = malloc(100); /* inherited */
    use_once(inherited, 100);
    if (fork() == 0) {
        use(inherited, 100, 1, 1000);
        use_once(malloc(30), 30); /* of_child */
        execl(self, self, "mappings", NULL);
    }
    wait(NULL);
}

static KEPT void show(void)
{
    __asm__ volatile("nop");
}

static KEPT void hide(void)
{
    __asm__ volatile("nop; nop");
}

static KEPT void windows(void)
{
    char *early = malloc(100); /* early */
    show();
    use_once(early, 100);
    char *seen = malloc(200); /* seen */
    use_once(seen, 200);
    hide();
    free(seen);
    char *unseen = malloc(200); /* unseen */
    show();
    use(unseen, 200, 1, 100);
    hide();
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
#define CASE(name, ...)              \
    if (strcmp(argv[i], #name) == 0) \
    name(__VA_ARGS__)
        CASE(globals);
        CASE(blocks);
        CASE(churn);
        CASE(mappings);
        CASE(twins);
        CASE(strings);
        CASE(faults);
        CASE(on_signal_stack);
        CASE(in_coroutine);
        CASE(threads);
        CASE(libraries);
        CASE(forks, argv[0]);
        CASE(windows);
    }
    return 0;
}

/* NOLINTEND(clang-analyzer-*) */
