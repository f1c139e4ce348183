#include "master/debug/gdb/registers.h"

#include "master/debug/gdb/packets.h"

#include <sys/user.h>

/* The components of XSAVE's image. */
enum {
    LEGACY,
    YMM_HIGH = 2,
    MASKS = 5,
    ZMM_HIGH,
    ZMM_UPPER_16,
    PLAIN = VECTOR_COMPONENTS, /* none: it lies in struct plain_registers */
};

enum {
    FLAGS_ALWAYS_SET = 0x202,
    USER_CODE_SEGMENT = 0x33,
    USER_STACK_SEGMENT = 0x2b,
};

enum {
    TAG_VALID,
    TAG_ZERO,
    TAG_SPECIAL,
    TAG_EMPTY,
};

/* What is not in that image, or has another form there. */
struct plain_registers {
    struct registers general;
    uint32_t segments[6];
    uint32_t x87[8];
    int64_t call_number;
};

/* Registers that go by a list of names, or by a prefix, a number and a suffix. */
struct family {
    const char *feature; /* that starts here, or NULL */
    const char *names, *suffix;
    unsigned first, count; /* 0 with a list */
    const char *type;
    unsigned bytes, component, offset, stride;
};

#define AT(member) PLAIN, offsetof(struct plain_registers, member)
#define GPR(number) AT(general.gpr[number])
#define IN_LEGACY(member) LEGACY, offsetof(struct user_fpregs_struct, member)

/* In the order of the `g` packet. */
static const struct family families[] = {
    {"core", "rax", "", 0, 0, "int64", 8, GPR(RAX), 0},
    {NULL, "rbx", "", 0, 0, "int64", 8, GPR(RBX), 0},
    {NULL, "rcx rdx", "", 0, 0, "int64", 8, GPR(RCX), 8},
    {NULL, "rsi rdi", "", 0, 0, "int64", 8, GPR(RSI), 8},
    {NULL, "rbp", "", 0, 0, "data_ptr", 8, GPR(RBP), 0},
    {NULL, "rsp", "", 0, 0, "data_ptr", 8, GPR(RSP), 0},
    {NULL, "r", "", 8, 8, "int64", 8, GPR(R8), 8},
    {NULL, "rip", "", 0, 0, "code_ptr", 8, AT(general.pc), 0},
    {NULL, "eflags", "", 0, 0, "flags", 4, AT(general.flags), 0},
    {NULL, "cs ss ds es fs gs", "", 0, 0, "int32", 4, AT(segments), 4},
    {NULL, "st", "", 0, 8, "i387_ext", 10, IN_LEGACY(st_space), 16},
    {NULL, "fctrl fstat ftag fiseg fioff foseg fooff fop", "", 0, 0, "int32", 4, AT(x87), 4},
    {"sse", "xmm", "", 0, 16, "vec128", 16, IN_LEGACY(xmm_space), 16},
    {NULL, "mxcsr", "", 0, 0, "uint32", 4, IN_LEGACY(mxcsr), 0},
    {"linux", "orig_rax", "", 0, 0, "int64", 8, AT(call_number), 0},
    {"segments", "fs_base gs_base", "", 0, 0, "int64", 8, AT(general.fs_base), 8},
    {"avx", "ymm", "h", 0, 16, "uint128", 16, YMM_HIGH, 0, 16},
    {"avx512", "xmm", "", 16, 16, "vec128", 16, ZMM_UPPER_16, 0, 64},
    {NULL, "ymm", "h", 16, 16, "uint128", 16, ZMM_UPPER_16, 16, 64},
    {NULL, "k", "", 0, 8, "uint64", 8, MASKS, 0, 8},
    {NULL, "zmm", "h", 0, 16, "v2_uint128", 32, ZMM_HIGH, 0, 32},
    {NULL, "zmm", "h", 16, 16, "v2_uint128", 32, ZMM_UPPER_16, 32, 64},
};

static bool is_present(const struct family *family, const struct vector_layout *layout)
{
    return family->component == PLAIN || layout->enabled >> family->component & 1;
}

