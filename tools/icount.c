/* Counts the instructions that the program completes. A `rep` instruction counts once. */
#include <superdbi.h>

struct counts {
    uint64_t instructions;
};

static void instrument(sdbi_block *block)
{
    sdbi_block_add(block, SDBI_FIELD(struct counts, instructions), sdbi_block_length(block));
}

static void reduce(void *total, const void *slice)
{
    ((struct counts *)total)->instructions += ((const struct counts *)slice)->instructions;
}

static void report(const void *total, sdbi_report *out)
{
    sdbi_report_count(out, "instructions", ((const struct counts *)total)->instructions);
}

SDBI_TOOL(.name = "icount", .summary = "Counts the instructions that the program completes.",
          .state_size = sizeof(struct counts), .instrument = instrument, .reduce = reduce,
          .report = report, .combine = reduce);
