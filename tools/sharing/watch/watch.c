/* Accesses are written to a buffer. A hook puts its event in a queue and a mark in that buffer, so
 * that the two keep their order. */
#include "watch.h"

#include "../../common/allocators.h"
#include "../events/calls.h"
#include "naming.h"
#include "tally.h"

#include <fnmatch.h>

enum {
    QUEUE_LENGTH = 1 << 14, /* more than a buffer holds */
    LOCK_PREFIX = 0xf0,
    HOOKS_MAX = 128, /* of one image */
};

static const struct hook {
    const char *pattern;
    enum call_kind kind;
} hooks[] = {
    {"mmap", CALL_MAP},
    {"mmap64", CALL_MAP},
    {"mremap", CALL_MAP},
    {"pthread_join", CALL_JOIN},
    {"pthread_*join_np", CALL_JOIN},
    {"thrd_join", CALL_JOIN},
    {"pthread_barrier_wait", CALL_BARRIER},
    {"GOMP_parallel", CALL_OPENMP_REGION},
    {"GOMP_parallel_loop_*[cde]", CALL_OPENMP_REGION}, /* static, guided, runtime; no _start */
    {"GOMP_parallel_reductions", CALL_OPENMP_REGION},
    {"GOMP_parallel_sections", CALL_OPENMP_REGION},
    {"__kmpc_fork_call", CALL_OPENMP_REGION},
    {"GOMP_barrier", CALL_OPENMP_BARRIER},
    {"GOMP_loop_end", CALL_OPENMP_BARRIER},
    {"GOMP_sections_end", CALL_OPENMP_BARRIER},
    {"GOMP_*_cancel", CALL_OPENMP_BARRIER},
    {"__kmpc_barrier", CALL_OPENMP_BARRIER},
    {"__kmpc_cancel_barrier", CALL_OPENMP_BARRIER},
};

static sdbi_buffer *buffer;
static bool watches_accesses;
static struct calls calls;
static uint64_t store_address, string_starts[2];

static struct {
    uint64_t taken, added;
    struct queued {
        enum event_kind kind;
        struct call call;
    } items[QUEUE_LENGTH];
} queue;

/* `reduce` must have the accesses that the event ends before it. */
static void send_sums_before_return(const struct call *end)
{
    const struct call *call = calls_leave(&calls, end);
    if (end->kind == CALL_ALLOCATE && call != NULL)
        tally_send(end->value, call->value);
    else if (end->kind != CALL_MAP)
        tally_send_all();
}

static void send_queued(void)
{
    const struct queued *item = &queue.items[queue.taken++ % QUEUE_LENGTH];
    const struct call *call = &item->call;
    struct event event = {.kind = item->kind};
    if (item->kind == EVENT_ACCESSES) {
        tally_range(call->pointer, call->pointer + call->value, call->site);
        return;
    }
    if (item->kind == EVENT_FREE) {
        event.number = call->value;
    } else if (item->kind == EVENT_RESULT_STORE) {
        event.store.address = call->pointer;
        event.store.value = call->value;
    } else {
        event.call = *call;
    }
    if (item->kind == EVENT_RETURN)
        send_sums_before_return(call);
    if (item->kind == EVENT_ENTRY)
        calls_enter(&calls, call);
    if (item->kind == EVENT_ENTRY && call->kind == CALL_OPENMP_REGION)
        tally_send_all();
    if (call->site != 0)
        naming_tell_site((uint32_t)call->site);
    events_send(&event);
}

static void take(const void *bytes, size_t count)
{
    const struct record *records = bytes;
    for (size_t i = 0; (i += tally_take(records + i, count - i)) < count; i++)
        send_queued();
}

void watch_setup(void)
{
    buffer = sdbi_buffer_create(sizeof(struct record), take);
}

void watch_begin_slice(void)
{
    queue.taken = queue.added = 0;
    watch_forget_calls();
}

void watch_forget_calls(void)
{
    calls.count = 0;
}

void watch_accesses(bool wanted)
{
    if (wanted != watches_accesses)
        sdbi_reinstrument();
    watches_accesses = wanted;
}

