/* Uses the helpers of Pin's kit: the controller, the filter, the counter and a profile. */
#include "control_manager.H"
#include "instlib.H"
#include "pin_profile.H"

using namespace CONTROLLER;

KNOB<string> KnobOutput(KNOB_MODE_WRITEONCE, "pintool", "o", "helpers.out", "the output");

static CONTROL_MANAGER control;
static INSTLIB::FILTER filter;
static INSTLIB::ICOUNT counter;
static PROFILE(1) profile;
static ofstream out;
static UINT64 begun[PIN_MAX_THREADS], selected;

static VOID Handle(EVENT_TYPE event, VOID *, CONTEXT *context, VOID *pc, THREADID thread, BOOL)
{
    ASSERTX(PIN_GetContextReg(context, REG_INST_PTR) == VoidStar2Addrint(pc));
    out << "event " << control.EventToString(event) << " " << begun[thread] << " in " << thread
        << "\n";
}

static VOID Count(THREADID thread, BOOL is_selected, UINT32 size_index)
{
    begun[thread]++;
    selected += is_selected;
    profile[size_index][0]++;
}

static VOID Trace(TRACE trace, VOID *)
{
    for (BBL block = TRACE_BblHead(trace); BBL_Valid(block); block = BBL_Next(block)) {
        for (INS ins = BBL_InsHead(block); INS_Valid(ins); ins = INS_Next(ins))
            INS_InsertCall(ins, IPOINT_BEFORE, (AFUNPTR)Count, IARG_THREAD_ID, IARG_BOOL,
                           filter.SelectTrace(trace), IARG_UINT32, profile.Map(INS_Size(ins)),
                           IARG_END);
    }
}

static VOID Fini(INT32, VOID *)
{
    COUNTER_ARRAY<UINT32, 1> least;
    least[0] = 2000;
    profile.SetThreshold(least);
    profile.SetKeyName("size");
    profile.SetCounterName("runs");
    out << "selected " << selected << "\ncounted " << counter.Count() << "\nwithout_rep "
        << counter.CountWithoutRep() << "\n"
        << profile.StringLong();
}

int main(int argc, char **argv)
{
    if (PIN_Init(argc, argv))
        return 1;
    out.open(KnobOutput.Value());
    control.AddEvent("own");
    control.RegisterHandler(Handle, nullptr, TRUE);
    control.Activate();
    filter.Activate();
    counter.Activate(INSTLIB::ICOUNT::ModeBoth);
    TRACE_AddInstrumentFunction(Trace, nullptr);
    PIN_AddFiniFunction(Fini, nullptr);
    PIN_StartProgram();
}
