/* The stub: runs in the master, and journals a call or an rdtsc with no stop. It has no C library,
 * and uses only the general registers. syscall_outputs.c is compiled into it too. */
#include "master/capture/stub/shared.h"
#include "tools/base/clock.h"

#include <sys/syscall.h>

extern __attribute__((visibility("hidden"))) struct stub_control stub_control;

static struct stub_control *const control = &stub_control;

/* For entry.S. The first returns whether a call is to be made. */
bool stub_before_call(void);
void stub_after_call(int64_t result);

/* The tracer then does the rest. */
static void hand_over_if(bool condition)
{
    if (condition)
        __builtin_trap();
}

int tracee_read(const struct tracee *t, guest_addr address, void *bytes, size_t size)
{
    (void)t;
    if (address == 0)
        return -EFAULT;
    memcpy(bytes, (const void *)address, size);
    return 0;
}

static void *add_record(struct journal_writer *journal, enum record_kind kind, uint64_t size)
{
    struct record_header header = {kind, size};
    uint8_t *record = control->buffer + journal->bytes;
    hand_over_if(sizeof header + size > STUB_BUFFER_BYTES - journal->bytes);
    __builtin_memcpy(record, &header, sizeof header);
    journal->bytes += sizeof header + size;
    return record + sizeof header;
}

void record_memory(struct journal_writer *journal, enum record_kind kind, const struct tracee *t,
                   guest_addr address, uint64_t size)
{
    (void)t;
    for (uint64_t length; address != 0 && size > 0; address += length, size -= length) {
        length = size < RECORD_MEMORY_BYTES ? size : RECORD_MEMORY_BYTES;
        uint8_t *body = add_record(journal, kind, sizeof address + length);
        __builtin_memcpy(body, &address, sizeof address);
        memcpy(body + sizeof address, (const void *)address, length);
    }
}

/* `after` must be complete. */
static void add_event(struct journal_writer *journal, enum event_kind kind,
                      const struct registers *before)
{
    typedef struct event_record unaligned_event __attribute__((aligned(1)));
    unaligned_event *event = add_record(journal, RECORD_EVENT, sizeof *event);
    const uint64_t *after = control->after.gpr;
    *event = (struct event_record){
        .kind = kind, .before = *before, .after = {after[RAX], after[RCX], after[RDX], after[RBX]}};
}

static void commit(const struct journal_writer *journal)
{
    atomic_store_explicit(&control->head, journal->bytes, memory_order_release);
}

static struct journal_writer begin_records(void)
{
    return (struct journal_writer){.bytes =
                                       atomic_load_explicit(&control->head, memory_order_relaxed)};
}

/* The thread's own rdtsc is trapped, so the counter is worked out from a clock. */
static uint64_t read_timestamp(void)
{
    struct timespec now = {0};
    long result = SYS_clock_gettime;
    __asm__ volatile("syscall"
                     : "+a"(result), "+m"(now)
                     : "D"(CLOCK_MONOTONIC_RAW), "S"(&now)
                     : "rcx", "r11");
    uint64_t ticks = 0;
    hand_over_if(!timestamp_extrapolate(&control->clock, timespec_ns(now), &ticks));
    control->last_timestamp = ticks > control->last_timestamp ? ticks : control->last_timestamp + 1;
    return control->last_timestamp;
}

static void log_timestamp(const struct stub_site *site)
{
    const uint32_t core_segment = 0x7b; /* whose limit Linux sets to what rdtscp gives */
    struct journal_writer journal = begin_records();
    struct registers before = control->before;
    const uint64_t ticks = read_timestamp();
    before.pc = site->end;
    control->after = before;
    control->after.gpr[RAX] = (uint32_t)ticks;
    control->after.gpr[RDX] = ticks >> 32;
    if (site->kind == SITE_RDTSCP) {
        uint32_t core = 0;
        __asm__ volatile("lsl %1, %0" : "+r"(core) : "r"(core_segment) : "cc");
        control->after.gpr[RCX] = core;
    }
    add_event(&journal, EVENT_TIMESTAMP, &before);
    commit(&journal);
}

