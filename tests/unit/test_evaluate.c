#include "slice/contract/instruction.h"
#include "tests/support/testing.h"

#include <string.h>

static uint64_t rax_after(const char *code, uint64_t rax)
{
    const guest_addr pc = 0x401000;
    struct instruction instruction;
    assert_true(instruction_decode(&instruction, pc, (const uint8_t *)code, strlen(code)));
    struct evaluation e = {.registers = {.pc = pc, .gpr = {[RAX] = rax}}};
    assert_true(instruction_evaluate(&instruction, &e));
    assert_int_equal(e.registers.pc, pc + strlen(code));
    return e.registers.gpr[RAX];
}

static void test_code_that_changes_at_one_address(void **state)
{
    (void)state;
    const char *add_5 = "\x48\x83\xc0\x05", *add_7 = "\x48\x83\xc0\x07", *decrement = "\xff\xc8";
    assert_int_equal(rax_after(add_5, 100), 105);
    assert_int_equal(rax_after(add_5, 200), 205);
    assert_int_equal(rax_after(add_7, 100), 107);
    assert_int_equal(rax_after(decrement, 0), UINT32_MAX);
    assert_int_equal(rax_after(add_5, 100), 105);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_code_that_changes_at_one_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
