/* XED's names for what an instruction is, and its prefixes and predicate. */
#include "tools/pin/code/instructions.h"
#include "tools/pin/code/registers.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#define NAME(name) #name,

namespace superdbi_pin
{

static const char *const iclass_names[] = {"INVALID", SUPERDBI_PIN_ICLASSES(NAME) "LAST"};
static const char *const category_names[] = {"INVALID", SUPERDBI_PIN_CATEGORIES(NAME) "LAST"};
static const char *const extension_names[] = {"INVALID", SUPERDBI_PIN_EXTENSIONS(NAME) "LAST"};

template <size_t count> static const char *name_of(const char *const (&names)[count], UINT32 number)
{
    return names[std::min<size_t>(number, count - 1)];
}

/* Those between the first and the last are sorted. */
template <size_t count> static int search(const char *const (&names)[count], std::string name)
{
    std::transform(name.begin(), name.end(), name.begin(), toupper);
    auto found = std::lower_bound(names + 1, names + count - 1, name);
    return *found == name ? static_cast<int>(found - names) : 0;
}

/* The engine's names never move, so each is searched for once. */
template <size_t count> static int look_up(const char *const (&names)[count], const char *name)
{
    static auto &known = *new std::unordered_map<const char *, int>;
    auto [place, is_new] = known.try_emplace(name);
    if (is_new)
        place->second = search(names, name);
    return place->second;
}

static bool has_prefix(INS ins, uint8_t prefix)
{
    bool is_anywhere = memchr(ins->bytes, prefix, INS_Size(ins)) != nullptr;
    return is_anywhere && memchr(ins->bytes, prefix, encoding_of(ins).prefix_count) != nullptr;
}

static OPCODE tell_moves_apart(INS ins)
{
    bool may_be_special = memchr(ins->bytes, 0x0f, ins->size) != nullptr;
    for (UINT32 i = 0; may_be_special && i < 2; i++) {
        const char *name = encoding_of(ins).operands[i].reg;
        if (name != nullptr && name[1] == 'r' && (name[0] == 'c' || name[0] == 'd'))
            return name[0] == 'c' ? XED_ICLASS_MOV_CR : XED_ICLASS_MOV_DR;
    }
    return XED_ICLASS_MOV;
}

int find_condition(INS ins)
{
    INT32 category = INS_Category(ins);
    if (category != XED_CATEGORY_CMOV && category != XED_CATEGORY_FCMOV)
        return -1;
    const uint8_t *opcode = ins->bytes + encoding_of(ins).prefix_count;
    static const int of_x87[] = {0x2, 0x4, 0x6, 0xa}; /* below, equal, below or equal, unordered */
    return category == XED_CATEGORY_CMOV ? opcode[1] & 0xf
                                         : of_x87[opcode[1] >> 3 & 3] | (opcode[0] & 1);
}

} // namespace superdbi_pin

const char *xed_iclass_enum_t2str(xed_iclass_enum_t iclass)
{
    return superdbi_pin::name_of(superdbi_pin::iclass_names, iclass);
}

const char *xed_category_enum_t2str(xed_category_enum_t category)
{
    return superdbi_pin::name_of(superdbi_pin::category_names, category);
}

const char *xed_extension_enum_t2str(xed_extension_enum_t extension)
{
    return superdbi_pin::name_of(superdbi_pin::extension_names, extension);
}

xed_iclass_enum_t str2xed_iclass_enum_t(const char *name)
{
    return static_cast<xed_iclass_enum_t>(superdbi_pin::search(superdbi_pin::iclass_names, name));
}

xed_category_enum_t str2xed_category_enum_t(const char *name)
{
    return static_cast<xed_category_enum_t>(
        superdbi_pin::search(superdbi_pin::category_names, name));
}

xed_extension_enum_t str2xed_extension_enum_t(const char *name)
{
    return static_cast<xed_extension_enum_t>(
        superdbi_pin::search(superdbi_pin::extension_names, name));
}

