/* Most matches lie in the middle of another instruction, and some in data. A trap in the first
 * would break the program, so each match is decoded from a known start, or from all possible. */
#include "master/capture/patches/patches.h"
#include "master/capture/scan/scan.h"
#include "master/os/processor.h"

#include <sys/param.h>
#include <unistd.h>

enum {
    BYTES_BEFORE = 800, /* more than code_find_start looks at */
    BYTES_AFTER = 256,
    NEAR_BYTES = 64, /* up to here, one walk is quicker than code_find_start */
    ESCAPE = 0x0f,
    OPCODE_MOVE_SEGMENT = 0x8c,
    FUNCTION_ALIGNMENT = 16,
    MOVE_HEAD_BYTES = 10, /* of a `mov`, at most, before the third byte of its immediate */
};

/* The code around a match. */
struct excerpt {
    struct range range;
    uint8_t bytes[BYTES_BEFORE + BYTES_AFTER];
};

struct confirmation {
    struct code_source source;
    struct findings findings;
    struct excerpt near, walked;
    uint64_t cursor; /* an instruction starts here, in the function of an earlier match */
};

static void load(struct excerpt *excerpt, struct code_source source, uint64_t start, uint64_t end)
{
    const ssize_t size = pread(source.fd, excerpt->bytes, MIN(end - start, sizeof excerpt->bytes),
                               (off_t)(source.bias + start));
    excerpt->range = (struct range){start, start + (uint64_t)MAX(size, 0)};
}

static bool decode(const struct excerpt *excerpt, uint64_t at, struct instruction *instruction)
{
    return range_contains(excerpt->range, at) &&
           instruction_decode(instruction, at, excerpt->bytes + (at - excerpt->range.start),
                              excerpt->range.end - at);
}

/* The same anywhere below `end`. */
static bool fetch(struct confirmation *c, uint64_t at, uint64_t end,
                  struct instruction *instruction)
{
    if (at >= end)
        return false;
    if (at < c->walked.range.start || MIN(at + INSTRUCTION_MAX_BYTES, end) > c->walked.range.end)
        load(&c->walked, c->source, at, end);
    return decode(&c->walked, at, instruction);
}

/* Decodes on from `*at`, and leaves that at the last start that is not past `target`. */
static enum start_verdict walk(struct confirmation *c, uint64_t *at, uint64_t target, uint64_t end)
{
    for (struct instruction next; *at < target; *at += next.length) {
        if (!fetch(c, *at, end, &next))
            return START_UNKNOWN;
        if (instruction_end(&next) > target)
            return START_NO;
    }
    return *at == target ? START_YES : START_NO;
}

static enum start_verdict look_back(const struct excerpt *near, uint64_t first, uint64_t start)
{
    first = MAX(first, near->range.start);
    return code_find_start(near->bytes + (first - near->range.start), near->range.end - first,
                           start - first);
}

static bool is_unheard_of(const struct instruction *instruction)
{
    static const char *const categories[] = {"IO", "IOSTRINGOP", "INTERRUPT", "SYSRET", NULL};
    const bool moves_segment =
        instruction->modrm_offset > 0 && strcmp(instruction->mnemonic, "mov") == 0 &&
        (instruction->bytes[instruction->modrm_offset - 1] & ~2) == OPCODE_MOVE_SEGMENT;
    return instruction->flow == FLOW_NOT_REPLAYABLE || moves_segment ||
           g_strv_contains(categories, instruction->category);
}

/* Data soon decodes to nothing, or to an instruction that programs have no use for. */
static bool goes_on_like_code(const struct excerpt *near, uint64_t at)
{
    for (struct instruction next; decode(near, at, &next); at += next.length) {
        if (next.flow == FLOW_RETURN || next.flow == FLOW_JUMP || next.flow == FLOW_JUMP_INDIRECT ||
            next.flow == FLOW_TRAP || next.flow == FLOW_SYSCALL)
            return true;
        if (is_unheard_of(&next))
            return false;
    }
    return at + INSTRUCTION_MAX_BYTES > near->range.end;
}

/* For code that follows data: assumes that its function starts at the first aligned address from
 * which all is like code. */
static enum start_verdict walk_from_aligned(const struct excerpt *near, uint64_t target)
{
    const uint64_t first = MAX(near->range.start + NEAR_BYTES, target) - NEAR_BYTES;
    for (uint64_t start = roundup(first, FUNCTION_ALIGNMENT); start <= target;
         start += FUNCTION_ALIGNMENT) {
        uint64_t at = start;
        for (struct instruction next;
             at < target && decode(near, at, &next) && !is_unheard_of(&next);)
            at += next.length;
        if (at >= target)
            return at == target ? START_YES : START_UNKNOWN;
    }
    return START_UNKNOWN;
}

