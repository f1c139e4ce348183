/* Decodes an instruction from an earlier one of the same form, which is several times faster.
 *
 * A form is all of an instruction's bytes but its displacement and its immediates. Programs use
 * few. The tables here only guess where a form ends: one is kept only if Zydis agrees, and bytes
 * that begin with a kept form can be nothing else.
 */
#include "slice/x86/decoded.h"

#include <stdlib.h>
#include <string.h>

enum {
    FORM_MAX_BYTES = 7, /* a key's last byte is its length */
    FORMS_MAX = 1 << 14,
    INDEX_BITS = 15,
    BYTES_READ = 16,
};

struct form {
    uint64_t key;
    uint8_t number_bytes; /* of the displacement or the branch's distance, which follows the form */
    bool has_target;
    int8_t access;                  /* the one that the displacement moves, or -1 */
    struct instruction instruction; /* as if that number were 0 */
};

static struct form *forms;
static size_t form_count;
static uint16_t form_index[1 << INDEX_BITS]; /* open addressing by key: a form's number plus one */

/* Sets of bytes, with a word for each row of the manuals' opcode maps. */
static const uint16_t prefixes[16] = {
    [2] = 0x4040, [3] = 0x4040, [4] = 0xffff, [6] = 0x00f0, [15] = 0x000d};
static const uint16_t with_modrm[2][16] = {
    {0x0f0f, 0x0f0f, 0x0f0f, 0x0f0f, 0, 0, 0x0a08, 0, 0xffff, 0, 0, 0, 0x00c3, 0xff0f, 0, 0xc0c0},
    {0x200f, 0xffff, 0xffff, 0, 0xffff, 0xffff, 0xffff, 0xff7f, 0, 0xffff, 0xf838, 0xffff, 0x00ff,
     0xffff, 0xffff, 0xffff},
};

static bool is_in(const uint16_t set[16], uint8_t byte)
{
    return set[byte >> 4] >> (byte & 15) & 1;
}

static size_t guess_form_bytes(const uint8_t *bytes)
{
    size_t at = 0;
    while (at < FORM_MAX_BYTES && is_in(prefixes, bytes[at]))
        at++;
    uint8_t first = bytes[at++];
    bool has_modrm = is_in(with_modrm[0], first);
    if (first == 0x0f) {
        uint8_t second = bytes[at++];
        bool is_escape = second == 0x38 || second == 0x3a;
        has_modrm = is_escape || is_in(with_modrm[1], second);
        at += is_escape;
    } else if (first == 0xc5 || first == 0xc4 || first == 0x62) { /* VEX and EVEX */
        at += first == 0xc5 ? 2 : first == 0xc4 ? 3 : 4;
        has_modrm = true;
    }
    bool has_sib = (bytes[at] & 7) == RSP && bytes[at] < 0xc0;
    return has_modrm ? at + 1 + has_sib : at;
}

static uint64_t load_low_bytes(const uint8_t *bytes, size_t count)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return count < sizeof word ? word & (((uint64_t)1 << 8 * count) - 1) : word;
}

static int64_t read_number(const uint8_t *bytes, size_t count)
{
    int32_t number;
    memcpy(&number, bytes, sizeof number);
    return count == sizeof number ? number : count == 1 ? (int8_t)number : 0;
}

static uint16_t *find_slot(uint64_t key)
{
    size_t slot = key * 0x9e3779b97f4a7c15ULL >> (64 - INDEX_BITS);
    while (form_index[slot] != 0 && forms[form_index[slot] - 1].key != key)
        slot = (slot + 1) % COUNT_OF(form_index);
    return &form_index[slot];
}

/* Whether all that follows `form_bytes` is a displacement and immediates, and means to us no more
 * than a number that is added to one address. */