static void enqueue(uint64_t event, uint64_t kind, uint64_t stack_pointer, uint64_t value)
{
    queue.items[queue.added++ % QUEUE_LENGTH] =
        (struct queued){event, {.kind = kind, .stack_pointer = stack_pointer, .value = value}};
}

static void enqueue_allocation(uint64_t kind, uint64_t stack_pointer, uint64_t frame_pointer,
                               uint64_t size, uint64_t count, uint64_t pointer)
{
    queue.items[queue.added++ % QUEUE_LENGTH] = (struct queued){
        EVENT_ENTRY,
        {kind, stack_pointer, size * count, naming_caller(stack_pointer, frame_pointer), pointer}};
}

static void enqueue_store(void)
{
    struct queued *item = &queue.items[queue.added++ % QUEUE_LENGTH];
    *item = (struct queued){EVENT_RESULT_STORE, {.pointer = store_address}};
    sdbi_read(store_address, &item->call.value, sizeof item->call.value);
}

/* The string's pointer has moved from `before` to `after`, up or down. */
static void enqueue_string(uint64_t before, uint64_t after, uint64_t element_size, uint64_t site)
{
    struct queued *item = &queue.items[queue.added++ % QUEUE_LENGTH];
    item->kind = EVENT_ACCESSES;
    item->call.pointer = after >= before ? before : after + element_size;
    item->call.value = after >= before ? after - before : before - after;
    item->call.site = site;
}

static void put_mark(sdbi_point point)
{
    SDBI_RECORD(point, buffer, SDBI_MEMBER(struct record, tag, sdbi_constant(TAG_CALL)));
}

static void put_event(sdbi_point point, enum event_kind event, enum call_kind kind,
                      sdbi_value value)
{
    SDBI_CALL(point, enqueue, sdbi_constant(event), sdbi_constant(kind), sdbi_register(SDBI_RSP),
              value);
    put_mark(point);
}

static void hook_allocation(sdbi_function *function, enum call_kind kind, int size, int count)
{
    SDBI_CALL(sdbi_on_entry(function), enqueue_allocation, sdbi_constant(kind),
              sdbi_register(SDBI_RSP), sdbi_register(SDBI_RBP), sdbi_argument((size_t)size),
              count != NO_ARGUMENT ? sdbi_argument((size_t)count) : sdbi_constant(1),
              kind == CALL_ALLOCATE_THROUGH ? sdbi_argument(0) : sdbi_constant(0));
    put_mark(sdbi_on_entry(function));
    put_event(sdbi_on_return(function), EVENT_RETURN, kind, sdbi_return_value());
}

static void hook_allocator(sdbi_function *function, const struct allocator *allocator)
{
    if (allocator->freed != NO_ARGUMENT)
        put_event(sdbi_on_entry(function), EVENT_FREE, 0, sdbi_argument((size_t)allocator->freed));
    if (allocator->size != NO_ARGUMENT)
        hook_allocation(function, allocator->stores_result ? CALL_ALLOCATE_THROUGH : CALL_ALLOCATE,
                        allocator->size, allocator->count);
}

static void hook_call(sdbi_function *function, enum call_kind kind)
{
    if (kind == CALL_MAP) {
        hook_allocation(function, kind, 1, NO_ARGUMENT);
        return;
    }
    put_event(sdbi_on_entry(function), EVENT_ENTRY, kind, sdbi_argument(0));
    put_event(sdbi_on_return(function), EVENT_RETURN, kind, sdbi_return_value());
}

static const struct hook *find_hook(const char *symbol)
{
    for (const struct hook *hook = hooks; hook < hooks + sizeof hooks / sizeof *hooks; hook++) {
        if (strncmp(symbol, hook->pattern, 4) == 0 && strchr(symbol, '.') == NULL &&
            fnmatch(hook->pattern, symbol, 0) == 0)
            return hook;
    }
    return NULL;
}

