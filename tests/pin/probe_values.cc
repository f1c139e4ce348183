/* Replaces the functions of tests/programs/probed/, or shows their arguments and results. It can
 * also start the program without probes. */
#include "pin.H"

static KNOB<string> output(KNOB_MODE_WRITEONCE, "pintool", "o", "pin.out", "the file to write");
static KNOB<string> action(KNOB_MODE_WRITEONCE, "pintool", "do", "", "what to do");

static ofstream out;

typedef long Sum8(long, long, long, long, long, long, long, long);
typedef long Difference(long, long);
typedef double Scale(int, double, float);
typedef double Halve(double);

static Sum8 *sum8;
static Difference *difference[2];
static Halve *halve, *cosine;
static long (*twice)(long);
static int (*may_throw)(int);
static void *(*open_library)(const char *, int);

template <typename Function>
static VOID Replace(IMG image, const char *name, Function *&original, Function *replacement)
{
    RTN routine = RTN_FindByName(image, name);
    if (RTN_Valid(routine) && RTN_IsSafeForProbedReplacement(routine))
        original = (Function *)RTN_ReplaceProbed(routine, (AFUNPTR)replacement);
}

static long Sum8Plus(long a, long b, long c, long d, long e, long f, long g, long h)
{
    close(-1); /* which sets the tool's errno */
    return sum8(a, b, c, d, e, f, g, h) + 100 * h;
}

static long TwicePlus(long value)
{
    out << "twice " << 0.5 * static_cast<double>(value) << '\n';
    return twice(value) + 1000;
}

struct Unwound {
    ~Unwound()
    {
        out << "left\n";
    }
};

static int MayThrow(int value)
{
    try {
        throw std::out_of_range("the tool's own");
    } catch (const std::logic_error &) {
        out << "caught ";
    }
    Unwound guard;
    return may_throw(value);
}

static VOID ReplaceAll(IMG image)
{
    Replace(image, "sum8", sum8, Sum8Plus);
    Replace(
        image, "difference", difference[0],
        +[](long a, long b) { return difference[0](a, b) + 1; });
    Replace(
        image, "difference", difference[1],
        +[](long a, long b) { return difference[1](a, b) * 10; });
    Replace(
        image, "halve", halve, +[](double value) { return halve(value) + 1; });
    Replace(
        image, "cos", cosine, +[](double value) { return cosine(value) + 1; });
    Replace(image, "twice", twice, TwicePlus);
    Replace(image, "may_throw", may_throw, MayThrow);
    Replace(
        image, "dlopen", open_library, +[](const char *path, int flags) {
            void *library = open_library(path, flags);
            out << "opened " << path << '\n';
            return library;
        });
}

static long Swapped(long second, Difference *original, long first, UINT32 more, ADDRINT caller)
{
    out << "from " << RTN_FindNameByAddress(caller) << '\n';
    return original(second, first) + more;
}

static long Last(long h, long g, long f, long e, long d, long c, long b, long a, Sum8 *original)
{
    return original(a, b, c, d, e, f, g, 0) * h;
}

static double Rescaled(float more, Scale *original, double value, int times)
{
    return original(times + 1, value, 2 * more);
}

static PROTO ScalePrototype()
{
    return PROTO_Allocate(PIN_PARG(double), CALLINGSTD_DEFAULT, "scale", PIN_PARG(int),
                          PIN_PARG(double), PIN_PARG(float), PIN_PARG_END());
}

#define ARGUMENT(index) IARG_FUNCARG_ENTRYPOINT_VALUE, index

static VOID SignAll(IMG image)
{
    RTN_ReplaceSignatureProbed(RTN_FindByName(image, "difference"), (AFUNPTR)Swapped, ARGUMENT(1),
                               IARG_ORIG_FUNCPTR, ARGUMENT(0), IARG_UINT32, 100, IARG_RETURN_IP,
                               IARG_END);
    RTN_ReplaceSignatureProbedEx(RTN_FindByName(image, "sum8"), PROBE_MODE_DEFAULT, (AFUNPTR)Last,
                                 ARGUMENT(7), ARGUMENT(6), ARGUMENT(5), ARGUMENT(4), ARGUMENT(3),
                                 ARGUMENT(2), ARGUMENT(1), ARGUMENT(0), IARG_ORIG_FUNCPTR,
                                 IARG_END);
    RTN_ReplaceSignatureProbed(RTN_FindByName(image, "scale"), (AFUNPTR)Rescaled, IARG_PROTOTYPE,
                               ScalePrototype(), ARGUMENT(2), IARG_ORIG_FUNCPTR, ARGUMENT(1),
                               ARGUMENT(0), IARG_END);
    RTN_ReplaceSignatureProbed(
        RTN_FindByName(image, "untouched"), (AFUNPTR) + [](int value) { return -value; },
        ARGUMENT(0), IARG_END);
}

static VOID Show(const char *name, long first, long second)
{
    out << name << ' ' << first << ' ' << second << '\n';
}

static VOID ShowReals(double value, float more, double result)
{
    out << "scale " << value << ' ' << more << ' ' << result << '\n';
}

