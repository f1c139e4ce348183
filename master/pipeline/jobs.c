/* Carries out the scheduler's actions on lanes, and turns what lanes say into its events. */
#include "master/pipeline/jobs.h"

#include "master/os/children.h"
#include "master/os/host.h"
#include "master/os/progress_line.h"
#include "master/pipeline/sink.h"
#include "master/pipeline/source.h"
#include "master/schedule/policy.h"
#include "slice/contract/direct.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/socket.h>

/* A slice may start while the master is still in its interval, and follow it. It is told of the
 * journal in batches, since each answer costs the master a message and a wake-up. Batches
 * come sooner in a young run, which may end at any moment; and once they are large, so that they
 * are read while the caches still hold them. A progress point costs more than an answer. */
#define BATCH_NS (15 * MILLISECOND_NS)
#define FIRST_BATCH_NS MILLISECOND_NS
#define BATCHES_IN_RUN 32
#define BATCH_BYTES MIB

struct scheduled_lane {
    struct lane lane;
    struct pipeline *pipeline;
    struct lane_slot *slot;
    bool awaits_journal;
    bool hosts_program;           /* in its latest job */
    uint64_t told_bytes, told_ns; /* of the journal */
};

/* Lets the slice read all that the journal holds, and returns what it is told besides. */
static struct interval_facts publish(struct scheduled_lane *own, const struct interval *interval)
{
    const struct scheduler *s = &own->pipeline->scheduler;
    struct interval_data *data = interval->data;
    own->awaits_journal = false;
    own->told_bytes = data->journal.bytes;
    own->told_ns = now_ns();
    int err = journal_flush(&data->journal);
    data->inputs.journal = journal_fd(&data->journal);
    data->inputs.journal_bytes = err == 0 ? data->journal.bytes : 0;
    if (err)
        stats_add_problem(s->stats, "the journal of slice %" PRIu64 " cannot be written: %s",
                          interval->entry, strerror(-err));
    struct interval_facts facts = scheduler_tell_facts(s, own->slot, interval);
    facts.is_spoiled = data->is_spoiled && !interval->is_counted &&
                       interval->failed_runs < s->options->fault.attempts;
    return facts;
}

static bool is_batch_due(const struct scheduled_lane *own)
{
    const uint64_t age_ns = recent_ns() - own->pipeline->scheduler.stats->start_ns;
    const uint64_t news = own->slot->work.interval->data->journal.bytes - own->told_bytes;
    return news >= BATCH_BYTES ||
           (news > 0 &&
            recent_ns() - own->told_ns >= CLAMP(age_ns / BATCHES_IN_RUN, FIRST_BATCH_NS, BATCH_NS));
}

void jobs_feed(struct pipeline *p)
{
    for (const struct lane_slot *slot = p->scheduler.lanes; slot != NULL; slot = slot->next) {
        struct scheduled_lane *own = slot->runner;
        const struct interval *interval = slot->work.interval;
        if (interval == NULL || !own->awaits_journal || !(interval->is_sealed || is_batch_due(own)))
            continue;
        struct lane_answer answer = {.facts = publish(own, interval)};
        answer.journal_bytes = interval->data->inputs.journal_bytes;
        lane_answer(&own->lane, &answer, -1);
    }
}

/* The lane need not have asked for more yet, so its next progress point is ready when it does. */
bool jobs_is_starved(const struct interval *interval)
{
    const struct scheduled_lane *own = interval->lane->runner;
    return interval->data->journal.bytes == own->told_bytes &&
           recent_ns() - own->told_ns >= BATCH_NS;
}

pid_t jobs_find_process(const struct lane_slot *slot)
{
    const struct scheduled_lane *own = slot->runner;
    return own != NULL ? own->lane.pid : 0;
}

static void post(const struct scheduled_lane *own, struct event event)
{
    event.lane = own->slot;
    pipeline_post(own->pipeline, event);
}

static void on_lost(struct lane *lane, const char *cause)
{
    const struct scheduled_lane *own = CONTAINER_OF(lane, struct scheduled_lane, lane);
    post(own, (struct event){ON_LOST, .cause = cause,
                             .blame = failures_blame_limit(own->slot->work.interval)});
}

static void on_finished(const struct scheduled_lane *own, const struct lane_message *message,
                        int fd)
{
    struct pipeline *p = own->pipeline;
    const struct interval *interval = own->slot->work.interval;
    struct event event = {ON_FINISHED, .message = message, .has_result = fd >= 0};
    if (message->outcome == OUTCOME_BROKEN) {
        progress_line_clear();
        fprintf(stderr, "superdbi: the analysis ends here, for %s\n", message->explanation);
    } else if (own->slot->state == SLOT_BOOTING && p->scheduler.stats->lanes_booted == 0) {
        exit(message->exit_status); /* sdbi_main has decided that the program is not to run */
    } else if (message->outcome == OUTCOME_CRASHED) {
        event.blame = failures_blame_limit(interval);
    }
    if (interval != NULL && !own->slot->is_for_trials) {
        close_if_open(&interval->data->result_fd);
        interval->data->result_fd = fd;
    } else if (interval == NULL && fd >= 0) {
        p->sink->take_report(p->sink, &own->lane, fd);
    } else {
        close_if_open(&fd);
    }
    post(own, event);
}

