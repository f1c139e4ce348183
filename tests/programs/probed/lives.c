/* lives SCENARIO: calls `marked`, or libc, a known number of times, amid threads and children. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    THREADS = 4,
    ROUNDS = 50,
    BLOCKS = 200,
    BLOCK_BYTES = 777, /* by which the tool knows them */
    FORKS = 40,
};

static char *self;
static volatile int marks;
static pthread_key_t key;

void marked(void);

__attribute__((noinline)) void marked(void)
{
    marks++;
    __asm__ volatile("" ::: "memory");
}

static void require(int holds)
{
    if (!holds)
        abort();
}

static void await(pid_t child, int expected)
{
    int status;
    require(waitpid(child, &status, 0) == child && status == W_EXITCODE(expected, 0));
}

static void *allocate(void *own)
{
    pthread_setspecific(key, own);
    for (size_t i = 0; i < BLOCKS; i++) {
        void *volatile block = malloc(BLOCK_BYTES);
        free(block);
    }
    require(pthread_getspecific(key) == own);
    return NULL;
}

static void *allocate_for_ever(void *own)
{
    while (marks >= 0)
        allocate(own);
    return NULL;
}

static void allocates(void)
{
    pthread_key_create(&key, NULL);
    allocate(NULL);
}

static void threads(void)
{
    pthread_key_create(&key, NULL);
    for (size_t round = 0; round < ROUNDS; round++) {
        pthread_t all[THREADS];
        for (size_t i = 0; i < THREADS; i++)
            pthread_create(&all[i], NULL, allocate, (void *)(i + 1));
        for (size_t i = 0; i < THREADS; i++)
            pthread_join(all[i], NULL);
    }
}

/* It forks, and then exits, while other threads are in the tool. */
static void busy(void)
{
    pthread_key_create(&key, NULL);
    pthread_t all[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&all[i], NULL, allocate_for_ever, (void *)(i + 1));
    for (size_t i = 0; i < FORKS; i++) {
        pid_t child = fork();
        if (child == 0) {
            allocate(NULL);
            _exit(0);
        }
        await(child, 0);
    }
}

static void *mark_once(void *unused)
{
    marked();
    return unused;
}

static void pair(void)
{
    pthread_t other;
    pthread_create(&other, NULL, mark_once, NULL);
    marked();
    pthread_join(other, NULL);
}

static void forks(void)
{
    pthread_atfork(marked, NULL, NULL);
    pid_t child = fork();
    if (child == 0) {
        marked();
        marked();
        exit(3);
    }
    await(child, 3);
    /* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork): it is what is tested */
    child = vfork();
    if (child == 0)
        _exit(4);
    await(child, 4);
    marked();
}

static void executes(void)
{
    marked();
    pid_t child;
    require(posix_spawn(&child, self, NULL, NULL, (char *[]){self, "twice", NULL}, NULL) == 0);
    await(child, 0);
    require(execl("/absent", "absent", NULL) < 0);
    fexecve(open(self, O_RDONLY), (char *[]){self, "thrice", NULL}, environ);
}

static void twice(void)
{
    marked();
    marked();
}

static void thrice(void)
{
    twice();
    marked();
}

static void loads(void)
{
    for (int round = 0; round < 3; round++) {
        void *library = dlopen("libm.so.6", RTLD_NOW);
        Lmid_t namespace;
        require(dlinfo(library, RTLD_DI_LMID, &namespace) == 0 && namespace == LM_ID_BASE);
        double (*plain)(double) = dlsym(library, "cbrt"), (*chosen)(double) = dlsym(library, "cos");
        printf("%g %g %g\n", plain(27), chosen(0), chosen(0));
        dlclose(library);
    }
}

static void closes(void)
{
    printf("%d\n", open("/dev/null", O_RDONLY));
    fflush(stdout);
    for (int fd = 0; fd < 1024; fd++)
        close(fd);
    closefrom(0);
    marked();
}

static void flushes(void)
{
    setvbuf(stdout, NULL, _IOFBF, BUFSIZ);
    puts("late");
}

static void quits(void)
{
    marked();
    _exit(7);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"threads", threads}, {"busy", busy},         {"pair", pair},
                     {"forks", forks},     {"executes", executes}, {"twice", twice},
                     {"thrice", thrice},   {"loads", loads},       {"closes", closes},
                     {"flushes", flushes}, {"quits", quits},       {"allocates", allocates}};
    self = argv[0];
    for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    return 2;
}
