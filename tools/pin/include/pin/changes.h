/* Changing the program: its instructions, functions, registers, system calls and signals. */
#ifndef SUPERDBI_PIN_CHANGES_H
#define SUPERDBI_PIN_CHANGES_H

#include "calls.h"
#include "exceptions.h"
#include "prototypes.h"

namespace LEVEL_BASE
{

/* The instruction's calls are still made. */
VOID INS_Delete(INS ins);

/* The jump follows all calls at that point. */
VOID INS_InsertDirectJump(INS ins, IPOINT point, ADDRINT target);
VOID INS_InsertIndirectJump(INS ins, IPOINT point, REG target);

/* The access goes to the address that the register holds after the calls at IPOINT_BEFORE. */
VOID INS_RewriteMemoryOperand(INS ins, UINT32 memory, REG address);

/* For an image's or a routine's callback. These return the original, which a replacement may call
 * by itself or with PIN_CallApplicationFunction. */
AFUNPTR RTN_Replace(RTN routine, AFUNPTR replacement);
AFUNPTR RTN_ReplaceSignature(RTN routine, AFUNPTR replacement, ...);

/* The function is instrumented either way. */
struct CALL_APPLICATION_FUNCTION_PARAM {
    UINT32 native : 1;
};

/* The result's PIN_PARG is followed by a pointer to it, unless it is void. Then come a PIN_PARG and
 * a value for each argument, and PIN_PARG_END(). */
VOID PIN_CallApplicationFunction(const CONTEXT *context, THREADID thread, CALLINGSTD_TYPE standard,
                                 AFUNPTR function, CALL_APPLICATION_FUNCTION_PARAM *parameters,
                                 ...);

/* For an analysis routine or a replacement, which ends there. */
[[noreturn]] VOID PIN_ExecuteAt(const CONTEXT *context);
[[noreturn]] VOID PIN_RaiseException(const CONTEXT *context, THREADID thread,
                                     const EXCEPTION_INFO *fault);

/* What is set in a callback's context takes effect when that returns. An analysis routine's needs
 * PIN_ExecuteAt, unless it is an IARG_PARTIAL_CONTEXT with registers to write. */
VOID PIN_SetContextRegval(CONTEXT *context, REG reg, const UINT8 *value);
VOID PIN_SetSyscallNumber(CONTEXT *context, SYSCALL_STANDARD standard, ADDRINT number);
VOID PIN_SetSyscallArgument(CONTEXT *context, SYSCALL_STANDARD standard, UINT32 index,
                            ADDRINT value);
VOID PIN_SetSyscallReturn(CONTEXT *context, SYSCALL_STANDARD standard, ADDRINT result);
VOID PIN_SetSyscallErrno(CONTEXT *context, SYSCALL_STANDARD standard, ADDRINT error);

/* The program gets the signal if the callback returns true. `fault` is null unless it is one. */
typedef BOOL (*INTERCEPT_SIGNAL_CALLBACK)(THREADID thread, INT32 signal, CONTEXT *context,
                                          BOOL has_handler, const EXCEPTION_INFO *fault,
                                          VOID *value);
BOOL PIN_InterceptSignal(INT32 signal, INTERCEPT_SIGNAL_CALLBACK function, VOID *value);

/* The last three are those of Windows. */
enum CONTEXT_CHANGE_REASON {
    CONTEXT_CHANGE_REASON_FATALSIGNAL,
    CONTEXT_CHANGE_REASON_SIGNAL,
    CONTEXT_CHANGE_REASON_SIGRETURN,
    CONTEXT_CHANGE_REASON_APC,
    CONTEXT_CHANGE_REASON_EXCEPTION,
    CONTEXT_CHANGE_REASON_CALLBACK,
};

/* The tool may change `to`, which is null for a fatal signal. `signal` is 0 for a return. */
typedef VOID (*CONTEXT_CHANGE_CALLBACK)(THREADID thread, CONTEXT_CHANGE_REASON reason,
                                        const CONTEXT *from, CONTEXT *to, INT32 signal,
                                        VOID *value);
PIN_CALLBACK PIN_AddContextChangeFunction(CONTEXT_CHANGE_CALLBACK function, VOID *value);

/* Keeps sigprocmask from blocking the signal, in all threads. */
BOOL PIN_UnblockSignal(INT32 signal, BOOL is_kept_open);

} // namespace LEVEL_BASE

#endif
