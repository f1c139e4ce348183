/* Puts meters in a block, and a record where it may leave its function. */
#include "sites.h"

#include <string.h>
#include <sys/syscall.h>

#define RESOLVER "_dl_runtime_resolve"

enum {
    SWITCHER_MAX_BYTES = 512,
};

static struct interruption resumption; /* of the rt_sigreturn under way */

/* Code that stands between a caller and its callee: the PLT, and the resolver behind that. */
static bool is_in_stub(uint64_t address)
{
    const sdbi_code function = places_function_at(address);
    return function.is_stub || strncmp(function.name, RESOLVER, strlen(RESOLVER)) == 0;
}

static bool leaves_function(uint64_t address, uint64_t target)
{
    return sdbi_image_at(address) != sdbi_image_at(target) ||
           places_function_at(address).address != places_function_at(target).address;
}

/* An operand that is read and written counts as one read. */
static enum meter meter_for(sdbi_memory operand)
{
    return operand.reads ? METER_READS : METER_WRITES;
}

/* Instructions in a row, all of one function. */
struct stretch {
    sdbi_insn *first;
    uint16_t work[METERS_MAX]; /* but for the elements of a `rep` or a vector */
};

static void extend(struct stretch *stretch, sdbi_insn *insn)
{
    stretch->first = stretch->first != NULL ? stretch->first : insn;
    stretch->work[METER_INSTRUCTIONS]++;
    for (size_t i = 0; calls_settings.meters > METER_READS && i < sdbi_insn_memory_count(insn);
         i++) {
        const sdbi_memory operand = sdbi_insn_memory(insn, i);
        const enum meter meter = meter_for(operand);
        stretch->work[meter] += !operand.by_element;
        if (operand.by_element) {
            sdbi_add(sdbi_on_access(insn, i), &site_meters[meter], sdbi_constant(1));
            sdbi_count(sdbi_on_access(insn, i), &site_counts[meter], 1);
        }
    }
}

/* `work` may be NULL. */
static uint64_t number_site(const sdbi_insn *insn, enum site_kind kind, const uint16_t *work)
{
    const uint64_t address = sdbi_insn_address(insn), next = address + sdbi_insn_size(insn);
    struct site site;
    memset(&site, 0, sizeof site);
    site.kind = kind;
    site.node = sites_find_line(address);
    site.own_frame = &site.node->function->frame;
    site.is_in_stub = (kind == SITE_JUMP || kind == SITE_LEAP) && is_in_stub(address);
    if (kind <= SITE_INDIRECT_CALL && !leaves_function(address, next))
        site.return_address = next;
    if (kind < SITE_INDIRECT_CALL)
        site.direct =
            link_of(sites_find_edge(site.node, sites_find_line(sdbi_insn_target(insn))->function));
    if (work != NULL)
        memcpy(site.work, work, sizeof site.work);
    return sites_number(&site);
}

#define MEMBER(member, value) SDBI_MEMBER(struct passage, member, value)

static void record(sdbi_insn *insn, sdbi_point point, enum site_kind kind, sdbi_value target,
                   const uint16_t *work)
{
    sdbi_values members = {1, {MEMBER(site, sdbi_constant(number_site(insn, kind, work)))}};
    if (calls_settings.has_misses)
        members.list[members.count++] = MEMBER(next_miss, sdbi_next_miss());
    if (kind != SITE_JUMP)
        members.list[members.count++] = MEMBER(
            stack_pointer, kind == SITE_SIGNAL_RETURN ? sdbi_variable(&resumption.stack_pointer)
                                                      : sdbi_register(SDBI_RSP));
    if (kind >= SITE_INDIRECT_CALL)
        members.list[members.count++] = MEMBER(target, target);
    for (size_t i = 0; i < calls_settings.meters; i++)
        members.list[members.count++] =
            sdbi_member(passage_bytes(i), sizeof(uint64_t), sdbi_variable(&site_meters[i]));
    sdbi_record(point, site_passages, members);
}

static bool is_outside(uint64_t target, uint64_t start, uint64_t size)
{
    return target - start >= size;
}

static void note_resumption(uint64_t context)
{
    resumption = sites_read_interruption(context);
}

static bool is_call_of(uint64_t number, uint64_t wanted)
{
    return (uint32_t)number == wanted;
}

static sdbi_point before_call_of(sdbi_insn *insn, uint64_t number)
{
    return SDBI_IF(sdbi_with_rank(sdbi_before(insn), 1), is_call_of, sdbi_register(SDBI_RAX),
                   sdbi_constant(number));
}

static void watch_syscall(sdbi_insn *insn)
{
    const sdbi_point point = before_call_of(insn, SYS_rt_sigreturn);
    SDBI_CALL(point, note_resumption, sdbi_register(SDBI_RSP));
    record(insn, point, SITE_SIGNAL_RETURN, sdbi_variable(&resumption.pc), NULL);
    record(insn, before_call_of(insn, SYS_exit), SITE_THREAD_EXIT, sdbi_constant(0), NULL);
}

