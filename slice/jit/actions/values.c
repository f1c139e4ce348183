/* Code that works out the values of actions. None of it changes the program's state. */
#include "slice/jit/actions/emitters.h"

static const struct instruction *current(const struct action_writer *w)
{
    return w->insn->instruction;
}

static bool is_conditional(const struct instruction *instruction)
{
    return instruction->flow == FLOW_BRANCH || instruction->flow == FLOW_LOOP;
}

static bool is_in_element(const struct action_writer *w, const struct access *access)
{
    return w->where == AT_ACCESS && access->shape >= SHAPE_MASKED && access->shape <= SHAPE_GATHER;
}

/* Whether one `lea` gives its address. */
static bool is_plain(const struct access *access)
{
    return (access->shape == SHAPE_PLAIN || access->shape == SHAPE_REPEATED) &&
           access->segment == SEGMENT_NONE && !access->address_32;
}

/* Rewrites the value as a constant or a register, where it is no more than that. */
static sdbi_value reduce(const struct action_writer *w, sdbi_value value)
{
    if (value.kind_ == VALUE_ARGUMENT && value.number_ < COUNT_OF(argument_registers))
        return sdbi_register((sdbi_reg)argument_registers[value.number_]);
    if (value.kind_ == VALUE_REGISTER && value.number_ == SDBI_RIP) {
        if (w->where == AT_TAKEN)
            return sdbi_target();
        return sdbi_constant(w->where == AT_AFTER ? instruction_end(current(w)) : current(w)->pc);
    }
    if (value.kind_ != VALUE_ADDRESS)
        return value;
    const struct access *access = &current(w)->accesses[value.number_];
    if (!is_plain(access) || access->index != NO_REGISTER)
        return value;
    if (access->base == NO_REGISTER)
        return sdbi_constant((uint64_t)access->displacement);
    return access->displacement == 0 ? sdbi_register((sdbi_reg)access->base) : value;
}

bool value_is_constant(const struct action_writer *w, sdbi_value value, uint64_t *number)
{
    const struct instruction *instruction = current(w);
    value = reduce(w, value);
    switch (value.kind_) {
    case VALUE_CONSTANT:
        *number = value.number_;
        return true;
    case VALUE_CONTEXT:
        *number = (uint64_t)w->cache->context;
        return true;
    case VALUE_SIZE:
        *number = instruction->accesses[value.number_].size;
        return *number != 0;
    case VALUE_TARGET:
        *number = instruction->target;
        return !instruction_is_indirect(instruction);
    case VALUE_TAKEN:
        *number = w->where != AT_AFTER;
        return w->where > AT_ACCESS || !is_conditional(instruction);
    default:
        return false;
    }
}

/* Returns a register that holds the program's `reg`. A copy goes to `spare`, if that is unused. */
static int read_register(struct action_writer *w, int reg, int *spare)
{
    if (reg == NO_REGISTER)
        return reg;
    if (!(w->spills.spilled >> reg & 1) || *spare == NO_REGISTER)
        return (int)spills_read(w, reg);
    int copy = *spare;
    *spare = NO_REGISTER;
    spills_copy(w, copy, reg);
    return copy;
}

static struct memory read_operand(struct action_writer *w, const struct access *access, int spare)
{
    /* Mark both busy first, so that neither is chosen to hold a copy of the other. */
    w->busy |= (access->base != NO_REGISTER ? 1U << access->base : 0) |
               (access->index != NO_REGISTER ? 1U << access->index : 0);
    struct memory memory = {.scale = access->scale, .displacement = (int32_t)access->displacement};
    memory.base = read_register(w, access->base, &spare);
    memory.index = read_register(w, access->index, &spare);
    return memory;
}

struct memory value_fetch_address(struct action_writer *w, size_t operand, int32_t reach)
{
    const struct access *access = &current(w)->accesses[operand];
    if (is_plain(access) && access->displacement <= INT32_MAX - reach)
        return read_operand(w, access, NO_REGISTER);
    return memory_at(value_fetch(w, sdbi_address(operand)), 0);
}

void value_load_offset(struct action_writer *w, enum gpr to, const struct access *access)
{
    if (access->base == NO_REGISTER && access->index == NO_REGISTER) {
        emit_constant(&w->cache->hot, to,
                      access->address_32 ? (uint32_t)access->displacement
                                         : (uint64_t)access->displacement);
        return;
    }
    struct memory memory = read_operand(w, access, (int)to);
    emit_on_memory(&w->cache->hot, OPCODE_LEA, access->address_32 ? 4 : 8, to, memory);
}

