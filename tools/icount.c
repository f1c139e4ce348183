/* Counts the instructions that the program completes. A `rep` instruction counts once; and for the
 * second figure once an iteration, or once if it has none, as under Pin and in ChampSim's traces.
 */
#include <superdbi.h>

struct counts {
    uint64_t instructions, further_iterations;
};

static uint64_t rcx_before;

static void count_iterations(struct counts *counts, uint64_t rcx, uint64_t mask)
{
    uint64_t iterations = (rcx_before - rcx) & mask;
    counts->further_iterations += iterations - (iterations > 0);
}

static void instrument(sdbi_block *block)
{
    sdbi_block_add(block, SDBI_FIELD(struct counts, instructions), sdbi_block_length(block));
    sdbi_insn *insn;
    for (size_t i = 0; (insn = sdbi_block_insn(block, i)) != NULL; i++) {
        uint64_t mask = sdbi_insn_repeat_mask(insn);
        if (mask == 0)
            continue;
        sdbi_store(sdbi_before(insn), &rcx_before, sdbi_register(SDBI_RCX));
        SDBI_CALL(sdbi_after(insn), count_iterations, sdbi_pointer(sdbi_state()),
                  sdbi_register(SDBI_RCX), sdbi_constant(mask));
    }
}

static void combine(void *total, const void *other)
{
    struct counts *sum = total;
    const struct counts *part = other;
    sum->instructions += part->instructions;
    sum->further_iterations += part->further_iterations;
}

static void reduce(void *total, const void *slice)
{
    combine(total, slice);
    uint64_t instructions = ((const struct counts *)slice)->instructions;
    sdbi_plot("instructions a second", (double)instructions, 0);
    sdbi_plot_instructions(instructions);
}

static void report(const void *total, sdbi_report *out)
{
    const struct counts *sum = total;
    sdbi_report_count(out, "instructions", sum->instructions);
    sdbi_report_count(out, "with_rep_iterations", sum->instructions + sum->further_iterations);
}

SDBI_TOOL(.name = "icount", .summary = "Counts the instructions that the program completes.",
          .state_size = sizeof(struct counts), .instrument = instrument, .reduce = reduce,
          .report = report, .combine = combine);
