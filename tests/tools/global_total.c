/* Counts instructions, and reports them from a global that both `reduce` and `combine` add to. */
#include <superdbi.h>

static uint64_t sum;

static void instrument_insn(sdbi_insn *insn)
{
    sdbi_count(sdbi_before(insn), sdbi_state(), 1);
}

static void add(void *total, const void *part)
{
    *(uint64_t *)total = sum += *(const uint64_t *)part;
}

static void report(const void *total, sdbi_report *out)
{
    (void)total;
    sdbi_report_count(out, "instructions", sum);
}

SDBI_TOOL(.name = "global_total", .state_size = sizeof sum, .instrument_insn = instrument_insn,
          .reduce = add, .report = report, .combine = add);
