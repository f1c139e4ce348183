/* Pages that can only be executed, only be written, not be touched, or not be protected anew. */
#include "../program.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>

#define READ_WRITE (PROT_READ | PROT_WRITE)

enum {
    SYSCALL_MSEAL = 462,
    ADVICE_GUARD = 102,
};

/* Without protection keys, the code can be read. */
static void execute_only(void)
{
    uint8_t *code = map(PAGE, READ_WRITE, MAP_PRIVATE, -1);
    write_function(code, 3, 7);
    CHECK(mprotect(code, PAGE, PROT_EXEC) == 0 && call_function(code) == 7);
    work(5);
    printf("%d\n", try_to_read(code));
    CHECK(call_function(code) == 7);
}

/* Nothing else tells its passes apart. */
static void write_only(void)
{
    uint64_t *count = map(PAGE, PROT_WRITE, MAP_PRIVATE, -1);
    __asm__ volatile("1: incq %0; cmpq $10000000, %0; jne 1b" : "+m"(*count) : : "cc");
}

static void output_in_guard(void)
{
    uint8_t *guard = map(PAGE, PROT_NONE, MAP_PRIVATE, -1);
    CHECK(ioctl(open("/dev/null", O_RDONLY), TCGETS, guard) == -1);
}

static void views_that_none_may_write(void)
{
    int fd = make_file("viewed", PAGE);
    volatile uint8_t *first = map(PAGE, READ_WRITE, MAP_SHARED, fd);
    volatile uint8_t *second = map(PAGE, PROT_READ, MAP_SHARED, fd);
    CHECK(mprotect((void *)first, PAGE, PROT_READ) == 0 && pwrite(fd, "y", 1, 2) == 1);
    CHECK(first[2] == 'y' && second[2] == 'y');
}

/* Older kernels have neither guards nor seals. */
static void guarded_and_sealed(void)
{
    volatile uint8_t *shared = map(3 * PAGE, READ_WRITE, MAP_SHARED, -1);
    shared[2 * PAGE] = 3;
    madvise((void *)(shared + PAGE), PAGE, ADVICE_GUARD);
    syscall(SYSCALL_MSEAL, shared, 3 * PAGE, 0);
    work(5);
    printf("%d\n", try_to_read(shared + PAGE));
    CHECK(shared[2 * PAGE]++ == 3);
    work(5);
}

int main(void)
{
    execute_only();
    write_only();
    output_in_guard();
    views_that_none_may_write();
    guarded_and_sealed();
    return 0;
}