/* The first members of `call`, which are all that the rules of logged calls need. */
static const struct stub_plan *read_call(struct call *call)
{
    const uint64_t *gpr = control->before.gpr;
    call->number = (long)gpr[RAX];
    call->args[0] = gpr[RDI];
    call->args[1] = gpr[RSI];
    call->args[2] = gpr[RDX];
    call->args[3] = gpr[R10];
    call->args[4] = gpr[R8];
    call->args[5] = gpr[R9];
    const struct stub_plan *plan = stub_find_plan(control, gpr[RAX], call->args);
    hand_over_if(plan == NULL);
    return plan;
}

static bool descriptor_has(uint64_t fd, unsigned facts)
{
    return facts == 0 ||
           ((uint32_t)fd < STUB_DESCRIPTORS &&
            (atomic_load_explicit(&control->descriptors[(uint32_t)fd], memory_order_relaxed) &
             facts) == facts);
}

static bool has_zero_timeout(const struct syscall_rule *rule, const struct call *call)
{
    return call->number == SYS_poll ? (int)call->args[2] == 0
                                    : rule->timeout.kind == TIMEOUT_MILLISECONDS &&
                                          (int)call->args[rule->timeout.argument] == 0;
}

static bool may_log(const struct stub_plan *plan, const struct call *call)
{
    const struct syscall_rule *rule = &plan->rule;
    const uint64_t *args = call->args;
    if (rule->open_flags != 0)
        return !stub_is_shown_by((const char *)args[rule->open_flags - 1]);
    if (rule->closes)
        return control->may_close;
    return (control->runs_alone || !plan->needs_solitude || has_zero_timeout(rule, call)) &&
           !stub_gives_mask(rule, args) && !transfer_is_large_read(rule->transfer, args) &&
           (rule->transfer.from == 0 ||
            descriptor_has(stub_input(rule, args), control->input_needs)) &&
           (rule->file.kind == FILE_UNUSED ||
            descriptor_has(args[rule->file.argument], DESCRIPTOR_IS_UNMAPPED)) &&
           (rule->transfer.to == 0 ||
            !syscall_sends_from(NULL, rule->transfer, args, control->guards, control->guard_count));
}

bool stub_before_call(void)
{
    const struct stub_site *site = &control->sites[control->site];
    __asm__ volatile("rdfsbase %0; rdgsbase %1"
                     : "=r"(control->before.fs_base), "=r"(control->before.gs_base));
    control->resume = site->resume;
    hand_over_if(atomic_load_explicit(&control->declines, memory_order_relaxed));
    if (site->kind != SITE_SYSCALL) {
        log_timestamp(site);
        return false;
    }
    struct call call;
    const struct stub_plan *plan = read_call(&call);
    hand_over_if(!may_log(plan, &call));
    if (plan->rule.closes && (uint32_t)call.args[0] < STUB_DESCRIPTORS)
        atomic_store_explicit(&control->descriptors[(uint32_t)call.args[0]], 0,
                              memory_order_relaxed);
    return true;
}

void stub_after_call(int64_t result)
{
    struct call call;
    const struct syscall_rule *rule = &read_call(&call)->rule;
    call.result = result;
    hand_over_if(result == -EINTR || result == -EFAULT ||
                 (rule->transfer.from != 0 && may_be_first_fuse_request(result) &&
                  !descriptor_has(stub_input(rule, call.args), DESCRIPTOR_IS_STUDIED)));
    struct journal_writer journal = begin_records();
    const struct registers before = stub_registers_at_entry(control);
    control->after = before;
    control->after.gpr[RAX] = (uint64_t)result;
    add_event(&journal, EVENT_SYSCALL, &before);
    syscall_outputs_record(&journal, NULL, rule, &call);
    commit(&journal);
}
