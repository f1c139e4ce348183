/* Ends each slice once it has counted 1,000 instructions. */
#include <superdbi.h>

struct counts {
    uint64_t by_call, by_block;
};

static bool has_seen_enough(struct counts *counts)
{
    return ++counts->by_call > 1000;
}

static void end_slice(struct counts *counts)
{
    counts->by_call--;
    sdbi_end_slice();
}

static void instrument(sdbi_block *block)
{
    sdbi_value state = sdbi_pointer(sdbi_state());
    sdbi_block_add(block, SDBI_FIELD(struct counts, by_block), sdbi_block_length(block));
    for (size_t i = 0; i < sdbi_block_length(block); i++)
        SDBI_CALL(SDBI_IF(sdbi_before(sdbi_block_insn(block, i)), has_seen_enough, state),
                  end_slice, state);
}

static void reduce(void *total, const void *slice)
{
    ((struct counts *)total)->by_call += ((const struct counts *)slice)->by_call;
    ((struct counts *)total)->by_block += ((const struct counts *)slice)->by_block;
}

static void report(const void *total, sdbi_report *out)
{
    sdbi_report_count(out, "by_call", ((const struct counts *)total)->by_call);
    sdbi_report_count(out, "by_block", ((const struct counts *)total)->by_block);
}

SDBI_TOOL(.name = "sampler", .state_size = sizeof(struct counts), .instrument = instrument,
          .reduce = reduce, .report = report);
