/* Reports what the API says of the functions of special/subject.c, and of their calls. */
#include <string.h>
#include <superdbi.h>

struct facts {
    uint64_t entries, first_arguments, last_arguments, results, words_read, bad_reads;
    uint64_t accesses_to_ledger, function_count, line, reads, writes;
    char file[256], image[256], disassembly[64], mnemonic[16], category[16];
};

/* Known to every lane that has met the image, and copied into each slice's state. */
static struct facts known;
static uint64_t ledger;

static void read_word(uint64_t address)
{
    struct facts *facts = sdbi_state();
    char word[64];
    facts->words_read += sdbi_read(address, word, sizeof word) == 6 && strcmp(word, "hello") == 0;
    facts->bad_reads += sdbi_read(8, word, 1) + sdbi_read((uint64_t)&known, word, 1) +
                        sdbi_read(UINT64_MAX - 2, word, 8);
}

static bool is_in_ledger(uint64_t address)
{
    return address == ledger + 8;
}

static void instrument_image(sdbi_image *image)
{
    if (!sdbi_image_is_main(image))
        return;
    snprintf(known.image, sizeof known.image, "%s", sdbi_image_path(image));
    ledger = sdbi_image_find_symbol(image, "ledger");
}

static void instrument_function(sdbi_function *function)
{
    struct facts *facts = sdbi_state();
    known.function_count += sdbi_image_is_main(sdbi_function_image(function));
    if (strcmp(sdbi_function_name(function), "weigh") != 0)
        return;
    sdbi_source source = sdbi_source_at(sdbi_function_address(function));
    snprintf(known.file, sizeof known.file, "%s", source.file != NULL ? source.file : "");
    known.line = source.line;
    sdbi_count(sdbi_on_entry(function), &facts->entries, 1);
    sdbi_add(sdbi_on_entry(function), &facts->first_arguments, sdbi_argument(0));
    sdbi_add(sdbi_on_entry(function), &facts->last_arguments, sdbi_argument(7));
    SDBI_CALL(sdbi_on_entry(function), read_word, sdbi_argument(6));
    sdbi_add(sdbi_on_return(function), &facts->results, sdbi_return_value());
}

static void instrument_insn(sdbi_insn *insn)
{
    sdbi_function *function = sdbi_function_at(sdbi_insn_address(insn));
    if (function == NULL || strcmp(sdbi_function_symbol(function), "specimen") != 0 ||
        sdbi_insn_address(insn) != sdbi_function_address(function))
        return;
    snprintf(known.disassembly, sizeof known.disassembly, "%s", sdbi_insn_disassembly(insn));
    snprintf(known.mnemonic, sizeof known.mnemonic, "%s", sdbi_insn_mnemonic(insn));
    snprintf(known.category, sizeof known.category, "%s", sdbi_insn_category(insn));
    known.reads = sdbi_insn_reads(insn);
    known.writes = sdbi_insn_writes(insn);
    sdbi_count(SDBI_IF(sdbi_on_access(insn, 0), is_in_ledger, sdbi_address(0)),
               &((struct facts *)sdbi_state())->accesses_to_ledger, 1);
}

static void copy_what_is_known(struct facts *to, const struct facts *from)
{
    if (from->reads != 0 || to->reads == 0)
        memcpy(&to->function_count, &from->function_count,
               sizeof *to - offsetof(struct facts, function_count));
}

static void slice_end(void *state)
{
    copy_what_is_known(state, &known);
}

static void reduce(void *total, const void *slice)
{
    for (size_t i = 0; i < offsetof(struct facts, function_count) / sizeof(uint64_t); i++)
        ((uint64_t *)total)[i] += ((const uint64_t *)slice)[i];
    copy_what_is_known(total, slice);
}

static void report(const void *total, sdbi_report *out)
{
    const struct facts *facts = total;
#define COUNT(name) sdbi_report_count(out, #name, facts->name)
#define TEXT(name) sdbi_report_text(out, #name, facts->name)
    COUNT(entries), COUNT(first_arguments), COUNT(last_arguments), COUNT(results);
    COUNT(words_read), COUNT(bad_reads), COUNT(accesses_to_ledger), COUNT(function_count);
    COUNT(line), COUNT(reads), COUNT(writes);
    TEXT(file), TEXT(image), TEXT(disassembly), TEXT(mnemonic), TEXT(category);
}

SDBI_TOOL(.name = "functions", .state_size = sizeof(struct facts),
          .instrument_image = instrument_image, .instrument_function = instrument_function,
          .instrument_insn = instrument_insn, .slice_end = slice_end, .reduce = reduce,
          .report = report);