static char **list_names(const struct family *family)
{
    if (family->count == 0)
        return g_strsplit(family->names, " ", 0);
    char **names = g_new0(char *, family->count + 1);
    for (unsigned i = 0; i < family->count; i++)
        names[i] = g_strdup_printf("%s%u%s", family->names, family->first + i, family->suffix);
    return names;
}

/* Each feature must define its own. */
static void describe_types(GString *out)
{
    static const struct {
        const char *name, *element;
        unsigned count;
    } vectors[] = {{"float", "ieee_single", 4}, {"double", "ieee_double", 2},
                   {"int8", "int8", 16},        {"int16", "int16", 8},
                   {"int32", "int32", 4},       {"int64", "int64", 2}};
    static const char *const flags[] = {
        [0] = "CF", [2] = "PF",  [4] = "AF",  [6] = "ZF",  [7] = "SF", [8] = "TF",
        [9] = "IF", [10] = "DF", [11] = "OF", [18] = "AC", [21] = "ID"};
    g_autoptr(GString) fields = g_string_new("");
    for (size_t i = 0; i < G_N_ELEMENTS(vectors); i++) {
        g_autofree char *id = g_strdup_printf("v%u_%s", vectors[i].count, vectors[i].name);
        g_string_append_printf(out, "<vector id='%s' type='%s' count='%u'/>", id,
                               vectors[i].element, vectors[i].count);
        g_string_append_printf(fields, "<field name='%s' type='%s'/>", id, id);
    }
    g_string_append_printf(out,
                           "<union id='vec128'>%s<field name='uint128' type='uint128'/></union>"
                           "<vector id='v2_uint128' type='uint128' count='2'/>"
                           "<flags id='flags' size='4'>",
                           fields->str);
    for (size_t bit = 0; bit < G_N_ELEMENTS(flags); bit++) {
        if (flags[bit] != NULL)
            g_string_append_printf(out, "<field name='%s' start='%zu' end='%zu'/>", flags[bit], bit,
                                   bit);
    }
    g_string_append(out, "</flags>");
}

void registers_describe(GString *out, const struct vector_layout *layout)
{
    g_string_append(out,
                    "<target><architecture>i386:x86-64</architecture><osabi>GNU/Linux</osabi>");
    for (const struct family *family = families; family < families + COUNT_OF(families); family++) {
        if (!is_present(family, layout))
            continue;
        if (family->feature != NULL) {
            g_string_append_printf(out, "%s<feature name='org.gnu.gdb.i386.%s'>",
                                   family > families ? "</feature>" : "", family->feature);
            describe_types(out);
        }
        g_auto(GStrv) names = list_names(family);
        for (char **name = names; *name != NULL; name++)
            g_string_append_printf(out, "<reg name='%s' bitsize='%u' type='%s'/>", *name,
                                   family->bytes * 8, family->type);
    }
    g_string_append(out, "</feature></target>");
}

/* FXSAVE keeps one bit for each register, where gdb wants the two that say what it holds. */
static uint32_t expand_tags(const struct user_fpregs_struct *x87)
{
    uint32_t tags = 0;
    for (unsigned i = 0, top = x87->swd >> 11 & 7; i < 8; i++) {
        const unsigned *words = &x87->st_space[(size_t)((i - top) & 7) * 4];
        unsigned exponent = words[2] & 0x7fff;
        unsigned tag = !(x87->ftw >> i & 1)                                       ? TAG_EMPTY
                       : (exponent | words[0] | words[1]) == 0                    ? TAG_ZERO
                       : exponent == 0 || exponent == 0x7fff || !(words[1] >> 31) ? TAG_SPECIAL
                                                                                  : TAG_VALID;
        tags |= tag << 2 * i;
    }
    return tags;
}

static struct plain_registers make_plain(const struct state_record *state)
{
    struct user_fpregs_struct x87;
    memcpy(&x87, state->vectors.bytes, sizeof x87);
    /* Where the last x87 instruction lay would be in the code cache, and is left at 0. */
    struct plain_registers plain = {state->registers,
                                    {USER_CODE_SEGMENT, USER_STACK_SEGMENT},
                                    {x87.cwd, x87.swd, expand_tags(&x87)},
                                    -1};
    plain.general.flags = (plain.general.flags & FLAGS_PROGRAM) | FLAGS_ALWAYS_SET;
    return plain;
}

