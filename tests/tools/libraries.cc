// A routine that uses the heap, stdio, floating point, thread-local data and exceptions, before
// every instruction that reads a vector register. The program's own state must not suffer.
#include <cmath>
#include <stdexcept>
#include <string>
#include <superdbi.h>

namespace
{

struct counts {
    uint64_t expected, done;
};

thread_local uint64_t calls_in_slice;

void work_hard(uint64_t pc)
{
    try {
        char text[64];
        snprintf(text, sizeof text, "%.3Lf", std::sqrt(2.0L) * 3 / 7);
        throw std::runtime_error(std::string(100, 'x') + text + std::to_string(pc));
    } catch (const std::exception &error) {
        calls_in_slice += std::string(error.what()).substr(100, 5) == "0.606";
    }
}

void instrument_insn(sdbi_insn *insn)
{
    if (sdbi_insn_reads(insn) >> SDBI_VECTOR0 == 0)
        return;
    sdbi_count(sdbi_before(insn), &static_cast<counts *>(sdbi_state())->expected, 1);
    SDBI_CALL(sdbi_before(insn), work_hard, sdbi_register(SDBI_RIP));
}

void slice_begin(void * /*state*/)
{
    calls_in_slice = 0;
}

void slice_end(void *state)
{
    static_cast<counts *>(state)->done = calls_in_slice;
}

void reduce(void *total, const void *slice)
{
    static_cast<counts *>(total)->expected += static_cast<const counts *>(slice)->expected;
    static_cast<counts *>(total)->done += static_cast<const counts *>(slice)->done;
}

void report(const void *total, sdbi_report *out)
{
    sdbi_report_count(out, "expected", static_cast<const counts *>(total)->expected);
    sdbi_report_count(out, "done", static_cast<const counts *>(total)->done);
}

} // namespace

SDBI_TOOL(.name = "libraries", .state_size = sizeof(counts), .instrument_insn = instrument_insn,
          .slice_begin = slice_begin, .slice_end = slice_end, .reduce = reduce, .report = report);
