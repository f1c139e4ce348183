/* Instruction traces for ChampSim, which tells a branch's kind from the registers that it uses. */
#include "common/text.h"
#include "common/trace_files.h"

#include <inttypes.h>
#include <string.h>

#define ADVICE "have the name end in .gz or .xz"
#define BIT(reg) ((uint64_t)1 << (reg))

enum {
    WRITTEN_REGISTERS = 2,
    READ_REGISTERS = 4,
    STORES = 2,
    LOADS = 4,
    LINE_BYTES = 64,
    FILES_SHOWN = 30,
    BATCH = 512,
};

/* Pin's numbers, where ChampSim depends on them. */
enum {
    NUMBER_DS = 21,
    NUMBER_FIRST_VECTOR = 64,
};

/* Translated code also writes records that only add to the one before. */
enum form {
    FORM_PLAIN,
    FORM_BRANCH,
    FORM_LANE,      /* one more address of a masked move, a gather or a scatter */
    FORM_REPEATED,  /* a `rep`, as it stands if it has no iterations */
    FORM_ITERATION, /* the first takes the place of that */
};

struct operation {
    uint8_t form; /* in the file: whether it is a branch */
    uint8_t is_taken;
    uint8_t written[WRITTEN_REGISTERS], read[READ_REGISTERS];
};

struct record {
    uint64_t pc;
    union {
        struct operation operation;
        uint64_t operation_bytes;
    };
    uint64_t stores[STORES], loads[LOADS];
};

_Static_assert(sizeof(struct record) == 64, "as ChampSim reads it");

static sdbi_stream *trace, *list;
static sdbi_buffer *buffer;
static struct trace_file *files;

/* The last may still be added to. */
static struct record batch[BATCH];
static size_t batched;

static void write_batch(void)
{
    for (struct record *record = batch; record < batch + batched; record++) {
        record->operation.form = record->operation.form == FORM_BRANCH;
        if (record->loads[1] == record->loads[0])
            record->loads[1] = 0;
    }
    sdbi_stream_write(trace, batch, batched * sizeof *batch);
    *(uint64_t *)sdbi_state() += batched;
    batched = 0;
}

/* There are too few slots for every lane, so each line gets one while they last. */
static void add_lane(uint64_t *slots, size_t count, uint64_t address)
{
    for (size_t i = 0; address != 0 && i < count; i++) {
        if (slots[i] == 0)
            slots[i] = address;
        if (slots[i] / LINE_BYTES == address / LINE_BYTES)
            return;
    }
}

static void take(const void *records, size_t count)
{
    for (const struct record *record = records; count > 0; record++, count--) {
        enum form form = record->operation.form;
        if (form == FORM_LANE) {
            add_lane(batch[batched - 1].stores, STORES, record->stores[0]);
            add_lane(batch[batched - 1].loads, LOADS, record->loads[0]);
            continue;
        }
        if (form == FORM_ITERATION && batch[batched - 1].operation.form == FORM_REPEATED)
            batched--;
        if (batched == BATCH)
            write_batch();
        batch[batched++] = *record;
    }
}

static bool ends_in(const char *path, const char *end, int (*compare)(const char *, const char *))
{
    return strlen(path) >= strlen(end) && compare(path + strlen(path) - strlen(end), end) == 0;
}

/* ChampSim decompresses a file whose name ends in gz, xz or bz2, in lower case and with or without
 * a dot. Any other it takes for raw records, whatever it holds. */
static void check_name(const char *path)
{
    static const char *const suffixes[] = {".gz", ".xz", ".bz2"};
    static const char *const unknown[] = {
        ".zstd", ".tzst", ".gzip", ".bgzf",  ".zlib", ".zz",  ".deflate", ".z",   ".zip",   ".7z",
        ".7zip", ".rar",  ".lz",   ".lzip",  ".tlz",  ".lz4", ".lzma",    ".lzo", ".lzop",  ".lrz",
        ".bz",   ".tbz",  ".bzip", ".bzip2", ".bz3",  ".br",  ".brotli",  ".sz",  ".snappy"};
    if (path == NULL || ends_in(path, ".gz", strcmp) || ends_in(path, ".xz", strcmp))
        return;
    if (ends_in(path, ".zst", strcasecmp))
        sdbi_refuse("ChampSim cannot read zstd, and would take '%s' for raw records; " ADVICE,
                    path);
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++) {
        if (ends_in(path, suffixes[i] + 1, strcmp))
            sdbi_refuse("'%s' would hold raw records, which ChampSim would try to decompress since "
                        "the name ends in %s; " ADVICE,
                        path, suffixes[i] + 1);
        if (ends_in(path, suffixes[i], strcasecmp))
            sdbi_refuse("ChampSim knows suffixes only in lower case, and would take '%s' for raw "
                        "records; " ADVICE,
                        path);
    }
    for (size_t i = 0; i < sizeof unknown / sizeof *unknown; i++) {
        if (ends_in(path, unknown[i], strcasecmp))
            sdbi_refuse(
                "'%s' would hold raw records, since ChampSim decompresses no %s file; " ADVICE,
                path, unknown[i]);
    }
}

