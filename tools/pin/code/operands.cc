/* An instruction's operands: all of them, its registers, and those in memory. */
#include "tools/pin/code/instructions.h"
#include "tools/pin/code/registers.h"

#include <algorithm>
#include <cinttypes>

namespace superdbi_pin
{

struct Lists {
    std::vector<REG> reads, writes;
    std::vector<UINT32> memory; /* numbers of operands */
};

static void add_register(std::vector<REG> &list, const char *name)
{
    REG reg = find_register(name);
    if (REG_valid(reg) && std::find(list.begin(), list.end(), reg) == list.end())
        list.push_back(reg);
}

static void add_operand(Lists &lists, const sdbi_operand &operand, UINT32 number)
{
    if (operand.reads)
        add_register(lists.reads, operand.reg);
    if (operand.writes)
        add_register(lists.writes, operand.reg);
    add_register(lists.reads, operand.base);
    add_register(lists.reads, operand.index);
    if (REG_is_gs_or_fs(find_register(operand.segment)))
        add_register(lists.reads, operand.segment);
    if (operand.kind == SDBI_OPERAND_MEMORY)
        lists.memory.push_back(number);
}

/* They last until another instruction is asked about. */
static const Lists &lists_of(INS ins)
{
    static uint64_t serial;
    static auto &lists = *new Lists;
    const sdbi_encoding &encoding = encoding_of(ins);
    if (std::exchange(serial, ins->serial) == ins->serial)
        return lists;
    lists.reads.clear();
    lists.writes.clear();
    lists.memory.clear();
    for (UINT32 i = 0; i < encoding.operand_count && !INS_IsNop(ins); i++) {
        add_operand(lists, encoding.operands[i], i);
        if (INS_IsStringop(ins)) /* it moves its pointers */
            add_register(lists.writes, encoding.operands[i].base);
    }
    return lists;
}

[[noreturn]] static void refuse_number(INS ins, const char *what, UINT32 number)
{
    sdbi_refuse("the tool asks for %s %u of '%s' at %#" PRIx64 ", which has none such", what,
                number, INS_Disassemble(ins).c_str(), ins->address);
}

/* Pin's release build answers for an operand that is not there, and tools count on it. */
static const sdbi_operand &no_operand(INS ins, const char *what, UINT32 number)
{
    static sdbi_operand none;
    if (sdbi_is_careful())
        refuse_number(ins, what, number);
    none.memory = -1;
    return none;
}

static const sdbi_operand &operand_of(INS ins, UINT32 operand)
{
    return operand < INS_OperandCount(ins) ? encoding_of(ins).operands[operand]
                                           : no_operand(ins, "operand", operand);
}

/* Tools ask what kind an operand is without asking how many there are. */
static bool is_of_kind(INS ins, UINT32 operand, sdbi_operand_kind kind)
{
    return operand < INS_OperandCount(ins) && operand_of(ins, operand).kind == kind;
}

const sdbi_operand &memory_operand(INS ins, UINT32 memory)
{
    return operand_of(ins, INS_MemoryOperandIndexToOperandIndex(ins, memory));
}

static const sdbi_operand &queried_memory(INS ins, UINT32 memory)
{
    return memory < INS_MemoryOperandCount(ins) ? memory_operand(ins, memory)
                                                : no_operand(ins, "memory operand", memory);
}

template <typename Test> static int find_memory(INS ins, Test test)
{
    for (UINT32 i = 0; i < INS_MemoryOperandCount(ins); i++) {
        if (test(memory_operand(ins, i)))
            return static_cast<int>(i);
    }
    return -1;
}

int find_read(INS ins, unsigned earlier_reads)
{
    return find_memory(ins, [&earlier_reads](const sdbi_operand &operand) {
        return operand.reads && earlier_reads-- == 0;
    });
}

int find_write(INS ins)
{
    return find_memory(ins, [](const sdbi_operand &operand) { return operand.writes; });
}

const sdbi_operand *find_explicit_memory(INS ins)
{
    for (UINT32 i = 0; i < INS_OperandCount(ins); i++) {
        const sdbi_operand &operand = operand_of(ins, i);
        if (operand.scale != 0 && !operand.is_implied)
            return &operand;
    }
    return nullptr;
}

static const sdbi_operand &main_memory(INS ins)
{
    static const sdbi_operand none = {};
    const sdbi_operand *named = find_explicit_memory(ins);
    return named != nullptr                  ? *named
           : INS_MemoryOperandCount(ins) > 0 ? memory_operand(ins, 0)
                                             : none;
}

static bool accesses_by(INS ins, bool writes, REG base, REG other_base)
{
    return find_memory(ins, [=](const sdbi_operand &operand) {
               REG full = REG_FullRegName(find_register(operand.base));
               return (writes ? operand.writes : operand.reads) &&
                      (full == base || full == other_base);
           }) >= 0;
}

static bool contains(const std::vector<REG> &list, REG reg, bool by_full_name)
{
    return std::any_of(list.begin(), list.end(), [=](REG each) {
        return by_full_name ? REG_FullRegName(each) == REG_FullRegName(reg) : each == reg;
    });
}

static REG pick(const std::vector<REG> &list, UINT32 index)
{
    return index < list.size() ? list[index] : REG_INVALID_;
}

} // namespace superdbi_pin

