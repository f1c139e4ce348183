#include "master/capture/syscalls/scratch.h"

#include "slice/contract/job.h"
#include "tools/base/invariant.h"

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

/* An output: `home` is the program's address for it, and `copy` the one in the scratch buffer. Only
 * what the kernel has written is copied home, since other threads may have stored to the rest. */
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
    guest_addr home, copy;
    uint64_t size;
    uint64_t unit;         /* PIECE_DATA: bytes for each unit of the result */
    guest_addr length_at;  /* PIECE_SIZED */
    uint64_t checksum;     /* PIECE_BITS: of the set as it was at the entry */
    uint64_t least_result; /* a smaller result leaves it unwritten; for recvmmsg */
    enum occasion occasion;
};

/* Places a call's outputs in a buffer. A first pass, with no buffer, only learns the size. */
struct layout {
    const struct tracee *tracee;
    const struct call *call;
    struct scratch_buffer *buffer;
    guest_addr next;
    bool failed;
    bool is_filled;         /* the buffer has its contents, so the pieces are only listed */
    enum occasion occasion; /* this and the next: of the output that is being laid out */
    uint64_t least_result;
};

/* Unlike tracee_write, it respects protections. */
static bool store(const struct tracee *t, guest_addr to, void *bytes, size_t size)
{
    struct iovec ours = {bytes, size}, theirs = {(void *)to, size};
    ssize_t length = process_vm_writev(t->pid, &ours, 1, &theirs, 1, 0);
    /* A process that is being released may have become another user's, or not dumpable. */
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
            tracee_read(t, piece->copy + done, answered, length) != 0)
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
        copy_within(t, piece->home + offset, piece->copy + offset, sizeof(uint32_t));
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

/* Past the table the copy has the set's old bytes, which matter only if the set has changed. */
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
    if (layout->buffer != NULL)
        g_array_append_val(layout->buffer->pieces, piece);
}

static guest_addr put_bytes(struct layout *layout, const void *bytes, size_t size)
{
    guest_addr place = roundup(layout->next, 16);
    layout->next = place + size;
    if (layout->buffer != NULL && !layout->is_filled && bytes != NULL)
        tracee_write(layout->tracee, place, bytes, size);
    return place;
}

static void fill_from_home(struct layout *layout, guest_addr place, guest_addr home, uint64_t size)
{
    if (layout->buffer != NULL && !layout->is_filled)
        layout->failed |= !copy_within(layout->tracee, place, home, size);
}

static guest_addr put_copy(struct layout *layout, struct piece piece)
{
    if (piece.home == 0)
        return 0;
    layout->failed |= piece.size > LARGEST_TRANSFER;
    piece.copy = put_bytes(layout, NULL, piece.size);
    fill_from_home(layout, piece.copy, piece.home, piece.size);
    if (piece.kind == PIECE_BITS && may_exceed_table(&piece) && layout->buffer != NULL)
        piece.checksum = checksum_set(layout->tracee, piece.copy, piece.size);
    add_piece(layout, piece);
    return piece.copy;
}

static guest_addr put_sized(struct layout *layout, guest_addr home, uint64_t size,
                            guest_addr length_at)
{
    return put_copy(layout,
                    (struct piece){PIECE_SIZED, home, .size = size, .length_at = length_at});
}

/* With MSG_TRUNC, TCP counts bytes that it does not write, so the buffer must start as a copy. */
static bool may_discard(const struct call *call)
{
    return ((call->number == SYS_recvfrom || call->number == SYS_recvmmsg) &&
            (call->args[3] & MSG_TRUNC)) ||
           (call->number == SYS_recvmsg && (call->args[2] & MSG_TRUNC));
}

/* The copy has the same offset in its page as `home`, since direct I/O checks the alignment. */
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
    static struct iovec vector[IOV_MAX];
    layout->failed |=
        count > IOV_MAX || tracee_read(layout->tracee, home, vector, count * sizeof *vector) != 0;
    if (layout->failed)
        return home;
    for (struct iovec *entry = vector; entry < vector + count; entry++)
        entry->iov_base =
            (void *)put_result(layout, (guest_addr)entry->iov_base, entry->iov_len, 1);
    return put_bytes(layout, vector, count * sizeof *vector);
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
    if (layout->buffer != NULL && !layout->is_filled)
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
    case OUTPUT_ETHTOOL: /* which never waits */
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
    struct scratch_buffer *buffer = layout->buffer;
    if (buffer != NULL && buffer->pieces == NULL)
        buffer->pieces = g_array_new(FALSE, FALSE, sizeof(struct piece));
    else if (buffer != NULL)
        g_array_set_size(buffer->pieces, 0);
    for (size_t i = 0; i < COUNT_OF(rule->outputs); i++)
        put_output(layout, rule->outputs[i], args);
    if (substitute.bytes != NULL)
        args[substitute.argument] = put_bytes(layout, substitute.bytes, substitute.size);
}

static bool map_up_to(struct scratch_area *area, struct tracee *t, guest_addr end)
{
    guest_addr start = SCRATCH_START + area->mapped_bytes;
    if (end <= start)
        return true;
    uint64_t size = MAX(end - start, MAX(area->mapped_bytes, FIRST_SCRATCH_BYTES));
    if (start + size > RESERVED_END)
        return false;
    area->mapped_bytes += size; /* first, in case the tracer dies meanwhile */
    long mapped =
        TRACEE_INJECT(t, SYS_mmap, start, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, UINT64_MAX);
    area->mapped_bytes -= mapped < 0 ? size : 0;
    return mapped >= 0;
}

