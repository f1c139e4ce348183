/* A serial tool that hands every fetch, access and hint to the tests' plain model. It stands for
 * cachesim -I1 512,2,64 -D1 3K,4,64 -L2 12K,8,64 -LL 30K,16,64 -write-backs yes
 * -software-prefetch yes -non-temporal yes, and works out a prefetch's address by itself. */
#include "tests/unit/reference_machine.h"

static uint64_t cores = 1, inclusion;
static bool has_plugins;

static void setup(void)
{
    plain_start(&(struct plain_options){cores,
                                        {{4, 2, 64}, {12, 4, 64}, {24, 8, 64}, {30, 16, 64}},
                                        {[TIER_L2] = has_plugins ? POLICY_SRRIP : POLICY_LRU},
                                        {[TIER_L2] = has_plugins},
                                        (enum inclusion)inclusion,
                                        true,
                                        true});
}

static void take(uint64_t operation, uint64_t address, uint64_t size, uint64_t kind,
                 uint64_t thread)
{
    plain_run((struct plain_step){(enum operation)operation, address & INT64_MAX, (unsigned)size,
                                  (unsigned)kind, 0, (unsigned)(thread % cores)});
}

static void take_prefetch(uint64_t operation, uint64_t base, uint64_t index, uint64_t scale,
                          uint64_t displacement, uint64_t mask, uint64_t segment, uint64_t thread)
{
    take(operation, segment + ((base + index * scale + displacement) & mask), 1, SDBI_CACHE_READ,
         thread);
}

/* For the registers of 64 bits, and eax to edi. */
static sdbi_value read_register(const sdbi_insn *insn, const char *name)
{
    if (name != NULL && strcmp(name, "rip") == 0)
        return sdbi_constant(sdbi_insn_address(insn) + sdbi_insn_size(insn));
    for (sdbi_reg reg = SDBI_RAX; name != NULL && reg <= SDBI_R15; reg++) {
        if (strcmp(name + 1, sdbi_reg_name(reg) + 1) == 0)
            return sdbi_register(reg);
    }
    return sdbi_constant(0);
}

static void instrument_prefetch(sdbi_insn *insn, const char *hint)
{
    sdbi_encoding encoding;
    sdbi_insn_encoding(insn, &encoding);
    const sdbi_operand *operand = encoding.operands;
    const enum operation operation = strcmp(hint, "nta") == 0  ? OP_PREFETCH_NON_TEMPORAL
                                     : strcmp(hint, "t1") == 0 ? OP_PREFETCH_L2
                                     : strcmp(hint, "t2") == 0 ? OP_PREFETCH_LL
                                                               : OP_PREFETCH_D1;
    SDBI_CALL(sdbi_before(insn), take_prefetch, sdbi_constant(operation),
              read_register(insn, operand->base), read_register(insn, operand->index),
              sdbi_constant(operand->scale), sdbi_constant((uint64_t)operand->number),
              sdbi_constant(encoding.address_bits == 32 ? UINT32_MAX : UINT64_MAX),
              strcmp(operand->segment, "fs") == 0 ? sdbi_register(SDBI_FS_BASE) : sdbi_constant(0),
              sdbi_thread());
}

static void instrument_insn(sdbi_insn *insn)
{
    const char *name = sdbi_insn_mnemonic(insn);
    const bool is_streaming = strstr(name, "movnt") != NULL || strstr(name, "maskmovdqu") != NULL;
    SDBI_CALL(sdbi_before(insn), take, sdbi_constant(OP_READ),
              sdbi_constant(sdbi_insn_address(insn)), sdbi_constant(sdbi_insn_size(insn)),
              sdbi_constant(SDBI_CACHE_FETCH), sdbi_thread());
    if (strncmp(name, "prefetch", strlen("prefetch")) == 0)
        instrument_prefetch(insn, name + strlen("prefetch"));
    for (size_t i = 0; i < sdbi_insn_memory_count(insn); i++) {
        const sdbi_memory operand = sdbi_insn_memory(insn, i);
        const enum operation operation = !operand.writes ? OP_READ
                                         : is_streaming  ? OP_NON_TEMPORAL_STORE
                                                         : OP_WRITE;
        SDBI_CALL(sdbi_on_access(insn, i), take, sdbi_constant(operation), sdbi_address(i),
                  sdbi_constant(size_of_access(operand)), sdbi_constant(kind_of_access(operand)),
                  sdbi_thread());
    }
}

static void report_core(sdbi_report *out, const struct plain_counts *counts)
{
    static const char *const misses[TIERS][KINDS] = {
        {"I1mr"}, {NULL, "D1mr", "D1mw"}, {"I2mr", "D2mr", "D2mw"}, {"ILmr", "DLmr", "DLmw"}};
    static const char *const traffic[TRAFFIC_EVENTS] = {"I1_fills",
                                                        "D1_fills",
                                                        "L2_fills",
                                                        "LL_fills",
                                                        NULL,
                                                        "D1_writebacks",
                                                        "L2_writebacks",
                                                        "LL_writebacks",
                                                        "memory_reads",
                                                        "memory_writes",
                                                        "back_invalidations",
                                                        "L2_prefetches",
                                                        "software_prefetches",
                                                        "non_temporal_stores"};
    for (size_t i = 0; i < (size_t)TIERS * KINDS; i++) {
        if (misses[i / KINDS][i % KINDS] != NULL)
            sdbi_report_count(out, misses[i / KINDS][i % KINDS],
                              counts->misses[i / KINDS][i % KINDS]);
    }
    for (size_t i = 0; i < TRAFFIC_EVENTS; i++) {
        if (traffic[i] != NULL)
            sdbi_report_count(out, traffic[i], counts->traffic[i]);
    }
    sdbi_report_count(out, "invalidations", counts->coherence[TIER_D1][INVALIDATIONS]);
    sdbi_report_count(out, "coherence_misses", counts->coherence[TIER_D1][COHERENCE_MISSES]);
    sdbi_report_count(out, "L2_invalidations", counts->coherence[TIER_L2][INVALIDATIONS]);
    sdbi_report_count(out, "L2_coherence_misses", counts->coherence[TIER_L2][COHERENCE_MISSES]);
}

static void report(const void *total, sdbi_report *out)
{
    (void)total;
    sdbi_report_list(out, "cores", 0);
    for (size_t core = 0; core < cores; core++) {
        sdbi_report_group(out, NULL);
        report_core(out, &plain.by_core[core]);
        sdbi_report_close(out);
    }
    sdbi_report_close(out);
}

static const sdbi_option options[] = {
    {"cores", SDBI_OPTION_NUMBER, &cores, "N", "up to 4"},
    {"inclusion", SDBI_OPTION_NUMBER, &inclusion, "N", "an enum inclusion"},
    {"plugins", SDBI_OPTION_FLAG, &has_plugins, NULL,
     "as -L2-policy srrip -L2-prefetcher next-line"},
    {0}};

SDBI_TOOL(.name = "plain_machine", .options = options, .setup = setup,
          .instrument_insn = instrument_insn, .report = report);