static enum start_verdict judge(struct confirmation *c, const struct match *match, uint64_t start,
                                bool *is_certain)
{
    const struct range function = match->function, section = match->section;
    *is_certain = false;
    if (range_contains(function, start)) {
        if (c->cursor < function.start || c->cursor > start)
            c->cursor = function.start;
        const bool is_near = start - c->cursor <= NEAR_BYTES;
        if (!is_near && look_back(&c->near, function.start, start) == START_NO)
            return START_NO;
        const enum start_verdict walked = walk(c, &c->cursor, start, function.end);
        *is_certain = walked == START_YES;
        if (walked == START_YES || (walked == START_NO && is_near))
            return walked;
    }
    enum start_verdict verdict = look_back(&c->near, section.start, start);
    if (verdict == START_UNKNOWN && start - section.start <= BYTES_BEFORE)
        verdict = walk(c, &(uint64_t){section.start}, start, section.end);
    if (verdict == START_UNKNOWN)
        verdict = walk_from_aligned(&c->near, start);
    return verdict == START_NO || goes_on_like_code(&c->near, start) ? verdict : START_NO;
}

static void add_site(struct confirmation *c, const struct instruction *instruction, bool is_certain)
{
    struct site site = {
        instruction->pc, instruction->length, .is_pause = instruction_is_pause(instruction),
        .has_quirk = quirks_of_mnemonic(instruction->mnemonic) != 0, .is_certain = is_certain};
    memcpy(site.bytes, instruction->bytes, site.length);
    g_array_append_val(c->findings.sites, site);
}

/* Any indirect call or jump of the function may use the address that `load` has loaded. Where its
 * end is not known, those up to the next return are taken. */
static void add_calls(struct confirmation *c, const struct match *match,
                      const struct instruction *load, bool is_certain)
{
    const uint64_t end = is_certain ? match->function.end : c->near.range.end;
    struct instruction next;
    for (uint64_t at = is_certain ? match->function.start : load->pc; fetch(c, at, end, &next);
         at += next.length) {
        if (next.flow == FLOW_CALL_INDIRECT || next.flow == FLOW_JUMP_INDIRECT)
            add_site(c, &next, is_certain);
        if (!is_certain && instruction_transfers_control(&next) && next.flow != FLOW_BRANCH &&
            next.flow != FLOW_CALL && next.flow != FLOW_CALL_INDIRECT)
            return;
    }
}

static bool is_prefix(uint8_t byte)
{
    static const uint8_t legacy[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf2, 0xf3};
    return (byte & 0xf0) == 0x40 || memchr(legacy, byte, sizeof legacy) != NULL;
}

/* The match is at the third byte of an immediate, which has four or eight. */
static bool loads_vsyscall(const struct instruction *instruction, uint64_t position)
{
    const uint64_t rest = instruction_end(instruction) - position;
    return instruction->wide && strcmp(instruction->mnemonic, "mov") == 0 &&
           (rest == 2 || (rest == 6 && instruction->bytes[instruction->length - 1] == UINT8_MAX));
}

static bool is_sought(const struct match *match, const struct instruction *found)
{
    if (match->is_for_quirk)
        return quirks_of_mnemonic(found->mnemonic) != 0;
    return found->flow == FLOW_CPUID || found->flow == FLOW_INPUT || instruction_is_pause(found);
}

/* Tries each start from which the match would be what is sought. */
static void confirm(struct confirmation *c, const struct match *match)
{
    const uint64_t position = match->position;
    load(&c->near, c->source, position - MIN(position - match->section.start, BYTES_BEFORE),
         MIN(match->section.end, position + BYTES_AFTER));
    if (!range_contains(c->near.range, position))
        return;
    const uint8_t *bytes = c->near.bytes + (position - c->near.range.start);
    const bool is_opcode = match->is_for_quirk || *bytes == ESCAPE || *bytes == PAUSE_PREFIX;
    bool is_in_doubt = false, is_certain;
    for (uint64_t back = 0; back <= MIN(MOVE_HEAD_BYTES, position - c->near.range.start); back++) {
        struct instruction found;
        if (is_opcode && back > 0 && !is_prefix(*(bytes - back)))
            break;
        if (!decode(&c->near, position - back, &found) ||
            !(is_opcode ? is_sought(match, &found) : loads_vsyscall(&found, position)))
            continue;
        const enum start_verdict verdict = judge(c, match, found.pc, &is_certain);
        is_in_doubt |= verdict == START_UNKNOWN && found.flow == FLOW_CPUID;
        if (verdict != START_YES)
            continue;
        if (is_opcode)
            add_site(c, &found, is_certain);
        else
            add_calls(c, match, &found, is_certain);
        return;
    }
    c->findings.has_doubts |= is_in_doubt;
}

struct findings confirm_matches(struct code_source source, const GArray *matches)
{
    struct confirmation c = {
        source, {g_array_new(FALSE, FALSE, sizeof(struct site)), false}, .cursor = 0};
    for (guint i = 0; i < matches->len; i++)
        confirm(&c, &g_array_index(matches, struct match, i));
    return c.findings;
}
