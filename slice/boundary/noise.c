#include "slice/boundary/noise.h"

#include "slice/jit/xstate.h"

#include <stdlib.h>
#include <string.h>
#include <superdbi.h>
#include <sys/param.h>
#include <uthash.h>

/* As 16 bits it fits the x87's 11-bit opcode field, which libm copies by itself. */
static const uint8_t pattern[4] = {0xd7, 0x05, 0xd7, 0x05};

enum {
    X87_ENVIRONMENT_POINTERS = 12,
    X87_POINTER_BYTES = 14,
    LEGACY_POINTER_BYTES = 18,
};

/* Marked bytes, which count as noise even once their neighbours are overwritten; or, with a size
 * of 0, a byte of the header whose `loose_bits` may have either value. */
struct mark {
    struct mark_key {
        guest_addr address;
        uint64_t size;
    } key;
    uint8_t header_byte, loose_bits;
    bool is_masks; /* the saved mask registers, which are left as they are */
    uint64_t thread;
    guest_addr stack_pointer; /* that the thread had last */
    UT_hash_handle hh;
};

static struct mark *marks;
static bool marks_unused_parts;

/* Bit N is set if a header was left with the value N when the SSE registers were all zero. */
static uint64_t headers_without_sse;

void noise_reset(bool has_strayed)
{
    marks_unused_parts = has_strayed;
    headers_without_sse = 0;
    struct mark *mark = marks;
    HASH_CLEAR(hh, marks);
    while (mark != NULL) {
        struct mark *next = mark->hh.next;
        free(mark);
        mark = next;
    }
}

static struct mark *remember(guest_addr address, uint64_t size)
{
    struct mark_key key = {address, size};
    struct mark *mark;
    /* NOLINTNEXTLINE(clang-analyzer-core.Undefined*): it loses track of a struct's bytes */
    HASH_FIND(hh, marks, &key, sizeof key, mark);
    if (mark == NULL) {
        mark = calloc(1, sizeof *mark);
        if (mark == NULL)
            abort();
        mark->key = key;
        HASH_ADD(hh, marks, key, sizeof key, mark);
    }
    return mark;
}

static void fill(guest_addr address, uint64_t size)
{
    for (uint64_t i = 0; i < size; i++)
        ((uint8_t *)address)[i] = pattern[i % 2];
    remember(address, size);
}

static bool is_zero(const uint8_t *bytes, size_t size)
{
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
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

/* A string function that has read past a string's end leaves a trace of the pattern in them. */
static void mark_masks(guest_addr address, uint64_t size)
{
    struct mark *mark = remember(address, size);
    mark->is_masks = true;
    mark->thread = sdbi_thread_id();
    mark->stack_pointer = 0;
}

void noise_note_stack_pointer(guest_addr stack_pointer)
{
    for (struct mark *mark = marks; mark != NULL; mark = mark->hh.next) {
        if (mark->is_masks && mark->thread == sdbi_thread_id())
            mark->stack_pointer = stack_pointer;
    }
}

/* Whether a component counts as in use by what instructions have run, as vzeroupper makes sure of
 * for the upper halves. AMD's processors also skip registers that they happen to know are zero. */
static bool is_skipped_alike(unsigned component)
{
    return component == COMPONENT_YMM_HIGH || component == COMPONENT_ZMM_HIGH ||
           (component > COMPONENT_SSE && __builtin_cpu_is("intel"));
}

/* A component in its initial state may be called in use or not. Returns the image's size. */
static uint64_t mark_components(guest_addr image, uint32_t requested, bool skips_unused)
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
            mark_masks(image + offset, size);
        if ((in_use >> component & 1) &&
            !(is_zero(bytes + offset, size) && controls_are_initial(bytes, component)))
            continue;
        loose |= 1U << component;
        if (skips_unused && (marks_unused_parts || !is_skipped_alike(component))) {
            in_use &= ~(1U << component);
            fill(image + offset, size);
            fill_controls(image, component, compacted);
        }
    }
    memcpy(bytes + XSAVE_IN_USE, &in_use, sizeof in_use);
    if (skips_unused && (loose >> COMPONENT_SSE & 1) && in_use < 64)
        headers_without_sse |= (uint64_t)1 << in_use;
    for (unsigned i = 0; i < sizeof in_use; i++) {
        struct mark *mark = remember(image + XSAVE_IN_USE + i, 0);
        mark->header_byte = bytes[XSAVE_IN_USE + i];
        mark->loose_bits = (uint8_t)(loose >> 8 * i);
    }
    return end;
}

struct range noise_mark(enum flow flow, guest_addr image, const struct registers *registers)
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
                          image + mark_components(image, requested, flow == FLOW_SAVE_IN_USE)};
}

/* Half of the pattern is too common a number to excuse, unless the master has what a segment
 * selector can be there. */
static bool is_copy_of_selector(const uint8_t *ours, const uint8_t *theirs)
{
    enum {
        USER_DATA = 0x2b,
        USER_CODE = 0x33
    };
    return memcmp(ours, pattern, 2) == 0 && theirs[1] == 0 &&
           (theirs[0] == 0 || theirs[0] == USER_DATA || theirs[0] == USER_CODE);
}

bool noise_is_copy(const uint8_t *ours, const uint8_t *theirs, size_t size, size_t index)
{
    if (marks == NULL)
        return false;
    size_t first = index - MIN(index, sizeof pattern - 1);
    size_t end = MIN(size, index + sizeof pattern);
    size_t even = index & ~(size_t)1;
    return memmem(ours + first, end - first, pattern, sizeof pattern) != NULL ||
           is_copy_of_selector(ours + even, theirs + even);
}

bool noise_explains(uint64_t ours, uint64_t theirs)
{
    const uint8_t *our_bytes = (const uint8_t *)&ours, *their_bytes = (const uint8_t *)&theirs;
    for (size_t i = 0; i < sizeof ours; i++) {
        if (our_bytes[i] != their_bytes[i] &&
            !noise_is_copy(our_bytes, their_bytes, sizeof ours, i))
            return false;
    }
    return true;
}

/* So common a difference could also tell two passes of a loop apart, and so a search for a boundary
 * excuses it only once it has failed without. */
bool noise_is_header_copy(const uint8_t *ours, const uint8_t *theirs, bool is_searching)
{
    uint64_t our_word, their_word;
    memcpy(&our_word, ours, sizeof our_word);
    memcpy(&their_word, theirs, sizeof their_word);
    return our_word < 64 && (headers_without_sse >> our_word & 1) &&
           their_word == (our_word | 1U << COMPONENT_SSE) && (!is_searching || marks_unused_parts);
}

bool noise_remains_at(guest_addr address, uint8_t theirs)
{
    uint8_t ours = *(const uint8_t *)address;
    for (const struct mark *mark = marks; mark != NULL; mark = mark->hh.next) {
        uint64_t index = address - mark->key.address;
        bool is_dead = mark->is_masks && address + RED_ZONE_BYTES < mark->stack_pointer;
        if (index < mark->key.size && (is_dead || ours == pattern[index % 2]))
            return true;
        if (index == 0 && mark->key.size == 0 && ours == mark->header_byte &&
            ((ours ^ theirs) & ~mark->loose_bits) == 0)
            return true;
    }
    return false;
}
