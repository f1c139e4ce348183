/* Breaks the one rule of the API that -rule names. */
#include <fcntl.h>
#include <string.h>
#include <superdbi.h>
#include <superdbi_main.h>
#include <unistd.h>

static const char *rule = "";
static uint64_t word;
static sdbi_buffer *buffer;
static sdbi_table *table;
static sdbi_lru *lru;
static sdbi_stream *stream;

#define BREAKS(name, ...)            \
    do {                             \
        if (strcmp(rule, name) == 0) \
            __VA_ARGS__;             \
    } while (0)

static void take(const void *records, size_t count)
{
    (void)records, (void)count;
}

static void routine(void)
{
}

static void setup(void)
{
    buffer = sdbi_buffer_create(sizeof word, take);
    table = sdbi_slice_table(1, SDBI_SUM);
    BREAKS("stream-writer", stream = sdbi_stream_create("stream", SDBI_STREAM_OF_REDUCE));
    BREAKS("buffer", sdbi_buffer_create(5000, take));
    BREAKS("filter", sdbi_filter_create(3, 64));
    BREAKS("lru-line", sdbi_lru_for_fetches(48));
    BREAKS("lru-writes", sdbi_lru_note_writes(sdbi_lru_for_fetches(64)));
    lru = sdbi_lru_for_accesses(16);
    BREAKS("lru-sets", sdbi_lru_add_cache(lru, 0, 2));
    sdbi_lru_add_cache(lru, 4, 2);
    BREAKS("tally", sdbi_use_tally(&(sdbi_tally){0}));
    BREAKS("table", sdbi_slice_table(0, SDBI_SUM));
    BREAKS("interval", sdbi_need_intervals(0));
    BREAKS("region", sdbi_region_at(0));
    BREAKS("output", sdbi_output_create(NULL));
    BREAKS("stream", sdbi_stream_create("stream", (sdbi_stream_kind)9));
    BREAKS("beside", sdbi_stream_beside(NULL, ".x"));
    BREAKS("lane-only", sdbi_reinstrument());
}

static void break_rules_of_values(sdbi_insn *insn, sdbi_point point)
{
    const sdbi_values none = {0};
    if (sdbi_insn_kind(insn) == SDBI_KIND_PLAIN)
        BREAKS("target", sdbi_store(point, &word, sdbi_target()));
    if (sdbi_insn_memory_count(insn) > 0)
        BREAKS("address", sdbi_store(sdbi_after(insn), &word, sdbi_address(0)));
    BREAKS("values", sdbi_call(point, routine, (sdbi_values){.count = SDBI_MAX_VALUES + 1}));
    BREAKS("value", sdbi_store(point, &word, (sdbi_value){0}));
    BREAKS("context", sdbi_store(point, &word, sdbi_all_registers()));
    BREAKS("vector", sdbi_register(SDBI_VECTOR0));
    BREAKS("argument", sdbi_argument(1000000));
    BREAKS("member-size", sdbi_member(0, 3, sdbi_constant(0)));
    BREAKS("member", sdbi_record(point, buffer, (sdbi_values){1, {sdbi_constant(0)}}));
    BREAKS("no-buffer", sdbi_record(point, NULL, none));
    BREAKS("test", sdbi_if(point, 3, routine, none));
}

static void instrument(sdbi_block *block)
{
    sdbi_insn *insn = sdbi_block_insn(block, sdbi_block_length(block) - 1);
    break_rules_of_values(sdbi_block_insn(block, 0), sdbi_before(sdbi_block_insn(block, 0)));
    BREAKS("field", sdbi_block_add(block, (sdbi_field){sizeof word}, 1));
    BREAKS("no-insn", sdbi_before(NULL));
    BREAKS("no-tally", sdbi_tally_switch(sdbi_before(insn)));
    BREAKS("lru-side", sdbi_lru_fetch(insn, lru, 0));
    BREAKS("lru-set", sdbi_lru_take_set(0, 4, &word));
    BREAKS("no-filter", sdbi_on_new_fetch(insn, NULL));
    BREAKS(
        "decoded",
        sdbi_count(sdbi_before((sdbi_insn *)sdbi_decode(0, (const uint8_t *)"\x90", 1)), &word, 1));
    if (sdbi_insn_kind(insn) == SDBI_KIND_SYSCALL)
        BREAKS("after-syscall", sdbi_after(insn));
    for (int i = 0; i <= 100; i++)
        BREAKS("actions", sdbi_store(sdbi_before(insn), &word, sdbi_constant(0)));
    sdbi_function *function = sdbi_function_at(sdbi_block_address(block));
    if (function != NULL)
        BREAKS("function", sdbi_count(sdbi_on_entry(function), &word, 1));
}

static void announce_and_sleep(void)
{
    close(creat("asleep", 0644));
    sleep(100);
}

static void slice_end(void *state)
{
    (void)state;
    BREAKS("sleep", announce_and_sleep());
    BREAKS("late", sdbi_need_positions());
    BREAKS("register", sdbi_context_read(sdbi_current_context(), SDBI_REG_COUNT, &word, 1));
    BREAKS("plot", sdbi_plot("x", 1, 1));
    BREAKS("axis", sdbi_plot_instructions(1));
    BREAKS("jit", sdbi_jit_code(0, 0, &(sdbi_code){0}));
    BREAKS("data-read", sdbi_data_read(&word, 1));
    BREAKS("row", sdbi_table_row(NULL, "", 0));
    BREAKS("stream-writer", sdbi_stream_write(stream, "", 1));
    BREAKS("detach", sdbi_detach());
    BREAKS("shared", sdbi_shared_memory(1));
}

static void reduce(void *total, const void *slice)
{
    (void)total, (void)slice;
    BREAKS("data-write", sdbi_data_write(&word, 1));
}

static void report(const void *total, sdbi_report *out)
{
    (void)total;
    BREAKS("close", sdbi_report_close(out));
    BREAKS("own-name", sdbi_report_count(out, "result", 1));
    BREAKS("line", sdbi_report_line(out, (sdbi_source){"x.c", 1, 0}, &word, 1));
    BREAKS("file", sdbi_report_file(out, NULL));
    for (int i = 0; i < 1000; i++)
        BREAKS("depth", sdbi_report_group(out, "deeper"));
}

static const sdbi_option options[] = {{"rule", SDBI_OPTION_TEXT, &rule, "NAME", "to break"}, {0}};

SDBI_TOOL(.name = "misuses", .options = options, .setup = setup, .state_size = sizeof word,
          .instrument = instrument, .slice_end = slice_end, .reduce = reduce, .report = report);
