/* Measures what this processor makes of the instructions on which processors disagree. Recordings
 * store the measures, so the inputs below are part of their format. */
#include "master/os/processor.h"

#include "slice/x86/xstate.h"
#include "tools/base/macros.h"

#include <asm/hwcap2.h>
#include <sys/auxv.h>
#include <xmmintrin.h>

enum {
    SAMPLES = 8192,
    FLOAT_ONE = 0x3f800000,
    FLOAT_STEP = 2049, /* the samples go from 1 to 4, with all values of the top 12 bits */
    X87_BYTES = 10,
    AVX512_COMPONENTS = 0xe0,
};

static const struct {
    const char *name;
    const char *mnemonics[8];
} quirks[QUIRK_COUNT] = {
    [QUIRK_RCP] = {"rcpps", {"rcpps", "rcpss", "vrcpps", "vrcpss"}},
    [QUIRK_RSQRT] = {"rsqrtps", {"rsqrtps", "rsqrtss", "vrsqrtps", "vrsqrtss"}},
    [QUIRK_F2XM1] = {"f2xm1", {"f2xm1"}},
    [QUIRK_FYL2X] = {"fyl2x", {"fyl2x"}},
    [QUIRK_FYL2XP1] = {"fyl2xp1", {"fyl2xp1"}},
    [QUIRK_FPATAN] = {"fpatan", {"fpatan"}},
    [QUIRK_FPTAN] = {"fptan", {"fptan"}},
    [QUIRK_FSIN] = {"fsin", {"fsin"}},
    [QUIRK_FCOS] = {"fcos", {"fcos"}},
    [QUIRK_FSINCOS] = {"fsincos", {"fsincos"}},
    [QUIRK_XSAVE] = {"xsave",
                     {"xsave", "xsave64", "xsavec", "xsavec64", "xsaveopt", "xsaveopt64", "xrstor",
                      "xrstor64"}},
    [QUIRK_FSGSBASE] = {"fsgsbase", {"rdfsbase", "rdgsbase", "wrfsbase", "wrgsbase"}},
    [QUIRK_AVX512] = {"avx512f", {NULL}},
};

const char *quirk_name(enum quirk quirk)
{
    return quirks[quirk].name;
}

uint32_t quirks_of_mnemonic(const char *mnemonic)
{
    for (enum quirk quirk = 0; quirk < QUIRK_COUNT; quirk++) {
        for (size_t i = 0; i < COUNT_OF(quirks[quirk].mnemonics); i++) {
            if (g_strcmp0(quirks[quirk].mnemonics[i], mnemonic) == 0)
                return 1U << quirk;
        }
    }
    return 0;
}

uint32_t quirks_of_vectors(const struct vector_state *vectors)
{
    const struct xstate_layout *layout = xstate_layout();
    for (unsigned i = COMPONENT_MASKS; i <= COMPONENT_ZMM_UPPER_16; i++) {
        if ((vectors->bytes[XSAVE_IN_USE] >> i & 1) &&
            !bytes_are_zero(vectors->bytes + layout->components[i].offset,
                            layout->components[i].size))
            return 1U << QUIRK_AVX512;
    }
    return 0;
}

/* 64-bit FNV-1a. */
static uint64_t fold(uint64_t sum, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        sum = (sum ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
    return sum;
}

static uint64_t measure_estimate(enum quirk quirk)
{
    uint64_t sum = 1;
    for (int i = 0; i < SAMPLES; i++) {
        __m128 value = _mm_castsi128_ps(_mm_set1_epi32(FLOAT_ONE + i * FLOAT_STEP));
        value = quirk == QUIRK_RCP ? _mm_rcp_ps(value) : _mm_rsqrt_ps(value);
        sum = fold(sum, &value, sizeof(float));
    }
    return sum;
}

#define X87_UNARY(code) __asm__("" code : "+t"(x))
#define X87_BINARY(code) __asm__("" code : "+t"(x) : "u"(1.0L) : "st(1)")

/* `x` lies between 0 and 1/4, where all of them are defined. */
static long double run_x87(enum quirk quirk, long double x)
{
    switch (quirk) {
    case QUIRK_F2XM1:
        X87_UNARY("f2xm1");
        return x;
    case QUIRK_FYL2X:
        X87_BINARY("fyl2x");
        return x;
    case QUIRK_FYL2XP1:
        X87_BINARY("fyl2xp1");
        return x;
    case QUIRK_FPATAN:
        X87_BINARY("fpatan");
        return x;
    case QUIRK_FPTAN:
        X87_UNARY("fptan; fstp %%st(0)");
        return x;
    case QUIRK_FSIN:
        X87_UNARY("fsin");
        return x;
    case QUIRK_FCOS:
        X87_UNARY("fcos");
        return x;
    default:
        X87_UNARY("fsincos; fsubp");
        return x;
    }
}

static uint64_t measure_x87(enum quirk quirk)
{
    uint64_t sum = 1;
    for (uint64_t i = 1; i <= SAMPLES; i++) {
        const long double result = run_x87(quirk, (long double)(i * 0x9e3779b97f4a7c15) * 0x1p-66L);
        sum = fold(sum, &result, X87_BYTES);
    }
    return sum;
}

static uint64_t measure_xsave(void)
{
    const struct xstate_layout *layout = xstate_layout();
    const struct legacy_save legacy = processor_try_fxsave();
    uint64_t sum =
        fold((uint64_t)legacy.mxcsr_mask << 32 | layout->enabled, &legacy.skips_padding, 1);
    for (size_t i = 0; i < COMPONENT_LIMIT; i++)
        sum = fold(sum, &layout->components[i].offset, sizeof(uint32_t));
    return sum;
}

uint64_t quirk_measure(enum quirk quirk)
{
    self_traps_set(false);
    switch (quirk) {
    case QUIRK_RCP:
    case QUIRK_RSQRT:
        return measure_estimate(quirk);
    case QUIRK_XSAVE:
        return measure_xsave();
    case QUIRK_FSGSBASE:
        return (getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE) != 0;
    case QUIRK_AVX512:
        return (xstate_layout()->enabled & AVX512_COMPONENTS) != 0;
    default:
        return measure_x87(quirk);
    }
}
