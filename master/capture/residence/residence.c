#include "master/capture/residence/residence.h"

#include "master/capture/stub/stub.h"
#include "master/lanes/mapping.h"
#include "master/os/host.h"
#include "tools/base/channel.h"
#include "tools/base/invariant.h"
#include "tools/base/log.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>

/* An interval ends now and then only so that its result does not grow without bound. */
#define USUAL_INTERVAL_NS SECOND_NS
#define LONGEST_INTERVAL_NS (30 * SECOND_NS)
#define SHORTEST_INTERVAL_NS (10 * MILLISECOND_NS)
#define LONGEST_REVIEW_NS (200 * MILLISECOND_NS)

static uint64_t find_length_ns(const struct process *p)
{
    const uint64_t fixed_ns = p->tree->scheduler->pacing.fixed_slice_ns;
    if (p->direct.has_moved) /* its lane is copied twice for each */
        return LONGEST_INTERVAL_NS;
    return fixed_ns != 0 ? MAX(fixed_ns, SHORTEST_INTERVAL_NS) : USUAL_INTERVAL_NS;
}

bool residence_is_live(const struct process *p)
{
    return p->direct.mailbox != NULL && !p->direct.has_lost_proxy &&
           p->direct.interval->state == INTERVAL_RUNNING;
}

/* The time is counted from when the lane has begun to run the program, which thus always gets on.
 */
void residence_review(struct process *p)
{
    struct direct *direct = &p->direct;
    if (direct->running_since_ns == 0 || recent_ns() < direct->next_review_ns)
        return;
    const uint64_t cpu_ns = clock_ns(p->meter.clock);
    if (direct->start_cpu_ns == 0)
        direct->start_cpu_ns = direct->tick_cpu_ns = cpu_ns;
    const bool has_limit = !direct->keeps_lane && !p->tree->scheduler->pacing.is_serial;
    const uint64_t left_ns =
        has_limit ? excess(find_length_ns(p), cpu_ns - direct->start_cpu_ns) : UINT64_MAX;
    direct->is_due = left_ns == 0;
    direct->next_review_ns = recent_ns() + CLAMP(left_ns, MILLISECOND_NS, LONGEST_REVIEW_NS);
    if (cpu_ns - direct->tick_cpu_ns >= SECOND_NS) {
        direct->tick_cpu_ns = cpu_ns;
        direct->signal_for_lane = SIGNAL_OF_TICK;
    }
}

static const struct interval *open_interval(struct thread *t)
{
    struct process *p = t->process;
    const struct registers registers = tracee_convert_registers(&t->tracee.regs);
    p->direct.interval =
        source_open_direct(p->tree->pipeline, p->timeline, p->direct.cause, &registers);
    p->direct.start_cpu_ns = p->direct.next_review_ns = p->direct.running_since_ns = 0;
    p->direct.is_due = false;
    p->mappings.views.current_slice = p->direct.interval->index;
    usage_meter_restart(&p->meter);
    return p->direct.interval;
}

static void move_out(struct process *p)
{
    struct direct *direct = &p->direct;
    if (!direct->has_lost_proxy)
        event_loop_forget(&p->tree->pipeline->loop, direct->interval->data->proxy.socket);
    munmap(direct->core, range_bytes(direct->interval->data->proxy.entry.core.range));
    direct->has_moved = false;
    direct->core = NULL;
    direct->mailbox = NULL;
    direct->awaits_proxy = direct->has_lost_proxy = false;
    direct->signal_for_lane = 0;
}

static void seal(struct process *p, struct interval_end end)
{
    struct direct *direct = &p->direct;
    if (direct->interval == NULL || !INVARIANT(direct->tenant == NULL))
        return;
    LOG(LOG_BOUNDARY, "%d: direct interval %" PRIu64 " ends: %s %ld", p->pid,
        direct->interval->index, stats_reason_name(end.reason), end.detail);
    if (end.reason == REASON_DEATH && direct->noted_thread != 0)
        notes_add_last_thread_ends(p);
    notes_post(p);
    if (direct->mailbox != NULL)
        move_out(p);
    direct->noted_thread = 0;
    end.native_ns = p->has_ended ? 0 : usage_meter_read(&p->meter).native_ns;
    source_seal_direct(p->tree->pipeline, g_steal_pointer(&direct->interval), end);
}

