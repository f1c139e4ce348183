#include "slice/replay/boundary/poison.h"

#include "slice/x86/xstate.h"
#include "tools/sdk/tool.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <uthash.h>

/* As 16 bits it fits the x87's 11-bit opcode field, which libm copies by itself. */
static const uint8_t pattern[4] = {0xd7, 0x05, 0xd7, 0x05};

enum {
    X87_ENVIRONMENT_POINTERS = 12,
    X87_POINTER_BYTES = 14,
    LEGACY_POINTER_BYTES = 18,
    USER_DATA = 0x2b, /* Linux's segment selectors */
    USER_CODE = 0x33,
};

/* Poisoned bytes, which are excused even once their neighbours are overwritten; or, with a size of
 * 0, a byte of an XSAVE header whose `loose_bits` may have either value. */
struct spot {
    struct spot_key {
        guest_addr address;
        uint64_t size;
    } key;
    uint8_t header_byte, loose_bits;
    bool is_masks; /* the saved mask registers, which are left as they are */
    uint64_t thread;
    guest_addr stack_pointer; /* that the thread had last */
    UT_hash_handle hh;
};

static struct spot *spots;
static bool poisons_unused;

/* Bit N is set if a header was left with the value N when the SSE registers were all zero.
 * The master's may then have the other value in their bit, even after a plain xsave. */
static uint64_t headers_with_loose_sse;

void poison_reset(bool has_strayed)
{
    poisons_unused = has_strayed;
    headers_with_loose_sse = 0;
    HASH_RELEASE_ALL(spots, free);
}

static struct spot *remember(guest_addr address, uint64_t size)
{
    struct spot_key key = {address, size};
    struct spot *spot;
    /* NOLINTNEXTLINE(clang-analyzer-core.Undefined*): it loses track of a struct's bytes */
    HASH_FIND(hh, spots, &key, sizeof key, spot);
    if (spot == NULL) {
        spot = tool_allocate(sizeof *spot);
        spot->key = key;
        HASH_ADD(hh, spots, key, sizeof key, spot);
    }
    return spot;
}

static void fill(guest_addr address, uint64_t size)
{
    for (uint64_t i = 0; i < size; i++)
        ((uint8_t *)address)[i] = pattern[i % 2];
    remember(address, size);
}

/* The x87 and SSE components have control words beside their registers. */
static bool controls_are_initial(const uint8_t *image, unsigned component)
{
    static const uint8_t x87[] = {0x7f, 0x03, 0, 0, 0}, mxcsr[] = {0x80, 0x1f, 0, 0};
    if (component == COMPONENT_X87)
        return memcmp(image, x87, sizeof x87) == 0;
    return component != COMPONENT_SSE || memcmp(image + XSAVE_MXCSR, mxcsr, sizeof mxcsr) == 0;
}

/* Only the compacted form skips MXCSR with the SSE registers. */
static void fill_controls(guest_addr image, unsigned component, bool compacted)
{
    if (component == COMPONENT_X87)
        fill(image, XSAVE_MXCSR);
    if (component == COMPONENT_SSE && compacted)
        fill(image + XSAVE_MXCSR, XSAVE_X87_REGISTERS - XSAVE_MXCSR);
}

/* A string function that reads past a string's end leaves a trace of the poison in the masks. */
static void note_masks(guest_addr address, uint64_t size)
{
    struct spot *spot = remember(address, size);
    spot->is_masks = true;
    spot->thread = sdbi_thread_id();
    spot->stack_pointer = 0;
}

void poison_note_stack_pointer(guest_addr stack_pointer)
{
    for (struct spot *spot = spots; spot != NULL; spot = spot->hh.next) {
        if (spot->is_masks && spot->thread == sdbi_thread_id())
            spot->stack_pointer = stack_pointer;
    }
}

/* Whether the master and the slice agree on when xsavec skips a component. They do if only past
 * instructions decide, as vzeroupper does. AMD also skips registers that it knows are zero. */
static bool is_skipped_alike(unsigned component)
{
    return component == COMPONENT_YMM_HIGH || component == COMPONENT_ZMM_HIGH ||
           (component > COMPONENT_SSE && __builtin_cpu_is("intel"));
}

