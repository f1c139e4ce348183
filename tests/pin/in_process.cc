/* Takes the program's process for its own: names the files that it reads, and asks whether the
 * pages that it has written are present. */
#include "pin.H"

#include <fcntl.h>
#include <sys/syscall.h>

KNOB<string> KnobOutput(KNOB_MODE_WRITEONCE, "pintool", "o", "in_process.out", "the output");

static ofstream out;
static int pagemap;

static VOID Enter(THREADID, CONTEXT *context, SYSCALL_STANDARD standard, VOID *)
{
    const ADDRINT number = PIN_GetSyscallNumber(context, standard);
    char path[PATH_MAX] = {};
    const string link = "/proc/self/fd/" + decstr(PIN_GetSyscallArgument(context, standard, 0));
    if (number == SYS_read && readlink(link.c_str(), path, sizeof path - 1) > 0)
        out << "read " << path << "\n";
    UINT64 entry = 0;
    const ADDRINT page = PIN_GetSyscallArgument(context, standard, 1) / 4096;
    if (number == SYS_write && pread(pagemap, &entry, 8, static_cast<off_t>(page * 8)) == 8)
        out << "present " << (entry >> 63) << "\n";
}

static VOID Fini(INT32, VOID *)
{
    string name;
    ifstream("/proc/self/comm") >> name;
    out << "name " << name << "\n";
}

int main(int argc, char **argv)
{
    if (PIN_Init(argc, argv))
        return 1;
    out.open(KnobOutput.Value());
    pagemap = open("/proc/self/pagemap", O_RDONLY);
    PIN_AddSyscallEntryFunction(Enter, nullptr);
    PIN_AddFiniFunction(Fini, nullptr);
    PIN_StartProgram();
}
