/* Decoding a whole image would take too long. So its bytes are searched for what looks like a
 * branch, and only a match that matters is confirmed by decoding. */
#include "probes/code/image_code.h"

#include "tools/sdk/tool.h"

#include <gelf.h>
#include <sys/mman.h>
#include <sys/param.h>

enum {
    ESCAPE = 0x0f, /* before the opcode of a long conditional branch */
    SHORT_REACH_BYTES = 130,
    LONG_BRANCH_BYTES = 5, /* from its opcode on */
    RUN_UP_BYTES = 256,    /* decoding from anywhere falls into step within so many */
};

struct code_section {
    struct range range;
    const uint8_t *bytes;
    uint8_t *long_targets; /* a bit for each byte; NULL until they are wanted */
};

static const UT_array *list_sections(struct image_code *code)
{
    static const UT_icd section_icd = {.sz = sizeof(struct code_section)};
    if (code->sections != NULL)
        return code->sections;
    utarray_new(code->sections, &section_icd);
    sdbi_section facts;
    for (size_t i = 0; sdbi_image_section(code->image, i, &facts); i++) {
        if (!(facts.flags & SHF_EXECINSTR) || !(facts.flags & SHF_ALLOC))
            continue;
        struct code_section section = {{facts.address, facts.address + facts.size},
                                       sdbi_image_section_bytes(code->image, i),
                                       NULL};
        if (section.bytes != NULL)
            utarray_push_back(code->sections, &section);
    }
    return code->sections;
}

static struct code_section *find_section(struct image_code *code, guest_addr address)
{
    const UT_array *sections = list_sections(code);
    UT_FOREACH (struct code_section, section, sections) {
        if (range_contains(section->range, address))
            return section;
    }
    return NULL;
}

bool code_decode(struct image_code *code, guest_addr address, struct instruction *instruction)
{
    const struct code_section *section = find_section(code, address);
    return section != NULL && instruction_decode(instruction, address,
                                                 section->bytes + (address - section->range.start),
                                                 section->range.end - address);
}

const struct symbol *code_find_function(const struct image_code *code, guest_addr address)
{
    const struct sdbi_function *function = image_function_at(code->image, address);
    return function != NULL ? function->symbol : NULL;
}

/* These two give where a branch would go whose opcode lay at that offset, or 0. */
static guest_addr guess_long_target(const struct code_section *section, size_t offset)
{
    const uint8_t *at = section->bytes + offset;
    if (!((*at & 0xfe) == 0xe8 || ((*at & 0xf0) == 0x80 && offset > 0 && at[-1] == ESCAPE)) ||
        offset + LONG_BRANCH_BYTES > range_bytes(section->range))
        return 0;
    int32_t displacement;
    memcpy(&displacement, at + 1, sizeof displacement);
    return section->range.start + offset + LONG_BRANCH_BYTES + (guest_addr)(int64_t)displacement;
}

static guest_addr guess_short_target(const struct code_section *section, size_t offset)
{
    const uint8_t *at = section->bytes + offset;
    if (!(*at == 0xeb || (*at & 0xf0) == 0x70 || (*at & 0xfc) == 0xe0) ||
        offset + 2 > range_bytes(section->range))
        return 0;
    return section->range.start + offset + 2 + (guest_addr)(int64_t)(int8_t)at[1];
}

static void mark_by_byte(struct code_section *marked, const struct code_section *section, int first)
{
    const uint8_t *end = section->bytes + excess(range_bytes(section->range), 1);
    for (const uint8_t *at = section->bytes; (at = memchr(at, first, (size_t)(end - at))) != NULL;
         at++) {
        size_t offset = (size_t)(at - section->bytes) + (first == ESCAPE);
        uint64_t bit = guess_long_target(section, offset) - marked->range.start;
        if (bit < range_bytes(marked->range))
            marked->long_targets[bit / 8] |= 1 << bit % 8;
    }
}

static void mark_long_targets(struct image_code *code, struct code_section *marked)
{
    marked->long_targets = tool_allocate(range_bytes(marked->range) / 8 + 1);
    UT_FOREACH (const struct code_section, section, code->sections) {
        mark_by_byte(marked, section, 0xe8);
        mark_by_byte(marked, section, 0xe9);
        mark_by_byte(marked, section, ESCAPE);
    }
}

static bool has_long_guess(struct image_code *code, struct code_section *home, struct range targets)
{
    if (home->long_targets == NULL)
        mark_long_targets(code, home);
    for (guest_addr each = targets.start; each < MIN(targets.end, home->range.end); each++) {
        uint64_t bit = each - home->range.start;
        if (home->long_targets[bit / 8] >> bit % 8 & 1)
            return true;
    }
    return false;
}

static bool confirm(struct image_code *code, const struct code_section *section, guest_addr opcode,
                    struct range targets)
{
    const struct symbol *function = code_find_function(code, opcode);
    guest_addr at = function != NULL ? function->address + code->image->bias
                                     : MAX(section->range.start, opcode - RUN_UP_BYTES);
    struct instruction instruction;
    while (at <= opcode) {
        bool is_valid = code_decode(code, at, &instruction);
        at += is_valid ? instruction.length : 1;
        if (is_valid && at > opcode)
            return instruction_is_direct(&instruction) &&
                   range_contains(targets, instruction.target);
    }
    return false;
}

static bool search(struct image_code *code, const struct code_section *section, struct range within,
                   guest_addr (*guess)(const struct code_section *, size_t), struct range targets,
                   struct range sources)
{
    for (guest_addr at = MAX(within.start, section->range.start);
         at < MIN(within.end, section->range.end); at++) {
        if (range_contains(targets, guess(section, at - section->range.start)) &&
            !range_contains(sources, at) && confirm(code, section, at, targets))
            return true;
    }
    return false;
}

static bool is_entered_from_near(struct image_code *code, const struct code_section *home,
                                 struct range targets, struct range sources)
{
    struct range near = {targets.start - SHORT_REACH_BYTES, targets.end + SHORT_REACH_BYTES};
    return search(code, home, near, guess_short_target, targets, sources);
}

bool code_is_entered(struct image_code *code, struct range targets, struct range sources)
{
    struct code_section *home = find_section(code, targets.start);
    if (home == NULL)
        return false;
    if (is_entered_from_near(code, home, targets, sources))
        return true;
    if (!has_long_guess(code, home, targets))
        return false;
    UT_FOREACH (const struct code_section, section, code->sections) {
        if (search(code, section, section->range, guess_long_target, targets, sources))
            return true;
    }
    return false;
}

bool code_may_call_directly(struct image_code *code, guest_addr address)
{
    struct code_section *home = find_section(code, address);
    struct range entry = {address, address + 1};
    return home == NULL || has_long_guess(code, home, entry) ||
           is_entered_from_near(code, home, entry, (struct range){0});
}

int code_find_protection(const struct image_code *code, guest_addr address)
{
    UT_FOREACH (const GElf_Phdr, segment, &code->image->file->segments) {
        if (address - code->image->bias - segment->p_vaddr < segment->p_memsz &&
            (segment->p_flags & PF_W))
            return PROT_READ | PROT_WRITE | PROT_EXEC;
    }
    return PROT_READ | PROT_EXEC;
}

void code_release(struct image_code *code)
{
    if (code->sections == NULL)
        return;
    UT_FOREACH (struct code_section, section, code->sections)
        free(section->long_targets);
    utarray_free(code->sections);
    code->sections = NULL;
}