static guest_addr gap_start(const struct scratch_area *area, const struct scratch_buffer *above)
{
    if (above == area->buffers)
        return SCRATCH_START;
    return (above != NULL ? above : area->buffers)->prev->room.end;
}

/* Returns the buffer above a gap of that size, or NULL. Thousands of calls may be waiting, so the
 * search starts where the last buffer was taken or freed. */
static struct scratch_buffer *find_gap(const struct scratch_area *area, uint64_t size)
{
    if (gap_start(area, NULL) - SCRATCH_START < area->used_bytes + size)
        return NULL;
    struct scratch_buffer *const first = area->rover ?: area->buffers, *above = first;
    do {
        if (above->room.start - gap_start(area, above) >= size)
            return above;
        above = above->next ?: area->buffers;
    } while (above != first);
    return NULL;
}

static void take_room(struct scratch_buffer *buffer, struct scratch_area *area, uint64_t size)
{
    struct scratch_buffer *above = area->buffers != NULL ? find_gap(area, size) : NULL;
    const guest_addr start = gap_start(area, above);
    buffer->room = (struct range){start, start + size};
    DL_PREPEND_ELEM(area->buffers, above, buffer);
    area->used_bytes += size;
    area->rover = above;
}

void scratch_free(struct scratch_buffer *buffer, struct scratch_area *area)
{
    if (range_bytes(buffer->room) == 0)
        return;
    area->used_bytes -= range_bytes(buffer->room);
    area->rover = buffer->next;
    DL_DELETE(area->buffers, buffer);
    buffer->room = (struct range){0};
}

bool scratch_reserve(struct scratch_buffer *buffer, struct scratch_area *area, struct tracee *t,
                     uint64_t size)
{
    if (!INVARIANT(range_bytes(buffer->room) == 0))
        return false;
    take_room(buffer, area, page_ceiling(size));
    if (!map_up_to(area, t, buffer->room.end))
        scratch_free(buffer, area);
    return range_bytes(buffer->room) != 0;
}

bool scratch_redirect(struct scratch_buffer *buffer, struct scratch_area *area, struct tracee *t,
                      struct call *call, const struct syscall_rule *rule,
                      struct substitute substitute)
{
    uint64_t args[COUNT_OF(call->args)];
    struct layout layout = {t, call, .buffer = NULL};
    lay_out(&layout, rule, substitute, memcpy(args, call->args, sizeof args));
    if (layout.failed || layout.next == 0 || !scratch_reserve(buffer, area, t, layout.next))
        return !layout.failed && layout.next == 0;
    layout = (struct layout){t, call, buffer, .next = buffer->room.start};
    lay_out(&layout, rule, substitute, memcpy(args, call->args, sizeof args));
    if (layout.failed)
        scratch_free(buffer, area);
    else
        call_change_arguments(t, call, args);
    return !layout.failed;
}

void scratch_recover(struct scratch_buffer *buffer, struct scratch_area *area,
                     const struct tracee *t, const struct call *call,
                     const struct syscall_rule *rule, struct range room)
{
    take_room(buffer, area, range_bytes(room));
    buffer->room = room;
    uint64_t args[COUNT_OF(call->args)];
    struct layout layout = {t, call, buffer, .next = room.start, .is_filled = true};
    lay_out(&layout, rule, (struct substitute){0}, memcpy(args, call->args, sizeof args));
}

void scratch_unmap(struct scratch_area *area, struct tracee *t)
{
    if (area->mapped_bytes != 0 && !area->is_parents)
        TRACEE_CALL(t, SYS_munmap, SCRATCH_START, area->mapped_bytes);
    if (area->lane != 0 && !area->is_parents)
        TRACEE_CALL(t, SYS_munmap, LANE_START, range_bytes(LANE_SPAN));
    area->mapped_bytes = area->lane_bytes = area->lane = 0;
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
        size = MIN(size, tracee_read_number(t, piece->length_at, sizeof(uint32_t)));
        break;
    case PIECE_POLLED:
        copy_revents(t, piece);
        return true;
    case PIECE_BITS:
        size = find_set_bytes(t, piece);
        break;
    case PIECE_LENGTH:
        *units_left = tracee_read_number(t, piece->copy, sizeof(uint32_t));
        break;
    case PIECE_LENGTHS:
        copy_lengths(t, piece, *units_left);
        return true;
    }
    return copy_within(t, piece->home, piece->copy, size);
}

void scratch_copy_back(struct scratch_buffer *buffer, struct scratch_area *area, struct tracee *t,
                       struct call *call)
{
    if (range_bytes(buffer->room) == 0)
        return;
    const enum occasion absent = call_failed(call) ? WRITTEN_ON_SUCCESS : WRITTEN_ON_FAILURE;
    const uint64_t result = call_failed(call) ? 0 : (uint64_t)call->result;
    uint64_t units_left = result;
    GARRAY_FOREACH (const struct piece, piece, buffer->pieces) {
        if (piece->occasion != absent && result >= piece->least_result &&
            !bring_home(t, piece, &units_left) && piece->kind == PIECE_DATA)
            call->result = -EFAULT;
    }
    if (range_bytes(buffer->room) > WORTH_FREEING_BYTES && result > WORTH_FREEING_BYTES)
        TRACEE_INJECT(t, SYS_madvise, buffer->room.start, range_bytes(buffer->room), MADV_DONTNEED);
    scratch_free(buffer, area);
}
