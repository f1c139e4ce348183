/* Faults: of the program, of a copy, or of the tool's own code. */
#ifndef SUPERDBI_PIN_EXCEPTIONS_H
#define SUPERDBI_PIN_EXCEPTIONS_H

#include "registers.h"

namespace LEVEL_BASE
{

enum EXCEPTION_CLASS {
    EXCEPTCLASS_NONE,
    EXCEPTCLASS_UNKNOWN,
    EXCEPTCLASS_ACCESS_FAULT,
    EXCEPTCLASS_INVALID_INS,
    EXCEPTCLASS_INT_ERROR,
    EXCEPTCLASS_FP_ERROR,
    EXCEPTCLASS_MULTIPLE_FP_ERROR,
    EXCEPTCLASS_DEBUG,
    EXCEPTCLASS_OS,
};

/* Each code with its class, and the signal and si_code that stand for it. A signal is described by
 * the first that fits, and Linux does not tell the x87's errors from those of vectors. */
#define SUPERDBI_PIN_EXCEPTIONS_(X)                               \
    X(ACCESS_INVALID_ADDRESS, ACCESS_FAULT, SIGSEGV, SEGV_MAPERR) \
    X(ACCESS_DENIED, ACCESS_FAULT, SIGSEGV, SEGV_ACCERR)          \
    X(ACCESS_INVALID_PAGE, ACCESS_FAULT, SIGBUS, BUS_ADRERR)      \
    X(ACCESS_MISALIGNED, ACCESS_FAULT, SIGBUS, BUS_ADRALN)        \
    X(RECEIVED_ACCESS_FAULT, ACCESS_FAULT, SIGSEGV, SI_KERNEL)    \
    X(ILLEGAL_INS, INVALID_INS, SIGILL, ILL_ILLOPN)               \
    X(PRIVILEGED_INS, INVALID_INS, SIGSEGV, SI_KERNEL)            \
    X(INT_DIVIDE_BY_ZERO, INT_ERROR, SIGFPE, FPE_INTDIV)          \
    X(INT_OVERFLOW_TRAP, INT_ERROR, SIGSEGV, SI_KERNEL)           \
    X(INT_BOUNDS_EXCEEDED, INT_ERROR, SIGSEGV, SI_KERNEL)         \
    X(SIMD_DIVIDE_BY_ZERO, FP_ERROR, SIGFPE, FPE_FLTDIV)          \
    X(SIMD_OVERFLOW, FP_ERROR, SIGFPE, FPE_FLTOVF)                \
    X(SIMD_UNDERFLOW, FP_ERROR, SIGFPE, FPE_FLTUND)               \
    X(SIMD_INEXACT_RESULT, FP_ERROR, SIGFPE, FPE_FLTRES)          \
    X(SIMD_INVALID_OPERATION, FP_ERROR, SIGFPE, FPE_FLTINV)       \
    X(SIMD_DENORMAL_OPERAND, FP_ERROR, SIGFPE, FPE_FLTUND)        \
    X(X87_DIVIDE_BY_ZERO, FP_ERROR, SIGFPE, FPE_FLTDIV)           \
    X(X87_OVERFLOW, FP_ERROR, SIGFPE, FPE_FLTOVF)                 \
    X(X87_UNDERFLOW, FP_ERROR, SIGFPE, FPE_FLTUND)                \
    X(X87_INEXACT_RESULT, FP_ERROR, SIGFPE, FPE_FLTRES)           \
    X(X87_INVALID_OPERATION, FP_ERROR, SIGFPE, FPE_FLTINV)        \
    X(X87_DENORMAL_OPERAND, FP_ERROR, SIGFPE, FPE_FLTUND)         \
    X(X87_STACK_ERROR, FP_ERROR, SIGFPE, FPE_FLTINV)              \
    X(DBG_BREAKPOINT_TRAP, DEBUG, SIGTRAP, SI_KERNEL)             \
    X(DBG_SINGLE_STEP_TRAP, DEBUG, SIGTRAP, TRAP_TRACE)           \
    X(RECEIVED_UNKNOWN, UNKNOWN, 0, 0)

enum EXCEPTION_CODE {
    EXCEPTCODE_NONE,
#define SUPERDBI_PIN_CODE_(name, ...) EXCEPTCODE_##name,
    SUPERDBI_PIN_EXCEPTIONS_(SUPERDBI_PIN_CODE_)
#undef SUPERDBI_PIN_CODE_
};

enum FAULTY_ACCESS_TYPE {
    FAULTY_ACCESS_TYPE_UNKNOWN, /* as for all of the program's */
    FAULTY_ACCESS_READ,
    FAULTY_ACCESS_WRITE,
    FAULTY_ACCESS_EXECUTE,
};

struct EXCEPTION_INFO {
    EXCEPTION_CODE code_;
    FAULTY_ACCESS_TYPE access_;
    BOOL has_address_;
    ADDRINT pc_, address_;
};

VOID PIN_InitExceptionInfo(EXCEPTION_INFO *fault, EXCEPTION_CODE code, ADDRINT pc);
VOID PIN_InitAccessFaultInfo(EXCEPTION_INFO *fault, EXCEPTION_CODE code, ADDRINT pc,
                             ADDRINT address,
                             FAULTY_ACCESS_TYPE access = FAULTY_ACCESS_TYPE_UNKNOWN);
EXCEPTION_CODE PIN_GetExceptionCode(const EXCEPTION_INFO *fault);
EXCEPTION_CLASS PIN_GetExceptionClass(EXCEPTION_CODE code);
ADDRINT PIN_GetExceptionAddress(const EXCEPTION_INFO *fault);
VOID PIN_SetExceptionAddress(EXCEPTION_INFO *fault, ADDRINT pc);
FAULTY_ACCESS_TYPE PIN_GetFaultyAccessType(const EXCEPTION_INFO *fault);
BOOL PIN_GetFaultyAccessAddress(const EXCEPTION_INFO *fault, ADDRINT *address);
std::string PIN_ExceptionToString(const EXCEPTION_INFO *fault);

/* The registers of the tool's own code. */
struct PHYSICAL_CONTEXT;
ADDRINT PIN_GetPhysicalContextReg(const PHYSICAL_CONTEXT *context, REG reg);
VOID PIN_SetPhysicalContextReg(PHYSICAL_CONTEXT *context, REG reg, ADDRINT value);

enum EXCEPT_HANDLING_RESULT {
    EHR_HANDLED,
    EHR_UNHANDLED,
    EHR_CONTINUE_SEARCH,
};

/* For the tool's own faults. The innermost of PIN_TryStart is asked first. */
typedef EXCEPT_HANDLING_RESULT (*INTERNAL_EXCEPTION_CALLBACK)(THREADID thread,
                                                              EXCEPTION_INFO *fault,
                                                              PHYSICAL_CONTEXT *context,
                                                              VOID *value);
PIN_CALLBACK PIN_AddInternalExceptionHandler(INTERNAL_EXCEPTION_CALLBACK function, VOID *value);
VOID PIN_TryStart(THREADID thread, INTERNAL_EXCEPTION_CALLBACK function, VOID *value);
VOID PIN_TryEnd(THREADID thread);

} // namespace LEVEL_BASE

#endif
