#include "master/debug/runners.h"

#include "master/children.h"
#include "master/host.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

static void watch(const struct runner_pool *pool, int fd)
{
    epoll_ctl(pool->lanes.poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN});
}

void runners_init(struct runner_pool *pool, struct history *history, enum steering steering,
                  int poller)
{
    const struct run *run = history->run;
    bool is_serial = steering == STEERED_TOOL && run->scheduler.serial;
    *pool = (struct runner_pool){.history = history,
                                 .options = run->options,
                                 .steering = steering,
                                 .is_serial = is_serial,
                                 .count = is_serial ? 1 : run->options.lanes + 1,
                                 .commands = g_ptr_array_new()};
    if (steering == STEERED_VIEWER)
        options_use_no_tool(&pool->options);
    run_require(lanes_init(&pool->lanes, &pool->options, run->windows_fd, -1, poller),
                "open a socket");
    watch(pool, pool->lanes.listener);
    pool->runners = g_new0(struct runner, pool->count);
    for (size_t i = 0; i < pool->count; i++)
        pool->runners[i] = (struct runner){
            .lane = is_serial ? NULL : lanes_add(&pool->lanes), .orders = -1, .far_end = -1};
}

static void close_orders(struct runner_pool *pool, struct runner *runner)
{
    int *ends[] = {&runner->orders, &runner->far_end};
    epoll_ctl(pool->lanes.poller, EPOLL_CTL_DEL, runner->orders, NULL);
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        if (*ends[i] >= 0)
            close(*ends[i]);
        *ends[i] = -1;
    }
    runner->answers_to_skip = 0;
}

static void discard_lane(struct runner_pool *pool, struct runner *runner)
{
    lane_discard(&pool->lanes, runner->lane);
    runner->commands_known = 0;
}

/* One that stands still leaves its lane warm. One that runs would not listen. */
static void dismiss(struct runner_pool *pool, struct runner *runner)
{
    if (runner->lane != NULL && runner->state == ERRAND_SENT)
        discard_lane(pool, runner);
    close_orders(pool, runner);
    slice_inputs_release(&runner->inputs);
    runner->state = ERRAND_NONE;
}

static void set_payload(struct runner *runner, GBytes *payload)
{
    g_bytes_unref(runner->payload);
    runner->payload = payload;
}

/* As the scheduler does, it tries once more with the careful translation. */
static void fail(struct runner_pool *pool, struct runner *runner, const char *cause)
{
    struct past_slice *slice = history_slice(pool->history, runner->errand.slice);
    bool may_retry = !pool->is_serial && !slice->has_strayed;
    slice->has_strayed |= !pool->is_serial;
    close_orders(pool, runner);
    set_payload(runner, g_bytes_new(cause, strlen(cause) + 1));
    runner->state = may_retry ? ERRAND_DUE : ERRAND_FAILED;
}

static int open_orders(struct runner_pool *pool, struct runner *runner)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -errno;
    runner->orders = ends[0];
    runner->far_end = ends[1];
    watch(pool, runner->orders);
    return 0;
}

static int start_in_own_lane(struct runner_pool *pool, struct runner *runner)
{
    struct history *history = pool->history;
    struct tracee process;
    slice_inputs_release(&runner->inputs);
    runner->inputs = history_take_inputs(history, runner->errand.slice);
    int err = open_orders(pool, runner);
    if (err || (err = snapshot_fork(runner->inputs.start, &process)) != 0 ||
        (err = lane_hand_to(runner->lane, &process)) != 0)
        return err;
    struct job *job = &runner->lane->job;
    *job = scheduler_describe_job(&history->run->scheduler, 0, runner->inputs.start);
    job->steering = pool->steering;
    job->slice = runner->errand.slice;
    job->pass = PASS_PLACED;
    job->position.is_open = pool->steering == STEERED_TOOL;
    job->has_strayed = history_slice(history, job->slice)->has_strayed;
    job->careful |= job->has_strayed;
    job->journal_bytes = runner->inputs.journal_bytes;
    return 0;
}

static int start_in_schedulers_lane(struct runner_pool *pool, struct runner *runner)
{
    struct gate *gate = &pool->history->gate;
    int err = runner->errand.slice >= gate->open_before ? open_orders(pool, runner) : -EALREADY;
    if (err)
        return err;
    gate_let_pass(gate, runner->errand.slice + 1);
    gate->orders = runner->far_end;
    runner->far_end = -1;
    if (pool->history->feeder != NULL)
        feeder_feed_up_to(pool->history->feeder, gate->open_before);
    return 0;
}

static struct payload payload_of(GBytes *bytes)
{
    struct payload payload = {0};
    payload.bytes = bytes != NULL ? (void *)g_bytes_get_data(bytes, &payload.size) : NULL;
    return payload;
}