static void setup(void)
{
    trace = sdbi_stream_create(NULL, SDBI_STREAM_OF_REGIONS);
    check_name(sdbi_stream_path(trace, 0));
    list = sdbi_region_count() > 0 ? sdbi_stream_beside(trace, ".list") : NULL;
    buffer = sdbi_buffer_create(sizeof(struct record), take);
    files = allocate(trace_file_count(), sizeof *files);
}

static uint8_t number_of(sdbi_reg reg)
{
    static const uint8_t numbers[SDBI_VECTOR0] = {
        [SDBI_RDI] = 3,  [SDBI_RSI] = 4,      [SDBI_RBP] = 5,      [SDBI_RSP] = 6,
        [SDBI_RBX] = 7,  [SDBI_RDX] = 8,      [SDBI_RCX] = 9,      [SDBI_RAX] = 10,
        [SDBI_R8] = 11,  [SDBI_R9] = 12,      [SDBI_R10] = 13,     [SDBI_R11] = 14,
        [SDBI_R12] = 15, [SDBI_R13] = 16,     [SDBI_R14] = 17,     [SDBI_R15] = 18,
        [SDBI_RIP] = 26, [SDBI_FS_BASE] = 23, [SDBI_GS_BASE] = 24, [SDBI_FLAGS] = 25};
    return reg < SDBI_VECTOR0 ? numbers[reg] : (uint8_t)(NUMBER_FIRST_VECTOR + reg - SDBI_VECTOR0);
}

/* Returns how many slots it has filled. Those in `first` cannot be crowded out. */
static size_t list_registers(uint8_t *slots, size_t room, uint64_t first, uint64_t others)
{
    size_t count = 0;
    for (others &= ~first; count < room && (first | others) != 0; count++) {
        uint64_t *set = first != 0 ? &first : &others;
        slots[count] = number_of((sdbi_reg)__builtin_ctzll(*set));
        *set &= *set - 1;
    }
    return count;
}

/* An operand that is relative to rip or rsp would make a branch pass for another kind. Where it has
 * no other register, ds stands for the memory that the target comes from. */
static struct operation describe(const sdbi_insn *insn)
{
    const uint64_t rip = BIT(SDBI_RIP), rsp = BIT(SDBI_RSP);
    uint64_t reads = sdbi_insn_reads(insn) & ~rip, writes = sdbi_insn_writes(insn) & ~rip;
    sdbi_kind kind = sdbi_insn_kind(insn);
    struct operation operation = {0};
    if (kind == SDBI_KIND_PLAIN || kind == SDBI_KIND_SYSCALL) {
        list_registers(operation.read, READ_REGISTERS, 0, reads);
        list_registers(operation.written, WRITTEN_REGISTERS, 0, writes);
        return operation;
    }
    static const uint64_t telling[] = {[SDBI_KIND_JUMP] = 0,
                                       [SDBI_KIND_BRANCH] = BIT(SDBI_RIP),
                                       [SDBI_KIND_CALL] = BIT(SDBI_RIP) | BIT(SDBI_RSP),
                                       [SDBI_KIND_RETURN] = BIT(SDBI_RSP)};
    operation.form = FORM_BRANCH;
    operation.is_taken = true;
    size_t count = list_registers(operation.read, READ_REGISTERS, telling[kind], reads & ~rsp);
    list_registers(operation.written, WRITTEN_REGISTERS, rip | (telling[kind] & rsp), writes);
    bool is_indirect = kind != SDBI_KIND_RETURN && sdbi_insn_target(insn) == 0;
    if (is_indirect && (reads & ~rsp) == 0)
        operation.read[count] = NUMBER_DS;
    return operation;
}

