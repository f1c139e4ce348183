// Counts instructions in the ways that Pin's manual teaches. Each line of its output is a name and
// a number.
#include "pin.H"

KNOB<string> KnobOutput(KNOB_MODE_WRITEONCE, "pintool", "o", "counts.out", "the file to write");
KNOB<string> KnobBy(KNOB_MODE_WRITEONCE, "pintool", "by", "instruction",
                    "instruction, block, late, function, thread, register, opcode or static");

static ofstream out; // only its destructor closes it
static UINT64 total, seenLate, traces;
static BOOL wasAttaching;
static map<string, UINT64> byName;
static TLS_KEY key;
static REG scratch;

static VOID CountOne()
{
    total++;
}

static VOID PIN_FAST_ANALYSIS_CALL CountMany(UINT32 count)
{
    total += count;
}

static VOID CountIn(UINT64 *counter)
{
    ++*counter;
}

static VOID CountForThread(UINT32 count, THREADID thread)
{
    *static_cast<UINT64 *>(PIN_GetThreadData(key, thread)) += count;
}

static ADDRINT AddToRegister(ADDRINT sum, UINT32 count)
{
    return sum + count;
}

static VOID LookAtTotal()
{
    seenLate = seenLate == 0 ? total : seenLate;
}

static VOID Instruction(INS ins, VOID *)
{
    if (KnobBy.Value() == "instruction")
        INS_InsertCall(ins, IPOINT_BEFORE, (AFUNPTR)CountOne, IARG_END);
    if (KnobBy.Value() == "opcode")
        INS_InsertCall(ins, IPOINT_BEFORE, (AFUNPTR)CountIn, IARG_PTR, &byName[INS_Mnemonic(ins)],
                       IARG_END);
    if (KnobBy.Value() == "late" && INS_IsSyscall(ins))
        INS_InsertCall(ins, IPOINT_BEFORE, (AFUNPTR)LookAtTotal, IARG_END);
}

static VOID Trace(TRACE trace, VOID *)
{
    const string &by = KnobBy;
    traces++;
    for (BBL block = TRACE_BblHead(trace); BBL_Valid(block); block = BBL_Next(block)) {
        if (by == "block" || by == "late")
            BBL_InsertCall(block, IPOINT_ANYWHERE, (AFUNPTR)CountMany, IARG_FAST_ANALYSIS_CALL,
                           IARG_UINT32, BBL_NumIns(block), IARG_END);
        if (by == "thread")
            BBL_InsertCall(block, IPOINT_BEFORE, (AFUNPTR)CountForThread, IARG_UINT32,
                           BBL_NumIns(block), IARG_THREAD_ID, IARG_END);
        if (by == "register")
            BBL_InsertCall(block, IPOINT_BEFORE, (AFUNPTR)AddToRegister, IARG_REG_VALUE, scratch,
                           IARG_UINT32, BBL_NumIns(block), IARG_RETURN_REGS, scratch, IARG_END);
    }
}

static VOID Routine(RTN routine, VOID *)
{
    RTN_Open(routine);
    RTN_InsertCall(routine, IPOINT_BEFORE, (AFUNPTR)CountIn, IARG_PTR,
                   &byName["calls:" + RTN_Name(routine)], IARG_END);
    for (INS ins = RTN_InsHead(routine); INS_Valid(ins); ins = INS_Next(ins))
        INS_InsertCall(ins, IPOINT_BEFORE, (AFUNPTR)CountIn, IARG_PTR, &byName[RTN_Name(routine)],
                       IARG_END);
    RTN_Close(routine);
}

static VOID CountStatically(IMG image, VOID *)
{
    for (SEC section = IMG_SecHead(image); SEC_Valid(section); section = SEC_Next(section)) {
        for (RTN routine = SEC_RtnHead(section); RTN_Valid(routine); routine = RTN_Next(routine)) {
            RTN_Open(routine);
            for (INS ins = RTN_InsHead(routine); INS_Valid(ins); ins = INS_Next(ins))
                total += IMG_IsMainExecutable(image);
            RTN_Close(routine);
        }
    }
}

static VOID ThreadStart(THREADID thread, CONTEXT *context, INT32, VOID *)
{
    PIN_SetThreadData(key, new UINT64(0), thread);
    PIN_SetContextReg(context, scratch, 0);
}

static VOID ThreadFini(THREADID thread, const CONTEXT *context, INT32, VOID *)
{
    UINT64 count = *static_cast<UINT64 *>(PIN_GetThreadData(key, thread)) +
                   PIN_GetContextReg(context, scratch);
    byName["thread:" + decstr(thread)] = count;
    total += count;
}

static VOID Fini(INT32 code, VOID *)
{
    for (const auto &[name, count] : byName) {
        if (count > 0)
            out << name << ' ' << count << '\n';
        total += KnobBy.Value() == "function" && name.find(':') == string::npos ? count : 0;
    }
    out << "total " << total << "\nlate " << seenLate << "\ntraces " << traces << "\ncode " << code
        << "\nattaching " << wasAttaching << '\n';
}

int main(int argc, char *argv[])
{
    PIN_InitSymbols();
    if (PIN_Init(argc, argv)) {
        cerr << KNOB_BASE::StringKnobSummary();
        return -1;
    }
    out.open(KnobOutput.Value().c_str(), ios::app);
    wasAttaching = PIN_IsAttaching();
    key = PIN_CreateThreadDataKey([](VOID *data) { delete static_cast<UINT64 *>(data); });
    scratch = PIN_ClaimToolRegister();
    INS_AddInstrumentFunction(Instruction, nullptr);
    TRACE_AddInstrumentFunction(Trace, nullptr);
    if (KnobBy.Value() == "function")
        RTN_AddInstrumentFunction(Routine, nullptr);
    if (KnobBy.Value() == "static")
        IMG_AddInstrumentFunction(CountStatically, nullptr);
    PIN_AddThreadStartFunction(ThreadStart, nullptr);
    PIN_AddThreadFiniFunction(ThreadFini, nullptr);
    PIN_AddFiniFunction(Fini, nullptr);
    PIN_StartProgram();
}