void residence_seal(struct process *p, enum reason reason, long detail)
{
    seal(p, (struct interval_end){.kind = END_AT_ONCE, .reason = reason, .detail = detail});
}

void residence_note_thread_end(const struct thread *t)
{
    struct process *p = t->process;
    if (p->direct.tenant != t)
        return;
    p->direct.tenant = NULL;
    if (p->direct.mailbox->is_at_rest)
        return;
    tree_add_problem(p, "was killed without warning, halfway through a block of a direct run");
    p->is_dying = true;
    seal(p,
         (struct interval_end){.kind = END_CUT_SHORT, .reason = REASON_DEATH, .detail = SIGKILL});
}

static int move_in(struct process *p, const struct proxy *proxy)
{
    struct direct *direct = &p->direct;
    const struct range range = proxy->entry.core.range;
    uint8_t *core = lane_map_core(&proxy->entry, *proxy->file, false);
    if (core == MAP_FAILED)
        return -errno;
    direct->watcher.on_input = lane_calls_take_answer;
    const struct proxy_order order = {.kind = PROXY_TAKE_MEMORY};
    (void)!channel_send(proxy->socket, &order, sizeof order, &p->memory_fd,
                        1); /* or its socket tells */
    const int err = event_loop_watch(&p->tree->pipeline->loop, proxy->socket, &direct->watcher);
    if (err) {
        munmap(core, range_bytes(range));
        return err;
    }
    madvise(core, range_bytes(range), MADV_DONTFORK);
    affinity_bring_here(proxy->pid); /* it never runs beside the thread */
    direct->core = core;
    direct->mailbox_place = proxy->mailbox;
    direct->proxy = proxy->pid;
    direct->lane_name =
        *proxy->file >= 0 ? attaching_name_file(*proxy->file) : proxy->entry.segment + 1;
    direct->mailbox = (struct mailbox *)(core + (proxy->mailbox - range.start));
    direct->extents = (const struct extents *)(core + (direct->mailbox->extents - range.start));
    return 0;
}

/* The lane reads the program's code, and must find it as it is. */
static void remove_patches(struct thread *t)
{
    struct patches *patches = process_patches(t->process);
    stub_withdraw(t);
    guards_vacate(patches, &t->tracee, ALL_ADDRESSES);
    patches->wants_pauses = false;
    t->process->direct.is_prepared = true;
}

static enum lodging run_natively(struct process *p)
{
    notes_post(p);
    p->direct.noted_thread = 0;
    return LODGING_NONE;
}

/* Only the job's result tells whether the tool wants the program ended. */
static enum lodging await_dismissal(struct process *p)
{
    if (p->timeline->live > 0)
        return LODGING_AWAITED;
    p->direct.is_dismissed = false;
    if (process_is_controlled(p)) /* gdb's breakpoints are in the lane, so the next one follows */
        return LODGING_AWAITED;
    p->direct.native_until_ns = now_ns() + find_length_ns(p);
    return run_natively(p);
}

enum lodging residence_prepare(struct thread *t, const char **obstacle)
{
    struct process *p = t->process;
    struct direct *direct = &p->direct;
    if (direct->interval != NULL &&
        (direct->interval->state > INTERVAL_RUNNING || direct->has_lost_proxy)) {
        residence_seal(p, REASON_TIMER, -1);
        direct->is_dismissed = true;
    }
    if (p->is_killed || p->timeline->is_to_exit)
        return LODGING_AWAITED;
    if (!direct->is_prepared)
        remove_patches(t);
    if (direct->is_dismissed)
        return await_dismissal(p);
    const struct interval *interval = direct->interval;
    if (interval == NULL) {
        if (recent_ns() < direct->native_until_ns ||
            scheduler_is_past_windows(p->tree->scheduler, p->timeline))
            return run_natively(p);
        if (tracee_fetch_registers(&t->tracee) != 0) /* its process is being killed */
            return LODGING_AWAITED;
        interval = open_interval(t);
    }
    if (interval->data->proxy.socket < 0)
        return LODGING_AWAITED;
    const int err = direct->mailbox == NULL ? move_in(p, &interval->data->proxy) : 0;
    *obstacle = err ? attaching_explain(err) : attaching_ensure(t);
    return *obstacle == NULL ? LODGING_READY : LODGING_FAILED;
}