/* With the addresses of the operands in that set. */
static void add_record(sdbi_point point, sdbi_insn *insn, struct operation operation,
                       unsigned operands)
{
    sdbi_value stores[STORES], loads[LOADS];
    size_t store_count = 0, load_count = 0;
    for (size_t i = 0; i < sdbi_insn_memory_count(insn); i++) {
        if ((operands >> i & 1) && sdbi_insn_memory(insn, i).writes)
            stores[store_count++] = sdbi_address(i);
        if ((operands >> i & 1) && sdbi_insn_memory(insn, i).reads)
            loads[load_count++] = sdbi_address(i);
    }
    struct record known = {.operation = operation};
    sdbi_values members = {
        2,
        {SDBI_MEMBER(struct record, pc, sdbi_constant(sdbi_insn_address(insn))),
         SDBI_MEMBER(struct record, operation_bytes, sdbi_constant(known.operation_bytes))}};
    for (size_t i = 0; i < STORES + LOADS; i++) {
        bool is_used = i < STORES ? i < store_count : i - STORES < load_count;
        members.list[members.count++] =
            sdbi_member(offsetof(struct record, stores) + i * sizeof(uint64_t), sizeof(uint64_t),
                        !is_used     ? sdbi_constant(0)
                        : i < STORES ? stores[i]
                                     : loads[i - STORES]);
    }
    if (sdbi_insn_kind(insn) == SDBI_KIND_BRANCH)
        members.list[members.count++] =
            SDBI_MEMBER(struct record, operation.is_taken, sdbi_taken());
    sdbi_record(point, buffer, members);
}

static void instrument_insn(sdbi_insn *insn)
{
    struct operation operation = describe(insn);
    size_t count = sdbi_insn_memory_count(insn);
    unsigned all = (1U << count) - 1, plain = 0;
    for (size_t i = 0; i < count; i++)
        plain |= (unsigned)!sdbi_insn_memory(insn, i).by_element << i;
    bool repeats = sdbi_insn_repeat_mask(insn) != 0 && count > 0;
    if (repeats)
        operation.form = FORM_REPEATED;
    add_record(sdbi_before(insn), insn, operation, plain);
    operation.form = repeats ? FORM_ITERATION : FORM_LANE;
    if (repeats)
        add_record(sdbi_on_access(insn, 0), insn, operation, all);
    for (size_t i = 0; !repeats && i < count; i++) {
        if (!(plain >> i & 1))
            add_record(sdbi_on_access(insn, i), insn, operation, 1U << i);
    }
}

/* A slice that has failed may have left some. */
static void slice_begin(void *state)
{
    (void)state;
    batched = 0;
}

static void slice_end(void *state)
{
    (void)state;
    write_batch();
}

static void reduce(void *total, const void *slice)
{
    uint64_t records = *(const uint64_t *)slice;
    trace_files_add(files, records);
    *(uint64_t *)total += sdbi_this_part().is_counted ? records : 0;
    sdbi_plot("records a second", (double)records, 0);
}

/* ChampSim's figures are by the record, and a region's weight is by the instruction. */
static double weigh_by_records(size_t region)
{
    if (sdbi_region_count() == 0)
        return 1;
    sdbi_region own = sdbi_region_at(region);
    return own.weight * (double)files[region].counted / (double)own.length;
}

static void report_file(sdbi_report *out, size_t region, double weight)
{
    const char *path = sdbi_stream_path(trace, region);
    char *arguments =
        format_text("--warmup-instructions %" PRIu64 " --simulation-instructions %" PRIu64,
                    files[region].warmup, files[region].counted);
    sdbi_report_group(out, NULL);
    sdbi_report_text(out, "file", path);
    sdbi_report_real(out, "weight", weight);
    sdbi_report_real(out, "region_weight", trace_file_weight(region));
    sdbi_report_text(out, "arguments", arguments);
    sdbi_report_close(out);
    if (list != NULL)
        sdbi_stream_print(list, "%.9g %s %s\n", weight, arguments, path);
    free(arguments);
}

static void report(const void *total, sdbi_report *out)
{
    sdbi_report_count(out, "records", *(const uint64_t *)total);
    double sum = 0;
    for (size_t region = 0; region < trace_file_count(); region++)
        sum += weigh_by_records(region);
    sdbi_report_list(out, "traces", FILES_SHOWN);
    for (size_t region = 0; region < trace_file_count(); region++) {
        if (files[region].warmup + files[region].counted > 0)
            report_file(out, region, sum > 0 ? weigh_by_records(region) / sum : 0);
    }
    sdbi_report_close(out);
}

SDBI_TOOL(.name = "champsim",
          .summary =
              "Writes a trace for ChampSim to -o FILE: raw, or compressed if that ends in .gz "
              "or .xz. With\n-regions each gets a file, with its number for %r or before the "
              "last suffix.",
          .setup = setup, .state_size = sizeof(uint64_t), .instrument_insn = instrument_insn,
          .slice_begin = slice_begin, .slice_end = slice_end, .reduce = reduce, .report = report);
