#include "master/os/processor.h"

#include "slice/contract/journal.h"
#include "slice/x86/xstate.h"
#include "tools/base/macros.h"

#include <cpuid.h>
#include <signal.h>

#define LEAF_HYPERVISOR 0x40000000U
#define LEAF_UNDEFINED 0x4fffffffU

enum {
    LEAVES_MAX = 64, /* in each range */
    SUBLEAVES = 20,
    REGISTER_COMPONENTS = 0xe7,
};

enum feature_word {
    ECX_1,
    EBX_7,
    ECX_7,
    EDX_7,
    EAX_7_1,
    ECX_EXTENDED,
};

/* Those that give a program instructions to run. */
static const struct {
    enum feature_word word;
    unsigned bit;
    const char *name;
} features[] = {
    {ECX_1, 0, "sse3"},
    {ECX_1, 1, "pclmulqdq"},
    {ECX_1, 9, "ssse3"},
    {ECX_1, 12, "fma"},
    {ECX_1, 13, "cx16"},
    {ECX_1, 19, "sse4_1"},
    {ECX_1, 20, "sse4_2"},
    {ECX_1, 22, "movbe"},
    {ECX_1, 23, "popcnt"},
    {ECX_1, 25, "aes"},
    {ECX_1, 28, "avx"},
    {ECX_1, 29, "f16c"},
    {EBX_7, 3, "bmi1"},
    {EBX_7, 5, "avx2"},
    {EBX_7, 8, "bmi2"},
    {EBX_7, 16, "avx512f"},
    {EBX_7, 17, "avx512dq"},
    {EBX_7, 19, "adx"},
    {EBX_7, 21, "avx512ifma"},
    {EBX_7, 23, "clflushopt"},
    {EBX_7, 24, "clwb"},
    {EBX_7, 26, "avx512pf"},
    {EBX_7, 27, "avx512er"},
    {EBX_7, 28, "avx512cd"},
    {EBX_7, 29, "sha_ni"},
    {EBX_7, 30, "avx512bw"},
    {EBX_7, 31, "avx512vl"},
    {ECX_7, 1, "avx512vbmi"},
    {ECX_7, 6, "avx512_vbmi2"},
    {ECX_7, 8, "gfni"},
    {ECX_7, 9, "vaes"},
    {ECX_7, 10, "vpclmulqdq"},
    {ECX_7, 11, "avx512_vnni"},
    {ECX_7, 12, "avx512_bitalg"},
    {ECX_7, 14, "avx512_vpopcntdq"},
    {ECX_7, 27, "movdiri"},
    {ECX_7, 28, "movdir64b"},
    {EDX_7, 8, "avx512_vp2intersect"},
    {EDX_7, 14, "serialize"},
    {EDX_7, 23, "avx512_fp16"},
    {EAX_7_1, 4, "avx_vnni"},
    {EAX_7_1, 5, "avx512_bf16"},
    {ECX_EXTENDED, 0, "lahf_lm"},
    {ECX_EXTENDED, 5, "abm"},
    {ECX_EXTENDED, 6, "sse4a"},
    {ECX_EXTENDED, 11, "xop"},
    {ECX_EXTENDED, 16, "fma4"},
    {ECX_EXTENDED, 21, "tbm"},
};

static void add_answers(GArray *answers, uint32_t leaf)
{
    for (uint32_t subleaf = 0; subleaf < (cpu_model_has_subleaves(leaf) ? SUBLEAVES : 1);
         subleaf++) {
        struct recorded_answer recorded = {leaf,
                                           cpu_model_has_subleaves(leaf) ? subleaf : ANY_SUBLEAF,
                                           cpu_model_ask_host(leaf, subleaf)};
        g_array_append_val(answers, recorded);
    }
}

GArray *processor_ask_everything(void)
{
    GArray *answers = g_array_new(FALSE, FALSE, sizeof(struct recorded_answer));
    const uint32_t firsts[] = {0, LEAF_HYPERVISOR, LEAF_EXTENDED};
    for (size_t i = 0; i < COUNT_OF(firsts); i++) {
        uint32_t last = cpu_model_ask_host(firsts[i], 0).eax - firsts[i];
        for (uint32_t step = 0; step <= (last < LEAVES_MAX ? last : 1); step++)
            add_answers(answers, firsts[i] + step);
    }
    add_answers(answers, LEAF_UNDEFINED);
    return answers;
}

GArray *processor_find_differences(const GArray *answers, const GArray *usual)
{
    GArray *differences = g_array_sized_new(FALSE, FALSE, sizeof(struct core_answer), 1);
    for (guint i = 0; i < answers->len && differences->len < CORE_ANSWERS_MAX; i++) {
        const struct recorded_answer *own = &g_array_index(answers, struct recorded_answer, i);
        const struct core_answer answer = {
            own->leaf,
            own->subleaf,
            {own->answer.eax, own->answer.ebx, own->answer.ecx, own->answer.edx}};
        if (i >= usual->len ||
            memcmp(own, &g_array_index(usual, struct recorded_answer, i), sizeof *own) != 0)
            g_array_append_val(differences, answer);
    }
    return differences;
}

static struct vector_layout read_layout(void)
{
    const struct xstate_layout *host = xstate_layout();
    struct vector_layout layout = {.enabled = host->enabled};
    for (uint32_t i = COMPONENT_YMM_HIGH; i < VECTOR_COMPONENTS; i++) {
        layout.offsets[i] = host->components[i].offset;
        layout.sizes[i] = host->components[i].size;
    }
    return layout;
}

