/* What cannot work here fails when it is compiled, with the reason. */
#ifndef SUPERDBI_PIN_REFUSED_H
#define SUPERDBI_PIN_REFUSED_H

#include "registers.h"

namespace superdbi_pin
{

/* It stands where the name stood, so that the reason is the only error. */
struct Refused {
    template <typename... Arguments> Refused operator()(Arguments &&...) const
    {
        return {};
    }

    template <typename Any> operator Any() const
    {
        return Any();
    }
};

template <bool is_programs> void check_written_register()
{
    static_assert(!is_programs,
                  "PIN_SetContextReg of one of the program's registers would change the program, "
                  "which cannot work under superdbi: tools observe a replay");
}

} // namespace superdbi_pin

/* clang-format off */
#define SUPERDBI_PIN_PRAGMA_(words) _Pragma(#words)
#define SUPERDBI_PIN_FAIL_(words) SUPERDBI_PIN_PRAGMA_(GCC error #words) ::superdbi_pin::Refused()

#define SUPERDBI_PIN_CHANGES_(name) SUPERDBI_PIN_FAIL_( \
    name would change the program and so cannot work under superdbi: tools observe a replay)
#define SUPERDBI_PIN_WRITES_(name) SUPERDBI_PIN_FAIL_( \
    name is for changing the program and so cannot work under superdbi: tools observe a replay. \
    Ask for the value or for IARG_REG_CONST_REFERENCE)
#define SUPERDBI_PIN_LACKS_(name) SUPERDBI_PIN_FAIL_( \
    name is not provided by superdbi: its pin.md says what to use)
/* clang-format on */

/* A register that is not known until the tool runs is checked then. */
#define PIN_SetContextReg(context, reg, value)                                      \
    (::superdbi_pin::check_written_register<(                                       \
         __builtin_constant_p(reg) ? (reg) < ::LEVEL_BASE::REG_INST_G0 : false)>(), \
     (::LEVEL_BASE::PIN_SetContextReg)(context, reg, value))

#define INS_Delete SUPERDBI_PIN_CHANGES_(INS_Delete)
#define INS_InsertDirectJump SUPERDBI_PIN_CHANGES_(INS_InsertDirectJump)
#define INS_InsertIndirectJump SUPERDBI_PIN_CHANGES_(INS_InsertIndirectJump)
#define INS_RewriteMemoryOperand SUPERDBI_PIN_CHANGES_(INS_RewriteMemoryOperand)
#define INS_RewriteScatteredMemoryOperand SUPERDBI_PIN_CHANGES_(INS_RewriteScatteredMemoryOperand)
#define INS_ChangeReg SUPERDBI_PIN_CHANGES_(INS_ChangeReg)
#define RTN_Replace SUPERDBI_PIN_CHANGES_(RTN_Replace)
#define RTN_ReplaceSignature SUPERDBI_PIN_CHANGES_(RTN_ReplaceSignature)
#define PIN_CallApplicationFunction SUPERDBI_PIN_CHANGES_(PIN_CallApplicationFunction)
#define PIN_ExecuteAt SUPERDBI_PIN_CHANGES_(PIN_ExecuteAt)
#define PIN_SetContextRegval SUPERDBI_PIN_CHANGES_(PIN_SetContextRegval)
#define PIN_SetContextFPState SUPERDBI_PIN_CHANGES_(PIN_SetContextFPState)
#define PIN_SetSyscallNumber SUPERDBI_PIN_CHANGES_(PIN_SetSyscallNumber)
#define PIN_SetSyscallArgument SUPERDBI_PIN_CHANGES_(PIN_SetSyscallArgument)
#define PIN_SetSyscallReturn SUPERDBI_PIN_CHANGES_(PIN_SetSyscallReturn)
#define PIN_SetSyscallErrno SUPERDBI_PIN_CHANGES_(PIN_SetSyscallErrno)
#define PIN_RaiseException SUPERDBI_PIN_CHANGES_(PIN_RaiseException)
#define PIN_InterceptSignal SUPERDBI_PIN_CHANGES_(PIN_InterceptSignal)
#define PIN_UnblockSignal SUPERDBI_PIN_CHANGES_(PIN_UnblockSignal)
#define PIN_SpawnApplicationThread SUPERDBI_PIN_CHANGES_(PIN_SpawnApplicationThread)
#define PIN_StopApplicationThreads SUPERDBI_PIN_CHANGES_(PIN_StopApplicationThreads)
#define PIN_ExitThread SUPERDBI_PIN_CHANGES_(PIN_ExitThread)
#define PIN_AddFetchFunction SUPERDBI_PIN_CHANGES_(PIN_AddFetchFunction)
#define PIN_AddMemoryAddressTransFunction SUPERDBI_PIN_CHANGES_(PIN_AddMemoryAddressTransFunction)
#define IARG_REWRITE_SCATTERED_MEMOP SUPERDBI_PIN_CHANGES_(IARG_REWRITE_SCATTERED_MEMOP)

