/* The code of calls, returns and indirect branches. None of it changes the flags. */
#include "slice/jit/cache/sequences.h"
#include <string.h>

/* One store, so that the pop in the return can be forwarded from it. */
void transfer_push_return_address(struct cache *cache, struct emitter *e, guest_addr address)
{
    if (address <= INT32_MAX)
        emit_push_constant(e, (int32_t)address);
    else
        emit_push_slot(e, cache_add_literal(cache, address));
}

/*     mov r11, target               or pop r11; a call then pushes
 *     mov [indirect_target], r11 */
void transfer_begin_lookup(struct cache *cache, struct emitter *e,
                           const struct instruction *transfer)
{
    if (transfer->flow == FLOW_RETURN)
        emit_pop(e, R11);
    else
        relocate_operand(e, transfer, OPCODE_LOAD);
    if (transfer->pop_bytes != 0)
        emit_add(e, RSP, transfer->pop_bytes);
    if (transfer->flow == FLOW_CALL_INDIRECT)
        transfer_push_return_address(cache, e, instruction_end(transfer));
    emit_store(e, &cache->context->indirect_target, R11);
}

/*     mov r10d, r11d                or, with tags: mov [exit_tag], tag; lea r10d, [its slot]
 *     lea r11, [miss_stub]
 *     mov r10d, [r11 + 4*r10 + (lookup - miss_stub)]
 *     lea r11, [r11 + r10]
 *     jmp r11                       to a pad; an untouched entry gives the miss stub */
void transfer_finish_lookup(struct cache *cache, struct emitter *e, const uint64_t *count,
                            uint32_t tag)
{
    if (count != NULL)
        emit_count_in(e, R10, count);
    if (tag != 0 || cache->looks_up_tags)
        emit_store_u32(e, &cache->context->exit_tag, tag);
    /* For the first tag, the engine starts over. */
    if (cache->links_nothing || (tag != 0 && !cache->looks_up_tags)) {
        emit_jump(e, cache->miss_stub);
        return;
    }
    if (tag != 0)
        emit_on_memory(e, OPCODE_LEA, 4, R10, memory_at(R11, (int32_t)cache_lookup_slot(0, tag)));
    else
        emit_on_register(e, OPCODE_LOAD, 4, R10, R11);
    emit_slot_address(e, R11, cache->miss_stub);
    emit_on_memory(
        e, OPCODE_LOAD, 4, R10,
        (struct memory){R11, R10, 4, (int32_t)((uint8_t *)cache->lookup - cache->miss_stub)});
    emit_on_memory(e, OPCODE_LEA, 8, R11, (struct memory){R11, R10, 1, 0});
    EMIT(e, 0x41, 0xff, 0xe3);
}

/*     mov r10, -pc
 *     mov r11, [indirect_target]
 *     lea r11, [r10 + r11]
 *     xchg rcx, r11; jrcxz 1f; xchg rcx, r11; jmp miss_stub
 * 1:  xchg rcx, r11 */
void transfer_begin_pad(struct cache *cache, struct emitter *e, guest_addr pc, bool checks_target)
{
    if (!checks_target)
        return;
    emit_constant(e, R10, -pc);
    emit_load(e, R11, &cache->context->indirect_target);
    emit_on_memory(e, OPCODE_LEA, 8, R11, (struct memory){R10, R11, 1, 0});
    EMIT(e, 0x4c, 0x87, 0xd9, 0xe3, 3 + JUMP_BYTES, 0x4c, 0x87, 0xd9);
    emit_jump(e, cache->miss_stub);
    EMIT(e, 0x4c, 0x87, 0xd9);
}

void transfer_finish_pad(struct cache *cache, struct emitter *e)
{
    if (cache->keeps_clock) {
        emit_store(e, &cache->context->clock, LOOKUP_CLOCK);
        emit_load(e, LOOKUP_CLOCK, &cache->context->spills[LOOKUP_CLOCK]);
    }
    emit_load(e, R10, &cache->context->spills[R10]);
    emit_load(e, R11, &cache->context->spills[R11]);
}

/* The fault's address is not always known in a direct run, so the load is known by its bytes. */
bool cache_catch_lookup(const struct cache *cache, greg_t *registers)
{
    static const uint8_t load[] = {0x47, 0x8b, 0x94, 0x93}; /* mov r10d, [r11 + 4*r10 + ...] */
    if ((uint8_t *)registers[REG_R11] != cache->miss_stub ||
        !cache_holds_code(cache, (uint64_t)registers[REG_RIP]) ||
        memcmp((const void *)registers[REG_RIP], load, sizeof load) != 0)
        return false;
    registers[REG_RIP] = registers[REG_R11];
    return true;
}
