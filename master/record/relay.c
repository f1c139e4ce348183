#include "master/record/relay.h"

#include "slice/contract/job.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <utlist.h>

#define LARGEST_TRANSFER (2 * GIB) /* the kernel's */
#define FIRST_SCRATCH_BYTES MIB
#define WORTH_FREEING_BYTES (16 * MIB)

struct piece {
    guest_addr home, stand_in;
    uint64_t size;
    uint64_t unit; /* of the result, which says how much is filled; 0 if it goes there and back */
    bool is_polled;
    enum occasion occasion;
};

/* It runs twice: with no relay, only to learn the size. */
struct layout {
    const struct tracee *tracee;
    struct relay *relay;
    guest_addr next;
    bool failed;
    bool is_filled; /* already, so the pieces are only listed */
    bool may_discard;
    enum occasion occasion; /* of the output that is being laid out */
};

/* Unlike tracee_write, it respects protections. */
static bool store(const struct tracee *t, guest_addr to, void *bytes, size_t size)
{
    struct iovec ours = {bytes, size}, theirs = {(void *)to, size};
    return process_vm_writev(t->pid, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

static bool copy_within(const struct tracee *t, guest_addr to, guest_addr from, uint64_t size)
{
    static uint8_t buffer[256 * KIB];
    for (uint64_t done = 0; done < size; done += sizeof buffer) {
        size_t length = MIN(sizeof buffer, size - done);
        if (tracee_read(t, from + done, buffer, length) != 0 ||
            !store(t, to + done, buffer, length))
            return false;
    }
    return true;
}

/* Other threads may have changed `fd` and `events` meanwhile, for the next call. */
static void copy_revents(const struct tracee *t, const struct piece *piece)
{
    static struct pollfd own[1024], answered[COUNT_OF(own)];
    for (uint64_t done = 0; done < piece->size; done += sizeof own) {
        size_t length = MIN(sizeof own, piece->size - done);
        if (tracee_read(t, piece->home + done, own, length) != 0 ||
            tracee_read(t, piece->stand_in + done, answered, length) != 0)
            return;
        for (size_t i = 0; i < length / sizeof *own; i++)
            own[i].revents = answered[i].revents;
        store(t, piece->home + done, own, length);
    }
}

static void add_piece(struct layout *layout, struct piece piece)
{
    piece.occasion = layout->occasion;
    if (layout->relay != NULL)
        utarray_push_back(&layout->relay->pieces, &piece);
}

static guest_addr put_bytes(struct layout *layout, const void *bytes, size_t size)
{
    guest_addr place = roundup(layout->next, 16);
    layout->next = place + size;
    if (layout->relay != NULL && !layout->is_filled && bytes != NULL)
        tracee_write(layout->tracee, place, bytes, size);
    return place;
}

static void fill_from_home(struct layout *layout, guest_addr place, guest_addr home, uint64_t size)
{
    if (layout->relay != NULL && !layout->is_filled)
        layout->failed |= !copy_within(layout->tracee, place, home, size);
}

static guest_addr put_copy(struct layout *layout, struct piece piece)
{
    if (piece.home == 0)
        return 0;
    layout->failed |= piece.size > LARGEST_TRANSFER;
    piece.stand_in = put_bytes(layout, NULL, piece.size);
    fill_from_home(layout, piece.stand_in, piece.home, piece.size);
    add_piece(layout, piece);
    return piece.stand_in;
}

static guest_addr put_round_trip(struct layout *layout, guest_addr home, uint64_t size)
{
    return put_copy(layout, (struct piece){.home = home, .size = size});
}

/* It keeps its place in its page, which direct I/O looks at. */
static guest_addr put_result(struct layout *layout, guest_addr home, uint64_t count, uint64_t unit)
{
    if (home == 0)
        return 0;
    guest_addr place = page_ceiling(layout->next) + home % PAGE_BYTES;
    uint64_t size = MIN(count, LARGEST_TRANSFER / unit) * unit;
    layout->next = place + size;
    if (layout->may_discard)
        fill_from_home(layout, place, home, size);
    add_piece(layout, (struct piece){.home = home, .stand_in = place, .size = size, .unit = unit});
    return place;
}

static guest_addr put_vector(struct layout *layout, guest_addr home, uint64_t count)
{
    static struct iovec parts[IOV_MAX];
    layout->failed |=
        count > IOV_MAX || tracee_read(layout->tracee, home, parts, count * sizeof *parts) != 0;
    if (layout->failed)
        return home;
    for (struct iovec *part = parts; part < parts + count; part++)
        part->iov_base = (void *)put_result(layout, (guest_addr)part->iov_base, part->iov_len, 1);
    return put_bytes(layout, parts, count * sizeof *parts);
}

static guest_addr put_message(struct layout *layout, guest_addr home)
{
    struct msghdr m;
    layout->failed |= tracee_read(layout->tracee, home, &m, sizeof m) != 0;
    if (layout->failed)
        return home;
    m.msg_name = (void *)put_round_trip(layout, (guest_addr)m.msg_name, m.msg_namelen);
    m.msg_control = (void *)put_round_trip(layout, (guest_addr)m.msg_control, m.msg_controllen);
    m.msg_iov = (void *)put_vector(layout, (guest_addr)m.msg_iov, m.msg_iovlen);
    guest_addr place = put_bytes(layout, &m, sizeof m);
    const size_t name = offsetof(struct msghdr, msg_namelen);
    const size_t rest = offsetof(struct msghdr, msg_controllen); /* and the flags */
    add_piece(layout, (struct piece){.home = home + name,
                                     .stand_in = place + name,
                                     .size = sizeof m.msg_namelen});
    add_piece(layout, (struct piece){.home = home + rest,
                                     .stand_in = place + rest,
                                     .size = sizeof m.msg_controllen + sizeof m.msg_flags});
    return place;
}

static void put_output(struct layout *layout, struct output output, uint64_t *args)
{
    uint64_t *pointer = &args[output.pointer], count = args[output.count];
    socklen_t length = 0;
    layout->occasion = output.occasion;
    switch (output.kind) {
    case OUTPUT_NONE:
        break;
    case OUTPUT_FIXED:
        *pointer = put_round_trip(layout, *pointer, output.unit);
        break;
    case OUTPUT_ARRAY:
    case OUTPUT_POLLED:
        *pointer = put_copy(layout, (struct piece){.home = *pointer,
                                                   .size = (uint32_t)count * (uint64_t)output.unit,
                                                   .is_polled = output.kind == OUTPUT_POLLED});
        break;
    case OUTPUT_BITS:
        *pointer = put_round_trip(layout, *pointer, howmany((uint32_t)count, 64ULL) * 8);
        break;
    case OUTPUT_RESULT:
        *pointer = put_result(layout, *pointer, count, output.unit);
        break;
    case OUTPUT_SIZED:
        if (*pointer == 0 || tracee_read(layout->tracee, count, &length, sizeof length) != 0)
            break;
        *pointer = put_round_trip(layout, *pointer, MIN(length, sizeof(struct sockaddr_storage)));
        args[output.count] = put_round_trip(layout, count, sizeof length);
        break;
    case OUTPUT_IOVEC:
        *pointer = put_vector(layout, *pointer, count);
        break;
    case OUTPUT_MESSAGE:
        *pointer = put_message(layout, *pointer);
        break;
    }
}

static void lay_out(struct layout *layout, const struct syscall_rule *rule,
                    struct substitute substitute, uint64_t *args)
{
    for (size_t i = 0; i < COUNT_OF(rule->outputs); i++)
        put_output(layout, rule->outputs[i], args);
    if (substitute.bytes != NULL)
        args[substitute.argument] = put_bytes(layout, substitute.bytes, substitute.size);
}

/* TCP then counts bytes that it does not write, so the stand-in must start as a copy. */
static bool may_discard(const struct call *call)
{
    return (call->number == SYS_recvfrom && (call->args[3] & MSG_TRUNC)) ||
           (call->number == SYS_recvmsg && (call->args[2] & MSG_TRUNC));
}

static bool map_up_to(struct scratch *scratch, struct tracee *t, guest_addr end)
{
    guest_addr start = SCRATCH_START + scratch->mapped_bytes;
    if (end <= start)
        return true;
    uint64_t size = MAX(end - start, MAX(scratch->mapped_bytes, FIRST_SCRATCH_BYTES));
    struct loan loan;
    if (start + size > RESERVED_END || tracee_borrow(t, &loan, 0) != 0)
        return false;
    scratch->mapped_bytes += size; /* first, in case the tracer dies meanwhile */
    long mapped = TRACEE_CALL(t, &loan, SYS_mmap, start, size, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, UINT64_MAX);
    scratch->mapped_bytes -= mapped < 0 ? size : 0;
    return tracee_give_back(t, &loan) == 0 && mapped >= 0;
}

static void take_room(struct relay *relay, struct scratch *scratch, uint64_t size)
{
    guest_addr start = SCRATCH_START;
    struct relay *above;
    DL_FOREACH (scratch->relays, above) {
        if (above->room.start - start >= size)
            break;
        start = above->room.end;
    }
    relay->room = (struct range){start, start + size};
    utarray_init(&relay->pieces, &((UT_icd){.sz = sizeof(struct piece)}));
    DL_PREPEND_ELEM(scratch->relays, above, relay);
}

void relay_drop(struct relay *relay, struct scratch *scratch)
{
    if (range_bytes(relay->room) == 0)
        return;
    DL_DELETE(scratch->relays, relay);
    utarray_done(&relay->pieces);
    relay->room = (struct range){0};
}

void relay_begin(struct relay *relay, struct scratch *scratch, struct tracee *t, struct call *call,
                 const struct syscall_rule *rule, struct substitute substitute)
{
    uint64_t args[COUNT_OF(call->args)];
    struct layout layout = {.tracee = t};
    lay_out(&layout, rule, substitute, memcpy(args, call->args, sizeof args));
    if (layout.failed || layout.next == 0)
        return;
    take_room(relay, scratch, page_ceiling(layout.next));
    layout = (struct layout){
        .tracee = t, .relay = relay, .next = relay->room.start, .may_discard = may_discard(call)};
    layout.failed = !map_up_to(scratch, t, relay->room.end);
    if (!layout.failed)
        lay_out(&layout, rule, substitute, memcpy(args, call->args, sizeof args));
    if (layout.failed)
        relay_drop(relay, scratch);
    else
        call_change_arguments(t, call, args);
}

void relay_recover(struct relay *relay, struct scratch *scratch, const struct tracee *t,
                   const struct call *call, const struct syscall_rule *rule, struct range room)
{
    take_room(relay, scratch, range_bytes(room));
    relay->room = room;
    uint64_t args[COUNT_OF(call->args)];
    struct layout layout = {.tracee = t, .relay = relay, .next = room.start, .is_filled = true};
    lay_out(&layout, rule, (struct substitute){0}, memcpy(args, call->args, sizeof args));
}

void relay_unmap_scratch(struct scratch *scratch, struct tracee *t, struct loan *loan)
{
    if (scratch->mapped_bytes != 0 && !scratch->is_parents)
        TRACEE_CALL(t, loan, SYS_munmap, SCRATCH_START, scratch->mapped_bytes);
    scratch->mapped_bytes = 0;
}

static void free_pages(struct tracee *t, struct range pages)
{
    struct loan loan;
    if (tracee_borrow(t, &loan, 0) != 0)
        return;
    TRACEE_CALL(t, &loan, SYS_madvise, pages.start, range_bytes(pages), MADV_DONTNEED);
    (void)!tracee_give_back(t, &loan);
}

void relay_finish(struct relay *relay, struct scratch *scratch, struct tracee *t, struct call *call)
{
    if (range_bytes(relay->room) == 0)
        return;
    const uint64_t result = call_failed(call) ? 0 : (uint64_t)call->result;
    uint64_t units_left = result;
    const struct piece *piece;
    ARRAY_FOREACH (piece, &relay->pieces) {
        if (piece->occasion == (call_failed(call) ? WRITTEN_ON_SUCCESS : WRITTEN_ON_FAILURE))
            continue;
        uint64_t size = piece->unit != 0 ? MIN(piece->size, units_left * piece->unit) : piece->size;
        units_left -= piece->unit != 0 ? size / piece->unit : 0;
        if (piece->is_polled)
            copy_revents(t, piece);
        else if (!copy_within(t, piece->home, piece->stand_in, size) && piece->unit != 0)
            call->result = -EFAULT;
    }
    if (range_bytes(relay->room) > WORTH_FREEING_BYTES && result > WORTH_FREEING_BYTES)
        free_pages(t, relay->room);
    relay_drop(relay, scratch);
}