static void emit_sum(struct action_writer *w, enum gpr to, enum gpr other, unsigned scale,
                     unsigned bytes)
{
    emit_on_memory(&w->cache->hot, OPCODE_LEA, bytes, to,
                   (struct memory){(int)to, (int)other, scale, 0});
}

void value_add_segment(struct action_writer *w, enum gpr to, const struct access *access)
{
    if (access->segment == SEGMENT_NONE)
        return;
    const struct registers *registers = &w->cache->context->saved.registers;
    enum gpr base = spills_reserve(w);
    emit_load(&w->cache->hot, base,
              access->segment == SEGMENT_FS ? &registers->fs_base : &registers->gs_base);
    emit_sum(w, to, base, 1, 8);
}

/* For the bt family: moves `to` to the word that holds the bit. */
static void add_bit_offset(struct action_writer *w, enum gpr to, const struct access *access)
{
    struct emitter *e = &w->cache->hot;
    enum gpr offset = spills_reserve(w);
    spills_copy(w, offset, access->mask_register);
    spills_reserve_flags(w);
    if (access->size < 8)
        emit_on_register(e, access->size == 4 ? OPCODE_LOAD_SIGNED_32 : OPCODE_LOAD_SIGNED_16, 8,
                         offset, offset);
    emit_shift(e, SHIFT_RIGHT_SIGNED, offset, (unsigned)__builtin_ctz(8U * access->size));
    emit_sum(w, to, offset, access->size, access->address_32 ? 4 : 8);
}

static void load_address(struct action_writer *w, enum gpr to, const struct access *access)
{
    struct emitter *e = &w->cache->hot;
    if (is_in_element(w, access)) {
        emit_load(e, to, &w->cache->context->element_address);
        return;
    }
    value_load_offset(w, to, access);
    if (access->shape == SHAPE_TABLE) {
        enum gpr index = spills_reserve(w);
        spills_copy(w, index, RAX);
        emit_on_register(e, OPCODE_LOAD_UNSIGNED_8, 1, index, index);
        emit_sum(w, to, index, 1, access->address_32 ? 4 : 8);
    } else if (access->shape == SHAPE_BIT) {
        add_bit_offset(w, to, access);
    } else if (access->shape == SHAPE_LINE) {
        spills_reserve_flags(w);
        emit_shift(e, SHIFT_RIGHT, to, (unsigned)__builtin_ctz(access->size));
        emit_shift(e, SHIFT_LEFT, to, (unsigned)__builtin_ctz(access->size));
    }
    value_add_segment(w, to, access);
}

void value_emit_service(struct action_writer *w, enum exit_kind kind, unsigned detail)
{
    cache_emit_exit(w->cache, (struct exit){.kind = kind,
                                            .pc = current(w)->pc,
                                            .detail = (uint8_t)detail,
                                            .completed = w->where > AT_ACCESS});
}

/* Tier 2 knows its nodes' detours by itself. */
void value_note_detour(struct action_writer *w)
{
    struct cache *cache = w->cache;
    const struct detour detour = {cache_offset(cache, cache->aside.at),
                                  cache_offset(cache, cache->hot.at - 1)};
    if (!w->is_in_tier2)
        utarray_push_back(&cache->detours, &detour);
}

static void load_xsave_size(struct action_writer *w, enum gpr to, const struct access *access)
{
    struct jit_context *context = w->cache->context;
    load_address(w, to, access);
    emit_store(&w->cache->hot, &context->operand_address, to);
    spills_copy(w, to, RAX);
    emit_store(&w->cache->hot, &context->service_value, to);
    value_emit_service(w, EXIT_XSAVE_SIZE, access->shape);
    emit_load(&w->cache->hot, to, &context->service_value);
}

static void load_target(struct action_writer *w, enum gpr to)
{
    const struct instruction *instruction = current(w);
    if (w->where == AT_TAKEN) {
        emit_load(&w->cache->hot, to, &w->cache->context->indirect_target);
    } else if (instruction->access_count > 0 && instruction->accesses[0].reads) {
        load_address(w, to, &instruction->accesses[0]);
        fault_sites_note_here(w);
        emit_on_memory(&w->cache->hot, OPCODE_LOAD, 8, to, memory_at(to, 0));
    } else {
        spills_copy(w, to,
                    (instruction->bytes[instruction->modrm_offset] & 7) | instruction->base_extended
                                                                              << 3);
    }
}