/* If the slice is gone, its lane tells. */
static void send_order(const struct runner *runner, struct debug_order order,
                       struct payload payload)
{
    (void)!channel_send_with(runner->orders, &order, sizeof order, payload);
}

static void start_errand(struct runner_pool *pool, struct runner *runner)
{
    int err = 0;
    if (runner->orders < 0 && pool->is_serial)
        err = start_in_schedulers_lane(pool, runner);
    else if (runner->orders < 0 && runner->lane->state == LANE_COLD)
        err = lane_boot(&pool->lanes, runner->lane, 0, 0);
    else if (runner->orders < 0 && runner->lane->state == LANE_IDLE)
        err = start_in_own_lane(pool, runner);
    if (err)
        fail(pool, runner, strerror(-err));
    if (runner->orders < 0)
        return;
    for (; runner->commands_known < pool->commands->len; runner->answers_to_skip++) {
        char *command = pool->commands->pdata[runner->commands_known++];
        send_order(runner, (struct debug_order){.kind = ORDER_COMMAND},
                   (struct payload){command, strlen(command)});
    }
    send_order(runner, (struct debug_order){.kind = ORDER_RUN, .quest = runner->errand.quest},
               payload_of(runner->errand.points));
    runner->state = ERRAND_SENT;
}

static bool is_readable(int fd)
{
    return fd >= 0 && poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 1;
}

static void lose_lane(struct runner_pool *pool, struct runner *runner, const char *cause)
{
    bool was_in_use = runner->orders >= 0 || runner->lane->state == LANE_BOOTING;
    discard_lane(pool, runner);
    if (was_in_use && runner->state != ERRAND_NONE)
        fail(pool, runner, cause);
}

static void on_finished(struct runner_pool *pool, struct runner *runner,
                        const struct lane_message *message, struct descriptors *received)
{
    if (message->outcome >= OUTCOME_CRASHED || runner->lane->state == LANE_BOOTING) {
        descriptors_close(received);
        lose_lane(pool, runner, message->explanation);
        return;
    }
    int result = lane_take_back(&pool->lanes, runner->lane, message, received);
    if (result >= 0)
        close(result);
    if (runner->orders < 0)
        return;
    if (message->outcome != OUTCOME_SAMPLED) {
        fail(pool, runner, message->explanation);
        return;
    }
    close_orders(pool, runner); /* the tool has skipped the rest, and its stops with that */
    set_payload(runner, g_bytes_new_static("", 1));
    runner->state = ERRAND_FAILED;
}

static void serve_lane(struct runner_pool *pool, struct runner *runner)
{
    struct lane *lane = runner->lane;
    struct lane_message message;
    struct descriptors received;
    if (lane->socket < 0 ? lane->pid == 0 || children_include(lane->pid)
                         : !is_readable(lane->socket))
        return;
    if (channel_receive(lane->socket, &message, sizeof message, &received) != 0)
        lose_lane(pool, runner, "its process was killed");
    else if (message.kind == LANE_FINISHED)
        on_finished(pool, runner, &message, &received);
    else if (message.kind != LANE_BOOTED)
        scheduler_answer_question(&pool->history->run->scheduler, lane, &message,
                                  runner->inputs.reference);
    else if (lane_finish_boot(&pool->lanes, lane, &message, &received) != 0)
        lose_lane(pool, runner, "its lane cannot be attached");
}

static bool receive_answer(struct runner *runner, struct order_answer *answer, GBytes **bytes)
{
    struct payload payload;
    int err = channel_receive_with(runner->orders, answer, sizeof *answer, &payload);
    *bytes = payload.bytes != NULL ? g_bytes_new_take(payload.bytes, payload.size) : NULL;
    return err == 0;
}

static void take_answer(struct runner_pool *pool, struct runner *runner)
{
    struct order_answer answer;
    GBytes *payload;
    if (!receive_answer(runner, &answer, &payload))
        return;
    set_payload(runner, payload);
    if (runner->answers_to_skip > 0) {
        runner->answers_to_skip--;
        return;
    }
    runner->answer = answer;
    runner->state = ERRAND_DONE;
    struct past_slice *slice = history_slice(pool->history, runner->errand.slice);
    if (pool->steering == STEERED_VIEWER && answer.is_at_end && !slice->is_counted) {
        slice->is_counted = true;
        slice->length = answer.offset;
        slice->threads = g_bytes_ref(payload);
    }
}

/* The scheduler may have dropped the slice, as after PIN_Detach. */
static void serve_serial(struct runner_pool *pool, struct runner *runner)
{
    const struct scheduler *s = &pool->history->run->scheduler;
    if (runner->orders >= 0 && (s->abandoned || s->strands->merged > runner->errand.slice))
        fail(pool, runner, "the tool's run has ended");
}