static bool loads_stack_pointer(const sdbi_insn *insn)
{
    if (!(sdbi_insn_writes(insn) >> SDBI_RSP & 1))
        return false;
    const char *name = sdbi_insn_mnemonic(insn);
    return strcmp(name, "mov") == 0 || strcmp(name, "lea") == 0 || strcmp(name, "xchg") == 0;
}

/* A function that switches coroutines is short, and may branch between its load and its jump. */
static bool may_leap(sdbi_block *block, sdbi_code function)
{
    const sdbi_insn *insn;
    for (size_t i = 0; (insn = sdbi_block_insn(block, i)) != NULL; i++) {
        if (loads_stack_pointer(insn))
            return true;
    }
    uint8_t code[SWITCHER_MAX_BYTES];
    const size_t size =
        function.size <= sizeof code ? sdbi_read(function.address, code, function.size) : 0;
    for (size_t at = 0;
         at < size && (insn = sdbi_decode(function.address + at, code + at, size - at)) != NULL;
         at += sdbi_insn_size(insn)) {
        if (loads_stack_pointer(insn) && !(sdbi_insn_reads(insn) >> SDBI_RBP & 1))
            return true;
    }
    return false;
}

static enum site_kind classify_call(uint64_t target)
{
    return target == 0                          ? SITE_INDIRECT_CALL
           : places_function_at(target).is_stub ? SITE_STUB_CALL
                                                : SITE_CALL;
}

/* These two return whether a record is sure to be written, which then stands for the work. */

static bool watch_indirect_jump(sdbi_block *block, sdbi_insn *insn, const uint16_t *work)
{
    const uint64_t address = sdbi_insn_address(insn);
    const sdbi_code function = places_function_at(address);
    const bool is_leap = may_leap(block, function);
    if (is_leap || function.size == 0 || is_in_stub(address)) {
        record(insn, sdbi_on_taken(insn), is_leap ? SITE_LEAP : SITE_JUMP, sdbi_target(), work);
        return true;
    }
    /* Most stay in their function, as a `switch` does. A test is cheaper before the jump. */
    const sdbi_point point = sdbi_insn_memory_count(insn) > 0
                                 ? sdbi_on_taken(insn)
                                 : sdbi_with_rank(sdbi_before(insn), 1);
    record(insn,
           SDBI_IF(point, is_outside, sdbi_target(), sdbi_constant(function.address),
                   sdbi_constant(function.size)),
           SITE_JUMP, sdbi_target(), NULL);
    return false;
}

static bool watch_transfer(sdbi_block *block, sdbi_insn *insn, const uint16_t *work)
{
    const sdbi_kind kind = sdbi_insn_kind(insn);
    const uint64_t target = sdbi_insn_target(insn);
    if (kind == SDBI_KIND_CALL || kind == SDBI_KIND_RETURN) {
        record(insn, sdbi_on_taken(insn),
               kind == SDBI_KIND_RETURN ? SITE_RETURN : classify_call(target), sdbi_target(), work);
        return true;
    }
    if (kind == SDBI_KIND_SYSCALL)
        watch_syscall(insn);
    else if (kind != SDBI_KIND_PLAIN && target == 0)
        return watch_indirect_jump(block, insn, work);
    else if (kind != SDBI_KIND_PLAIN && leaves_function(sdbi_insn_address(insn), target))
        record(insn, sdbi_on_taken(insn), SITE_JUMP, sdbi_target(), NULL);
    return false;
}

/* Assembly may run on into the next function, which is a tail call too. The test keeps later
 * accesses from being simulated ahead of the record. */
static bool watch_fall(sdbi_insn *insn)
{
    const sdbi_kind kind = sdbi_insn_kind(insn);
    const uint64_t next = sdbi_insn_address(insn) + sdbi_insn_size(insn);
    if ((kind != SDBI_KIND_PLAIN && kind != SDBI_KIND_BRANCH) ||
        !leaves_function(sdbi_insn_address(insn), next))
        return false;
    record(insn,
           SDBI_IF(sdbi_after(insn), is_outside, sdbi_constant(next), sdbi_constant(0),
                   sdbi_constant(0)),
           SITE_JUMP, sdbi_constant(next), NULL);
    return true;
}

static void measure(const struct stretch *stretch, bool is_in_record)
{
    for (size_t i = 0; i < calls_settings.meters; i++) {
        if (stretch->work[i] != 0)
            sdbi_count(sdbi_before(stretch->first), &site_counts[i], stretch->work[i]);
        if (stretch->work[i] != 0 && !is_in_record)
            sdbi_add(sdbi_before(stretch->first), &site_meters[i], sdbi_constant(stretch->work[i]));
    }
}

void calls_instrument(sdbi_block *block)
{
    struct stretch stretch = {0};
    const size_t length = sdbi_block_length(block);
    for (size_t i = 0; i < length; i++) {
        sdbi_insn *insn = sdbi_block_insn(block, i);
        extend(&stretch, insn);
        const bool is_in_record = watch_transfer(block, insn, stretch.work);
        if (!watch_fall(insn) && i + 1 < length)
            continue;
        measure(&stretch, is_in_record);
        stretch = (struct stretch){0};
    }
}