#define IARG_REG_REFERENCE SUPERDBI_PIN_WRITES_(IARG_REG_REFERENCE)
#define IARG_SYSARG_REFERENCE SUPERDBI_PIN_WRITES_(IARG_SYSARG_REFERENCE)
#define IARG_FUNCARG_CALLSITE_REFERENCE SUPERDBI_PIN_WRITES_(IARG_FUNCARG_CALLSITE_REFERENCE)
#define IARG_FUNCARG_ENTRYPOINT_REFERENCE SUPERDBI_PIN_WRITES_(IARG_FUNCARG_ENTRYPOINT_REFERENCE)
#define IARG_FUNCRET_EXITPOINT_REFERENCE SUPERDBI_PIN_WRITES_(IARG_FUNCRET_EXITPOINT_REFERENCE)

#define PIN_SpawnInternalThread SUPERDBI_PIN_LACKS_(PIN_SpawnInternalThread)
#define PIN_AddContextChangeFunction SUPERDBI_PIN_LACKS_(PIN_AddContextChangeFunction)
#define PIN_AddInternalExceptionHandler SUPERDBI_PIN_LACKS_(PIN_AddInternalExceptionHandler)
#define PIN_SetDebugMode SUPERDBI_PIN_LACKS_(PIN_SetDebugMode)
#define PIN_InterceptDebuggingEvent SUPERDBI_PIN_LACKS_(PIN_InterceptDebuggingEvent)
#define PIN_AddBreakpointHandler SUPERDBI_PIN_LACKS_(PIN_AddBreakpointHandler)
#define PIN_AddDebuggerRegisterEmulator SUPERDBI_PIN_LACKS_(PIN_AddDebuggerRegisterEmulator)
#define PIN_AddOutOfMemoryFunction SUPERDBI_PIN_LACKS_(PIN_AddOutOfMemoryFunction)
#define PIN_CheckWriteAccess SUPERDBI_PIN_LACKS_(PIN_CheckWriteAccess)
#define PIN_Backtrace SUPERDBI_PIN_LACKS_(PIN_Backtrace)
#define PIN_GetContextFPState SUPERDBI_PIN_LACKS_(PIN_GetContextFPState)
#define PIN_GetBufferPointer SUPERDBI_PIN_LACKS_(PIN_GetBufferPointer)
#define PIN_SetSyntaxATT SUPERDBI_PIN_LACKS_(PIN_SetSyntaxATT)
#define INS_XedDec SUPERDBI_PIN_LACKS_(INS_XedDec)
#define INS_InsertVersionCase SUPERDBI_PIN_LACKS_(INS_InsertVersionCase)
#define BBL_SetTargetVersion SUPERDBI_PIN_LACKS_(BBL_SetTargetVersion)
#define CHILD_PROCESS_SetPinCommandLine SUPERDBI_PIN_LACKS_(CHILD_PROCESS_SetPinCommandLine)
#define IARG_MULTI_ELEMENT_OPERAND SUPERDBI_PIN_LACKS_(IARG_MULTI_ELEMENT_OPERAND)
#define IARG_TSC SUPERDBI_PIN_LACKS_(IARG_TSC)

#endif
