#include "passages.h"

#include "local.h"
#include "sites.h"

#include <string.h>
#include <sys/param.h>

static struct {
    const uint8_t *next, *end; /* the records in hand */
    size_t followed;           /* the bytes of those that the buffer still holds */
    bool is_taking;
    uint64_t lead[METERS_MAX]; /* what the meters lack */
} records;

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
        edge = sites_find_destination(top->link.edge->site, passage->target)->edge;
        local_count_call(edge);
        stack_replace(s, edge);
    } else if (arrival != ARRIVAL_NONE) {
        local_count_call(edge);
        stack_jump(s, edge);
    }
}

static void follow_call(struct site *site, const struct passage *passage)
{
    struct edge *edge = site->kind == SITE_INDIRECT_CALL ? sites_aim(site, passage->target)->edge
                                                         : site->direct.edge;
    local_count_call(edge);
    stack_call(&local.stack, edge, passage->stack_pointer, site->return_address);
}

/* Any record, once the stack's time is its own. */
static __attribute__((noinline)) void follow(struct site *site, const struct passage *passage)
{
    local_settle_path();
    if (site->kind <= SITE_INDIRECT_CALL) {
        follow_call(site, passage);
    } else if (site->kind == SITE_THREAD_EXIT) {
        local_hand_over();
        notes_write((struct note){.kind = NOTE_THREAD_EXIT}, NULL, 0);
    } else if (site->kind == SITE_JUMP || site->kind == SITE_LEAP) {
        follow_jump(site, passage);
    } else if (site->kind == SITE_SIGNAL_RETURN ||
               !stack_return(&local.stack, passage->stack_pointer - sizeof(uint64_t),
                             passage->target)) {
        const struct destination *to = sites_find_destination(site->node, passage->target);
        pass_on(site->kind == SITE_RETURN ? NOTE_RETURN : NOTE_SIGNAL_RETURN, passage, to,
                to->arrival);
    }
}

/* The top of the local stack and its time, which the loop below keeps in registers. */
struct hand {
    struct frame *frame;
    uint32_t top;
    uint64_t now[METERS_MAX], lead[METERS_MAX];
};

FRAME_STEP void take_in_hand(struct hand *hand, size_t meters)
{
    hand->frame = stack_top(&local.stack);
    hand->top = local.stack.top;
    METER_FOREACH (i, meters) {
        hand->now[i] = local.stack.now[i];
        hand->lead[i] = records.lead[i];
    }
}

FRAME_STEP void put_back(const struct hand *hand, size_t meters)
{
    local.stack.top = hand->top;
    METER_FOREACH (i, meters) {
        local.stack.now[i] = hand->now[i];
        records.lead[i] = hand->lead[i];
    }
}

FRAME_STEP void read_time(struct hand *hand, const struct site *site, const struct passage *passage,
                          size_t meters)
{
    METER_FOREACH (i, meters)
        hand->now[i] = passage->meters[i] + (hand->lead[i] += site->work[i]);
}

FRAME_STEP void count_call(const struct link *link)
{
    if (__builtin_expect(link->costs->calls++ == 0, false))
        local_add_called(link->edge);
}

FRAME_STEP void open_call(struct hand *hand, const struct link *link, uint64_t slot,
                          uint64_t return_address, size_t meters)
{
    count_call(link);
    struct frame *frame = ++hand->frame;
    frame_open(frame, ++hand->top, *link, hand->now, meters);
    frame->slot = slot;
    frame->return_address = return_address;
    frame->root = hand->top;
}

/* Returns false, and does nothing, unless it ends a call that has made no tail call. */
FRAME_STEP bool close_call(struct hand *hand, const struct passage *passage, size_t meters)
{
    const struct frame *frame = hand->frame;
    if (frame->slot + sizeof(uint64_t) != passage->stack_pointer ||
        frame->return_address != passage->target || frame->root != hand->top || hand->top == 0)
        return false;
    frame_close(frame, hand->now, meters);
    if (frame->charged != 0)
        stack_pass_charges(&local.stack, hand->top);
    hand->frame--;
    hand->top--;
    local.stack.least_top = MIN(hand->top, local.stack.least_top);
    return true;
}

/* A call of a PLT stub, and `jump`, its next record, as one step. Returns false, and does nothing,
 * if a miss lies between them, or if the stub's jump is not its plain one. */
FRAME_STEP bool call_through_stub(struct hand *hand, struct site *site, const struct passage *call,
                                  const struct passage *jump, size_t meters)
{
    const struct site *stub = &sites[jump->site / SITE_KINDS];
    const struct link *link = &site->direct;
    if (jump->site % SITE_KINDS != SITE_JUMP ||
        (calls_settings.has_misses && jump->next_miss != call->next_miss) ||
        *link->callee_frame != 0 || stub->own_frame != link->callee_frame)
        return false;
    const struct link *beyond = sites_aim(site, jump->target);
    if (beyond->callee_frame == link->callee_frame)
        return false;
    count_call(link);
    METER_FOREACH (i, meters)
        link->costs->columns[i] += jump->meters[i] + stub->work[i] - call->meters[i];
    read_time(hand, stub, jump, meters);
    open_call(hand, beyond, call->stack_pointer, site->return_address, meters);
    return true;
}

/* Takes the usual call and return in line, unless there are paths to keep. Stops at a record that
 * lies after the miss `next`, unless that is NULL, and returns how many misses lie between. */
FRAME_STEP size_t follow_with(const sdbi_miss *next, size_t meters)
{
    const size_t step = passage_bytes(meters);
    const uint8_t *at = records.next, *const end = records.end;
    const uint32_t is_plain = local.stack.paths == NULL;
    int32_t ahead = 0;
    struct hand hand = {0};
    take_in_hand(&hand, meters);
    for (; at < end; at += step) {
        const struct passage *passage = (const struct passage *)at;
        if (next != NULL && (ahead = (int32_t)(passage->next_miss - (uint32_t)(uintptr_t)next)) > 0)
            break;
        struct site *site = &sites[passage->site / SITE_KINDS];
        const enum site_kind kind = is_plain ? passage->site % SITE_KINDS : SITE_JUMP;
        read_time(&hand, site, passage, meters);
        if (kind == SITE_RETURN) {
            if (close_call(&hand, passage, meters))
                continue;
        } else if (kind <= SITE_INDIRECT_CALL && hand.top + 1 < local.stack.room) {
            if (kind == SITE_STUB_CALL && at + step < end &&
                call_through_stub(&hand, site, passage, (const struct passage *)(at + step),
                                  meters))
                at += step;
            else
                open_call(&hand,
                          kind == SITE_INDIRECT_CALL ? sites_aim(site, passage->target)
                                                     : &site->direct,
                          passage->stack_pointer, site->return_address, meters);
            continue;
        }
        put_back(&hand, meters);
        follow(site, passage);
        take_in_hand(&hand, meters);
    }
    put_back(&hand, meters);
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

void passages_setup(void)
{
    site_passages = sdbi_buffer_create(passage_bytes(calls_settings.meters), take_passages);
}

void passages_begin(void)
{
    records.is_taking = false;
    records.followed = 0;
    passages_read_counts();
}

void passages_read_meters(void)
{
    for (size_t i = 0; i < calls_settings.meters; i++)
        local.stack.now[i] = site_meters[i] + records.lead[i];
}

void passages_read_counts(void)
{
    for (size_t i = 0; i < METERS_WITH_ACCESSES; i++) /* the tool's own meters are exact */
        records.lead[i] = site_counts[i] - site_meters[i];
    passages_read_meters();
}
