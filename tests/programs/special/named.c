/* Code whose names take some finding: functions spelt as Rust's are, and those of a tiny JIT
 * compiler. Each loop of N passes runs 2 N + 2 instructions. */
#include "../program.h"

#include <sys/stat.h>

#define RUST_FUNCTION(name, symbol, passes)                                           \
    __asm__(".text; .type \"" symbol "\", @function; \"" symbol "\": .cfi_startproc;" \
            "mov $" #passes ", %eax; 1: dec %eax; jnz 1b; ret; .cfi_endproc;"         \
            ".size \"" symbol "\", . - \"" symbol "\"");                              \
    void name(void) __asm__("\"" symbol "\"")

RUST_FUNCTION(legacy_method, "_ZN3old13Grid$LT$T$GT$3sum17h0123456789abcdefE", 100);
RUST_FUNCTION(legacy_trait,
              "_ZN50_$LT$old..cold..Grid$u20$as$u20$core..ops..Add$GT$3add17h0123456789abcdefE"
              ".llvm.123",
              200);
RUST_FUNCTION(v0_method, "_RNvMCs1_3newINtB2_4GridmE3sum", 300);
RUST_FUNCTION(v0_for_bytes, "_RINvCs1_3new5twicehE", 400);
RUST_FUNCTION(v0_for_reals, "_RINvCs1_3new5twicedE", 500);

static void run_rust(void)
{
    legacy_method();
    legacy_trait();
    v0_method();
    v0_for_bytes();
    v0_for_reals();
    for (int i = 0; i < 7; i++)
        CHECK(getppid() > 0);
}

enum {
    LOOP_BYTES = 10,
    ROOM_BYTES = 64,
};

static uint8_t *code; /* a page, with a room for each function */

static void run_loop(size_t offset, uint32_t passes)
{
    const uint8_t loop[LOOP_BYTES] = {0xb8, 0, 0, 0, 0, 0xff, 0xc8, 0x75, 0xfc, 0xc3};
    memcpy(code + offset, loop, sizeof loop);
    memcpy(code + offset + 1, &passes, sizeof passes);
    call_function(code + offset);
    work(2);
}

/* The caller of the program removes it. */
static FILE *create_map(char *path, size_t size)
{
    snprintf(path, size, "/tmp/perf-%d.map", getpid());
    FILE *file = fopen(path, "w");
    CHECK(file != NULL);
    puts(path);
    fflush(stdout);
    return file;
}

static void add_entry(FILE *file, size_t room, const char *name)
{
    fprintf(file, "%lx %x %s\n", (uintptr_t)code + room * ROOM_BYTES, ROOM_BYTES, name);
}

/* The child has other code at the parent's address. */
static void compile_in_child(void)
{
    char path[32];
    FILE *file = create_map(path, sizeof path);
    run_loop(0, 60);
    add_entry(file, 0, "of the child");
    CHECK(fclose(file) == 0);
}

/* The map is written last. Returns its path. */
static const char *compile(void)
{
    run_loop(0, 3000000);
    run_loop(ROOM_BYTES, 10);
    run_loop(ROOM_BYTES, 20);
    run_loop(2 * (size_t)ROOM_BYTES, 30);
    run_loop(2 * (size_t)ROOM_BYTES + 2, 40);
    run_loop(3 * (size_t)ROOM_BYTES, 50);
    static char path[32];
    FILE *file = create_map(path, sizeof path);
    add_entry(file, 1, "second");
    fprintf(file, "no entry\n%p %#x hot loop(int)\n", (void *)code, ROOM_BYTES);
    add_entry(file, 1, "first");
    add_entry(file, 2, "survivor");
    fprintf(file, "%lx %x cut sho", (uintptr_t)code + 3 * (size_t)ROOM_BYTES, ROOM_BYTES);
    CHECK(fclose(file) == 0);
    return path;
}

static void run_jit(void)
{
    compile();
    CHECK(status_of(start_child(compile_in_child)) == 0);
}

static void leave_stale_map(void)
{
    const struct timespec earlier = {time(NULL) - 60, 0};
    CHECK(utimensat(AT_FDCWD, compile(), (struct timespec[]){earlier, earlier}, 0) == 0);
}

static void leave_foreign_map(void)
{
    if (chown(compile(), geteuid() + 1, (gid_t)-1) != 0)
        exit(77);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"rust", run_rust},
                                                {"jit", run_jit},
                                                {"stale", leave_stale_map},
                                                {"foreign", leave_foreign_map},
                                                {NULL, NULL}};
    code = map(PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE, -1);
    CHECK(argc == 2 && run_scenario(scenarios, argv[1]));
    return 0;
}
