/* Replacing the program's functions, and calling them. */
#include "tools/pin/calls/contexts.h"
#include "tools/pin/calls/invocations.h"
#include "tools/pin/code/images.h"

#include <pin/changes.h>

#include <cstring>

namespace superdbi_pin
{

/* How many words of the stack a replacement gets if nothing says how many it has. */
constexpr size_t WORDS_WITHOUT_PROTOTYPE = 16;

struct Replacement {
    Invocation invocation;
    bool returns_integer, returns_real;
};

static uint64_t run_replacement(const Replacement *replacement)
{
    CONTEXT context;
    uint64_t rax = take_context(context)->general_[SDBI_RAX];
    sdbi_result result = invoke(replacement->invocation, context, nullptr);
    if (replacement->returns_real)
        sdbi_write_register(SDBI_VECTOR0, &result.real, sizeof result.real);
    return replacement->returns_integer ? result.integer : rax;
}

static sdbi_function *find_replaced(RTN routine, AFUNPTR replacement)
{
    ADDRINT address = RTN_Address(routine);
    if (!images_are_announcing() || replacement == nullptr)
        sdbi_refuse("'%s' can be replaced only in an image's or a routine's callback, and not by a "
                    "null pointer",
                    routine->name.c_str());
    sdbi_function *function = find_function(routine);
    return function != nullptr
               ? function
               : sdbi_image_add_function(routine->section->image->engine, address, routine->size);
}

static void replace(sdbi_function *function, Replacement replacement)
{
    sdbi_replace(function, reinterpret_cast<sdbi_routine *>(run_replacement),
                 {1, {sdbi_pointer(new Replacement(std::move(replacement)))}});
}

static size_t count_stack_words(const Prototype *prototype)
{
    if (prototype == nullptr)
        return SDBI_SOME_WORDS;
    ArgumentPlacer placer;
    size_t words = 0;
    for (PARG_T type : prototype->arguments)
        words += placer.next(type.type == PARG_TYPE_REAL).kind == ArgumentPlace::STACK;
    return words;
}

/* NOLINTBEGIN(clang-analyzer-valist.Uninitialized): the caller has started the list */
static uint64_t read_value(PARG_T type, va_list &list)
{
    uint64_t bits = 0;
    if (type.type == PARG_TYPE_REAL) {
        double wide = va_arg(list, double);
        auto narrow = static_cast<float>(wide);
        memcpy(&bits, type.size == sizeof wide ? static_cast<void *>(&wide) : &narrow, type.size);
        return bits;
    }
    unsigned unused = 64 - 8 * type.size;
    bits = va_arg(list, uint64_t) << unused;
    return type.type == PARG_TYPE_SIGNED ? static_cast<int64_t>(bits) >> unused : bits >> unused;
}

static sdbi_arguments read_values(va_list &list)
{
    sdbi_arguments arguments = {};
    ArgumentPlacer placer;
    for (PARG_T type = {}; (type = va_arg(list, PARG_T)).type != PARG_TYPE_END;) {
        if (type.type == PARG_TYPE_VOID)
            continue;
        ArgumentPlace place = placer.next(type.type == PARG_TYPE_REAL);
        size_t index = place.index + (place.kind == ArgumentPlace::STACK ? INTEGER_ARGUMENTS : 0);
        if (type.type > PARG_TYPE_AGGREGATE || type.size - 1 >= sizeof(ADDRINT) ||
            index >= SDBI_MAX_ARGUMENTS)
            sdbi_refuse("PIN_CallApplicationFunction has too many arguments, or no PIN_PARG_END()");
        uint64_t value = read_value(type, list);
        if (place.kind == ArgumentPlace::VECTOR) {
            memcpy(&arguments.reals[arguments.real_count++], &value, sizeof value);
        } else {
            arguments.integers[index] = value;
            arguments.count = std::max(arguments.count, index + 1);
        }
    }
    return arguments;
}

static void call_function(AFUNPTR function, va_list &list)
{
    PARG_T type = va_arg(list, PARG_T);
    void *place = type.type > PARG_TYPE_VOID ? va_arg(list, void *) : nullptr;
    sdbi_arguments arguments = type.type != PARG_TYPE_END ? read_values(list) : sdbi_arguments{};
    sdbi_result result = sdbi_call_function(reinterpret_cast<ADDRINT>(function), &arguments);
    if (place != nullptr)
        memcpy(place,
               type.type == PARG_TYPE_REAL ? static_cast<void *>(&result.real) : &result.integer,
               type.size);
}
/* NOLINTEND(clang-analyzer-valist.Uninitialized) */

} // namespace superdbi_pin

namespace LEVEL_BASE
{

using namespace superdbi_pin;

AFUNPTR RTN_Replace(RTN routine, AFUNPTR replacement)
{
    sdbi_function *function = find_replaced(routine, replacement);
    Invocation invocation = {replacement, {}, false};
    for (size_t i = 0; i < VECTOR_ARGUMENTS; i++)
        invocation.sources.push_back(find_argument({ArgumentPlace::VECTOR, i}, true, false));
    for (size_t i = 0; i < INTEGER_ARGUMENTS + WORDS_WITHOUT_PROTOTYPE; i++)
        invocation.sources.push_back(find_argument(place_argument(nullptr, i), true, false));
    replace(function, {invocation, true, true});
    return sdbi_original(function, SDBI_SOME_WORDS);
}

AFUNPTR RTN_ReplaceSignature(RTN routine, AFUNPTR replacement, ...)
{
    sdbi_function *function = find_replaced(routine, replacement);
    va_list list;
    va_start(list, replacement);
    Call call = read_call(Role::PLAIN, IPOINT_BEFORE, replacement, 0, list);
    va_end(list);
    AFUNPTR original = sdbi_original(function, count_stack_words(call.prototype));
    for (Argument &argument : call.arguments) {
        if (argument.type == IARG_ORIG_FUNCPTR)
            argument = {IARG_PTR, 0, reinterpret_cast<ADDRINT>(original)};
        else if (argument.type == IARG_INST_PTR)
            argument = {IARG_REG_VALUE, 0, REG_INST_PTR};
    }
    Invocation invocation = prepare_invocation(call, true, SYSCALL_STANDARD_INVALID);
    for (Source source : invocation.sources) {
        if (source.kind == Source::GIVEN)
            refuse_call(call, "one of its arguments is not known to a routine's replacement");
    }
    PARG_TYPE result = call.prototype != nullptr ? call.prototype->result.type : PARG_TYPE_SIGNED;
    replace(function, {invocation, result != PARG_TYPE_VOID && result != PARG_TYPE_REAL,
                       result == PARG_TYPE_REAL});
    return original;
}

VOID PIN_CallApplicationFunction(const CONTEXT * /* context */, THREADID /* thread */,
                                 CALLINGSTD_TYPE /* standard */, AFUNPTR function,
                                 CALL_APPLICATION_FUNCTION_PARAM *parameters, ...)
{
    va_list list;
    va_start(list, parameters);
    call_function(function, list);
    va_end(list);
}

} // namespace LEVEL_BASE
