// Writes a line for each routine that -function names: its entries, its returns and the sum of its
// results. The last line counts the calls that came out of their order.
#include "pin.H"

KNOB<string> KnobOutput(KNOB_MODE_WRITEONCE, "pintool", "o", "routines.out", "the file to write");
KNOB<string> KnobFunction(KNOB_MODE_APPEND, "pintool", "function", "", "a routine's name");
KNOB<BOOL> KnobSliced(KNOB_MODE_WRITEONCE, "pintool", "sliced", "0", "run in parallel");
KNOB<BOOL> KnobWalk(KNOB_MODE_WRITEONCE, "pintool", "walk", "0", "come upon them in a walk");

struct Figures {
    UINT64 entries, returns, results, disorders;
};

static Figures own[32], *total = own;
static UINT32 lastOrder;

static VOID Enter(Figures *figures)
{
    figures->entries++;
}

static VOID Leave(Figures *figures, ADDRINT result)
{
    figures->returns++;
    figures->results += result;
}

static VOID Follow(UINT32 order, UINT32 before)
{
    own->disorders += before != 0 && lastOrder != before;
    lastOrder = order;
}

// They are asked for in the reverse of their order, for the routine and its instruction in turn.
static VOID CheckOrder(RTN routine)
{
    INS first = RTN_InsHead(routine);
    INS_InsertCall(first, IPOINT_BEFORE, (AFUNPTR)Follow, IARG_CALL_ORDER, CALL_ORDER_LAST + 1,
                   IARG_UINT32, 4, IARG_UINT32, 3, IARG_END);
    RTN_InsertCall(routine, IPOINT_BEFORE, (AFUNPTR)Follow, IARG_CALL_ORDER, CALL_ORDER_LAST,
                   IARG_UINT32, 3, IARG_UINT32, 2, IARG_END);
    INS_InsertCall(first, IPOINT_BEFORE, (AFUNPTR)Follow, IARG_CALL_ORDER, CALL_ORDER_FIRST + 1,
                   IARG_UINT32, 2, IARG_UINT32, 1, IARG_END);
    RTN_InsertCall(routine, IPOINT_BEFORE, (AFUNPTR)Follow, IARG_CALL_ORDER, CALL_ORDER_FIRST,
                   IARG_UINT32, 1, IARG_UINT32, 0, IARG_END);
}

static VOID Hook(RTN routine, UINT32 index)
{
    RTN_Open(routine);
    RTN_InsertCall(routine, IPOINT_BEFORE, (AFUNPTR)Enter, IARG_PTR, &own[index], IARG_END);
    RTN_InsertCall(routine, IPOINT_AFTER, (AFUNPTR)Leave, IARG_PTR, &own[index],
                   IARG_FUNCRET_EXITPOINT_VALUE, IARG_END);
    if (RTN_Name(routine) == "h_callee")
        CheckOrder(routine);
    RTN_Close(routine);
}

static VOID Load(IMG image, VOID *)
{
    for (UINT32 i = 0; i < KnobFunction.NumberOfValues() && !IMG_IsInterpreter(image); i++) {
        RTN routine = RTN_FindByName(image, KnobFunction.Value(i).c_str());
        if (RTN_Valid(routine))
            Hook(routine, i);
    }
}

static VOID Routine(RTN routine, VOID *)
{
    for (UINT32 i = 0; i < KnobFunction.NumberOfValues(); i++) {
        if (RTN_Name(routine) == KnobFunction.Value(i))
            Hook(routine, i);
    }
}

static VOID Fini(INT32, VOID *)
{
    ofstream out(KnobOutput.Value().c_str());
    for (UINT32 i = 0; i < KnobFunction.NumberOfValues(); i++) {
        if (total[i].entries + total[i].returns > 0)
            out << KnobFunction.Value(i) << ' ' << total[i].entries << ' ' << total[i].returns
                << ' ' << total[i].results << '\n';
    }
    out << "disorders " << total->disorders << '\n';
}

int main(int argc, char *argv[])
{
    PIN_InitSymbols();
    if (PIN_Init(argc, argv))
        return 1;
    if (KnobSliced && SP_Init([](UINT32) {}))
        total = static_cast<Figures *>(SP_CreateSharedArea(own, sizeof own, 1));
    if (KnobWalk)
        RTN_AddInstrumentFunction(Routine, nullptr);
    else
        IMG_AddInstrumentFunction(Load, nullptr);
    PIN_AddFiniFunction(Fini, nullptr);
    PIN_StartProgram();
}
