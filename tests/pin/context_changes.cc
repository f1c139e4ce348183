/* Lists the context changes, and checks each against the instruction that runs next. */
#include "pin.H"

KNOB<string> KnobOutput(KNOB_MODE_WRITEONCE, "pintool", "o", "context_changes.out", "the output");
KNOB<INT32> KnobAs(KNOB_MODE_WRITEONCE, "pintool", "as", "0", "tell handlers of this signal");

static ofstream out;
static vector<ADDRINT> interrupted;
static ADDRINT expected;

static VOID Change(THREADID, CONTEXT_CHANGE_REASON reason, const CONTEXT *from, CONTEXT *to,
                   INT32 signal, VOID *)
{
    if (reason == CONTEXT_CHANGE_REASON_FATALSIGNAL) {
        out << "fatal " << signal << " " << (to == nullptr) << "\n";
        return;
    }
    expected = PIN_GetContextReg(to, REG_INST_PTR);
    if (reason == CONTEXT_CHANGE_REASON_SIGNAL) {
        interrupted.push_back(PIN_GetContextReg(from, REG_INST_PTR));
        out << "signal " << signal << " " << PIN_GetContextReg(to, REG_RDI) << "\n";
        if (KnobAs != 0)
            PIN_SetContextReg(to, REG_RDI, KnobAs);
        return;
    }
    out << "return " << (expected == interrupted.back()) << "\n";
    interrupted.pop_back();
}

static VOID Check(ADDRINT address)
{
    ASSERTX(expected == 0 || expected == address);
    expected = 0;
}

static VOID Trace(TRACE trace, VOID *)
{
    TRACE_InsertCall(trace, IPOINT_BEFORE, (AFUNPTR)Check, IARG_INST_PTR, IARG_END);
}

int main(int argc, char **argv)
{
    if (PIN_Init(argc, argv))
        return 1;
    out.open(KnobOutput.Value());
    PIN_AddContextChangeFunction(Change, nullptr);
    TRACE_AddInstrumentFunction(Trace, nullptr);
    PIN_StartProgram();
}
