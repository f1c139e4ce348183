/* The tool's start and its end. Both run on a stack of the tool's own: main's must last, and the
 * program may exit on a small one. */
#include "probes/process/process.h"
#include "tools/sdk/tool.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <superdbi_main.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define STACK_BYTES (16 * MIB)

static ucontext_t in_linker, in_tool;
static char **program_words;
static int exit_status;
static __thread bool is_ending;
static void (*finalize)(void *object); /* libc's __cxa_finalize */

static __attribute__((constructor)) void find_finalize(void)
{
    finalize = dlsym(RTLD_NEXT, "__cxa_finalize");
}

static char **make_arguments(int *count)
{
    char *const *const lists[] = {(char *[]){"superdbi", "-t", NULL}, process.order.words,
                                  (char *[]){"--", NULL}, program_words};
    UT_array words = {.icd.sz = sizeof(char *)};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (char *const *word = lists[i]; *word != NULL; word++)
            utarray_push_back(&words, &(char *){strdup(*word)});
    }
    *count = (int)utarray_len(&words);
    utarray_extend_back(&words);
    return utarray_front(&words);
}

/* Program and tool each have an unwinder. The program's throws through the tool's frames, whose
 * handlers then use the tool's, and that sets itself up only when it is first run. */
static int stop_unwinding(void *context, void *value)
{
    (void)context, (void)value;
    return 1;
}

static void prime_unwinder(void *tool)
{
    int (*backtrace)(int (*)(void *, void *), void *) = dlsym(tool, "_Unwind_Backtrace");
    if (backtrace != NULL)
        backtrace(stop_unwinding, NULL);
}

/* glibc 2.36 lets unwinders find an object that is loaded this early only if it is to stay. */
static void keep_objects(void)
{
    Dl_info unused;
    struct link_map *map = NULL;
    dladdr1(keep_objects, &unused, (void **)&map, RTLD_DL_LINKMAP);
    for (; map != NULL; map = map->l_next)
        dlopen(map->l_name, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
}

static void run_main(void)
{
    const char *path = process.order.words[0];
    void *tool = dlopen(path, RTLD_NOW);
    int (*tool_main)(int, char **) = tool != NULL ? dlsym(tool, "sdbi_main") : NULL;
    if (tool_main == NULL)
        sdbi_refuse("cannot load the tool: %s", dlerror());
    prime_unwinder(tool);
    int argc;
    char **argv = make_arguments(&argc);
    sdbi_exit(tool_main(argc, argv));
}

void life_begin(char **command)
{
    program_words = command;
    threads_note_start();
    /* The tool's libc hears of no thread, and so would not lock its streams in putc and getc. */
    void (*enable_locks)(void) = dlsym(RTLD_NEXT, "_IO_enable_locks");
    if (enable_locks != NULL)
        enable_locks();

    void *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (stack == MAP_FAILED || mprotect(stack, PAGE_BYTES, PROT_NONE) != 0)
        sdbi_refuse("there is no memory for the tool's stack: %s", strerror(errno));
    getcontext(&in_tool);
    in_tool.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    makecontext(&in_tool, run_main, 0);
    descriptors_begin_tools();
    swapcontext(&in_linker, &in_tool);
    descriptors_end_tools();
    keep_objects();
}

void sdbi_start(const struct sdbi_tool *definition)
{
    memcpy(&process.tool, definition, MIN(definition->size, sizeof process.tool));
    swapcontext(&in_tool, &in_linker);

    /* From life_end, perhaps in another thread. The lock stays free: a thread in dlopen would wait
     * for it while it holds the dynamic linker's, which the report may need. */
    sdbi_detach();
    threads_finish();
    process.tool.report(NULL, NULL);
    exit(exit_status);
}

void life_end(int status)
{
    static bool has_ended;
    if (is_ending || process.tool.report == NULL)
        exit(status);
    lock_give_all(); /* other threads may need it to leave the tool's code */
    while (__atomic_exchange_n(&has_ended, true, __ATOMIC_ACQ_REL))
        pause(); /* the thread that came first ends the process */
    is_ending = true;
    exit_status = status;
    pthread_sigmask(SIG_BLOCK, NULL, &in_tool.uc_sigmask);
    setcontext(&in_tool);
    abort();
}

int sdbi_wait_status(void)
{
    return W_EXITCODE(exit_status & UINT8_MAX, 0);
}

void sdbi_exit(int status)
{
    fflush(NULL);
    _exit(status);
}

/* In the program's exit, the dynamic linker would run the tool's destructors while its probes are
 * still in use. They are put off to the end. */
SDBI_PUBLIC void __cxa_finalize(void *object);

void __cxa_finalize(void *object)
{
    if (!process.is_exiting || is_ending)
        finalize(object);
}
