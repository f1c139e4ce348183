#include "master/record/syscall_outputs.h"

#include <errno.h>
#include <limits.h>
#include <sys/param.h>
#include <sys/uio.h>

void record_memory(struct journal_writer *journal, enum record_kind kind, const struct tracee *t,
                   guest_addr address, uint64_t size)
{
    static uint8_t buffer[256 * KIB];
    while (address != 0 && size > 0) {
        size_t length = (kind == RECORD_WRITE ? call_read_output : tracee_read_some)(
            t, address, buffer, MIN(size, sizeof buffer));
        if (length == 0)
            return;
        journal_begin_record(journal, kind, sizeof address + length);
        journal_append(journal, &address, sizeof address);
        journal_append(journal, buffer, length);
        address += length;
        size -= length;
    }
}

static void record_iovec(struct journal_writer *journal, const struct tracee *t, guest_addr vector,
                         uint64_t count, uint64_t size)
{
    struct iovec part;
    for (uint64_t i = 0; i < MIN(count, IOV_MAX) && size > 0; i++) {
        if (tracee_read(t, vector + i * sizeof part, &part, sizeof part) != 0)
            return;
        uint64_t length = MIN(size, part.iov_len);
        record_memory(journal, RECORD_WRITE, t, (guest_addr)part.iov_base, length);
        size -= length;
    }
}

static void record_sized(struct journal_writer *journal, const struct tracee *t, guest_addr address,
                         guest_addr length_address, bool failed)
{
    socklen_t length;
    if (tracee_read(t, length_address, &length, sizeof length) != 0)
        return;
    record_memory(journal, RECORD_WRITE, t, length_address, sizeof length);
    record_memory(journal, RECORD_WRITE, t, address, failed ? 0 : length);
}

static void record_message(struct journal_writer *journal, const struct tracee *t,
                           guest_addr address, uint64_t size)
{
    struct msghdr message;
    if (tracee_read(t, address, &message, sizeof message) != 0)
        return;
    record_memory(journal, RECORD_WRITE, t, address, sizeof message);
    record_memory(journal, RECORD_WRITE, t, (guest_addr)message.msg_name, message.msg_namelen);
    record_memory(journal, RECORD_WRITE, t, (guest_addr)message.msg_control,
                  message.msg_controllen);
    record_iovec(journal, t, (guest_addr)message.msg_iov, message.msg_iovlen, size);
}

static void record_received(struct journal_writer *journal, const struct tracee *t,
                            guest_addr address, uint64_t count)
{
    struct mmsghdr message;
    for (guest_addr at = address; at < address + count * sizeof message; at += sizeof message) {
        if (tracee_read(t, at, &message, sizeof message) != 0)
            return;
        record_message(journal, t, at, message.msg_len);
    }
}

/* Outputs of a known size are taken even from a call that failed, as some write them then. */
static void record_output(struct journal_writer *journal, const struct tracee *t,
                          struct output output, const struct call *call)
{
    guest_addr address = call->args[output.pointer];
    uint64_t count = call->args[output.count];
    bool invalid = call->result == -EINVAL; /* then a count may be nonsense */
    uint64_t result = output.occasion == WRITTEN_ALWAYS && !invalid ? LARGEST_TRANSFER
                      : call_failed(call)                           ? 0
                                                                    : (uint64_t)call->result;
    switch (output.kind) {
    case OUTPUT_NONE:
        break;
    case OUTPUT_FIXED:
        record_memory(journal, RECORD_WRITE, t, address, output.unit);
        break;
    case OUTPUT_POLLED:
        record_memory(journal, RECORD_WRITE, t, address,
                      invalid ? 0 : (uint32_t)count * (uint64_t)output.unit);
        break;
    case OUTPUT_RESULT:
        record_memory(journal, RECORD_WRITE, t, address, MIN(result, count) * output.unit);
        break;
    case OUTPUT_BITS:
        record_memory(journal, RECORD_WRITE, t, address, call_set_bytes(call->set_bits));
        break;
    case OUTPUT_SIZED:
        record_sized(journal, t, address, count, call_failed(call));
        break;
    case OUTPUT_IOVEC:
        record_iovec(journal, t, address, count, result);
        break;
    case OUTPUT_MESSAGE:
        if (!call_failed(call))
            record_message(journal, t, address, result);
        break;
    case OUTPUT_RECEIVED:
    case OUTPUT_SENT:
        record_memory(journal, RECORD_WRITE, t, address, result * sizeof(struct mmsghdr));
        record_received(journal, t, address, output.kind == OUTPUT_RECEIVED ? result : 0);
        break;
    }
}

void syscall_outputs_record(struct journal_writer *journal, const struct tracee *t,
                            const struct syscall_rule *rule, const struct call *call)
{
    for (size_t i = 0; i < COUNT_OF(rule->outputs); i++)
        record_output(journal, t, rule->outputs[i], call);
}
