/* Counts instructions, and takes seconds of CPU time over the first block of all. */
#include <superdbi.h>
#include <time.h>

struct counts {
    uint64_t instructions;
};

static void dawdle(void)
{
    static bool has_dawdled;
    for (; !has_dawdled && sdbi_slice_number() == 0; has_dawdled = clock() > 3L * CLOCKS_PER_SEC)
        continue;
}

static void instrument(sdbi_block *block)
{
    static bool has_begun;
    sdbi_block_add(block, SDBI_FIELD(struct counts, instructions), sdbi_block_length(block));
    if (!has_begun)
        SDBI_CALL(sdbi_before(sdbi_block_insn(block, 0)), dawdle);
    has_begun = true;
}

static void reduce(void *total, const void *slice)
{
    ((struct counts *)total)->instructions += ((const struct counts *)slice)->instructions;
}

static void report(const void *total, sdbi_report *out)
{
    sdbi_report_count(out, "instructions", ((const struct counts *)total)->instructions);
}

SDBI_TOOL(.name = "costly", .state_size = sizeof(struct counts), .instrument = instrument,
          .reduce = reduce, .report = report);