static void tell_calls(const struct scheduled_lane *own)
{
    struct call_history told;
    scheduler_tell_calls(&own->pipeline->scheduler, own->slot->work.interval, &told);
    int fd = call_log_pack(&told, NULL);
    lane_answer(&own->lane, NULL, fd);
    close_if_open(&fd);
}

/* A log that cannot be read is still passed on, to be freed. */
static void take_call_log(struct scheduled_lane *own, int fd)
{
    struct call_log *log = g_new0(struct call_log, 1);
    int err = call_log_unpack(fd, log);
    post(own, (struct event){ON_CALL_LOG, .log = log});
    if (err)
        on_lost(&own->lane, "its log of calls cannot be read");
}

static void take_successor(struct scheduled_lane *own, uint64_t flags, int fd)
{
    g_autoptr(GMappedFile) file = fd >= 0 ? g_mapped_file_new_from_fd(fd, false, NULL) : NULL;
    close_if_open(&fd);
    size_t size = file != NULL ? g_mapped_file_get_length(file) : 0;
    const char *text = size > 0 ? g_mapped_file_get_contents(file) : NULL;
    if (size == 0 || text[size - 1] != '\0') {
        on_lost(&own->lane, "its words for the next program cannot be read");
        return;
    }
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (const char *word = text; word < text + size; word += strlen(word) + 1)
        g_strv_builder_add(words, word);
    post(own, (struct event){ON_SUCCESSOR,
                             .successor = {g_strv_builder_end(words), flags & SUCCESSOR_IS_FORCED,
                                           flags & SUCCESSOR_IS_LAST}});
    lane_answer(&own->lane, NULL, -1);
}

void jobs_dismiss_proxy(struct proxy *proxy)
{
    const struct proxy_order order = {.kind = PROXY_FINISH};
    if (proxy->socket >= 0)
        send(proxy->socket, &order, sizeof order, MSG_NOSIGNAL);
    close_if_open(&proxy->socket);
}

static void take_proxy(struct scheduled_lane *own, guest_addr mailbox, int socket)
{
    const struct interval *interval = own->slot->work.interval;
    interval->data->proxy =
        (struct proxy){socket, own->lane.pid, own->lane.entry, mailbox, &own->lane.file};
    own->hosts_program = true;
    if (interval->is_sealed)
        jobs_dismiss_proxy(&interval->data->proxy);
}

/* A thread of the program may be halfway through a block, so its lane outlasts the analysis. */
static bool outlasts_discard(const struct scheduled_lane *own)
{
    return own->hosts_program && own->lane.state == LANE_BUSY &&
           own->pipeline->scheduler.is_abandoned;
}

static void humour_discarded_lane(struct lane *lane, const struct lane_message *message, int fd)
{
    close_if_open(&fd);
    if (message->kind == LANE_FINISHED)
        lane_discard(lane);
    else if (message->kind != LANE_HAS_SUM && message->kind != LANE_HAS_CALLS)
        lane_answer(lane, NULL, -1);
}

static void on_message(struct lane *lane, const struct lane_message *message, int fd)
{
    struct scheduled_lane *own = CONTAINER_OF(lane, struct scheduled_lane, lane);
    if (own->slot->state == SLOT_COLD) {
        humour_discarded_lane(lane, message, fd);
        return;
    }
    switch (message->kind) {
    case LANE_AWAITS_THREAD:
        take_proxy(own, message->argument, fd);
        break;
    case LANE_BOOTED:
        post(own, (struct event){ON_BOOTED, .message = message});
        break;
    case LANE_ASKS_TO_COMMIT:
        post(own, (struct event){ON_ASKS_TO_COMMIT, .outcome = (enum outcome)message->argument});
        break;
    case LANE_NEEDS_JOURNAL:
        own->awaits_journal = true;
        break;
    case LANE_HAS_STREAMS:
        own->pipeline->sink->take_streams(own->pipeline->sink, lane, fd);
        break;
    case LANE_HAS_SUM:
        post(own, (struct event){ON_REGION_SUM, .message = message});
        break;
    case LANE_NEEDS_CALLS:
        tell_calls(own);
        break;
    case LANE_HAS_CALLS:
        take_call_log(own, fd);
        break;
    case LANE_HAS_SUCCESSOR:
        take_successor(own, message->argument, fd);
        break;
    default:
        on_finished(own, message, fd);
    }
}

