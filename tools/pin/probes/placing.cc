/* Putting probes in the program. */
#include "tools/pin/code/images.h"
#include "tools/pin/probes/probes.h"

#include <pin/probes.h>
#include <pin/text.h>

namespace superdbi_pin
{

namespace
{

class Locked
{
  public:
    explicit Locked(const char *function) : calls(require_probes(function))
    {
        calls.lock();
    }

    Locked(const Locked &) = delete;
    Locked &operator=(const Locked &) = delete;

    ~Locked()
    {
        calls.unlock();
    }

    const probe_calls &calls;
};

} // namespace

static probe_place find_place(RTN routine, PROBE_MODE mode)
{
    return {SEC_Img(RTN_Sec(routine))->engine, routine->address, routine->size,
            ifunc_is_meant_by(routine) ? PROBE_AT_IFUNC : PROBE_AT_FUNCTION,
            (mode & PROBE_MODE_ALLOW_RELOCATION) != 0};
}

static probe_place find_place(ADDRINT address)
{
    IMG image = IMG_FindByAddress(address);
    return {image != nullptr ? image->engine : nullptr, address, 0, PROBE_AT_INSTRUCTION, false};
}

static const char *find_obstacle(const probe_place &place, probe_role role)
{
    return place.image != nullptr ? sdbi_probe_calls.check(&place, role) : "it lies in no image";
}

static bool is_safe(RTN routine, PROBE_MODE mode, probe_role role)
{
    Locked locked("RTN_IsSafeForProbed...");
    return find_obstacle(find_place(routine, mode), role) == nullptr;
}

/* To go on without the probe would give a result that looks right. */
static void require_safe(const probe_place &place, probe_role role, const std::string &name)
{
    const char *obstacle = find_obstacle(place, role);
    if (obstacle != nullptr)
        sdbi_refuse("the tool cannot probe %s in %s: %s; it should ask %sIsSafeForProbed%s first",
                    name.c_str(), place.image != nullptr ? sdbi_image_path(place.image) : "memory",
                    obstacle, place.kind == PROBE_AT_INSTRUCTION ? "PIN_" : "RTN_",
                    role == PROBE_BEFORE ? "Insertion" : "Replacement");
}

static AFUNPTR add(const probe_place &place, probe_role role, const std::string &name,
                   const Call &call)
{
    require_safe(place, role, name);
    uint64_t original = sdbi_probe_calls.original(&place);
    probe_call made = make_probe_call(call, role, place, original);
    sdbi_probe_calls.add(&place, &made);
    return reinterpret_cast<AFUNPTR>(original);
}

static AFUNPTR require_routine(AFUNPTR function)
{
    if (function == nullptr)
        sdbi_refuse("the tool has given a null pointer for a probe's routine");
    return function;
}

static AFUNPTR add_to_routine(RTN routine, PROBE_MODE mode, probe_role role, AFUNPTR function,
                              va_list &list)
{
    Locked locked("A probe");
    Call call = read_call(Role::PLAIN, IPOINT_BEFORE, require_routine(function), 0, list);
    return add(find_place(routine, mode), role, "'" + RTN_Name(routine) + "'", call);
}

static probe_role find_role(IPOINT point)
{
    if (point != IPOINT_BEFORE && point != IPOINT_AFTER)
        sdbi_refuse("a probed routine has only IPOINT_BEFORE and IPOINT_AFTER");
    return point == IPOINT_BEFORE ? PROBE_BEFORE : PROBE_AFTER;
}

} // namespace superdbi_pin

#define ADD_TO_ROUTINE(mode, role, function)                                \
    va_list list;                                                           \
    va_start(list, function);                                               \
    AFUNPTR original = add_to_routine(routine, mode, role, function, list); \
    va_end(list)

namespace LEVEL_BASE
{

using namespace superdbi_pin;

BOOL RTN_IsSafeForProbedInsertion(RTN routine)
{
    return is_safe(routine, PROBE_MODE_DEFAULT, PROBE_BEFORE);
}

BOOL RTN_IsSafeForProbedInsertionEx(RTN routine, PROBE_MODE mode)
{
    return is_safe(routine, mode, PROBE_BEFORE);
}

BOOL RTN_IsSafeForProbedReplacement(RTN routine)
{
    return is_safe(routine, PROBE_MODE_DEFAULT, PROBE_IN_PLACE);
}

BOOL RTN_IsSafeForProbedReplacementEx(RTN routine, PROBE_MODE mode)
{
    return is_safe(routine, mode, PROBE_IN_PLACE);
}

BOOL PIN_IsSafeForProbedInsertion(ADDRINT address)
{
    Locked locked("PIN_IsSafeForProbedInsertion");
    return find_obstacle(find_place(address), PROBE_BEFORE) == nullptr;
}

AFUNPTR RTN_ReplaceProbed(RTN routine, AFUNPTR replacement)
{
    return RTN_ReplaceProbedEx(routine, PROBE_MODE_DEFAULT, replacement);
}

AFUNPTR RTN_ReplaceProbedEx(RTN routine, PROBE_MODE mode, AFUNPTR replacement)
{
    Locked locked("RTN_ReplaceProbed");
    Call call = {};
    call.function = require_routine(replacement);
    return add(find_place(routine, mode), PROBE_IN_PLACE_AS_IS, "'" + RTN_Name(routine) + "'",
               call);
}

AFUNPTR RTN_ReplaceSignatureProbed(RTN routine, AFUNPTR replacement, ...)
{
    ADD_TO_ROUTINE(PROBE_MODE_DEFAULT, PROBE_IN_PLACE, replacement);
    return original;
}

AFUNPTR RTN_ReplaceSignatureProbedEx(RTN routine, PROBE_MODE mode, AFUNPTR replacement, ...)
{
    ADD_TO_ROUTINE(mode, PROBE_IN_PLACE, replacement);
    return original;
}

BOOL RTN_InsertCallProbed(RTN routine, IPOINT point, AFUNPTR function, ...)
{
    ADD_TO_ROUTINE(PROBE_MODE_DEFAULT, find_role(point), function);
    return original != nullptr;
}

BOOL RTN_InsertCallProbedEx(RTN routine, IPOINT point, PROBE_MODE mode, AFUNPTR function, ...)
{
    ADD_TO_ROUTINE(mode, find_role(point), function);
    return original != nullptr;
}

BOOL PIN_InsertCallProbed(ADDRINT address, AFUNPTR function, ...)
{
    Locked locked("PIN_InsertCallProbed");
    va_list list;
    va_start(list, function);
    Call call = read_call(Role::PLAIN, IPOINT_BEFORE, require_routine(function), 0, list);
    va_end(list);
    return add(find_place(address), PROBE_BEFORE, hexstr(address), call) != nullptr;
}

} // namespace LEVEL_BASE
