/* Usually the first few instructions move. If a branch of the function goes back among them, all of
 * the function does. */
#include "probes/code/displace.h"

#include "tools/sdk/tool.h"

enum {
    WHOLE_MAX_BYTES = 4 * KIB,
    GROWTH_MAX = 5,            /* a `loop` of 2 bytes becomes 9 */
    MODRM_CALL_TO_JUMP = 0x30, /* the bits in which /2 and /4 differ */
};

_Static_assert((WHOLE_MAX_BYTES + 1) * GROWTH_MAX <= AREA_PIECE_BYTES, "a copy fits");

static bool is_call(const struct instruction *instruction)
{
    return instruction->flow == FLOW_CALL || instruction->flow == FLOW_CALL_INDIRECT;
}

static bool goes_on(const struct instruction *instruction)
{
    return instruction->flow != FLOW_JUMP && instruction->flow != FLOW_JUMP_INDIRECT &&
           instruction->flow != FLOW_RETURN;
}

bool instruction_is_padding(const struct instruction *instruction)
{
    return strcmp(instruction->mnemonic, "nop") == 0 || instruction->bytes[0] == 0xcc;
}

static bool can_move(const struct instruction *instruction)
{
    bool calls_by_stack = instruction->flow == FLOW_CALL_INDIRECT &&
                          (instruction->access_count > 1 && instruction->accesses[0].base == RSP);
    return strcmp(instruction->mnemonic, "xbegin") != 0 && !calls_by_stack;
}

static bool starts_function(const struct image_code *code, guest_addr address)
{
    const struct symbol *function = code_find_function(code, address);
    return function != NULL && function->address + code->image->bias == address;
}

/* Whether a jump of the function's own, from `from` on, goes to its first byte. */
static bool loops_to_entry(struct image_code *code, const struct probe_place *place,
                           guest_addr from)
{
    struct instruction each;
    for (; from < place->address + place->size && code_decode(code, from, &each);
         from += each.length) {
        if (instruction_is_direct(&each) && !is_call(&each) && each.target == place->address)
            return true;
    }
    return false;
}

static const char *plan_head(struct image_code *code, const struct probe_place *place,
                             struct range *moved)
{
    const struct range covered = {place->address + 1, place->address + JUMP_BYTES};
    *moved = (struct range){place->address, place->address};
    struct instruction each = {0};
    for (bool has_ended = false; moved->end < covered.end; has_ended |= !goes_on(&each)) {
        bool is_valid = code_decode(code, moved->end, &each);
        if (has_ended && (!is_valid || !instruction_is_padding(&each)))
            return "it is shorter than a jump, and no padding follows it";
        if (moved->end > moved->start && starts_function(code, moved->end))
            return "another function starts within its first five bytes";
        if (!is_valid || !can_move(&each) ||
            (is_call(&each) && instruction_end(&each) < covered.end))
            return "one of its first instructions cannot be moved";
        moved->end += each.length;
    }
    bool is_one = each.pc == moved->start;
    if ((!is_one && code_is_entered(code, covered, *moved)) ||
        (place->kind != PROBE_AT_INSTRUCTION && loops_to_entry(code, place, moved->end)))
        return "a branch goes into its first five bytes";
    return NULL;
}

/* Whether the copy would have to be left for anything but another function. */
static bool leaves_copy(const struct image_code *code, const struct instruction *instruction,
                        struct range whole)
{
    if (instruction->flow == FLOW_JUMP_INDIRECT)
        return !instruction->rip_relative;
    if (!instruction_is_direct(instruction) || is_call(instruction) ||
        range_contains(whole, instruction->target))
        return false;
    return !symbol_file_is_plt(code->image->file, instruction->target - code->image->bias) &&
           (!starts_function(code, instruction->target) ||
            code_find_function(code, instruction->target)->is_cold);
}

