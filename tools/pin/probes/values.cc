/* The arguments of a probe's routine. The library passes up to six plain integers by itself. Any
 * other call goes through `invoke`, which is given a view of the registers. */
#include "tools/pin/calls/contexts.h"
#include "tools/pin/code/registers.h"
#include "tools/pin/probes/probes.h"

#include <algorithm>
#include <cstring>

namespace superdbi_pin
{

namespace
{

struct Value {
    enum Kind {
        CONSTANT,
        THREAD,
        CONTEXT,
        ENTRY_REGISTER, /* `number` is an sdbi_reg, here and in the next */
        REGISTER,
        STACK_WORD,
    } kind;
    uint64_t number;
    bool is_real = false, is_reference = false;
    unsigned offset = 0, bytes = sizeof(uint64_t); /* within the register */
};

struct ProbeInvocation {
    AFUNPTR function;
    std::vector<Value> values;
    bool takes_context;
};

} // namespace

static const sdbi_reg argument_registers[INTEGER_ARGUMENTS] = {SDBI_RDI, SDBI_RSI, SDBI_RDX,
                                                               SDBI_RCX, SDBI_R8,  SDBI_R9};

static bool returns_real(const Call &call)
{
    return call.prototype != nullptr && call.prototype->result.type == PARG_TYPE_REAL;
}

static Value find_argument(const Call &call, uint64_t index)
{
    ArgumentPlace place = place_argument(call.prototype, index);
    bool is_real = is_real_argument(call.prototype, index);
    if (place.kind == ArgumentPlace::STACK)
        return {Value::STACK_WORD, place.index + 1, is_real};
    return {Value::ENTRY_REGISTER,
            is_real ? SDBI_VECTOR0 + place.index : uint64_t{argument_registers[place.index]},
            is_real};
}

static Value find_result(const Call &call, probe_role role)
{
    if (role != PROBE_AFTER)
        refuse_call(call, "a function has a result only at IPOINT_AFTER");
    return {Value::REGISTER, returns_real(call) ? SDBI_VECTOR0 : SDBI_RAX, returns_real(call)};
}

static Value refer_to(Value value)
{
    value.is_real = false;
    value.is_reference = true;
    return value;
}

static Value find_register(const Call &call, REG reg, IARG_TYPE type)
{
    bool is_reference = type != IARG_REG_VALUE;
    Home home = find_home(reg);
    bool is_xmm = home.whole >= SDBI_VECTOR0 && home.whole < SDBI_VECTOR0 + VECTOR_ARGUMENTS &&
                  REG_Size(reg) == 2 * sizeof(uint64_t);
    if (home.whole > SDBI_FS_BASE && !(is_reference && is_xmm))
        refuse_call(call, "a probe gets " + REG_StringShort(reg) + " only from IARG_CONTEXT");
    if (type == IARG_REG_REFERENCE && !is_xmm && (home.whole == SDBI_RSP || home.whole >= SDBI_RIP))
        refuse_call(call, "a probe cannot change " + REG_StringShort(reg));
    return {Value::REGISTER, home.whole, false, is_reference, home.offset, REG_Size(reg)};
}

static Value find_value(const Call &call, Argument argument, probe_role role, ADDRINT address,
                        uint64_t original)
{
    switch (argument.type) {
    case IARG_ADDRINT:
    case IARG_PTR:
    case IARG_UINT64:
    case IARG_UINT32:
        return {Value::CONSTANT, argument.number};
    case IARG_BOOL:
        return {Value::CONSTANT, argument.number != 0};
    case IARG_INST_PTR:
        return {Value::CONSTANT, address};
    case IARG_ORIG_FUNCPTR:
        return {Value::CONSTANT, original};
    case IARG_THREAD_ID:
        return {Value::THREAD, 0};
    case IARG_CONTEXT:
        if (argument.number != 0)
            refuse_call(call, "a probe's context is only to be read; use IARG_REG_REFERENCE");
        return {Value::CONTEXT, 0};
    case IARG_RETURN_IP:
        return {Value::STACK_WORD, 0};
    case IARG_FUNCARG_ENTRYPOINT_VALUE:
    case IARG_FUNCARG_CALLSITE_VALUE:
        return find_argument(call, argument.number);
    case IARG_FUNCARG_ENTRYPOINT_REFERENCE:
    case IARG_FUNCARG_CALLSITE_REFERENCE:
        return refer_to(find_argument(call, argument.number));
    case IARG_FUNCRET_EXITPOINT_VALUE:
        return find_result(call, role);
    case IARG_FUNCRET_EXITPOINT_REFERENCE:
        return refer_to(find_result(call, role));
    case IARG_REG_VALUE:
    case IARG_REG_CONST_REFERENCE:
    case IARG_REG_REFERENCE:
        return find_register(call, static_cast<REG>(argument.number), argument.type);
    default:
        refuse_call(call, "one of its arguments is not known to a probe");
    }
}

static const uint8_t *locate(const Value &value, const probe_view &view)
{
    bool is_at_entry = value.kind == Value::ENTRY_REGISTER;
    const uint64_t *place =
        value.kind == Value::STACK_WORD
            ? reinterpret_cast<const uint64_t *>(view.entry_registers[SDBI_RSP]) + value.number
        : value.number < SDBI_VECTOR0
            ? (is_at_entry ? view.entry_registers : view.registers) + value.number
            : (is_at_entry ? view.entry_vectors : view.vectors) + 2 * (value.number - SDBI_VECTOR0);
    return reinterpret_cast<const uint8_t *>(place) + value.offset;
}

static uint64_t evaluate(const Value &value, const probe_view &view, const CONTEXT *context)
{
    if (value.kind == Value::CONSTANT)
        return value.number;
    if (value.kind == Value::THREAD)
        return find_thread_id();
    if (value.kind == Value::CONTEXT)
        return reinterpret_cast<uint64_t>(context);
    if (value.is_reference)
        return reinterpret_cast<uint64_t>(locate(value, view));
    uint64_t bits = 0;
    memcpy(&bits, locate(value, view), value.bytes);
    return bits;
}

static sdbi_result call_routine(const ProbeInvocation &invocation, const probe_view &view,
                                const CONTEXT *context)
{
    uint64_t i[INTEGER_ARGUMENTS] = {};
    double r[VECTOR_ARGUMENTS] = {};
    struct {
        uint64_t list[ARGUMENTS_MAX];
    } words = {}; /* as one argument, they lie on the stack as they would one by one */
    ArgumentPlacer placer;
    for (const Value &value : invocation.values) {
        uint64_t bits = evaluate(value, view, context);
        ArgumentPlace place = placer.next(value.is_real);
        if (place.kind == ArgumentPlace::VECTOR)
            memcpy(&r[place.index], &bits, sizeof bits);
        else
            (place.kind == ArgumentPlace::STACK ? words.list : i)[place.index] = bits;
    }
    return reinterpret_cast<sdbi_result (*)(uint64_t, ...)>(invocation.function)(
        i[0], i[1], i[2], i[3], i[4], i[5], r[0], r[1], r[2], r[3], r[4], r[5], r[6], r[7], words);
}

/* Apart, since a context takes 6 KB of the program's stack. */
static __attribute__((noinline)) sdbi_result call_with_context(const ProbeInvocation &invocation,
                                                               const probe_view &view)
{
    CONTEXT context;
    return call_routine(invocation, view, take_context(context));
}

static sdbi_result invoke(const ProbeInvocation *invocation, const probe_view *view)
{
    return invocation->takes_context ? call_with_context(*invocation, *view)
                                     : call_routine(*invocation, *view, nullptr);
}

/* Returns whether the library knows it. */
static bool make_plain(const Value &value, probe_role role, probe_value &plain)
{
    const sdbi_reg *found =
        std::find(argument_registers, std::end(argument_registers), value.number);
    if (value.is_real || value.is_reference || value.bytes != sizeof(uint64_t))
        return false;
    if (value.kind == Value::CONSTANT || value.kind == Value::STACK_WORD)
        plain = {value.kind == Value::CONSTANT ? PROBE_CONSTANT : PROBE_STACK_WORD, value.number};
    else if (value.kind == Value::ENTRY_REGISTER)
        plain = {PROBE_ARGUMENT, static_cast<uint64_t>(found - argument_registers)};
    else if (value.kind == Value::REGISTER && value.number == SDBI_RAX && role == PROBE_AFTER)
        plain = {PROBE_RESULT, 0};
    else
        return false;
    return true;
}

static void take_prototype(probe_call &made, const Prototype &prototype)
{
    ArgumentPlacer placer;
    for (PARG_T type : prototype.arguments)
        made.stack_words += placer.next(type.type == PARG_TYPE_REAL).kind == ArgumentPlace::STACK;
    if (prototype.result.type != PARG_TYPE_VOID)
        made.results = uint64_t{1}
                       << (prototype.result.type == PARG_TYPE_REAL ? SDBI_VECTOR0 : SDBI_RAX);
}

probe_call make_probe_call(const Call &call, probe_role role, const probe_place &place,
                           uint64_t original)
{
    if (REG_valid(call.result))
        refuse_call(call, "a probe takes no IARG_RETURN_REGS");
    probe_call made = {};
    made.role = role;
    made.order = call.order;
    made.routine = reinterpret_cast<uint64_t>(call.function);
    if (call.prototype != nullptr)
        take_prototype(made, *call.prototype);

    ProbeInvocation invocation = {call.function, {}, false};
    bool is_plain = call.arguments.size() <= PROBE_VALUES_MAX;
    for (Argument argument : call.arguments) {
        Value value = find_value(call, argument, role, place.address, original);
        invocation.values.push_back(value);
        invocation.takes_context |= value.kind == Value::CONTEXT;
        is_plain = is_plain && make_plain(value, role, made.values[made.count++]);
    }
    if (is_plain)
        return made;
    made.routine = reinterpret_cast<uint64_t>(invoke);
    made.reads_all_registers = invocation.takes_context;
    made.count = 2;
    made.values[0] = {PROBE_CONSTANT,
                      reinterpret_cast<uint64_t>(new ProbeInvocation(std::move(invocation)))};
    made.values[1] = {PROBE_VIEW, 0};
    return made;
}

} // namespace superdbi_pin