namespace LEVEL_BASE
{

using namespace superdbi_pin;

/* clang-format off */
UINT32 INS_OperandCount(INS ins) { return static_cast<UINT32>(encoding_of(ins).operand_count); }

BOOL INS_OperandIsReg(INS ins, UINT32 operand)              { return is_of_kind(ins, operand, SDBI_OPERAND_REGISTER); }
BOOL INS_OperandIsMemory(INS ins, UINT32 operand)           { return is_of_kind(ins, operand, SDBI_OPERAND_MEMORY); }
BOOL INS_OperandIsAddressGenerator(INS ins, UINT32 operand) { return is_of_kind(ins, operand, SDBI_OPERAND_ADDRESS); }
BOOL INS_OperandIsImmediate(INS ins, UINT32 operand)        { return is_of_kind(ins, operand, SDBI_OPERAND_IMMEDIATE); }
BOOL INS_OperandIsBranchDisplacement(INS ins, UINT32 operand) { return is_of_kind(ins, operand, SDBI_OPERAND_RELATIVE); }
BOOL INS_OperandIsSegmentReg(INS ins, UINT32 operand)       { return REG_is_seg(INS_OperandReg(ins, operand)); }
BOOL INS_OperandIsImplicit(INS ins, UINT32 operand)         { return operand_of(ins, operand).is_implied; }
BOOL INS_OperandRead(INS ins, UINT32 operand)               { return operand_of(ins, operand).reads; }
BOOL INS_OperandWritten(INS ins, UINT32 operand)            { return operand_of(ins, operand).writes; }
REG INS_OperandReg(INS ins, UINT32 operand)                 { return find_register(operand_of(ins, operand).reg); }
UINT64 INS_OperandImmediate(INS ins, UINT32 operand)        { return operand_of(ins, operand).number; }
UINT32 INS_OperandWidth(INS ins, UINT32 operand)            { return operand_of(ins, operand).bits; }
UINT32 INS_OperandSize(INS ins, UINT32 operand)             { return INS_OperandWidth(ins, operand) / 8; }
REG INS_OperandMemoryBaseReg(INS ins, UINT32 operand)       { return find_register(operand_of(ins, operand).base); }
REG INS_OperandMemoryIndexReg(INS ins, UINT32 operand)      { return find_register(operand_of(ins, operand).index); }
UINT32 INS_OperandMemoryScale(INS ins, UINT32 operand)      { return operand_of(ins, operand).scale; }
ADDRDELTA INS_OperandMemoryDisplacement(INS ins, UINT32 operand) { return operand_of(ins, operand).number; }

UINT32 INS_MaxNumRRegs(INS ins)             { return static_cast<UINT32>(lists_of(ins).reads.size()); }
UINT32 INS_MaxNumWRegs(INS ins)             { return static_cast<UINT32>(lists_of(ins).writes.size()); }
REG INS_RegR(INS ins, UINT32 index)         { return pick(lists_of(ins).reads, index); }
REG INS_RegW(INS ins, UINT32 index)         { return pick(lists_of(ins).writes, index); }
BOOL INS_RegRContain(INS ins, REG reg)      { return contains(lists_of(ins).reads, reg, false); }
BOOL INS_RegWContain(INS ins, REG reg)      { return contains(lists_of(ins).writes, reg, false); }
BOOL INS_FullRegRContain(INS ins, REG reg)  { return contains(lists_of(ins).reads, reg, true); }
BOOL INS_FullRegWContain(INS ins, REG reg)  { return contains(lists_of(ins).writes, reg, true); }
REG INS_MaskRegister(INS ins)               { return find_register(encoding_of(ins).mask); }

UINT32 INS_MemoryOperandCount(INS ins)      { return static_cast<UINT32>(lists_of(ins).memory.size()); }
BOOL INS_MemoryOperandIsRead(INS ins, UINT32 memory)    { return queried_memory(ins, memory).reads; }
BOOL INS_MemoryOperandIsWritten(INS ins, UINT32 memory) { return queried_memory(ins, memory).writes; }
BOOL INS_IsMemoryRead(INS ins)              { return find_read(ins, 0) >= 0; }
BOOL INS_HasMemoryRead2(INS ins)            { return find_read(ins, 1) >= 0; }
BOOL INS_IsMemoryWrite(INS ins)             { return find_write(ins) >= 0; }
USIZE INS_MemoryReadSize(INS ins)           { return INS_MemoryOperandSize(ins, find_read(ins, 0)); }
USIZE INS_MemoryWriteSize(INS ins)          { return INS_MemoryOperandSize(ins, find_write(ins)); }
BOOL INS_IsStackRead(INS ins)               { return accesses_by(ins, false, REG_RSP, REG_RBP); }
BOOL INS_IsStackWrite(INS ins)              { return accesses_by(ins, true, REG_RSP, REG_RBP); }
BOOL INS_IsIpRelRead(INS ins)               { return accesses_by(ins, false, REG_RIP, REG_RIP); }
BOOL INS_IsIpRelWrite(INS ins)              { return accesses_by(ins, true, REG_RIP, REG_RIP); }
BOOL INS_HasMemoryVector(INS ins)           { return REG_is_xmm_ymm_zmm(INS_MemoryIndexReg(ins)); }
BOOL INS_HasScatteredMemoryAccess(INS ins)  { return INS_HasMemoryVector(ins); }
BOOL INS_hasKnownMemorySize(INS ins)        { return !INS_HasMemoryVector(ins); }
BOOL INS_HasExplicitMemoryReference(INS ins) { return find_explicit_memory(ins) != nullptr; }
REG INS_MemoryBaseReg(INS ins)              { return find_register(main_memory(ins).base); }
REG INS_MemoryIndexReg(INS ins)             { return find_register(main_memory(ins).index); }
UINT32 INS_MemoryScale(INS ins)             { return std::max(main_memory(ins).scale, 1U); }
ADDRDELTA INS_MemoryDisplacement(INS ins)   { return main_memory(ins).number; }
UINT32 INS_EffectiveAddressWidth(INS ins)   { return encoding_of(ins).address_bits; }
/* clang-format on */

BOOL INS_OperandIsFixedMemop(INS ins, UINT32 operand)
{
    return INS_OperandIsMemory(ins, operand) && INS_OperandIsImplicit(ins, operand);
}

BOOL INS_OperandReadOnly(INS ins, UINT32 operand)
{
    return INS_OperandRead(ins, operand) && !INS_OperandWritten(ins, operand);
}

BOOL INS_OperandWrittenOnly(INS ins, UINT32 operand)
{
    return !INS_OperandRead(ins, operand) && INS_OperandWritten(ins, operand);
}

BOOL INS_OperandReadAndWritten(INS ins, UINT32 operand)
{
    return INS_OperandRead(ins, operand) && INS_OperandWritten(ins, operand);
}

UINT32 INS_OperandElementCount(INS ins, UINT32 operand)
{
    return std::max(operand_of(ins, operand).elements, 1U);
}

USIZE INS_OperandElementSize(INS ins, UINT32 operand)
{
    return INS_OperandSize(ins, operand) / INS_OperandElementCount(ins, operand);
}

REG INS_OperandMemorySegmentReg(INS ins, UINT32 operand)
{
    REG segment = find_register(operand_of(ins, operand).segment);
    return REG_is_gs_or_fs(segment) ? segment : REG_INVALID_;
}

UINT32 INS_MemoryOperandIndexToOperandIndex(INS ins, UINT32 memory)
{
    if (memory >= INS_MemoryOperandCount(ins))
        refuse_number(ins, "memory operand", memory);
    return lists_of(ins).memory[memory];
}

/* The engine knows better, but gives a masked operand's size by the element. */
USIZE INS_MemoryOperandSize(INS ins, UINT32 memory)
{
    const sdbi_operand &operand = queried_memory(ins, memory);
    sdbi_memory access =
        operand.memory >= 0 ? sdbi_insn_memory(decode(ins), operand.memory) : sdbi_memory{};
    return access.size != 0 && !access.by_element ? access.size : operand.bits / 8;
}

UINT32 INS_MemoryOperandElementCount(INS ins, UINT32 memory)
{
    return INS_OperandElementCount(ins, INS_MemoryOperandIndexToOperandIndex(ins, memory));
}

USIZE INS_MemoryOperandElementSize(INS ins, UINT32 memory)
{
    return INS_OperandElementSize(ins, INS_MemoryOperandIndexToOperandIndex(ins, memory));
}

BOOL INS_IsStandardMemop(INS ins)
{
    const sdbi_insn *decoded = decode(ins);
    bool has_varying_size =
        sdbi_insn_memory_count(decoded) > 0 && sdbi_insn_memory(decoded, 0).size == 0;
    return !has_varying_size && !INS_HasMemoryVector(ins);
}

} // namespace LEVEL_BASE