struct legacy_save processor_try_fxsave(void)
{
    struct _fpstate image __attribute__((aligned(16)));
    memset(&image, 1, sizeof image);
    __asm__("fxsave %0" : "+m"(image));
    const uint8_t *bytes = (const uint8_t *)&image;
    return (struct legacy_save){image.mxcr_mask, bytes[XSAVE_XMM - 1] != 0};
}

struct processor processor_of_host(unsigned level, bool traps_cpuid)
{
    struct cpuid_answer first = cpu_model_ask_host(0, 0), leaf_7 = {0}, leaf_7_1 = {0};
    if (first.eax >= 7) {
        leaf_7 = cpu_model_answer(level, 7, 0);
        leaf_7_1 = cpu_model_answer(level, 7, 1);
    }
    const uint32_t vendor[] = {first.ebx, first.edx, first.ecx};
    struct processor processor = {
        .name = g_strdup(cpu_model_host_name()),
        .vendor = g_strndup((const char *)vendor, sizeof vendor),
        .level = level,
        .signature = cpu_model_ask_host(1, 0).eax,
        .fxsave = processor_try_fxsave(),
        .features = {cpu_model_answer(level, 1, 0).ecx, leaf_7.ebx, leaf_7.ecx, leaf_7.edx,
                     leaf_7_1.eax, cpu_model_answer(level, LEAF_EXTENDED + 1, 0).ecx},
        .layout = read_layout(),
        .answers = traps_cpuid ? g_array_new(FALSE, FALSE, sizeof(struct recorded_answer))
                               : processor_ask_everything(),
    };
    for (enum quirk quirk = 0; quirk < QUIRK_COUNT && level != 0; quirk++) {
        processor.measured |= 1U << quirk;
        processor.measures[quirk] = quirk_measure(quirk);
    }
    return processor;
}

void processor_free(struct processor *processor)
{
    g_free(processor->name);
    g_free(processor->vendor);
    g_clear_pointer(&processor->answers, g_array_unref);
}

static bool are_alike(const struct vector_layout *a, const struct vector_layout *b)
{
    return (uint8_t)a->enabled == (uint8_t)b->enabled &&
           memcmp(a->offsets, b->offsets, sizeof a->offsets) == 0;
}

/* Without -cpu, the dynamic linker saves all the registers that the host has, in the room that the
 * recorded processor needed. */
char *processor_explain_misfit(const struct processor *recorded, const struct processor *host)
{
    g_autoptr(GString) lacking = g_string_new("");
    for (size_t i = 0; i < COUNT_OF(features); i++) {
        enum feature_word word = features[i].word;
        if ((recorded->features[word] & ~host->features[word]) >> features[i].bit & 1)
            g_string_append_printf(lacking, "%s%s", lacking->len > 0 ? ", " : "", features[i].name);
    }
    if (lacking->len > 0)
        return g_strconcat("lacks ", lacking->str, NULL);
    if (recorded->level == 0 && !are_alike(&recorded->layout, &host->layout))
        return g_strdup("saves its vector registers in another form");
    return NULL;
}

char *processor_list_quirks(const struct processor *recorded, uint32_t quirks)
{
    GString *list = g_string_new("");
    for (enum quirk quirk = 0; quirk < QUIRK_COUNT; quirk++) {
        if (((quirks & recorded->measured) >> quirk & 1) &&
            recorded->measures[quirk] != quirk_measure(quirk))
            g_string_append_printf(list, "%s%s", list->len > 0 ? ", " : "", quirk_name(quirk));
    }
    return g_string_free(list, list->len == 0);
}

bool processor_is_same_model(const struct processor *a, const struct processor *b)
{
    return strcmp(a->vendor, b->vendor) == 0 && strcmp(a->name, b->name) == 0 &&
           (a->signature == b->signature || a->signature == 0 || b->signature == 0);
}

bool processor_answer(const struct processor *processor, uint32_t leaf, uint32_t subleaf,
                      struct cpuid_answer *answer)
{
    bool is_defined = false;
    GARRAY_FOREACH (const struct recorded_answer, recorded, processor->answers) {
        is_defined |= recorded->leaf == leaf;
        if ((recorded->leaf == leaf || (recorded->leaf == LEAF_UNDEFINED && !is_defined)) &&
            (recorded->subleaf == subleaf || recorded->subleaf == ANY_SUBLEAF)) {
            *answer = recorded->answer;
            return true;
        }
    }
    return false;
}

void processor_convert_vectors(const struct vector_layout *from, const struct vector_layout *to,
                               uint8_t image[sizeof(struct vector_state)])
{
    struct vector_state old;
    memcpy(old.bytes, image, sizeof old.bytes);
    memset(image + XSAVE_EXTENDED, 0, sizeof old.bytes - XSAVE_EXTENDED);
    uint64_t in_use = old.bytes[XSAVE_IN_USE] & to->enabled & REGISTER_COMPONENTS;
    memcpy(image + XSAVE_IN_USE, &in_use, sizeof in_use);
    for (size_t i = COMPONENT_YMM_HIGH; i < VECTOR_COMPONENTS; i++) {
        if (in_use >> i & 1)
            memcpy(image + to->offsets[i], old.bytes + from->offsets[i],
                   MIN(from->sizes[i], to->sizes[i]));
    }
}
