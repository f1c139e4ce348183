/* Makes the changes that tests/programs/special/changed.c shows, and counts its instructions in two
 * ways that must agree. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <superdbi.h>
#include <sys/syscall.h>
#include <ucontext.h>

enum {
    CHANGE_ARGUMENT = 0x5db10001,
    CHANGE_NUMBER,
    CHANGE_RESULT,
    SKIP_CALL,
};

struct counts {
    uint64_t by_block, by_instruction;
};

typedef long of_one(long);
typedef long of_many(long, long, long, long, long, long, long, long);
typedef double of_reals(double, long, double);

static sdbi_image *program;
static uint64_t moved[2];

static uint64_t address_of(const char *symbol)
{
    return sdbi_image_find_symbol(program, symbol);
}

static uint64_t get(sdbi_reg reg)
{
    uint64_t value = 0;
    sdbi_context_read(sdbi_current_context(), reg, &value, sizeof value);
    return value;
}

static void set_ah(void)
{
    sdbi_set_register(SDBI_RAX, get(SDBI_RAX) | 0x200);
}

static void set_carry(void)
{
    sdbi_set_register(SDBI_FLAGS, get(SDBI_FLAGS) | 1);
}

static void double_real(void)
{
    double real;
    sdbi_context_read(sdbi_current_context(), SDBI_VECTOR0, &real, sizeof real);
    real *= 2;
    sdbi_write_register(SDBI_VECTOR0, &real, sizeof real);
}

static void write_seven(uint64_t address)
{
    sdbi_return(sdbi_write(address, &(uint64_t){7}, sizeof(uint64_t)));
}

static void execute(void)
{
    sdbi_set_register(SDBI_RAX, 4);
    sdbi_set_register(SDBI_RIP, address_of("landing"));
}

static void call_program(void)
{
    const sdbi_arguments arguments = {7, {1, 1, 1, 1, 1, 1, 2}, 1, {2.5}};
    sdbi_set_register(SDBI_RAX,
                      (uint64_t)sdbi_call_function(address_of("f_called"), &arguments).real);
}

static void divide(uint64_t dividend, uint64_t divisor)
{
    sdbi_set_register(SDBI_RAX, dividend / divisor);
}

static void raise_fault(void)
{
    sdbi_set_register(SDBI_RAX, 9);
    sdbi_raise(&(sdbi_signal){.number = (int)get(SDBI_RDI), .code = SEGV_ACCERR, .address = 4096});
}

static void read_nothing(void)
{
    uint64_t value = 0;
    __asm__ volatile("mov (%%rax), %%rax" : "+a"(value));
    sdbi_set_register(SDBI_RAX, value);
}

static bool on_fault(const sdbi_signal *fault, void *ucontext)
{
    static const uint64_t mended = 77;
    if (fault->number == SIGFPE)
        sdbi_raise(&(sdbi_signal){SIGFPE, fault->code, get(SDBI_RIP), false});
    ((ucontext_t *)ucontext)->uc_mcontext.gregs[REG_RAX] = (greg_t)&mended;
    return true;
}

static void move_accesses(sdbi_insn *insn)
{
    for (size_t i = 0; i < sdbi_insn_memory_count(insn); i++) {
        sdbi_store(sdbi_before_step(insn), &moved[i], sdbi_address(i));
        sdbi_add(sdbi_before_step(insn), &moved[i], sdbi_constant(8));
        sdbi_move_access(insn, i, &moved[i]);
    }
}

static const char *find_label(uint64_t address)
{
    sdbi_symbol symbol;
    for (size_t i = 0; sdbi_image_at(address) == program && sdbi_image_symbol(program, i, &symbol);
         i++) {
        if (symbol.address == address && strncmp(symbol.name, "at_", 3) == 0)
            return symbol.name + 3;
    }
    return "";
}

static void instrument_insn(sdbi_insn *insn)
{
    const char *label = find_label(sdbi_insn_address(insn));
    const sdbi_point before = sdbi_before(insn);
    sdbi_count(sdbi_with_rank(before, SDBI_LAST_RANK),
               &((struct counts *)sdbi_state())->by_instruction, 1);
    if (strcmp(label, "set") == 0)
        sdbi_set(before, SDBI_RDI, sdbi_constant(42));
    if (strcmp(label, "set_ah") == 0)
        SDBI_CHANGE(before, set_ah);
    if (strcmp(label, "set_carry") == 0)
        SDBI_CHANGE(before, set_carry);
    if (strcmp(label, "double") == 0)
        SDBI_CHANGE(before, double_real);
    if (strcmp(label, "write") == 0)
        SDBI_CHANGE(before, write_seven, sdbi_argument(0));
    if (strncmp(label, "skip", 4) == 0)
        sdbi_skip(insn);
    if (strcmp(label, "jump_before") == 0)
        SDBI_CHANGE(before, sdbi_go_to, sdbi_constant(address_of("landing")));
    if (strcmp(label, "jump_after") == 0)
        SDBI_CHANGE(sdbi_after(insn), sdbi_go_to, sdbi_constant(address_of("landing")));
    if (strcmp(label, "jump_by_rdi") == 0)
        SDBI_CHANGE(before, sdbi_go_to, sdbi_register(SDBI_RDI));
    if (strcmp(label, "jump_in_place") == 0) {
        sdbi_skip(insn);
        sdbi_set(sdbi_after(insn), SDBI_RAX, sdbi_constant(15));
        SDBI_CHANGE(sdbi_after(insn), sdbi_go_to, sdbi_constant(address_of("landing")));
    }
    if (strcmp(label, "execute") == 0)
        SDBI_CHANGE(before, execute);
    if (strncmp(label, "move", 4) == 0)
        move_accesses(insn);
    if (strcmp(label, "call") == 0)
        SDBI_CHANGE(before, call_program);
    if (strcmp(label, "divide") == 0) {
        SDBI_CHANGE(before, divide, sdbi_register(SDBI_RAX), sdbi_register(SDBI_RSI));
        sdbi_skip(insn);
    }
    if (strcmp(label, "raise") == 0)
        SDBI_CHANGE(before, raise_fault);
    if (strcmp(label, "mend") == 0)
        SDBI_CHANGE(before, read_nothing);
}

static void instrument(sdbi_block *block)
{
    sdbi_block_add(block, SDBI_FIELD(struct counts, by_block), sdbi_block_length(block));
}

static long replace(long x)
{
    return x + 500;
}

static long wrap(of_one *original, long x)
{
    return original(x + 1) + 1000;
}

static long wrap_many(of_many *original, long g, long h)
{
    return original(2, 2, 2, 2, 2, 2, h, g);
}

static long wrap_real(of_reals *original, long b)
{
    const double result = original(2.5, b, 1) * 10;
    sdbi_write_register(SDBI_VECTOR0, &result, sizeof result);
    return 0;
}

static void change_arguments(uint64_t stack_pointer)
{
    sdbi_set_register(SDBI_RDI, 10);
    sdbi_write(stack_pointer + 8, &(uint64_t){5}, sizeof(uint64_t));
}

static void change_result(uint64_t result)
{
    sdbi_set_register(SDBI_RAX, result + 50);
}

static void instrument_function(sdbi_function *function)
{
    const char *name = sdbi_function_symbol(function);
    if (strcmp(name, "f_replaced") == 0)
        SDBI_REPLACE(function, replace, sdbi_argument(0));
    if (strstr("f_wrapped f_recursive f_waits f_escapes", name) != NULL && name[0] == 'f' &&
        name[1] == '_')
        SDBI_REPLACE(function, wrap, sdbi_pointer(sdbi_original(function, 0)), sdbi_argument(0));
    if (strcmp(name, "f_many") == 0)
        SDBI_REPLACE(function, wrap_many, sdbi_pointer(sdbi_original(function, 2)),
                     sdbi_argument(6), sdbi_argument(7));
    if (strcmp(name, "f_real") == 0)
        SDBI_REPLACE(function, wrap_real, sdbi_pointer(sdbi_original(function, 0)),
                     sdbi_argument(0));
    if (strcmp(name, "f_arguments") == 0)
        SDBI_CHANGE(sdbi_on_entry(function), change_arguments, sdbi_register(SDBI_RSP));
    if (strncmp(name, "f_result", 8) == 0)
        SDBI_CHANGE(sdbi_on_return(function), change_result, sdbi_return_value());
}

static void instrument_image(sdbi_image *image)
{
    if (sdbi_image_is_main(image))
        program = image;
}

static void before_syscall(const sdbi_syscall *call)
{
    sdbi_syscall changed = *call;
    if (call->arguments[5] == CHANGE_ARGUMENT) {
        changed.arguments[2] /= 2;
        sdbi_change_syscall(&changed);
    } else if (call->arguments[5] == CHANGE_NUMBER) {
        changed.number = SYS_getpid;
        sdbi_change_syscall(&changed);
    } else if (call->arguments[5] == SKIP_CALL) {
        sdbi_skip_syscall(-ENOSPC);
    }
}

static void after_syscall(const sdbi_syscall *call)
{
    if (call->arguments[5] == CHANGE_RESULT)
        sdbi_change_syscall(&(sdbi_syscall){.result = -EIO});
}

static bool on_signal(const sdbi_signal *signal)
{
    if (signal->number == SIGSEGV && signal->address == 8 && !signal->has_handler) {
        sdbi_set_register(SDBI_RDI, address_of("words") + 8);
        return false;
    }
    return signal->number == SIGSEGV || (signal->has_handler && signal->number != SIGUSR1);
}

static void setup(void)
{
    const int numbers[] = {SIGTERM, SIGUSR1, SIGUSR2, SIGSEGV};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        sdbi_intercept_signal(numbers[i], on_signal);
    if (sdbi_intercept_signal(SIGKILL, on_signal))
        sdbi_refuse("SIGKILL is intercepted");
    sdbi_catch_faults(on_fault);
}

static void reduce(void *total, const void *slice)
{
    struct counts *sum = total;
    const struct counts *part = slice;
    sum->by_block += part->by_block;
    sum->by_instruction += part->by_instruction;
}

static void report(const void *total, sdbi_report *out)
{
    sdbi_report_count(out, "by_block", ((const struct counts *)total)->by_block);
    sdbi_report_count(out, "by_instruction", ((const struct counts *)total)->by_instruction);
}

SDBI_TOOL(.name = "changes", .setup = setup, .state_size = sizeof(struct counts),
          .instrument_image = instrument_image, .instrument_function = instrument_function,
          .instrument = instrument, .instrument_insn = instrument_insn,
          .before_syscall = before_syscall, .after_syscall = after_syscall, .reduce = reduce,
          .report = report, .combine = reduce);