void watch_image(sdbi_image *image)
{
    const sdbi_function *hooked[HOOKS_MAX]; /* a function may have several of the names */
    size_t count = 0;
    /* Where `free` lies elsewhere, operator delete only calls that. */
    bool has_free = sdbi_image_find_symbol(image, "free") != 0;
    sdbi_symbol symbol;
    for (size_t i = 0; count < HOOKS_MAX && sdbi_image_symbol(image, i, &symbol); i++) {
        const struct allocator *allocator = allocator_find(symbol.name);
        const struct hook *hook = find_hook(symbol.name);
        if (!symbol.is_function || (allocator == NULL && hook == NULL) ||
            (allocator != NULL && allocator->size == NO_ARGUMENT && !has_free))
            continue;
        sdbi_function *function = sdbi_image_find_function(image, symbol.name);
        bool is_new = function != NULL;
        for (size_t j = 0; j < count; j++)
            is_new &= hooked[j] != function;
        if (!is_new)
            continue;
        hooked[count++] = function;
        if (allocator != NULL)
            hook_allocator(function, allocator);
        else
            hook_call(function, hook->kind);
    }
}

static void watch_result_store(sdbi_insn *insn)
{
    sdbi_store(sdbi_before(insn), &store_address, sdbi_address(0));
    SDBI_CALL(sdbi_after(insn), enqueue_store);
    put_mark(sdbi_after(insn));
}

static bool is_locked(const sdbi_insn *insn)
{
    sdbi_encoding encoding;
    sdbi_insn_encoding(insn, &encoding);
    return memchr(sdbi_insn_bytes(insn), LOCK_PREFIX, encoding.prefix_count) != NULL ||
           strcmp(sdbi_insn_mnemonic(insn), "xchg") == 0;
}

/* A record for each byte of a large memset would take long. */
static void watch_string(sdbi_insn *insn, sdbi_memory memory, uint32_t site)
{
    sdbi_value pointer = sdbi_register(memory.writes ? SDBI_RDI : SDBI_RSI);
    uint64_t *start = &string_starts[memory.writes];
    sdbi_store(sdbi_before(insn), start, pointer);
    SDBI_CALL(sdbi_after(insn), enqueue_string, sdbi_variable(start), pointer,
              sdbi_constant(memory.size), sdbi_constant(site));
    put_mark(sdbi_after(insn));
}

static bool fills_or_copies(const sdbi_insn *insn)
{
    const char *mnemonic = sdbi_insn_mnemonic(insn);
    return sdbi_insn_repeat_mask(insn) == UINT64_MAX &&
           (strncmp(mnemonic, "stos", 4) == 0 || strncmp(mnemonic, "movs", 4) == 0);
}

static void watch_access(sdbi_insn *insn, size_t operand, sdbi_memory memory)
{
    uint64_t pc = sdbi_insn_address(insn);
    uint32_t tag = memory.reads && memory.writes && is_locked(insn) ? TAG_SYNC : 0;
    unsigned flags = (memory.reads ? SITE_READS : 0) | (memory.writes ? SITE_WRITES : 0);
    if (!naming_is_hidden(pc))
        tag |= memory.size | naming_site(pc, flags) << TAG_SITE_SHIFT;
    if (tag == 0)
        return;
    if (fills_or_copies(insn)) {
        watch_string(insn, memory, tag >> TAG_SITE_SHIFT);
        return;
    }
    SDBI_RECORD(sdbi_on_access(insn, operand), buffer,
                SDBI_MEMBER(struct record, address, sdbi_address(operand)),
                SDBI_MEMBER(struct record, tag, sdbi_constant(tag)));
}

/* Pushes, pops and saves of all registers touch only the thread's own. */
void watch_insn(sdbi_insn *insn)
{
    for (size_t i = 0; i < sdbi_insn_memory_count(insn); i++) {
        sdbi_memory memory = sdbi_insn_memory(insn, i);
        if (memory.on_stack || memory.size == 0 || memory.size > LINE_BYTES)
            continue;
        if (watches_accesses)
            watch_access(insn, i, memory);
    }
    if (allocator_may_store_result(insn))
        watch_result_store(insn);
}