namespace LEVEL_BASE
{

using namespace superdbi_pin;

/* A string instruction has one opcode with `rep` and without, as in Pin. */
OPCODE INS_Opcode(INS ins)
{
    const char *mnemonic = sdbi_insn_mnemonic(decode(ins));
    auto opcode = static_cast<OPCODE>(look_up(iclass_names, mnemonic));
    bool is_far =
        (opcode == XED_ICLASS_INVALID || opcode == XED_ICLASS_JMP) && encoding_of(ins).is_far;
    if (opcode == XED_ICLASS_INVALID && strcmp(mnemonic, "call") == 0)
        return is_far ? XED_ICLASS_CALL_FAR : XED_ICLASS_CALL_NEAR;
    if (opcode == XED_ICLASS_INVALID && strcmp(mnemonic, "ret") == 0)
        return is_far ? XED_ICLASS_RET_FAR : XED_ICLASS_RET_NEAR;
    if (opcode == XED_ICLASS_JMP && is_far)
        return XED_ICLASS_JMP_FAR;
    if (opcode == XED_ICLASS_MOV)
        return tell_moves_apart(ins);
    if ((opcode == XED_ICLASS_MOVSD || opcode == XED_ICLASS_CMPSD) && !INS_IsStringop(ins))
        return opcode == XED_ICLASS_MOVSD ? XED_ICLASS_MOVSD_XMM : XED_ICLASS_CMPSD_XMM;
    if (opcode != XED_ICLASS_XCHG && INS_LockPrefix(ins))
        return static_cast<OPCODE>(search(iclass_names, mnemonic + std::string("_lock")));
    return opcode;
}

INT32 INS_Category(INS ins)
{
    return look_up(category_names, sdbi_insn_category(decode(ins)));
}

INT32 INS_Extension(INS ins)
{
    return look_up(extension_names, sdbi_insn_extension(decode(ins)));
}

/* clang-format off */
std::string INS_Mnemonic(INS ins)                   { return OPCODE_StringShort(INS_Opcode(ins)); }
std::string OPCODE_StringShort(UINT32 opcode)       { return name_of(iclass_names, opcode); }
std::string CATEGORY_StringShort(UINT32 category)   { return name_of(category_names, category); }
std::string EXTENSION_StringShort(UINT32 extension) { return name_of(extension_names, extension); }

BOOL INS_IsMov(INS ins)         { return INS_Opcode(ins) == XED_ICLASS_MOV; }
BOOL INS_IsLea(INS ins)         { return INS_Opcode(ins) == XED_ICLASS_LEA; }
BOOL INS_IsSub(INS ins)         { return INS_Opcode(ins) == XED_ICLASS_SUB; }
BOOL INS_IsXchg(INS ins)        { return INS_Opcode(ins) == XED_ICLASS_XCHG; }
BOOL INS_IsNop(INS ins)         { return INS_Opcode(ins) == XED_ICLASS_NOP; }
BOOL INS_IsXbegin(INS ins)      { return INS_Opcode(ins) == XED_ICLASS_XBEGIN; }
BOOL INS_IsXend(INS ins)        { return INS_Opcode(ins) == XED_ICLASS_XEND; }
BOOL INS_IsStringop(INS ins)    { return INS_Category(ins) == XED_CATEGORY_STRINGOP; }
BOOL INS_IsInterrupt(INS ins)   { return INS_Category(ins) == XED_CATEGORY_INTERRUPT; }
BOOL INS_IsVscatter(INS ins)    { return INS_Category(ins) == XED_CATEGORY_SCATTER; }

BOOL INS_HasRealRep(INS ins)            { return sdbi_insn_repeat_mask(decode(ins)) != 0; }
BOOL INS_Stutters(INS ins)              { return INS_HasRealRep(ins); }
BOOL INS_IsPredicated(INS ins)          { return INS_GetPredicate(ins) != PREDICATE_ALWAYS_TRUE; }
BOOL INS_RepPrefix(INS ins)             { return has_prefix(ins, 0xf3); }
BOOL INS_RepnePrefix(INS ins)           { return has_prefix(ins, 0xf2); }
BOOL INS_LockPrefix(INS ins)            { return has_prefix(ins, 0xf0); }
BOOL INS_OperandSizePrefix(INS ins)     { return has_prefix(ins, 0x66); }
BOOL INS_AddressSizePrefix(INS ins)     { return has_prefix(ins, 0x67); }
BOOL INS_SegmentPrefix(INS ins)         { return REG_valid(INS_SegmentRegPrefix(ins)); }
/* clang-format on */

BOOL INS_IsHalt(INS ins)
{
    return INS_Opcode(ins) == XED_ICLASS_HLT || INS_Opcode(ins) == XED_ICLASS_UD2;
}

BOOL INS_IsRDTSC(INS ins)
{
    return INS_Opcode(ins) == XED_ICLASS_RDTSC || INS_Opcode(ins) == XED_ICLASS_RDTSCP;
}

BOOL INS_IsPrefetch(INS ins)
{
    INT32 category = INS_Category(ins);
    return category == XED_CATEGORY_PREFETCH || category == XED_CATEGORY_PREFETCHWT1;
}

BOOL INS_IsCacheLineFlush(INS ins)
{
    OPCODE opcode = INS_Opcode(ins);
    return opcode == XED_ICLASS_CLFLUSH || opcode == XED_ICLASS_CLFLUSHOPT ||
           opcode == XED_ICLASS_CLWB;
}

BOOL INS_IsAtomicUpdate(INS ins)
{
    return INS_LockPrefix(ins) || (INS_IsXchg(ins) && INS_IsMemoryWrite(ins));
}

BOOL INS_IsMaskMov(INS ins)
{
    OPCODE opcode = INS_Opcode(ins);
    return opcode == XED_ICLASS_MASKMOVQ || opcode == XED_ICLASS_MASKMOVDQU ||
           opcode == XED_ICLASS_VMASKMOVDQU;
}

BOOL INS_IsVgather(INS ins)
{
    return INS_Category(ins) == XED_CATEGORY_GATHER || INS_Category(ins) == XED_CATEGORY_AVX2GATHER;
}

PREDICATE INS_GetPredicate(INS ins)
{
    static const PREDICATE by_condition[] = {PREDICATE_OVERFLOW,       PREDICATE_NOT_OVERFLOW,
                                             PREDICATE_BELOW,          PREDICATE_NOT_BELOW,
                                             PREDICATE_ZERO,           PREDICATE_NOT_ZERO,
                                             PREDICATE_BELOW_OR_EQUAL, PREDICATE_NOT_BELOW_OR_EQUAL,
                                             PREDICATE_SIGN,           PREDICATE_NOT_SIGN,
                                             PREDICATE_PARITY,         PREDICATE_NOT_PARITY,
                                             PREDICATE_LESS,           PREDICATE_NOT_LESS,
                                             PREDICATE_LESS_OR_EQUAL,  PREDICATE_NOT_LESS_OR_EQUAL};
    if (INS_HasRealRep(ins))
        return INS_RepCountRegister(ins) == REG_RCX ? PREDICATE_RCX_NON_ZERO
                                                    : PREDICATE_ECX_NON_ZERO;
    int condition = find_condition(ins);
    return condition >= 0 ? by_condition[condition] : PREDICATE_ALWAYS_TRUE;
}

REG INS_RepCountRegister(INS ins)
{
    uint64_t mask = sdbi_insn_repeat_mask(decode(ins));
    return mask == UINT64_MAX ? REG_RCX : mask != 0 ? REG_ECX : REG_INVALID_;
}

BOOL INS_BranchTakenPrefix(INS ins)
{
    return INS_Category(ins) == XED_CATEGORY_COND_BR && has_prefix(ins, 0x3e);
}

BOOL INS_BranchNotTakenPrefix(INS ins)
{
    return INS_Category(ins) == XED_CATEGORY_COND_BR && has_prefix(ins, 0x2e);
}

/* No other has an effect in 64-bit code. */
REG INS_SegmentRegPrefix(INS ins)
{
    return has_prefix(ins, 0x64) ? REG_SEG_FS : has_prefix(ins, 0x65) ? REG_SEG_GS : REG_INVALID_;
}

} // namespace LEVEL_BASE