static struct scheduled_lane *find_runner(struct pipeline *p, struct lane_slot *slot)
{
    static const struct lane_client client = {on_message, on_lost};
    if (slot->runner == NULL) {
        struct scheduled_lane *own = slot->runner = g_new0(struct scheduled_lane, 1);
        lanes_add(&p->lanes, &own->lane, &client, !slot->is_for_trials);
        own->pipeline = p;
        own->slot = slot;
    }
    return slot->runner;
}

static bool is_transient(int err)
{
    return err == -EAGAIN || err == -ENOMEM;
}

static void note_launch(const struct scheduled_lane *own, int err)
{
    post(own, (struct event){err == 0 ? ON_LAUNCHED : ON_LAUNCH_FAILED,
                             .is_transient = is_transient(err)});
}

static void start_slice(struct scheduled_lane *own, const struct interval *interval)
{
    struct pipeline *p = own->pipeline;
    const struct slice_inputs *inputs = &interval->data->inputs;
    struct tracee process;
    int err = snapshot_fork(inputs->start, &process);
    if (err) { /* even a transient failure needs its cause, in case it is the last try */
        struct event failure = failures_explain_start(interval, err);
        failure.is_transient = is_transient(err);
        post(own, failure);
        return;
    }
    bool is_trial = own->slot->is_for_trials;
    struct barrier *barrier = is_trial ? NULL : pipeline_barrier_of(p, interval->timeline);
    int orders =
        barrier != NULL && interval->index + 1 == p->scheduler.barrier ? barrier->orders : -1;
    struct job job = own->slot->job;
    job.facts = publish(own, interval);
    job.steering = orders >= 0 ? STEERED_TOOL : STEERED_NOT;
    job.writes_perf_map = !is_trial && p->scheduler.options->perf_map;
    if (!is_trial)
        failures_inject(&p->scheduler, interval, &process, &job);
    err = lane_start_slice(&own->lane, job, &process, inputs, orders);
    if (err) {
        post(own, failures_explain_start(interval, err));
        return;
    }
    if (orders >= 0)
        barrier->orders = -1;
    if (!is_trial && failures_apply(&p->scheduler, interval, FAULT_KILL))
        children_signal(process.pid, SIGKILL);
    note_launch(own, 0);
}

static void start_job(struct scheduled_lane *own)
{
    struct job job = own->slot->job;
    job.is_debugged = own->pipeline->is_controlled && job.is_direct && job.process == 0;
    note_launch(own, lane_start_job(&own->lane, job));
}

static uint64_t find_cpu_ns(pid_t pid, uint64_t since_ns, uint64_t otherwise)
{
    clockid_t clock;
    return clock_getcpuclockid(pid, &clock) == 0 ? clock_ns(clock) - since_ns : otherwise;
}

static void measure(const struct scheduled_lane *own)
{
    const struct interval *interval = own->slot->work.interval;
    const struct interval_source *source = own->pipeline->source;
    struct event event = {ON_MEASURED, .used_ns = find_cpu_ns(own->lane.pid, 0, 0),
                          .has_program_ended = source->get_status(source).has_program_ended};
    if (!interval->is_sealed)
        event.master_ns =
            find_cpu_ns(interval->timeline->pid, interval->data->start_cpu_ns, UINT32_MAX);
    if (own->lane.job.steering == STEERED_NOT)
        post(own, event);
}

void jobs_perform(struct pipeline *p, const struct action *action)
{
    struct scheduled_lane *own = find_runner(p, action->lane);
    struct lane *lane = &own->lane;
    int err;
    own->hosts_program &= lane->state == LANE_BUSY;
    switch (action->type) {
    case DO_BOOT:
        err = lane_boot(lane, action->pid, action->parent, action->words);
        fatal_if(p->scheduler.rules.policy == NULL ? err : 0, "start superdbi-boot");
        note_launch(own, err);
        break;
    case DO_CLONE:
        note_launch(own, lane_clone(lane, &find_runner(p, action->clone)->lane));
        break;
    case DO_START:
        own->awaits_journal = false;
        if (action->interval != NULL && !interval_is_direct(action->interval))
            start_slice(own, action->interval);
        else
            start_job(own);
        break;
    case DO_ALLOW_COMMIT:
    case DO_DENY_COMMIT:
        lane_answer(lane, &(struct lane_answer){.may_commit = action->type == DO_ALLOW_COMMIT}, -1);
        break;
    case DO_MEASURE:
        measure(own);
        break;
    case DO_BOUND:
        children_signal_with(lane->pid, SIGXCPU, action->blocks);
        break;
    default:
        if (!outlasts_discard(own))
            lane_discard(lane);
    }
}