/* No exception can pass through a copy, so one with calls needs the tool's consent. */
static bool can_move_whole(struct image_code *code, const struct probe_place *place,
                           struct range whole)
{
    if (place->kind == PROBE_AT_INSTRUCTION || place->size < JUMP_BYTES ||
        place->size > WHOLE_MAX_BYTES)
        return false;
    struct instruction each;
    for (guest_addr at = whole.start; at < whole.end; at += each.length) {
        if (!code_decode(code, at, &each) || instruction_end(&each) > whole.end ||
            !can_move(&each) || (is_call(&each) && !place->may_relocate) ||
            leaves_copy(code, &each, whole))
            return false;
    }
    return !code_is_entered(code, (struct range){whole.start + 1, whole.end}, whole);
}

const char *displace_plan(struct image_code *code, const struct probe_place *place,
                          struct range *moved)
{
    const char *obstacle = plan_head(code, place, moved);
    struct range whole = {place->address, place->address + place->size};
    if (obstacle == NULL || !can_move_whole(code, place, whole))
        return obstacle;
    *moved = whole;
    return NULL;
}

static uint8_t *copy_plainly(struct emitter *e, const struct instruction *instruction)
{
    uint8_t *start = e->at;
    emit_bytes(e, instruction->bytes, instruction->length);
    if (!instruction->rip_relative)
        return start;
    int64_t displacement = (int64_t)(instruction->target - (guest_addr)e->at);
    if (displacement != (int32_t)displacement)
        sdbi_refuse("the operand of the instruction at %#lx is out of a probe's reach",
                    instruction->pc);
    emit_u32(&(struct emitter){start + instruction->modrm_offset + 1}, (uint32_t)displacement);
    return start;
}

/* push return_address; jmp target. The callee returns to the original, where unwinding works. */
static void copy_last_call(struct emitter *e, struct areas *areas, const struct instruction *call)
{
    emit_push_slot(e, areas_add_slot(areas, instruction_end(call)));
    if (call->flow == FLOW_CALL)
        emit_jump(e, (const uint8_t *)call->target);
    else
        copy_plainly(e, call)[call->modrm_offset] ^= MODRM_CALL_TO_JUMP;
}

/* Returns the place of a jump's displacement, or NULL if the instruction is no direct jump. */
static uint8_t *copy_instruction(struct emitter *e, const struct instruction *instruction)
{
    const uint8_t *target = (const uint8_t *)instruction->target;
    switch (instruction->flow) {
    case FLOW_JUMP:
        return emit_jump(e, target);
    case FLOW_BRANCH:
        return emit_branch(e, instruction->condition, target);
    case FLOW_LOOP: /* loop 1f; jmp 2f; 1: jmp target; 2: */
        emit_bytes(e, instruction->bytes, instruction->length - 1U);
        EMIT(e, 2, 0xeb, JUMP_BYTES);
        return emit_jump(e, target);
    case FLOW_CALL:
        emit_call(e, target);
        return NULL;
    default:
        copy_plainly(e, instruction);
        return NULL;
    }
}

guest_addr displace_copy(struct image_code *code, struct areas *areas, struct range moved)
{
    struct {
        uint8_t *start, *displacement;
    } *copies = tool_allocate(range_bytes(moved) * sizeof *copies); /* by offset */
    struct emitter e = areas_begin(areas);
    struct instruction each;
    for (guest_addr at = moved.start; at < moved.end && code_decode(code, at, &each);
         at += each.length) {
        copies[at - moved.start].start = e.at;
        if (is_call(&each) && instruction_end(&each) == moved.end)
            copy_last_call(&e, areas, &each);
        else
            copies[at - moved.start].displacement = copy_instruction(&e, &each);
    }
    emit_jump(&e, (const uint8_t *)moved.end);
    for (size_t i = 0; i < range_bytes(moved); i++) {
        uint8_t *displacement = copies[i].displacement;
        guest_addr target = displacement != NULL ? (guest_addr)branch_target(displacement) : 0;
        if (range_contains(moved, target) && copies[target - moved.start].start != NULL)
            patch_branch(displacement, copies[target - moved.start].start);
    }
    free(copies);
    return areas_end(areas, e);
}
