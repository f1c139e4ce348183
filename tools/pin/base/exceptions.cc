#include "tools/pin/base/exceptions.h"

#include <pin/text.h>

#include <algorithm>
#include <csignal>

namespace superdbi_pin
{

struct Kind {
    const char *name;
    EXCEPTION_CLASS group;
    int signal, code;
};

#define DESCRIBE(name, group, signal, code) {#name, EXCEPTCLASS_##group, signal, code},
static const Kind kinds[] = {{"NONE", EXCEPTCLASS_NONE, 0, 0}, SUPERDBI_PIN_EXCEPTIONS_(DESCRIBE)};

static const Kind &kind_of(EXCEPTION_CODE code)
{
    return kinds[static_cast<size_t>(code) < std::size(kinds) ? code : EXCEPTCODE_RECEIVED_UNKNOWN];
}

EXCEPTION_INFO describe_signal(const sdbi_signal &signal, ADDRINT pc)
{
    auto has_number = [&](const Kind &kind) { return kind.signal == signal.number; };
    EXCEPTION_INFO fault = {};
    if (signal.code <= 0 || std::none_of(kinds, std::end(kinds), has_number))
        return fault;
    const Kind *kind = std::find_if(kinds, std::end(kinds), [&](const Kind &each) {
        return has_number(each) && each.code == signal.code;
    });
    auto code = kind != std::end(kinds) ? static_cast<EXCEPTION_CODE>(kind - kinds)
                                        : EXCEPTCODE_RECEIVED_UNKNOWN;
    /* int3 is reported behind itself. */
    PIN_InitExceptionInfo(&fault, code, pc - (code == EXCEPTCODE_DBG_BREAKPOINT_TRAP));
    fault.has_address_ = kind_of(code).group == EXCEPTCLASS_ACCESS_FAULT &&
                         signal.code != SI_KERNEL && code != EXCEPTCODE_ACCESS_MISALIGNED;
    fault.address_ = signal.address;
    return fault;
}

sdbi_signal signal_for(const EXCEPTION_INFO &fault)
{
    const Kind &kind = kind_of(fault.code_);
    bool is_access = kind.group == EXCEPTCLASS_ACCESS_FAULT;
    int code = kind.code == SI_KERNEL && fault.has_address_ ? SEGV_MAPERR : kind.code;
    return {kind.signal, code,
            code == SI_KERNEL ? 0
            : is_access       ? fault.address_
                              : fault.pc_,
            false};
}

} // namespace superdbi_pin

namespace LEVEL_BASE
{

using namespace superdbi_pin;

VOID PIN_InitExceptionInfo(EXCEPTION_INFO *fault, EXCEPTION_CODE code, ADDRINT pc)
{
    *fault = {code, FAULTY_ACCESS_TYPE_UNKNOWN, false, pc, 0};
}

VOID PIN_InitAccessFaultInfo(EXCEPTION_INFO *fault, EXCEPTION_CODE code, ADDRINT pc,
                             ADDRINT address, FAULTY_ACCESS_TYPE access)
{
    *fault = {code, access, true, pc, address};
}

EXCEPTION_CODE PIN_GetExceptionCode(const EXCEPTION_INFO *fault)
{
    return fault->code_;
}

EXCEPTION_CLASS PIN_GetExceptionClass(EXCEPTION_CODE code)
{
    return kind_of(code).group;
}

ADDRINT PIN_GetExceptionAddress(const EXCEPTION_INFO *fault)
{
    return fault->pc_;
}

VOID PIN_SetExceptionAddress(EXCEPTION_INFO *fault, ADDRINT pc)
{
    fault->pc_ = pc;
}

FAULTY_ACCESS_TYPE PIN_GetFaultyAccessType(const EXCEPTION_INFO *fault)
{
    return fault->access_;
}

BOOL PIN_GetFaultyAccessAddress(const EXCEPTION_INFO *fault, ADDRINT *address)
{
    if (fault->has_address_)
        *address = fault->address_;
    return fault->has_address_;
}

std::string PIN_ExceptionToString(const EXCEPTION_INFO *fault)
{
    return kind_of(fault->code_).name + (fault->pc_ != 0 ? " at " + hexstr(fault->pc_) : "") +
           (fault->has_address_ ? ", for the memory at " + hexstr(fault->address_) : "");
}

} // namespace LEVEL_BASE
