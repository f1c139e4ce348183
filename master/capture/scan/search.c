/* The search for bytes, which reads all of a program's code, and so tests 16 places at a time. */
#include "master/capture/scan/scan.h"

#include <emmintrin.h>
#include <unistd.h>

enum {
    ESCAPE = 0x0f, /* and then one of the next three */
    OPCODE_CPUID = 0xa2,
    OPCODE_GROUP_9 = 0xc7, /* rdrand, rdseed and rdpid, from this ModRM on */
    OPCODE_LSL = 0x03,
    OPCODE_NOP = 0x90,
    MODRM_RDRAND = 0xf0,
    VSYSCALL_BYTE_2 = (uint8_t)(VSYSCALL_PAGE >> 16),
    VSYSCALL_BYTE_3 = (uint8_t)(VSYSCALL_PAGE >> 24),
    OPCODE_RSQRT = 0x52, /* and rcp, which is next */
    OPCODE_GROUP_15 = 0xae,
    OPCODE_X87 = 0xd9,
    VEX_2 = 0xc5,
    VEX_3 = 0xc4,
    MARGIN = 3, /* a match depends on that many bytes to either side */
    CHUNK_BYTES = 128 * KIB,
};

/* `0f 03 00` is left out. It would be `lsl eax, [rax]`, but is in every displacement of 0x30f. */
static bool is_match(const uint8_t *at, struct sought sought)
{
    if (at[0] == PAUSE_PREFIX)
        return true;
    if (at[0] != ESCAPE)
        return at[-2] == 0 && (at[-1] == 0 || at[-1] == 4 || at[-1] == 8);
    if (at[1] == OPCODE_CPUID)
        return sought.cpuid;
    return at[1] == OPCODE_LSL ? at[2] != 0 : at[2] >= MODRM_RDRAND;
}

/* The opcodes of master/os/quirks.c, with few others. */
static bool may_have_quirk(const uint8_t *at)
{
    enum {
        TRANSCENDENTALS = 0xca0f, /* among the ModRMs from 0xf0 on */
        MODRM_XSAVE = 0x20,
        MODRM_REGISTER = 0xc0,
    };
    switch (at[0]) {
    case OPCODE_X87:
        return at[1] >= 0xf0 && (TRANSCENDENTALS >> (at[1] & 0xf) & 1);
    case VEX_2:
        return (at[2] & ~1) == OPCODE_RSQRT;
    case VEX_3:
        return (at[3] & ~1) == OPCODE_RSQRT;
    case ESCAPE:
        return (at[1] & ~1) == OPCODE_RSQRT ||
               ((at[1] == OPCODE_GROUP_15 || at[1] == OPCODE_GROUP_9) &&
                (at[2] >= MODRM_REGISTER) != ((at[2] & MODRM_XSAVE) != 0));
    default:
        return false;
    }
}

static __m128i equals(__m128i bytes, uint8_t value)
{
    return _mm_cmpeq_epi8(bytes, _mm_set1_epi8((char)value));
}

/* A bit for each of 16 places where a pair of bytes that is sought begins. */
static unsigned find_pairs(const uint8_t *at)
{
    const __m128i first = _mm_loadu_si128((const __m128i *)at);
    const __m128i second = _mm_loadu_si128((const __m128i *)(at + 1));
    const __m128i opcodes =
        equals(second, OPCODE_CPUID) | equals(second, OPCODE_GROUP_9) | equals(second, OPCODE_LSL);
    return (unsigned)_mm_movemask_epi8(
        (equals(first, ESCAPE) & opcodes) |
        (equals(first, PAUSE_PREFIX) & equals(second, OPCODE_NOP)) |
        (equals(first, VSYSCALL_BYTE_2) & equals(second, VSYSCALL_BYTE_3)));
}

static unsigned find_quirks(const uint8_t *at)
{
    unsigned places = 0;
    for (unsigned i = 0; i < sizeof(__m128i); i++)
        places |= (unsigned)may_have_quirk(at + i) << i;
    return places;
}

void search_code(struct code_source source, struct range section, struct range range,
                 struct sought sought, GArray *matches)
{
    static uint8_t buffer[MARGIN + CHUNK_BYTES + 2 * MARGIN + sizeof(__m128i)];
    uint8_t *const chunk = buffer + MARGIN;
    for (uint64_t start = range.start; start < range.end; start += CHUNK_BYTES) {
        const size_t size = MIN(range.end - start, CHUNK_BYTES);
        const size_t before = MIN(start - section.start, MARGIN);
        const ssize_t length =
            pread(source.fd, chunk - before, before + MIN(section.end - start, size + MARGIN),
                  (off_t)(source.bias + start - before));
        if (length <= (ssize_t)before)
            return;
        const size_t valid = (size_t)length - before;
        memset(buffer, UINT8_MAX, MARGIN - before);
        memset(chunk + valid, 0, MARGIN + sizeof(__m128i));
        for (size_t i = 0, end = MIN(size, valid); i < end; i += sizeof(__m128i)) {
            const unsigned quirks = sought.quirks ? find_quirks(chunk + i) : 0;
            for (unsigned places = find_pairs(chunk + i) | quirks; places != 0;
                 places &= places - 1) {
                const size_t first = (size_t)__builtin_ctz(places), at = i + first;
                struct match match = {start + at, quirks >> first & 1, .section = section};
                if (at < end && (match.is_for_quirk || is_match(chunk + at, sought)))
                    g_array_append_val(matches, match);
            }
        }
    }
}
