#include "tools/sdk/signals.h"

struct tool_signals tool_signals;

bool sdbi_intercept_signal(int number, sdbi_signal_callback *callback)
{
    if (number < 1 || number >= NSIG || number == SIGKILL || number == SIGSTOP)
        return false;
    const uint64_t bit = (uint64_t)1 << (number - 1);
    tool_signals.intercepted = (tool_signals.intercepted & ~bit) | (callback != NULL ? bit : 0);
    tool_signals.callbacks[number] = callback;
    return true;
}

void sdbi_on_handler(void (*callback)(void))
{
    tool_signals.on_handler = callback;
}

void sdbi_catch_faults(sdbi_fault_handler *handler)
{
    tool_signals.fault_handler = handler;
}

bool tool_signals_may_be_fault(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL ||
           number == SIGTRAP;
}

sdbi_signal tool_signals_describe(const siginfo_t *info, bool has_handler)
{
    const bool is_fault = info->si_code > 0 && tool_signals_may_be_fault(info->si_signo);
    return (sdbi_signal){info->si_signo, info->si_code, is_fault ? (uint64_t)info->si_addr : 0,
                         has_handler};
}
