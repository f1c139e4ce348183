/* The decoder's known traps, and cases that random code seldom reaches. */
#include "tests/unit/rig.h"

#include <string.h>

#define BYTES(...) (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})

static unsigned short seed[3];

static struct instruction decode(const uint8_t *bytes, size_t size)
{
    struct instruction instruction;
    assert_true(instruction_decode(&instruction, 0x1000, bytes, size));
    assert_int_equal(instruction.length, size);
    return instruction;
}

static void test_what_may_survive_is_not_killed(void **state)
{
    (void)state;
    assert_int_equal(decode(BYTES(0x0f, 0xbc, 0xc1)).registers_killed, 0);             /* bsf */
    assert_int_equal(decode(BYTES(0xf3, 0x48, 0x0f, 0x1e, 0xc8)).registers_killed, 0); /* rdsspq */
    assert_int_equal(decode(BYTES(0x66, 0x89, 0xc8)).registers_killed, 0); /* mov ax, cx */
    assert_int_equal(decode(BYTES(0x89, 0xc8)).registers_killed, 1 << RAX);
    assert_int_equal(decode(BYTES(0xd3, 0xe0)).flags_killed, 0); /* shl eax, cl */
    assert_int_equal(decode(BYTES(0xf3, 0xa6)).flags_killed, 0); /* repe cmpsb */
    assert_int_equal(decode(BYTES(0xff, 0xc0)).flags_killed, FLAGS_STATUS & ~FLAG_CF); /* inc */
}

static void test_hidden_reads_are_seen(void **state)
{
    (void)state;
    assert_true(decode(BYTES(0xd7)).registers_read & 1 << RAX);                    /* xlat */
    assert_true(decode(BYTES(0xae)).registers_read & 1 << RDI);                    /* scasb */
    assert_true(decode(BYTES(0xf5)).flags_read & FLAG_CF);                         /* cmc */
    assert_true(decode(BYTES(0xf3, 0x0f, 0x38, 0xf6, 0xc1)).flags_read & FLAG_OF); /* adox */
    assert_true(decode(BYTES(0xda, 0xd1)).flags_read & FLAG_ZF);                   /* fcmovbe */
    assert_int_equal(decode(BYTES(0x9c)).flags_read, FLAGS_STATUS);                /* pushf */
    assert_int_equal(decode(BYTES(0x9f)).flags_read, FLAGS_STATUS & ~FLAG_OF);     /* lahf */
}

static void test_flows(void **state)
{
    (void)state;
    assert_int_equal(decode(BYTES(0xf2, 0xe9, 1, 0, 0, 0)).target, 0x1007); /* bnd jmp */
    assert_int_equal(decode(BYTES(0x66, 0x66, 0x48, 0xe8, 0, 0, 0, 0)).flow, FLOW_CALL);
    assert_int_equal(decode(BYTES(0x3e, 0xff, 0xe0)).flow, FLOW_JUMP_INDIRECT);        /* notrack */
    assert_int_equal(decode(BYTES(0xc7, 0xf8, 0, 0, 0, 0)).flow, FLOW_NOT_REPLAYABLE); /* xbegin */
    assert_int_equal(decode(BYTES(0xc6, 0xf8, 0)).flow, FLOW_NEXT);                    /* xabort */
    assert_int_equal(decode(BYTES(0xcb)).flow, FLOW_NOT_REPLAYABLE);                   /* retf */
    assert_int_equal(decode(BYTES(0xcd, 0x80)).flow, FLOW_SYSCALL_32);
    assert_false(instruction_decode(&(struct instruction){0}, 0, BYTES(0xe8, 0, 0)));
}

static struct machine check_code(const uint8_t *code, size_t size)
{
    struct machine start;
    rig_load(RIG_HIGH, code, size, false);
    rig_randomise(&start, seed);
    return rig_check(&start, false);
}

static void test_rip_relative_forms(void **state)
{
    (void)state;
    /* add dword [data], imm32; cmpxchg16b [data], which names four registers; then a load with
     * REX.B and REX.X set, which rip ignores */
    struct machine end = check_code(BYTES(0x81, 0x05, 0xf6, 0x3f, 0, 0, 1, 2, 3, 4, /* */
                                          0x48, 0x0f, 0xc7, 0x0d, 0xfe, 0x3f, 0, 0, /* */
                                          0x4b, 0x03, 0x05, 0x00, 0x40, 0, 0));
    assert_int_equal(end.signal, 0);
    assert_int_equal(end.instructions, 3);
}

static void test_loops_are_linked(void **state)
{
    (void)state;
    /* mov ebx, 1000; 1: call 2f; dec ebx; jnz 1b; jmp 3f; 2: ret; 3: */
    struct slice_counters before = rig_counters;
    struct machine end = check_code(
        BYTES(0xbb, 0xe8, 3, 0, 0, 0xe8, 6, 0, 0, 0, 0xff, 0xcb, 0x75, 0xf7, 0xeb, 1, 0xc3));
    assert_int_equal(end.instructions, 1 + 4 * 1000 + 1);
    assert_in_range(rig_counters.exits_linked - before.exits_linked, 1, 4);
    assert_int_equal(rig_counters.lookup_misses - before.lookup_misses, 1);
}

static void test_fault_counts_what_came_before(void **state)
{
    (void)state;
    /* lahf; mov eax, [0]; cmp eax, eax: the counter lies after the fault */
    assert_int_equal(check_code(BYTES(0x9f, 0x8b, 0x04, 0x25, 0, 0, 0, 0, 0x39, 0xc0)).instructions,
                     1);
    /* cmp eax, eax; nop; mov eax, [0]; nop: it lies before */
    assert_int_equal(
        check_code(BYTES(0x39, 0xc0, 0x90, 0x8b, 0x04, 0x25, 0, 0, 0, 0, 0x90)).instructions, 2);
}

static void test_code_runs_off_its_mapping(void **state)
{
    (void)state;
    static uint8_t code[RIG_CODE_BYTES - 2];
    memset(code, 0x90, sizeof code);
    code[sizeof code - 1] = 0xb8; /* a mov that takes the end mark in, and lacks two bytes */
    struct machine machine;
    rig_load(RIG_HIGH, code, sizeof code, false);
    rig_randomise(&machine, seed);
    rig_run_translated(&machine, false);
    assert_int_equal(machine.instructions, sizeof code - 1);
    assert_int_equal(machine.registers.pc, RIG_HIGH + sizeof code - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_what_may_survive_is_not_killed),
        cmocka_unit_test(test_hidden_reads_are_seen),
        cmocka_unit_test(test_flows),
        cmocka_unit_test(test_rip_relative_forms),
        cmocka_unit_test(test_loops_are_linked),
        cmocka_unit_test(test_fault_counts_what_came_before),
        cmocka_unit_test(test_code_runs_off_its_mapping),
    };
    return cmocka_run_group_tests(tests, rig_set_up, NULL) != 0;
}