/* A component in its initial state may be saved as in use or not. Returns the image's size. */
static uint64_t poison_components(guest_addr image, uint32_t requested, bool skips_unused)
{
    const struct xstate_layout *layout = xstate_layout();
    uint8_t *bytes = (uint8_t *)image;
    uint32_t in_use;
    memcpy(&in_use, bytes + XSAVE_IN_USE, sizeof in_use);
    bool compacted = skips_unused && (bytes[XSAVE_COMPACTED + 7] & 0x80);
    uint32_t loose = 0;
    uint64_t end = XSAVE_EXTENDED;
    for (unsigned component = 0; component < COMPONENT_LIMIT; component++) {
        if (!(requested >> component & 1))
            continue;
        uint64_t offset = layout->components[component].offset;
        uint64_t size = layout->components[component].size;
        if (compacted && component > COMPONENT_SSE)
            offset = layout->components[component].aligned ? roundup(end, 64) : end;
        end = MAX(end, offset + size);
        if (component == COMPONENT_MASKS && skips_unused && (in_use >> component & 1))
            note_masks(image + offset, size);
        if ((in_use >> component & 1) &&
            !(bytes_are_zero(bytes + offset, size) && controls_are_initial(bytes, component)))
            continue;
        loose |= 1U << component;
        if (skips_unused && (poisons_unused || !is_skipped_alike(component))) {
            in_use &= ~(1U << component);
            fill(image + offset, size);
            fill_controls(image, component, compacted);
        }
    }
    memcpy(bytes + XSAVE_IN_USE, &in_use, sizeof in_use);
    if ((loose >> COMPONENT_SSE & 1) && in_use < 64)
        headers_with_loose_sse |= (uint64_t)1 << in_use;
    for (unsigned i = 0; i < sizeof in_use; i++) {
        struct spot *spot = remember(image + XSAVE_IN_USE + i, 0);
        spot->header_byte = bytes[XSAVE_IN_USE + i];
        spot->loose_bits = (uint8_t)(loose >> 8 * i);
    }
    return end;
}

struct range poison_image(enum flow flow, guest_addr image, const struct registers *registers)
{
    if (image == 0)
        return (struct range){0};
    if (flow == FLOW_SAVE_X87) {
        fill(image + X87_ENVIRONMENT_POINTERS, X87_POINTER_BYTES);
        return (struct range){image, image + X87_ENVIRONMENT_POINTERS + X87_POINTER_BYTES};
    }
    uint32_t requested = (uint32_t)registers->gpr[RAX] & xstate_layout()->enabled;
    if (flow == FLOW_SAVE_LEGACY || (requested >> COMPONENT_X87 & 1))
        fill(image + XSAVE_X87_OPCODE, LEGACY_POINTER_BYTES);
    if (flow == FLOW_SAVE_LEGACY)
        return (struct range){image, image + XSAVE_MXCSR};
    return (struct range){image,
                          image + poison_components(image, requested, flow == FLOW_SAVE_IN_USE)};
}

/* Half of the pattern is too common a number to excuse, unless the master's bytes there could be a
 * segment selector. */
static bool is_copy_of_selector(const uint8_t *ours, const uint8_t *theirs)
{
    return memcmp(ours, pattern, 2) == 0 && theirs[1] == 0 &&
           (theirs[0] == 0 || theirs[0] == USER_DATA || theirs[0] == USER_CODE);
}

bool poison_is_copy(const uint8_t *ours, const uint8_t *theirs, size_t size, size_t index)
{
    if (spots == NULL)
        return false;
    size_t first = index - MIN(index, sizeof pattern - 1);
    size_t end = MIN(size, index + sizeof pattern);
    size_t even = index & ~(size_t)1;
    return memmem(ours + first, end - first, pattern, sizeof pattern) != NULL ||
           is_copy_of_selector(ours + even, theirs + even);
}

bool poison_explains(uint64_t ours, uint64_t theirs)
{
    const uint8_t *our_bytes = (const uint8_t *)&ours, *their_bytes = (const uint8_t *)&theirs;
    for (size_t i = 0; i < sizeof ours; i++) {
        if (our_bytes[i] != their_bytes[i] &&
            !poison_is_copy(our_bytes, their_bytes, sizeof ours, i))
            return false;
    }
    return true;
}

/* So common a difference could also be what tells two passes of a loop apart. So a search for a
 * boundary excuses it only after a run that has failed without. */
bool poison_is_header_copy(const uint8_t *ours, const uint8_t *theirs, bool is_searching)
{
    uint64_t our_word, their_word;
    memcpy(&our_word, ours, sizeof our_word);
    memcpy(&their_word, theirs, sizeof their_word);
    return our_word < 64 && (headers_with_loose_sse >> our_word & 1) &&
           their_word == (our_word ^ 1U << COMPONENT_SSE) && (!is_searching || poisons_unused);
}

bool poison_remains_at(guest_addr address, uint8_t theirs)
{
    uint8_t ours = *(const uint8_t *)address;
    for (const struct spot *spot = spots; spot != NULL; spot = spot->hh.next) {
        uint64_t index = address - spot->key.address;
        bool is_dead = spot->is_masks && address + RED_ZONE_BYTES < spot->stack_pointer;
        if (index < spot->key.size && (is_dead || ours == pattern[index % 2]))
            return true;
        if (index == 0 && spot->key.size == 0 && ours == spot->header_byte &&
            ((ours ^ theirs) & ~spot->loose_bits) == 0)
            return true;
    }
    return false;
}