static VOID ShowContext(const CONTEXT *context, ADDRINT address, ADDRINT stack, ADDRINT caller)
{
    PIN_REGISTER vector;
    PIN_GetContextRegval(context, REG_XMM0, vector.byte);
    ADDRINT top = 0;
    out << "halve " << vector.dbl[0] << ' ' << (PIN_GetContextReg(context, REG_INST_PTR) == address)
        << (PIN_GetContextReg(context, REG_STACK_PTR) == stack)
        << (PIN_SafeCopy(&top, (VOID *)stack, sizeof top) == sizeof top && top == caller)
        << PIN_CheckReadAccess((VOID *)8) << '\n';
}

static VOID WatchAll(IMG image)
{
    RTN sum = RTN_FindByName(image, "sum8");
    RTN_InsertCallProbed(sum, IPOINT_AFTER, (AFUNPTR)Show, IARG_PTR, "after", ARGUMENT(2),
                         IARG_FUNCRET_EXITPOINT_VALUE, IARG_END);
    RTN_InsertCallProbed(sum, IPOINT_BEFORE, (AFUNPTR)Show, IARG_PTR, "second", ARGUMENT(7),
                         ARGUMENT(0), IARG_END);
    RTN_InsertCallProbed(sum, IPOINT_BEFORE, (AFUNPTR)Show, IARG_CALL_ORDER, CALL_ORDER_FIRST,
                         IARG_PTR, "first", ARGUMENT(5), ARGUMENT(6), IARG_END);
    RTN_InsertCallProbed(RTN_FindByName(image, "difference"), IPOINT_BEFORE, (AFUNPTR)Show,
                         IARG_PTR, "registers", IARG_REG_VALUE, REG_RDI, IARG_REG_VALUE, REG_ESI,
                         IARG_END);
    RTN_InsertCallProbed(RTN_FindByName(image, "scale"), IPOINT_AFTER, (AFUNPTR)ShowReals,
                         IARG_PROTOTYPE, ScalePrototype(), ARGUMENT(1), ARGUMENT(2),
                         IARG_FUNCRET_EXITPOINT_VALUE, IARG_END);
    RTN_InsertCallProbed(RTN_FindByName(image, "halve"), IPOINT_BEFORE, (AFUNPTR)ShowContext,
                         IARG_CONTEXT, IARG_INST_PTR, IARG_REG_VALUE, REG_STACK_PTR, IARG_RETURN_IP,
                         IARG_END);
    RTN_InsertCallProbed(RTN_FindByName(image, "sum_of"), IPOINT_AFTER, (AFUNPTR)Show, IARG_PTR,
                         "variadic", ARGUMENT(9), IARG_FUNCRET_EXITPOINT_VALUE, IARG_END);
}

static long CallAgain(const CONTEXT *context, AFUNPTR original, long first)
{
    long result = 0;
    PIN_CallApplicationFunction(context, PIN_ThreadId(), CALLINGSTD_DEFAULT, original, nullptr,
                                PIN_PARG(long), &result, PIN_PARG(long), first, PIN_PARG(long), 1L,
                                PIN_PARG_END());
    return result;
}

static VOID ChangeAll(IMG image)
{
    auto add = (AFUNPTR) + [](ADDRINT *value) { *value += 1000; };
    RTN_InsertCallProbed(RTN_FindByName(image, "sum8"), IPOINT_BEFORE, add,
                         IARG_FUNCARG_ENTRYPOINT_REFERENCE, 7, IARG_END);
    RTN_InsertCallProbed(RTN_FindByName(image, "sum_of"), IPOINT_AFTER, add,
                         IARG_FUNCRET_EXITPOINT_REFERENCE, IARG_END);
    RTN_InsertCallProbed(RTN_FindByName(image, "untouched"), IPOINT_BEFORE, add, IARG_REG_REFERENCE,
                         REG_RDI, IARG_END);
    RTN_InsertCallProbed(
        RTN_FindByName(image, "scale"), IPOINT_BEFORE,
        (AFUNPTR) + [](double *value) { *value = 10; }, IARG_PROTOTYPE, ScalePrototype(),
        IARG_FUNCARG_ENTRYPOINT_REFERENCE, 1, IARG_END);
    RTN_ReplaceSignatureProbed(RTN_FindByName(image, "difference"), (AFUNPTR)CallAgain,
                               IARG_CONTEXT, IARG_ORIG_FUNCPTR, ARGUMENT(0), IARG_END);
}

static VOID Load(IMG image, VOID *)
{
    if (action.Value() == "replace")
        ReplaceAll(image);
    if (action.Value() == "sign" && IMG_IsMainExecutable(image))
        SignAll(image);
    if (action.Value() == "watch" && IMG_IsMainExecutable(image))
        WatchAll(image);
    if (action.Value() == "change" && IMG_IsMainExecutable(image))
        ChangeAll(image);
}

int main(int argc, char *argv[])
{
    PIN_InitSymbols();
    if (PIN_Init(argc, argv))
        return 1;
    out.open(output.Value());
    IMG_AddInstrumentFunction(Load, nullptr);
    if (action.Value() == "translate" || (action.Value().empty() && !PIN_IsProbeMode())) {
        out << "translated\n";
        PIN_StartProgram();
    }
    PIN_StartProgramProbed();
}
