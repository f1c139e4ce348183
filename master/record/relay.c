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

#define XXH_INLINE_ALL
#include <xxhash.h>

#define FIRST_SCRATCH_BYTES MIB
#define WORTH_FREEING_BYTES (16 * MIB)

enum {
    FEWEST_DESCRIPTOR_SLOTS = 64,
};

/* Only what the kernel has written goes home: other threads may have stored to the rest. */
struct piece {
    enum {
        PIECE_WHOLE,
        PIECE_DATA,    /* filled as far as the result says, or else the length of its message */
        PIECE_SIZED,   /* as far as the 32 bits at `length_at` say */
        PIECE_POLLED,  /* `revents` alone */
        PIECE_BITS,    /* as far as the descriptor table goes */
        PIECE_LENGTH,  /* of the message whose data follow */
        PIECE_LENGTHS, /* `msg_len` alone, of as many messages as the result says */
    } kind;
    guest_addr home, stand_in;
    uint64_t size;
    uint64_t unit;         /* PIECE_DATA: of the result */
    guest_addr length_at;  /* PIECE_SIZED */
    uint64_t checksum;     /* PIECE_BITS: of what was at home */
    uint64_t least_result; /* with which it is written; for the messages of recvmmsg */
    enum occasion occasion;
};

/* It runs twice: with no relay, only to learn the size. */
struct layout {
    const struct tracee *tracee;
    const struct call *call;
    struct relay *relay;
    guest_addr next;
    bool failed;
    bool is_filled;         /* already, so the pieces are only listed */
    enum occasion occasion; /* this and the next: of the output that is being laid out */
    uint64_t least_result;
};

/* Unlike tracee_write, it respects protections. */
static bool store(const struct tracee *t, guest_addr to, void *bytes, size_t size)
{
    struct iovec ours = {bytes, size}, theirs = {(void *)to, size};
    ssize_t length = process_vm_writev(t->pid, &ours, 1, &theirs, 1, 0);
    /* A process that is being let go may have become another user's, or not dumpable. */
    return length < 0 && errno == EPERM ? tracee_write(t, to, bytes, size) == 0
                                        : length == (ssize_t)size;
}

