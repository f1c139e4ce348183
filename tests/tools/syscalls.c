/* Passes both halves of every system call to the reduce as data, and checks there that they pair.
 */
#include <errno.h>
#include <string.h>
#include <superdbi.h>
#include <sys/syscall.h>

struct half {
    sdbi_syscall call;
    uint64_t is_second, is_tick;
};

struct total {
    struct half last;
    uint64_t calls, returns, unpaired, ticks, unknown_arguments, checksum;
};

static void before_syscall(const sdbi_syscall *call)
{
    char text[5] = "";
    if (call->number == SYS_write)
        sdbi_read(call->arguments[1], text, sizeof text);
    sdbi_data_write(&(struct half){*call, false, memcmp(text, "tick\n", sizeof text) == 0},
                    sizeof(struct half));
}

static void after_syscall(const sdbi_syscall *call)
{
    sdbi_data_write(&(struct half){*call, true, false}, sizeof(struct half));
}

static void reduce(void *total_bytes, const void *slice)
{
    (void)slice;
    struct total *total = total_bytes;
    for (struct half half; sdbi_data_read(&half, sizeof half) == sizeof half; total->last = half) {
        total->checksum =
            total->checksum * 31 % 1000003 + (uint64_t)half.call.number + half.is_second;
        *(half.is_second ? &total->returns : &total->calls) += 1;
        if (!half.is_second)
            continue;
        total->unpaired += total->last.is_second || memcmp(&half.call, &total->last.call,
                                                           offsetof(sdbi_syscall, result)) != 0;
        total->ticks += total->last.is_tick && half.call.result == 5;
        if (half.call.number == 1000 && half.call.result == -ENOSYS)
            total->unknown_arguments += half.call.arguments[0];
    }
}

static void report(const void *total_bytes, sdbi_report *out)
{
    const struct total *total = total_bytes;
#define COUNT(name) sdbi_report_count(out, #name, total->name)
    COUNT(calls), COUNT(returns), COUNT(unpaired), COUNT(ticks), COUNT(unknown_arguments);
    COUNT(checksum);
}

SDBI_TOOL(.name = "syscalls", .total_size = sizeof(struct total), .before_syscall = before_syscall,
          .after_syscall = after_syscall, .reduce = reduce, .report = report);
