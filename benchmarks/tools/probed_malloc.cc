/* Counts the calls of malloc with a probe of the kind that -by names, and writes the count. */
#include "pin.H"

static KNOB<string> kind(KNOB_MODE_WRITEONCE, "pintool", "by", "replacement",
                         "replacement, signature, before or after");
static KNOB<string> output(KNOB_MODE_WRITEONCE, "pintool", "o", "mallocs.out", "for the count");

typedef void *Malloc(size_t size);

static Malloc *original;
static UINT64 calls, sum;

static VOID Count(ADDRINT value)
{
    calls++;
    sum += value;
}

static void *Replacement(size_t size)
{
    Count(size);
    return original(size);
}

static void *WithOriginal(Malloc *given, size_t size)
{
    Count(size);
    return given(size);
}

static VOID Load(IMG image, VOID *)
{
    RTN routine = RTN_FindByName(image, "malloc");
    if (!RTN_Valid(routine) || original != nullptr)
        return;
    if (kind.Value() == "replacement")
        original = (Malloc *)RTN_ReplaceProbed(routine, (AFUNPTR)Replacement);
    else if (kind.Value() == "signature")
        RTN_ReplaceSignatureProbed(routine, (AFUNPTR)WithOriginal, IARG_ORIG_FUNCPTR,
                                   IARG_FUNCARG_ENTRYPOINT_VALUE, 0, IARG_END);
    else if (kind.Value() == "before")
        RTN_InsertCallProbed(routine, IPOINT_BEFORE, (AFUNPTR)Count, IARG_FUNCARG_ENTRYPOINT_VALUE,
                             0, IARG_END);
    else
        RTN_InsertCallProbed(routine, IPOINT_AFTER, (AFUNPTR)Count, IARG_FUNCRET_EXITPOINT_VALUE,
                             IARG_END);
}

static VOID Fini(INT32, VOID *)
{
    ofstream(output.Value()) << calls << ' ' << sum << '\n';
}

int main(int argc, char *argv[])
{
    PIN_InitSymbols();
    if (PIN_Init(argc, argv))
        return 1;
    IMG_AddInstrumentFunction(Load, nullptr);
    PIN_AddFiniFunction(Fini, nullptr);
    PIN_StartProgramProbed();
}