static bool copy_within(const struct tracee *t, guest_addr to, guest_addr from, uint64_t size)
{
    static uint8_t buffer[256 * KIB];
    for (uint64_t done = 0; done < size; done += sizeof buffer) {
        size_t length = MIN(sizeof buffer, size - done);
        if (call_read_output(t, from + done, buffer, length) != length ||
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

static void copy_lengths(const struct tracee *t, const struct piece *piece, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        uint64_t offset = i * sizeof(struct mmsghdr) + offsetof(struct mmsghdr, msg_len);
        copy_within(t, piece->home + offset, piece->stand_in + offset, sizeof(uint32_t));
    }
}

static uint64_t checksum_set(const struct tracee *t, guest_addr address, uint64_t size)
{
    fd_set set;
    return XXH3_64bits(&set, call_read_output(t, address, &set, MIN(size, sizeof set)));
}

/* Whether some of the set may lie past the descriptor table. Beyond FD_SETSIZE none does. */
static bool may_exceed_table(const struct piece *piece)
{
    return piece->size > call_set_bytes(FEWEST_DESCRIPTOR_SLOTS) && piece->size <= sizeof(fd_set);
}

/* Past the table, the stand-in has what was at home, so its size matters only if that has changed.
 */
static uint64_t find_set_bytes(const struct tracee *t, const struct piece *piece)
{
    if (!may_exceed_table(piece) || checksum_set(t, piece->home, piece->size) == piece->checksum)
        return piece->size;
    return MIN(piece->size, call_set_bytes(call_descriptor_slots(t)));
}

static void add_piece(struct layout *layout, struct piece piece)
{
    piece.occasion = layout->occasion;
    piece.least_result = layout->least_result;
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
    if (piece.kind == PIECE_BITS && may_exceed_table(&piece) && layout->relay != NULL)
        piece.checksum = checksum_set(layout->tracee, piece.stand_in, piece.size);
    add_piece(layout, piece);
    return piece.stand_in;
}

static guest_addr put_sized(struct layout *layout, guest_addr home, uint64_t size,
                            guest_addr length_at)
{
    return put_copy(layout,
                    (struct piece){PIECE_SIZED, home, .size = size, .length_at = length_at});
}

/* TCP then counts bytes that it does not write, so the stand-in must start as a copy. */
static bool may_discard(const struct call *call)
{
    return ((call->number == SYS_recvfrom || call->number == SYS_recvmmsg) &&
            (call->args[3] & MSG_TRUNC)) ||
           (call->number == SYS_recvmsg && (call->args[2] & MSG_TRUNC));
}

/* It keeps its place in its page, which direct I/O looks at. */
static guest_addr put_result(struct layout *layout, guest_addr home, uint64_t count, uint64_t unit)
{
    if (home == 0)
        return 0;
    guest_addr place = page_ceiling(layout->next) + home % PAGE_BYTES;
    uint64_t size = MIN(count, LARGEST_TRANSFER / unit) * unit;
    layout->next = place + size;
    if (may_discard(layout->call))
        fill_from_home(layout, place, home, size);
    add_piece(layout, (struct piece){PIECE_DATA, home, place, size, .unit = unit});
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

static void add_field(struct layout *layout, guest_addr home, guest_addr place, size_t offset,
                      size_t size)
{
    add_piece(layout, (struct piece){PIECE_WHOLE, home + offset, place + offset, .size = size});
}

/* The header goes to `place`. */
static void put_message(struct layout *layout, guest_addr home, guest_addr place)
{
    const size_t name = offsetof(struct msghdr, msg_namelen);
    const size_t control = offsetof(struct msghdr, msg_controllen); /* and then the flags */
    struct msghdr m;
    layout->failed |= tracee_read(layout->tracee, home, &m, sizeof m) != 0;
    if (layout->failed)
        return;
    m.msg_name =
        (void *)put_sized(layout, (guest_addr)m.msg_name,
                          MIN(m.msg_namelen, sizeof(struct sockaddr_storage)), place + name);
    m.msg_control =
        (void *)put_sized(layout, (guest_addr)m.msg_control, m.msg_controllen, place + control);
    m.msg_iov = (void *)put_vector(layout, (guest_addr)m.msg_iov, m.msg_iovlen);
    if (layout->relay != NULL && !layout->is_filled)
        tracee_write(layout->tracee, place, &m, sizeof m);
    if (m.msg_name != NULL)
        add_field(layout, home, place, name, sizeof m.msg_namelen);
    add_field(layout, home, place, control, sizeof m.msg_controllen + sizeof m.msg_flags);
}

static guest_addr put_messages(struct layout *layout, guest_addr home, uint32_t count)
{
    const size_t length = offsetof(struct mmsghdr, msg_len);
    guest_addr place = put_bytes(layout, NULL, count * sizeof(struct mmsghdr));
    for (uint64_t i = 0; i < count && !layout->failed; i++) {
        uint64_t offset = i * sizeof(struct mmsghdr);
        layout->least_result = i + 1;
        add_piece(layout, (struct piece){PIECE_LENGTH, home + offset + length,
                                         place + offset + length, .size = sizeof(uint32_t)});
        put_message(layout, home + offset, place + offset);
    }
    return place;
}

static void put_output(struct layout *layout, struct output output, uint64_t *args)
{
    uint64_t *pointer = &args[output.pointer];
    const uint64_t home = *pointer, count = args[output.count];
    socklen_t length = 0;
    layout->occasion = output.occasion;
    layout->least_result = 0;
    switch (output.kind) {
    case OUTPUT_NONE:
        break;
    case OUTPUT_FIXED:
        *pointer = put_copy(layout, (struct piece){PIECE_WHOLE, home, .size = output.unit});
        break;
    case OUTPUT_POLLED:
        *pointer =
            put_copy(layout, (struct piece){PIECE_POLLED, home,
                                            .size = (uint32_t)count * (uint64_t)output.unit});
        break;
    case OUTPUT_BITS:
        *pointer = put_copy(layout, (struct piece){PIECE_BITS, home,
                                                   .size = call_set_bytes(layout->call->set_bits)});
        if ((int)count > 0) /* the table may grow before the kernel looks at it */
            args[output.count] = layout->call->set_bits;
        break;
    case OUTPUT_RESULT:
        *pointer = put_result(layout, home, count, output.unit);
        break;
    case OUTPUT_SIZED:
        if (home == 0 || tracee_read(layout->tracee, count, &length, sizeof length) != 0)
            break;
        args[output.count] =
            put_copy(layout, (struct piece){PIECE_WHOLE, count, .size = sizeof length});
        *pointer = put_sized(layout, home, MIN(length, sizeof(struct sockaddr_storage)),
                             args[output.count]);
        break;
    case OUTPUT_IOVEC:
        *pointer = put_vector(layout, home, count);
        break;
    case OUTPUT_MESSAGE:
        *pointer = put_bytes(layout, NULL, sizeof(struct msghdr));
        put_message(layout, home, *pointer);
        break;
    case OUTPUT_RECEIVED:
        *pointer = put_messages(layout, home, (uint32_t)count);
        break;
    case OUTPUT_SENT:
        *pointer = put_copy(
            layout, (struct piece){PIECE_LENGTHS, home,
                                   .size = MIN((uint32_t)count, IOV_MAX) * sizeof(struct mmsghdr)});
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

bool relay_reserve(struct relay *relay, struct scratch *scratch, struct tracee *t, uint64_t size)
{
    take_room(relay, scratch, page_ceiling(size));
    if (!map_up_to(scratch, t, relay->room.end))
        relay_drop(relay, scratch);
    return range_bytes(relay->room) != 0;
}

bool relay_begin(struct relay *relay, struct scratch *scratch, struct tracee *t, struct call *call,
                 const struct syscall_rule *rule, struct substitute substitute)
{
    uint64_t args[COUNT_OF(call->args)];
    struct layout layout = {t, call, .relay = NULL};
    lay_out(&layout, rule, substitute, memcpy(args, call->args, sizeof args));
    if (layout.failed || layout.next == 0 || !relay_reserve(relay, scratch, t, layout.next))
        return !layout.failed && layout.next == 0;
    layout = (struct layout){t, call, relay, .next = relay->room.start};
    lay_out(&layout, rule, substitute, memcpy(args, call->args, sizeof args));
    if (layout.failed)
        relay_drop(relay, scratch);
    else
        call_change_arguments(t, call, args);
    return !layout.failed;
}

void relay_recover(struct relay *relay, struct scratch *scratch, const struct tracee *t,
                   const struct call *call, const struct syscall_rule *rule, struct range room)
{
    take_room(relay, scratch, range_bytes(room));
    relay->room = room;
    uint64_t args[COUNT_OF(call->args)];
    struct layout layout = {t, call, relay, .next = room.start, .is_filled = true};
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

static uint32_t read_length(const struct tracee *t, guest_addr address)
{
    uint32_t length = 0;
    tracee_read_some(t, address, &length, sizeof length);
    return length;
}

/* Returns false if the program's memory cannot be written. */
static bool bring_home(const struct tracee *t, const struct piece *piece, uint64_t *units_left)
{
    uint64_t size = piece->size;
    switch (piece->kind) {
    case PIECE_WHOLE:
        break;
    case PIECE_DATA:
        size = MIN(size, *units_left * piece->unit);
        *units_left -= size / piece->unit;
        break;
    case PIECE_SIZED:
        size = MIN(size, read_length(t, piece->length_at));
        break;
    case PIECE_POLLED:
        copy_revents(t, piece);
        return true;
    case PIECE_BITS:
        size = find_set_bytes(t, piece);
        break;
    case PIECE_LENGTH:
        *units_left = read_length(t, piece->stand_in);
        break;
    case PIECE_LENGTHS:
        copy_lengths(t, piece, *units_left);
        return true;
    }
    return copy_within(t, piece->home, piece->stand_in, size);
}

void relay_finish(struct relay *relay, struct scratch *scratch, struct tracee *t, struct call *call)
{
    if (range_bytes(relay->room) == 0)
        return;
    const enum occasion absent = call_failed(call) ? WRITTEN_ON_SUCCESS : WRITTEN_ON_FAILURE;
    const uint64_t result = call_failed(call) ? 0 : (uint64_t)call->result;
    uint64_t units_left = result;
    const struct piece *piece;
    ARRAY_FOREACH (piece, &relay->pieces) {
        if (piece->occasion != absent && result >= piece->least_result &&
            !bring_home(t, piece, &units_left) && piece->kind == PIECE_DATA)
            call->result = -EFAULT;
    }
    if (range_bytes(relay->room) > WORTH_FREEING_BYTES && result > WORTH_FREEING_BYTES)
        free_pages(t, relay->room);
    relay_drop(relay, scratch);
}