/*     mov to, 0; setcc to
 * or  xchg to, rcx; loop 1f; mov ecx, 0; jmp 2f; 1: mov ecx, 1; 2: xchg to, rcx */
static void load_outcome(struct action_writer *w, enum gpr to)
{
    const struct instruction *branch = current(w);
    struct emitter *e = &w->cache->hot;
    spills_restore_flags(w);
    if (branch->flow == FLOW_BRANCH) {
        emit_constant(e, to, 0);
        emit_on_register(e, OPCODE_SET_IF | branch->condition, 1, 0, to);
        return;
    }
    spills_copy(w, to, RCX);
    emit_on_register(e, OPCODE_EXCHANGE, 8, to, RCX);
    emit_bytes(e, branch->bytes, branch->length - 1);
    EMIT(e, 7, 0xb9, 0, 0, 0, 0, 0xeb, 5, 0xb9, 1, 0, 0, 0);
    emit_on_register(e, OPCODE_EXCHANGE, 8, to, RCX);
}

/* On the engine's stack: pushf; pop to */
static void load_flags(struct action_writer *w, enum gpr to)
{
    struct emitter *e = &w->cache->hot;
    struct jit_context *context = w->cache->context;
    spills_restore_flags(w);
    emit_store(e, &context->spills[RSP], RSP);
    emit_load(e, RSP, &context->engine_stack);
    emit_u8(e, 0x9c);
    emit_pop(e, to);
    emit_load(e, RSP, &context->spills[RSP]);
}

static void load_register(struct action_writer *w, enum gpr to, uint64_t reg)
{
    const struct registers *registers = &w->cache->context->saved.registers;
    if (reg < GPR_COUNT)
        spills_copy(w, to, (enum gpr)reg);
    else if (reg == SDBI_FLAGS)
        load_flags(w, to);
    else
        emit_load(&w->cache->hot, to,
                  reg == SDBI_FS_BASE ? &registers->fs_base : &registers->gs_base);
}

static void load_stack_argument(struct action_writer *w, enum gpr to, uint64_t index)
{
    bool is_call = current(w)->flow == FLOW_CALL || current(w)->flow == FLOW_CALL_INDIRECT;
    bool has_return_address = !is_call || w->where == AT_TAKEN;
    uint64_t slot = index - COUNT_OF(argument_registers) + has_return_address;
    fault_sites_note_here(w);
    emit_on_memory(&w->cache->hot, OPCODE_LOAD, 8, to, memory_at(RSP, (int32_t)(8 * slot)));
}

static void load_variable(struct action_writer *w, enum gpr to, uint64_t address)
{
    emit_constant(&w->cache->hot, to, address);
    emit_on_memory(&w->cache->hot, OPCODE_LOAD, 8, to, memory_at(to, 0));
}

void value_load(struct action_writer *w, enum gpr to, sdbi_value value)
{
    uint16_t busy = w->busy;
    uint64_t number;
    value = reduce(w, value);
    if (value_is_constant(w, value, &number))
        emit_constant(&w->cache->hot, to, number);
    else if (value.kind_ == VALUE_REGISTER)
        load_register(w, to, value.number_);
    else if (value.kind_ == VALUE_ADDRESS)
        load_address(w, to, &current(w)->accesses[value.number_]);
    else if (value.kind_ == VALUE_SIZE)
        load_xsave_size(w, to, &current(w)->accesses[value.number_]);
    else if (value.kind_ == VALUE_TARGET)
        load_target(w, to);
    else if (value.kind_ == VALUE_THREAD)
        emit_load(&w->cache->hot, to, &w->cache->context->saved.thread);
    else if (value.kind_ == VALUE_VARIABLE)
        load_variable(w, to, value.number_);
    else if (value.kind_ == VALUE_TAKEN)
        load_outcome(w, to);
    else
        load_stack_argument(w, to, value.number_);
    w->busy = busy;
}

enum gpr value_fetch(struct action_writer *w, sdbi_value value)
{
    value = reduce(w, value);
    if (value.kind_ == VALUE_REGISTER && value.number_ < GPR_COUNT)
        return spills_read(w, (enum gpr)value.number_);
    enum gpr reg = spills_reserve(w);
    value_load(w, reg, value);
    return reg;
}