static void hand_out_job(struct runner_pool *pool, const struct lane *connected)
{
    for (struct runner *runner = pool->runners; runner < pool->runners + pool->count; runner++) {
        if (runner->lane != connected || connected->state != LANE_BUSY)
            continue;
        lane_send_job(&pool->lanes, runner->lane, runner->inputs.journal, runner->far_end);
        close(runner->far_end);
        runner->far_end = -1;
    }
}

void runners_serve(struct runner_pool *pool)
{
    for (const struct lane *lane; (lane = lanes_accept(&pool->lanes)) != NULL;)
        hand_out_job(pool, lane);
    for (struct runner *runner = pool->runners; runner < pool->runners + pool->count; runner++) {
        if (is_readable(runner->orders))
            take_answer(pool, runner);
        (pool->is_serial ? serve_serial : serve_lane)(pool, runner);
        if (runner->state == ERRAND_DUE)
            start_errand(pool, runner);
    }
}

static bool have_same_points(const struct errand *a, const struct errand *b)
{
    return a->points == NULL || b->points == NULL ? a->points == b->points
                                                  : g_bytes_equal(a->points, b->points);
}

static bool stands_at(const struct runner *runner, uint64_t offset)
{
    const struct order_answer *answer = &runner->answer;
    return runner->state == ERRAND_DONE &&
           offset == (answer->is_at_end ? AT_SLICE_END : answer->offset);
}

/* A search that began earlier will do, if it has found nothing before this one's start. */
static bool will_do(const struct runner *runner, const struct errand *wanted)
{
    const struct quest *own = &runner->errand.quest, *quest = &wanted->quest;
    if (runner->state == ERRAND_NONE || runner->errand.slice != wanted->slice)
        return false;
    if (quest->from == quest->until && stands_at(runner, quest->from))
        return true;
    const struct discovery *discovery = &runner->answer.discovery;
    bool covers = own->from == quest->from ||
                  (own->from < quest->from && runner->state == ERRAND_DONE && !quest->finds_last &&
                   (discovery->kind == FOUND_NOTHING || discovery->offset >= quest->from));
    return covers && own->until == quest->until && own->thread == quest->thread &&
           own->finds_last == quest->finds_last && have_same_points(&runner->errand, wanted);
}

static bool can_go_on_to(const struct runner_pool *pool, const struct runner *runner,
                         const struct errand *wanted)
{
    return runner->state == ERRAND_DONE && runner->errand.slice == wanted->slice &&
           (pool->is_serial ||
            runner->answer.offset + runner->answer.is_at_end <= wanted->quest.from);
}

static struct runner *choose_runner(struct runner_pool *pool, const struct errand *errand)
{
    struct runner *nearest = NULL, *stalest = pool->runners;
    for (struct runner *runner = pool->runners; runner < pool->runners + pool->count; runner++) {
        if (will_do(runner, errand))
            return runner;
        if (can_go_on_to(pool, runner, errand) &&
            (nearest == NULL || runner->answer.offset > nearest->answer.offset))
            nearest = runner;
        stalest = runner->last_wanted < stalest->last_wanted ? runner : stalest;
    }
    struct runner *chosen = nearest != NULL ? nearest : stalest;
    if (nearest == NULL)
        dismiss(pool, chosen);
    g_bytes_unref(chosen->errand.points);
    chosen->errand = *errand;
    if (errand->points != NULL)
        g_bytes_ref(errand->points);
    chosen->state = ERRAND_DUE;
    start_errand(pool, chosen);
    return chosen;
}

struct runner *runners_want(struct runner_pool *pool, struct errand errand)
{
    struct runner *runner = choose_runner(pool, &errand);
    runner->last_wanted = ++pool->wishes;
    return runner;
}

GBytes *runner_ask(struct runner_pool *pool, struct runner *runner, struct debug_order order,
                   const char *text)
{
    send_order(runner, order, (struct payload){(char *)text, text != NULL ? strlen(text) : 0});
    GBytes *payload = NULL;
    /* The slice may need a file first, or may crash. */
    while (runner->orders >= 0 &&
           (poll(&(struct pollfd){.fd = runner->orders, .events = POLLIN}, 1, 1) == 0 ||
            !receive_answer(runner, &(struct order_answer){0}, &payload))) {
        if (pool->is_serial)
            event_loop_serve_lanes(&pool->history->run->loop);
        (pool->is_serial ? serve_serial : serve_lane)(pool, runner);
    }
    return payload;
}

void runners_spread_command(struct runner_pool *pool, struct runner *runner, const char *command)
{
    g_ptr_array_add(pool->commands, g_strdup(command));
    runner->commands_known++;
    for (struct runner *other = pool->runners; other < pool->runners + pool->count; other++) {
        if (other != runner)
            dismiss(pool, other);
    }
}

void runners_dismiss_before(struct runner_pool *pool, uint64_t slice)
{
    for (struct runner *runner = pool->runners; runner < pool->runners + pool->count; runner++) {
        if (runner->errand.slice < slice)
            dismiss(pool, runner);
    }
}
