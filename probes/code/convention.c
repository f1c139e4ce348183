#include "probes/code/convention.h"

#include "slice/x86/inspect.h"

enum {
    CALLEES_MAX = 256,
    INSTRUCTIONS_MAX = 1 << 14,
};

/* A walk through a function and all that it calls, which ends at a call of something unknown. */
struct walk {
    struct image_code *code;
    guest_addr callees[CALLEES_MAX];
    size_t count, instructions;
    bool calls_unknown;
    uint64_t writes;
};

static void add_callee(struct walk *walk, guest_addr address)
{
    const struct symbol *function = code_find_function(walk->code, address);
    if (function != NULL)
        address = function->address + walk->code->image->bias;
    for (size_t i = 0; i < walk->count; i++) {
        if (walk->callees[i] == address)
            return;
    }
    if (walk->count < CALLEES_MAX)
        walk->callees[walk->count++] = address;
    else
        walk->writes |= RESULT_REGISTERS;
}

static void take_instruction(struct walk *walk, const struct instruction *instruction,
                             bool follows_addition)
{
    walk->instructions++;
    walk->writes |= instruction_inspect(instruction).writes;
    if (instruction->flow == FLOW_SYSCALL)
        walk->writes |= REG_BIT(SDBI_RAX);
    else if (instruction_is_direct(instruction))
        add_callee(walk, instruction->target);
    else if (instruction->flow == FLOW_CALL_INDIRECT ||
             (instruction->flow == FLOW_JUMP_INDIRECT && instruction->rip_relative))
        walk->calls_unknown = true;
    else if (instruction->flow == FLOW_JUMP_INDIRECT && !follows_addition)
        walk->writes |= RESULT_REGISTERS; /* a switch or a tail call; after `add`, a switch */
}

/* Code with no symbol is followed up to its first jump or return. */
static void take_callee(struct walk *walk, guest_addr at)
{
    const struct symbol *function = code_find_function(walk->code, at);
    guest_addr end = function != NULL ? at + function->size : UINT64_MAX;
    struct instruction each;
    for (bool has_added = false; at < end && !walk->calls_unknown; at += each.length) {
        if (walk->instructions == INSTRUCTIONS_MAX || !code_decode(walk->code, at, &each)) {
            walk->writes |= RESULT_REGISTERS;
            return;
        }
        take_instruction(walk, &each, has_added);
        has_added = strcmp(each.mnemonic, "add") == 0;
        if (function == NULL && each.flow == FLOW_JUMP_INDIRECT)
            walk->writes |= RESULT_REGISTERS;
        if (function == NULL &&
            (each.flow == FLOW_JUMP || each.flow == FLOW_JUMP_INDIRECT || each.flow == FLOW_RETURN))
            return;
    }
}

static bool has_wide_vectors(struct image_code *code, const struct probe_place *place)
{
    const struct symbol *function = code_find_function(code, place->address);
    if (function != NULL && strncmp(function->name, "_ZGV", strlen("_ZGV")) == 0)
        return true; /* by the ABI for vector functions */
    struct instruction each;
    for (guest_addr at = place->address;
         at < place->address + place->size && code_decode(code, at, &each); at += each.length) {
        if (each.mnemonic[0] == 'v')
            return true;
    }
    return false;
}

/* A label, or an address that the tool has chosen, may lie amid some function's code. */
static bool is_surely_entry(const struct image_code *code, guest_addr address)
{
    const struct symbol *function = code_find_function(code, address);
    return function != NULL && !function->is_label &&
           function->address + code->image->bias == address;
}

struct convention convention_find(struct image_code *code, const struct probe_place *place)
{
    if (place->kind == PROBE_AT_INSTRUCTION)
        return (struct convention){0};
    struct convention abi = {true, has_wide_vectors(code, place), RESULT_REGISTERS};
    if (place->kind == PROBE_AT_IFUNC)
        return abi;
    struct walk walk = {.code = code};
    add_callee(&walk, place->address);
    for (size_t i = 0; i < walk.count && !walk.calls_unknown; i++)
        take_callee(&walk, walk.callees[i]);
    if (is_surely_entry(code, place->address) &&
        (walk.calls_unknown || !code_may_call_directly(code, place->address)))
        return abi;
    uint64_t results = walk.calls_unknown ? RESULT_REGISTERS : walk.writes & RESULT_REGISTERS;
    return (struct convention){false, abi.has_wide_vectors, results};
}
