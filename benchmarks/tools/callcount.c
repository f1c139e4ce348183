/* The classic first tool: a call of `count++` before every instruction. */
#include <superdbi.h>

static uint64_t count;

static void count_one(void)
{
    count++;
}

static void instrument_insn(sdbi_insn *insn)
{
    SDBI_CALL(sdbi_before(insn), count_one);
}

static void slice_begin(void *state)
{
    (void)state;
    count = 0;
}

static void slice_end(void *state)
{
    *(uint64_t *)state = count;
}

static void reduce(void *total, const void *slice)
{
    *(uint64_t *)total += *(const uint64_t *)slice;
}

static void report(const void *total, sdbi_report *out)
{
    sdbi_report_count(out, "instructions", *(const uint64_t *)total);
}

SDBI_TOOL(.name = "callcount", .state_size = sizeof count, .instrument_insn = instrument_insn,
          .slice_begin = slice_begin, .slice_end = slice_end, .reduce = reduce, .report = report);
