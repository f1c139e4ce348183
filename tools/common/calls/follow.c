/* Follows a slice's records through its local stack. */
#include "../allocate.h"
#include "history.h"
#include "local.h"
#include "sites.h"
#include "totals.h"

#include <sys/syscall.h>

enum {
    FRAMES_FOUND_MAX = 1024,
};

struct calls_options calls_options;

static struct {
    const uint8_t *next, *end; /* the records in hand */
    size_t followed;           /* the bytes of those that the buffer still holds */
    bool is_taking;
    uint64_t site_work[METERS_MAX]; /* what the meters lack */
} records;

/* A thread's stack is unwound when it first runs in a stretch: a part, up to a gap. */
static struct {
    bool is_in_slice, is_known;
    uint64_t running, stretch;
    uint64_t *unwound_in;
    size_t room;
} threads;

static void pass_on(enum note_kind kind, const struct passage *passage,
                    const struct destination *to, enum arrival arrival)
{
    local_hand_over();
    notes_write((struct note){kind, .number = notes_name_edge(to->edge), passage->stack_pointer,
                              passage->target, arrival},
                NULL, 0);
}

static void follow_jump(const struct site *site, const struct passage *passage)
{
    struct stack *s = &local.stack;
    const struct destination *to = sites_find_destination(site->node, passage->target);
    const struct frame *top = stack_top(s);
    const enum arrival arrival =
        site->is_in_stub && to->arrival != ARRIVAL_NONE ? ARRIVAL_FROM_STUB : to->arrival;
    struct edge *edge = to->edge;
    if (site->kind == SITE_LEAP &&
        (arrival == ARRIVAL_NONE ? passage->stack_pointer > top->slot
                                 : passage->stack_pointer != top->slot)) {
        pass_on(NOTE_LEAP, passage, to, arrival);
    } else if ((arrival == ARRIVAL_IN_MIDDLE && top->root == 0) ||
               (arrival == ARRIVAL_FROM_STUB && s->top == 0) || arrival == ARRIVAL_AT_PROGRAM) {
        pass_on(NOTE_JUMP, &(struct passage){0}, to, arrival);
    } else if (arrival == ARRIVAL_IN_MIDDLE) {
        if (stack_resume(s, edge))
            local_count_call(edge);
    } else if (arrival == ARRIVAL_FROM_STUB && stack_is_in_stub(s, edge)) {
        edge = sites_find_destination(top->edge->site, passage->target)->edge;
        local_count_call(edge);
        stack_replace(s, edge);
    } else if (arrival != ARRIVAL_NONE) {
        local_count_call(edge);
        stack_jump(s, edge);
    }
}

static __attribute__((noinline)) void follow_other(const struct site *site,
                                                   const struct passage *passage)
{
    if (site->kind == SITE_RETURN) {
        const struct destination *to = sites_find_destination(site->node, passage->target);
        pass_on(NOTE_RETURN, passage, to, to->arrival);
    } else if (site->kind == SITE_SYSCALL) {
        local_hand_over();
        notes_write((struct note){.kind = (uint32_t)passage->target == SYS_exit
                                              ? NOTE_THREAD_EXIT
                                              : NOTE_SIGNAL_RETURN},
                    NULL, 0);
    } else {
        follow_jump(site, passage);
    }
}

STACK_STEP void follow(const struct passage *passage, size_t meters)
{
    struct stack *s = &local.stack;
    const struct site *site = &sites[passage->site];
    for (size_t i = 0; i < meters; i++)
        s->now[i] = passage->meters[i] + (records.site_work[i] += site->work[i]);
    local_settle_path();
    if (site->kind == SITE_CALL || site->kind == SITE_INDIRECT_CALL) {
        struct edge *edge = site->edge != NULL
                                ? site->edge
                                : sites_find_destination(site->node, passage->target)->edge;
        local_count_call(edge);
        stack_call(s, edge, passage->stack_pointer, site->return_address, meters);
    } else if (site->kind != SITE_RETURN ||
               !stack_return(s, passage->stack_pointer - sizeof(uint64_t), passage->target,
                             meters)) {
        follow_other(site, passage);
    }
}

/* Stops at a record that lies after the miss `next`, unless that is NULL. Returns how many misses
 * lie between the two. */
STACK_STEP size_t follow_with(const sdbi_miss *next, size_t meters)
{
    const uint8_t *at = records.next, *const end = records.end;
    int32_t ahead = 0;
    for (; at < end; at += passage_bytes(meters)) {
        const struct passage *passage = (const struct passage *)at;
        if (next != NULL && (ahead = (int32_t)(passage->next_miss - (uint32_t)(uintptr_t)next)) > 0)
            break;
        follow(passage, meters);
    }
    records.followed += (size_t)(at - records.next);
    records.next = at;
    return at < end ? (size_t)ahead / sizeof *next : SIZE_MAX;
}

static size_t follow_up_to(const sdbi_miss *next)
{
    return calls_settings.meters == METERS_WITH_ACCESSES ? follow_with(next, METERS_WITH_ACCESSES)
           : calls_settings.meters == 1                  ? follow_with(next, 1)
                                                         : follow_with(next, calls_settings.meters);
}

static void hold(const void *first, size_t count)
{
    records.next = (const uint8_t *)first + records.followed;
    records.end = (const uint8_t *)first + count * passage_bytes(calls_settings.meters);
}