static void take_plain(struct state_record *state, const struct plain_registers *plain)
{
    struct user_fpregs_struct x87;
    memcpy(&x87, state->vectors.bytes, sizeof x87);
    x87.cwd = (uint16_t)plain->x87[0];
    x87.swd = (uint16_t)plain->x87[1];
    x87.ftw = 0;
    for (unsigned i = 0; i < 8; i++)
        x87.ftw |= (uint16_t)(((plain->x87[2] >> 2 * i & 3) != TAG_EMPTY) << i);
    memcpy(state->vectors.bytes, &x87, sizeof x87);
    const uint64_t kept = state->registers.flags & ~(uint64_t)FLAGS_PROGRAM;
    state->registers = plain->general;
    state->registers.flags = kept | (plain->general.flags & FLAGS_PROGRAM);
}

struct register_place {
    uint8_t *start;
    size_t bytes;
};

/* In the order of the `g` packet. */
static GArray *list_places(const struct vector_layout *layout, struct plain_registers *plain,
                           struct vector_state *vectors)
{
    GArray *places = g_array_new(FALSE, FALSE, sizeof(struct register_place));
    for (const struct family *family = families; family < families + COUNT_OF(families); family++) {
        if (!is_present(family, layout))
            continue;
        uint8_t *base = family->component == PLAIN ? (uint8_t *)plain
                        : family->component == LEGACY
                            ? vectors->bytes
                            : vectors->bytes + layout->offsets[family->component];
        g_auto(GStrv) names = list_names(family);
        for (size_t i = 0; names[i] != NULL; i++) {
            struct register_place place = {base + family->offset + i * family->stride,
                                           family->bytes};
            g_array_append_val(places, place);
        }
    }
    return places;
}

void registers_encode(GString *out, const struct vector_layout *layout,
                      const struct state_record *state)
{
    struct plain_registers plain = make_plain(state);
    struct vector_state vectors = state->vectors;
    g_autoptr(GArray) places = list_places(layout, &plain, &vectors);
    GARRAY_FOREACH (const struct register_place, place, places)
        packet_append_hex(out, place->start, place->bytes);
}

/* gdb sets orig_rax with the pc, so that the kernel restarts no call. That needs no doing here. */
bool registers_decode(struct state_record *state, const struct vector_layout *layout,
                      uint64_t number, const void *bytes, size_t size)
{
    const struct plain_registers before = make_plain(state);
    struct plain_registers plain = before;
    g_autoptr(GArray) places = list_places(layout, &plain, &state->vectors);
    size_t done = 0;
    for (size_t i = 0; i < places->len; i++) {
        const struct register_place place = g_array_index(places, struct register_place, i);
        if (number != ALL_REGISTERS && number != i)
            continue;
        if (size - done < place.bytes)
            return false;
        memcpy(place.start, (const uint8_t *)bytes + done, place.bytes);
        done += place.bytes;
    }
    take_plain(state, &plain);
    return done == size && done > 0 &&
           memcmp(plain.segments, before.segments, sizeof plain.segments) == 0;
}

int signal_for_gdb(int number)
{
    enum {
        GDB_SIG33 = 45,
        GDB_SIG32 = 77,
        GDB_SIG64,
        GDB_UNKNOWN = 143
    };
    static const uint8_t differing[] = {
        [SIGBUS] = 10,   [SIGUSR1] = 30, [SIGUSR2] = 31, [SIGSTKFLT] = GDB_UNKNOWN,
        [SIGCHLD] = 20,  [SIGCONT] = 19, [SIGSTOP] = 17, [SIGTSTP] = 18,
        [SIGURG] = 16,   [SIGIO] = 23,   [SIGPWR] = 32,  [SIGSYS] = 12,
        [32] = GDB_SIG32};
    if (number > 32)
        return number < 64 ? GDB_SIG33 + number - 33 : GDB_SIG64;
    return number > 0 && differing[number] != 0 ? differing[number] : number;
}

int signal_from_gdb(int number)
{
    for (int own = 1; own < NSIG; own++) {
        if (signal_for_gdb(own) == number)
            return own;
    }
    return 0;
}
