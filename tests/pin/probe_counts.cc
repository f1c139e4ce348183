/* Counts the entries and returns of functions with probes, and tells of the process's life. */
#include "pin.H"

#include <atomic>

static KNOB<string> output(KNOB_MODE_WRITEONCE, "pintool", "o", "pin.out", "the file to add to");
static KNOB<string> names(KNOB_MODE_APPEND, "pintool", "count", "", "a function");
static KNOB<string> action(KNOB_MODE_WRITEONCE, "pintool", "do", "", "something more");

struct Counts {
    std::atomic<UINT64> entries, returns;
};

static ofstream out;
static map<string, Counts> counts;
static PIN_SEMAPHORE arrived[2];

static bool Does(const char *what)
{
    return action.Value() == what;
}

/* It leaves no register that it may change as it was. */
static VOID Add(std::atomic<UINT64> *counter)
{
    ++*counter;
    __asm__ volatile(".irp r, ax, cx, dx, si, di; mov $-1, %%r\\r; .endr;"
                     ".irp n, 8, 9, 10, 11; mov $-1, %%r\\n; pcmpeqd %%xmm\\n, %%xmm\\n; .endr;"
                     ".irp n, 0, 1, 2, 7, 12; pcmpeqd %%xmm\\n, %%xmm\\n; .endr; test %%rax, %%rax"
                     :
                     :
                     : "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "xmm0", "xmm1",
                       "xmm2", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "cc");
}

/* Neither thread goes on until the other is here too. */
static VOID Meet(THREADID thread)
{
    PIN_SemaphoreSet(&arrived[thread]);
    PIN_SemaphoreWait(&arrived[1 - thread]);
}

static VOID Leave()
{
    if (Does("detach"))
        PIN_DetachProbed();
    else
        PIN_ExitApplication(9);
}

static VOID Probe(RTN routine, Counts &own)
{
    PROBE_MODE mode = Does("relocate") ? PROBE_MODE_ALLOW_RELOCATION : PROBE_MODE_DEFAULT;
    RTN_InsertCallProbedEx(routine, IPOINT_BEFORE, mode, (AFUNPTR)Add, IARG_PTR, &own.entries,
                           IARG_END);
    if (RTN_IsSafeForProbedReplacementEx(routine, mode))
        RTN_InsertCallProbedEx(routine, IPOINT_AFTER, mode, (AFUNPTR)Add, IARG_PTR, &own.returns,
                               IARG_END);
    if (Does("meet"))
        RTN_InsertCallProbed(routine, IPOINT_BEFORE, (AFUNPTR)Meet, IARG_THREAD_ID, IARG_END);
    if (Does("detach") || Does("exit"))
        RTN_InsertCallProbed(routine, IPOINT_BEFORE, (AFUNPTR)Leave, IARG_END);
}

static VOID ProbeLabel(IMG image, const string &name)
{
    for (SYM symbol = IMG_RegsymHead(image); SYM_Valid(symbol); symbol = SYM_Next(symbol)) {
        if (SYM_Name(symbol) != name)
            continue;
        if (Does("create"))
            RTN_InsertCallProbed(RTN_CreateAt(SYM_Address(symbol), name), IPOINT_BEFORE,
                                 (AFUNPTR)Add, IARG_PTR, &counts[name].entries, IARG_END);
        else if (PIN_IsSafeForProbedInsertion(SYM_Address(symbol)))
            PIN_InsertCallProbed(SYM_Address(symbol), (AFUNPTR)Add, IARG_PTR, &counts[name].entries,
                                 IARG_END);
    }
}

static VOID ProbeImage(IMG image)
{
    for (UINT32 i = 0; i < names.NumberOfValues(); i++) {
        RTN routine = RTN_FindByName(image, names.Value(i).c_str());
        if (!RTN_Valid(routine))
            continue;
        if (Does("label") || Does("create"))
            ProbeLabel(image, names.Value(i));
        else if (Does("force") || RTN_IsSafeForProbedInsertion(routine) ||
                 (Does("relocate") &&
                  RTN_IsSafeForProbedInsertionEx(routine, PROBE_MODE_ALLOW_RELOCATION)))
            Probe(routine, counts[names.Value(i)]);
        else
            out << "unsafe " << names.Value(i) << '\n';
    }
}

static VOID Tell(IMG image, VOID *event)
{
    if (Does("images"))
        out << static_cast<const char *>(event) << ' ' << basename(IMG_Name(image).c_str()) << '\n';
}

static VOID Load(IMG image, VOID *)
{
    if (!Does("late"))
        ProbeImage(image);
}

static VOID Start(VOID *)
{
    if (Does("images"))
        out << "start\n";
    for (IMG image = APP_ImgHead(); Does("late") && IMG_Valid(image); image = IMG_Next(image))
        ProbeImage(image);
}

static VOID Fork(UINT32 child, VOID *point)
{
    out << "fork " << static_cast<const char *>(point) << ' '
        << (child == 0                                ? "none"
            : static_cast<INT>(child) == PIN_GetPid() ? "self"
                                                      : "other")
        << ' ' << counts["marked"].entries << endl;
}

static BOOL Follow(CHILD_PROCESS child, VOID *)
{
    INT argc = 0;
    const CHAR *const *argv = nullptr;
    CHILD_PROCESS_GetCommandLine(child, &argc, &argv);
    return !Does("choose") || string(argv[argc - 1]) != "twice";
}

static VOID Report(const string &heading)
{
    out << heading;
    for (auto &[name, own] : counts)
        out << ' ' << name << '=' << own.entries << '/' << own.returns;
    out << '\n';
    if (Does("print"))
        cerr << "printed" << endl;
}

int main(int argc, char *argv[])
{
    PIN_InitSymbols();
    if (PIN_Init(argc, argv))
        return 1;
    out.open(output.Value(), ios::app);
    out << "main\n";
    if (Does("translate"))
        INS_AddInstrumentFunction([](INS, VOID *) {}, nullptr);
    if (Does("return"))
        return 5;
    IMG_AddInstrumentFunction(Tell, const_cast<char *>("load"));
    IMG_AddInstrumentFunction(Load, nullptr);
    PIN_AddProbesInsertedFunction(Tell, const_cast<char *>("probed"));
    IMG_AddUnloadFunction(Tell, const_cast<char *>("unload"));
    PIN_AddApplicationStartFunction(Start, nullptr);
    PIN_AddForkFunctionProbed(FPOINT_BEFORE, Fork, const_cast<char *>("before"));
    PIN_AddForkFunctionProbed(FPOINT_AFTER_IN_PARENT, Fork, const_cast<char *>("parent"));
    PIN_AddForkFunctionProbed(FPOINT_AFTER_IN_CHILD, Fork, const_cast<char *>("child"));
    PIN_AddFollowChildProcessFunction(Follow, nullptr);
    PIN_AddDetachFunctionProbed([](VOID *) { atexit([] { Report("detached"); }); }, nullptr);
    PIN_AddFiniFunction([](INT32 code, VOID *) { Report("fini " + decstr(code)); }, nullptr);
    PIN_StartProgramProbed();
}
