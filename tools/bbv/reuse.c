#include "reuse.h"

#include "../common/reuse_stack.h"

#include <string.h>
#include <utarray.h>

#define GOLDEN_RATIO 0x9e3779b1U

enum {
    LINE_SHIFT = 6,
    WATCHED_SHIFT = 6,
    SMALLEST_CACHE_LINES = SMALLEST_CACHE_BYTES >> LINE_SHIFT >> WATCHED_SHIFT,
};

struct log_header {
    uint64_t misses[CACHE_SIZES];
    uint64_t first_touches;
};

static sdbi_buffer *buffer;
static struct stack slice_stack, whole_stack;
static struct log_header header;
static UT_array first_touches = {.icd.sz = sizeof(uint64_t)};

static void count_misses(uint64_t misses[CACHE_SIZES], uint64_t distance)
{
    for (size_t i = 0; i < CACHE_SIZES && distance >= (uint64_t)SMALLEST_CACHE_LINES << i; i++)
        misses[i]++;
}

static void take(const void *records, size_t count)
{
    for (const uint64_t *address = records; count > 0; address++, count--) {
        uint64_t line = *address >> LINE_SHIFT, distance = stack_touch(&slice_stack, line);
        if (distance == NEVER_TOUCHED)
            utarray_push_back(&first_touches, &line);
        else
            count_misses(header.misses, distance);
    }
}

void reuse_setup(void)
{
    buffer = sdbi_buffer_create(sizeof(uint64_t), take);
}

static bool is_watched(uint64_t address)
{
    return (uint32_t)(address >> LINE_SHIFT) * GOLDEN_RATIO <= UINT32_MAX >> WATCHED_SHIFT;
}

/* Local and global scalars are half of all accesses, and take next to no room in a large cache. */
static bool is_scalar(const sdbi_operand *operand)
{
    return operand->index == NULL && operand->base != NULL &&
           (strcmp(operand->base, "rsp") == 0 || strcmp(operand->base, "rip") == 0);
}

void reuse_instrument(sdbi_insn *insn)
{
    if (sdbi_insn_memory_count(insn) == 0)
        return;
    sdbi_encoding encoding;
    sdbi_insn_encoding(insn, &encoding);
    for (size_t i = 0; i < encoding.operand_count; i++) {
        if (encoding.operands[i].memory < 0 || is_scalar(&encoding.operands[i]))
            continue;
        size_t operand = (size_t)encoding.operands[i].memory;
        SDBI_RECORD(SDBI_IF(sdbi_on_access(insn, operand), is_watched, sdbi_address(operand)),
                    buffer, sdbi_member(0, sizeof(uint64_t), sdbi_address(operand)));
    }
}

void reuse_begin_slice(void)
{
    stack_drain(&slice_stack, NULL);
    utarray_clear(&first_touches);
    header = (struct log_header){0};
}

static void log_line(uint64_t line)
{
    sdbi_data_write(&line, sizeof line);
}

void reuse_write_log(void)
{
    header.first_touches = utarray_len(&first_touches);
    sdbi_data_write(&header, sizeof header);
    for (uint64_t *line = NULL; (line = utarray_next(&first_touches, line)) != NULL;)
        log_line(*line);
    stack_drain(&slice_stack, log_line);
}

void reuse_read_log(uint64_t misses[CACHE_SIZES])
{
    struct log_header read = {0};
    sdbi_data_read(&read, sizeof read);
    for (uint64_t line, number = 0; sdbi_data_read(&line, sizeof line) > 0; number++) {
        uint64_t distance = stack_touch(&whole_stack, line);
        if (number < read.first_touches)
            count_misses(read.misses, distance);
    }
    memcpy(misses, read.misses, sizeof read.misses);
}
