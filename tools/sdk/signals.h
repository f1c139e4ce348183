/* The tool's callbacks for the program's signals, and for its own faults. */
#ifndef SDK_SIGNALS_H
#define SDK_SIGNALS_H

#include <signal.h>
#include <superdbi.h>

extern struct tool_signals {
    uint64_t intercepted; /* bit N - 1 for signal N */
    sdbi_signal_callback *callbacks[NSIG];
    sdbi_fault_handler *fault_handler;
    void (*on_handler)(void);
} tool_signals;

bool tool_signals_may_be_fault(int number);
sdbi_signal tool_signals_describe(const siginfo_t *info, bool has_handler);

#endif