static bool has_plain_numbers(const struct decoded *d, const struct instruction *instruction,
                              size_t form_bytes)
{
    const ZydisDecodedInstructionRaw *raw = &d->head.raw;
    size_t numbers_at = raw->disp.size != 0     ? raw->disp.offset
                        : raw->imm[0].size != 0 ? raw->imm[0].offset
                                                : d->head.length;
    bool is_scaled = d->head.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX && raw->disp.size == 8;
    bool immediate_matters = d->head.mnemonic == ZYDIS_MNEMONIC_INT ||
                             d->head.mnemonic == ZYDIS_MNEMONIC_ENTER ||
                             (instruction->flow == FLOW_RETURN && raw->imm[0].size != 0);
    return numbers_at == form_bytes && !is_scaled && !immediate_matters && raw->disp.size <= 32 &&
           d->head.encoding != ZYDIS_INSTRUCTION_ENCODING_3DNOW && !instruction->address_32 &&
           instruction->flow != FLOW_NOT_REPLAYABLE;
}

/* Returns false if other instructions cannot be made from this one. */
static bool make_form(struct form *form, const struct decoded *d,
                      const struct instruction *instruction, size_t form_bytes)
{
    const ZydisDecodedInstructionRaw *raw = &d->head.raw;
    if (!has_plain_numbers(d, instruction, form_bytes))
        return false;
    form->instruction = *instruction;
    form->has_target = instruction->rip_relative || instruction_is_direct(instruction);
    form->number_bytes =
        (instruction_is_direct(instruction) ? raw->imm[0].size : raw->disp.size) / 8;
    form->access = -1;
    for (int8_t i = 0;
         raw->disp.size != 0 && i < instruction->access_count + instruction->prefetches; i++) {
        if (instruction->accesses[i].on_stack)
            continue;
        if (form->access >= 0)
            return false;
        form->access = i;
        form->instruction.accesses[i].displacement -=
            instruction->rip_relative ? (int64_t)instruction->target : raw->disp.value;
    }
    return true;
}

static bool decode_and_learn(struct instruction *out, guest_addr pc, const uint8_t *bytes,
                             uint64_t key)
{
    struct decoded d;
    if (!decode_bytes(&d, bytes, INSTRUCTION_MAX_BYTES) || !decode_describe(out, pc, bytes, &d))
        return false;
    if (forms == NULL)
        forms = malloc(FORMS_MAX * sizeof *forms);
    if (forms != NULL && form_count < FORMS_MAX &&
        make_form(&forms[form_count], &d, out, key >> 8 * FORM_MAX_BYTES)) {
        forms[form_count].key = key;
        *find_slot(key) = (uint16_t)++form_count;
    }
    return true;
}

static void fill_in(struct instruction *out, const struct form *form, guest_addr pc,
                    const uint8_t *bytes)
{
    size_t length = form->instruction.length;
    int64_t number = read_number(bytes + (form->key >> 8 * FORM_MAX_BYTES), form->number_bytes);
    uint64_t words[2] = {load_low_bytes(bytes, length),
                         load_low_bytes(bytes + 8, length > 8 ? length - 8 : 0)};
    *out = form->instruction;
    out->pc = pc;
    memcpy(out->bytes, &words[0], 8);
    memcpy(out->bytes + 8, &words[1], sizeof out->bytes - 8);
    guest_addr target = pc + length + (uint64_t)number;
    out->target = form->has_target ? target : 0;
    if (form->access >= 0)
        out->accesses[form->access].displacement += form->has_target ? (int64_t)target : number;
}

bool instruction_recall(struct instruction *instruction, guest_addr pc, const uint8_t *bytes,
                        size_t available, uint64_t *recalled)
{
    /* The next page may lie past the end of a file. */
    if (available < INSTRUCTION_MAX_BYTES || (uint64_t)bytes % PAGE_BYTES > PAGE_BYTES - BYTES_READ)
        return instruction_decode(instruction, pc, bytes, available);
    size_t form_bytes = guess_form_bytes(bytes);
    if (form_bytes > FORM_MAX_BYTES)
        return instruction_decode(instruction, pc, bytes, available);
    uint64_t key = load_low_bytes(bytes, form_bytes) | form_bytes << 8 * FORM_MAX_BYTES;
    uint16_t number = *find_slot(key);
    if (number == 0)
        return decode_and_learn(instruction, pc, bytes, key);
    fill_in(instruction, &forms[number - 1], pc, bytes);
    ++*recalled;
    return true;
}