static void take_passages(const void *first, size_t count)
{
    hold(first, count);
    records.is_taking = true;
    if (calls_settings.has_misses)
        sdbi_deliver_misses();
    follow_up_to(NULL);
    records.is_taking = false;
    records.followed = 0;
}

void calls_begin_batch(void)
{
    size_t count;
    if (records.is_taking)
        return;
    const void *first = sdbi_buffer_waiting(site_passages, &count);
    hold(first, count);
}

const sdbi_miss *calls_advance(const sdbi_miss *next, const sdbi_miss *end)
{
    const size_t count = follow_up_to(next);
    return count < (size_t)(end - next) ? next + count : end;
}

void calls_charge(size_t column)
{
    struct stack *s = threads.is_in_slice ? &local.stack : history_charged_stack();
    if (s == NULL)
        return;
    stack_charges(s, s->top)[column]++;
    stack_top(s)->has_charges = true;
    if (s->paths != NULL && column == calls_settings.folded_column)
        s->paths->list[s->path].cost++;
}

/* All records must have been followed. */
static void read_meters(void)
{
    for (size_t i = 0; i < calls_settings.meters; i++)
        local.stack.now[i] = site_meters[i] + records.site_work[i];
}

static uint64_t read_register(sdbi_reg reg)
{
    uint64_t value;
    sdbi_context_read(sdbi_current_context(), reg, &value, sizeof value);
    return value;
}

/* The reduce takes them only for a thread whose stack it does not know. */
static void log_frames_found(void)
{
    static sdbi_frame frames[FRAMES_FOUND_MAX];
    const size_t count = sdbi_call_stack(sdbi_current_context(), frames, FRAMES_FOUND_MAX);
    struct node *site = NULL;
    for (size_t i = count; i-- > 0;) {
        const bool is_last = i + 1 == count;
        const uint64_t bottom =
            i > 0 ? frames[i - 1].return_slot + sizeof(uint64_t) : read_register(SDBI_RSP);
        struct node *line = sites_find_line(frames[i].pc - (i > 0));
        notes_write((struct note){NOTE_FOUND,
                                  .number = notes_name_edge(sites_find_edge(site, line->function)),
                                  is_last ? bottom : frames[i].return_slot,
                                  is_last ? 0 : frames[i + 1].pc, count - 1 - i},
                    NULL, 0);
        site = line;
    }
}

/* The kernel starts a program at its dynamic linker's entry, or else at its own. */
static bool is_at_program_start(uint64_t pc)
{
    const sdbi_image *image = sdbi_image_at(pc);
    return image != NULL && sdbi_image_header(image).entry == pc &&
           sdbi_image_header(image).interpreter == NULL;
}

/* Such a handler has its context just above its return address, which leads to rt_sigreturn.
 * Returns that address, or 0. */
static uint64_t find_handler_return(void)
{
    static const uint8_t restorer[] = {0x48, 0xc7, 0xc0, SYS_rt_sigreturn, 0, 0, 0, 0x0f, 0x05};
    static const uint8_t short_restorer[] = {0xb8, SYS_rt_sigreturn, 0, 0, 0, 0x0f, 0x05};
    const uint64_t slot = read_register(SDBI_RSP);
    uint64_t address = 0;
    uint8_t code[sizeof restorer] = {0};
    if (read_register(SDBI_RDX) != slot + sizeof address || read_register(SDBI_RAX) != 0)
        return 0;
    sdbi_read(slot, &address, sizeof address);
    sdbi_read(address, code, sizeof code);
    return memcmp(code, restorer, sizeof restorer) == 0 ||
                   memcmp(code, short_restorer, sizeof short_restorer) == 0
               ? address
               : 0;
}

static void thread_resume(const sdbi_resumption *since)
{
    const uint64_t thread = sdbi_thread_id(), pc = read_register(SDBI_RIP),
                   handler_return = find_handler_return();
    if (since->has_new_code)
        sites_forget_destinations();
    const bool has_gap = since->has_gap || (since->has_new_code && is_at_program_start(pc));
    if (threads.is_known && thread == threads.running && !has_gap && handler_return == 0)
        return;
    sdbi_deliver_records();
    read_meters();
    local_hand_over();
    if (has_gap)
        notes_write((struct note){.kind = NOTE_GAP}, NULL, 0);
    notes_write((struct note){NOTE_THREAD, .a = threads.running = thread}, NULL, 0);
    threads.is_known = true;
    threads.stretch += has_gap;
    threads.unwound_in =
        grow_array(threads.unwound_in, &threads.room, thread, sizeof *threads.unwound_in);
    if (threads.unwound_in[thread] != threads.stretch)
        log_frames_found();
    threads.unwound_in[thread] = threads.stretch;
    if (handler_return != 0)
        notes_write((struct note){NOTE_SIGNAL,
                                  .number = notes_name_edge(sites_find_destination(NULL, pc)->edge),
                                  read_register(SDBI_RSP), handler_return},
                    NULL, 0);
}

void calls_setup(struct calls_settings settings)
{
    calls_settings = settings;
    site_passages = sdbi_buffer_create(passage_bytes(settings.meters), take_passages);
    sdbi_this_tool()->thread_resume = thread_resume;
    totals_setup();
}

void calls_slice_begin(void)
{
    threads.is_in_slice = true;
    threads.is_known = records.is_taking = false;
    threads.stretch++;
    records.followed = 0;
    notes_begin();
    read_meters();
    local_reset();
}

void calls_slice_end(void)
{
    read_meters();
    local_hand_over();
    notes_flush();
    threads.is_in_slice = false;
}
