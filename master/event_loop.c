#include "master/event_loop.h"

#include "master/children.h"
#include "master/host.h"
#include "master/os/signals.h"
#include "master/os/witness.h"
#include "master/report/summary.h"
#include "master/schedule/share.h"

#include <errno.h>
#include <glib.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define CHORES_NS (250 * MILLISECOND_NS)
#define FIRST_PROGRESS_NS SECOND_NS
#define SAME_SIGNAL_NS (50 * MILLISECOND_NS)
#define TICK_NS MILLISECOND_NS
#define BRIEFLY_NS (10 * MILLISECOND_NS)

/* The tracer of -pid has a process group of its own, and hears only of these. */
static const int requests_to_detach[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};

static sigset_t block_signals(const struct tree *tree)
{
    bool shares_group = tree != NULL && tree->options->pid == 0;
    sigset_t taken;
    sigemptyset(&taken);
    if (shares_group)
        taken = signals_take_all();
    for (size_t i = 0; i < COUNT_OF(requests_to_detach) && tree != NULL; i++)
        sigaddset(&taken, requests_to_detach[i]);
    sigaddset(&taken, SIGCHLD);
    sigprocmask(SIG_BLOCK, &taken, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    if (shares_group)
        witness_start();
    return taken;
}

static int watch(const struct event_loop *loop, int fd, void *source)
{
    struct epoll_event interest = {.events = EPOLLIN, .data.ptr = source};
    return epoll_ctl(loop->poller, EPOLL_CTL_ADD, fd, &interest) == 0 ? 0 : -errno;
}

int event_loop_init(struct event_loop *loop, struct tree *tree, struct scheduler *scheduler)
{
    sigset_t taken = block_signals(tree);
    *loop = (struct event_loop){
        .poller = epoll_create1(EPOLL_CLOEXEC),
        .signal_fd = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK),
        .tree = tree,
        .scheduler = scheduler,
    };
    if (loop->poller < 0 || loop->signal_fd < 0)
        return -errno;
    struct sigevent tick = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCHLD};
    loop->has_ticker = timer_create(CLOCK_MONOTONIC, &tick, &loop->ticker) == 0;
    if (tree != NULL) {
        tree->serve_slices = event_loop_serve_lanes;
        tree->loop = loop;
    }
    return watch(loop, loop->signal_fd, loop);
}

int event_loop_watch_scheduler(struct event_loop *loop)
{
    struct scheduler *s = loop->scheduler;
    int err = watch(loop, s->lanes.listener, &s->lanes);
    if (err)
        return err;
    return loop->recorder != NULL ? watch(loop, loop->recorder->socket, loop->recorder)
                                  : watch(loop, s->merge->socket, s->merge);
}

int event_loop_wake_for(struct event_loop *loop, int fd)
{
    return watch(loop, fd, NULL);
}

static void set_ticker(const struct event_loop *loop, long period_ns)
{
    timer_settime(loop->ticker, 0, &(struct itimerspec){{0, period_ns}, {0, period_ns}}, NULL);
}

/* Returns false at a tick. A timeout would do, but setting one costs as much as this saves. */
static bool await_child(void)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    siginfo_t info;
    return sigwaitinfo(&child, &info) == SIGCHLD && info.si_code != SI_TIMER;
}

/* A few at a time, so that a process that makes calls without end leaves time for the rest. Stops
 * come in bursts, and while a lone thread runs, nothing else needs looking at between them. */
static bool reap_children(struct event_loop *loop)
{
    enum {
        AT_A_TIME = 48
    };
    bool has_more = true, is_ticking = false, has_ticked = false;
    for (int count = 0, status; count < AT_A_TIME && has_more && !has_ticked; count++) {
        pid_t pid = children_wait(-1, &status, WNOHANG);
        has_more = pid > 0;
        if (has_more && !tree_on_status(loop->tree, pid, status))
            scheduler_on_exit(loop->scheduler, pid);
        if (!has_more || !loop->has_ticker || !tree_runs_lone_thread(loop->tree, pid) ||
            children_have_news())
            continue;
        if (!is_ticking)
            set_ticker(loop, TICK_NS);
        is_ticking = true;
        has_ticked = !await_child();
    }
    if (is_ticking)
        set_ticker(loop, 0);
    return has_more;
}

/* The sender may have ended by now, perhaps of that very signal. */
static bool is_from_program(const struct tree *tree, const struct signalfd_siginfo *info)
{
    pid_t sender = (pid_t)info->ssi_pid;
    bool is_known = sender == tree->root || tree_find_thread(tree, sender) != NULL;
    const struct process_entry *process;
    ARRAY_FOREACH (process, &tree->ledger->processes)
        is_known |= process->pid == sender;
    return is_known;
}

/* Slurm and systemd signal each process of a job, one after the other. */
static bool root_has_it_too(const struct tree *tree, const struct signalfd_siginfo *info)
{
    g_autofree char *text = read_status(tree->root);
    bool is_pending = number_after(text, "\nShdPnd:", 16, 0) >> (info->ssi_signo - 1) & 1;
    siginfo_t stop = {0};
    bool is_stopped_at_it = ptrace(PTRACE_GETSIGINFO, tree->root, NULL, &stop) == 0 &&
                            stop.si_signo == (int)info->ssi_signo &&
                            stop.si_pid == (pid_t)info->ssi_pid;
    return info->ssi_code == SI_KERNEL || is_pending || is_stopped_at_it ||
           (tree->root_signal.number == (int)info->ssi_signo &&
            tree->root_signal.sender == (pid_t)info->ssi_pid &&
            now_ns() - tree->root_signal.at_ns < SAME_SIGNAL_NS);
}

static void pass_to_root(const struct tree *tree, const struct signalfd_siginfo *info)
{
    if (info->ssi_code == SI_QUEUE)
        children_signal_with(tree->root, (int)info->ssi_signo, info->ssi_ptr);
    else if (!root_has_it_too(tree, info))
        children_signal(tree->root, (int)info->ssi_signo);
}

static void on_users_signal(struct event_loop *loop, const struct signalfd_siginfo *info)
{
    const struct tree *tree = loop->tree;
    int number = (int)info->ssi_signo;
    if (tree->options->pid != 0) {
        attachment_on_signal(loop->attachment, number);
        loop->is_asked_to_end = loop->attachment != NULL && loop->attachment->asked_ns != 0;
        return;
    }
    bool from_program = is_from_program(tree, info);
    bool is_for_group = witness_has_got(number);
    if (!tree->root_has_ended && !from_program &&
        !(is_for_group && getpgid(tree->root) == getpgrp()))
        pass_to_root(tree, info);
    if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU || number == SIGCONT)
        loop->owes_stop = number != SIGCONT;
    bool is_request_to_stop = number == SIGINT || number == SIGTERM || number == SIGQUIT;
    loop->is_asked_to_end |= is_request_to_stop && !from_program;
    if (is_request_to_stop && !from_program)
        scheduler_on_request_to_end(loop->scheduler, number, loop->is_finishing);
}

/* The program may have a handler to run first, or may not stop at all. */
static void stop_with_program(struct event_loop *loop)
{
    const struct tree *tree = loop->tree;
    const struct thread *root = tree_find_thread(tree, tree->root);
    bool is_unseen = tree->root_has_ended || root == NULL || root->process->mode == MODE_RELEASED;
    if (!loop->owes_stop || (tree->root_stop_signal == 0 && !is_unseen))
        return;
    loop->owes_stop = false;
    raise_unblocked(tree->root_stop_signal != 0 ? tree->root_stop_signal : SIGTSTP);
}

static void read_signals(struct event_loop *loop)
{
    struct signalfd_siginfo infos[NSIG];
    ssize_t size = read(loop->signal_fd, infos, sizeof infos);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *infos; i++) {
        if (infos[i].ssi_signo != SIGCHLD)
            on_users_signal(loop, &infos[i]);
    }
    loop->may_have_news = true;
}

static void do_chores(struct event_loop *loop, uint64_t now)
{
    const struct ledger *ledger = loop->scheduler->ledger;
    loop->next_chores_ns = now + CHORES_NS;
    scheduler_enforce_budgets(loop->scheduler, loop->is_finishing);
    share_review(loop->scheduler);
    if (!loop->scheduler->options->quiet && now - ledger->start_ns > FIRST_PROGRESS_NS)
        summary_show_progress(ledger, loop->tree != NULL && loop->tree->root_has_ended);
}

static bool take_event(const struct event_loop *loop, int length_ms, struct epoll_event *event)
{
    int count = epoll_wait(loop->poller, event, 1, length_ms);
    if (count < 0 && errno != EINTR)
        fatal(EXIT_SUPERDBI_FAILED, "cannot wait for events: %s", strerror(errno));
    return count == 1;
}

/* epoll counts in milliseconds, which is too coarse for threads that take turns. */
static bool wait_for_event(const struct event_loop *loop, uint64_t length_ns,
                           struct epoll_event *event)
{
    if (length_ns >= MILLISECOND_NS || length_ns == 0)
        return take_event(loop, (int)(length_ns / MILLISECOND_NS), event);
    return ppoll(&(struct pollfd){.fd = loop->poller, .events = POLLIN}, 1,
                 &(struct timespec){.tv_nsec = (long)length_ns}, NULL) == 1 &&
           take_event(loop, 0, event);
}

/* One event at a time, since dealing with one can close the socket of another. */
static void serve_event(struct event_loop *loop, uint64_t deadline)
{
    struct scheduler *s = loop->scheduler;
    uint64_t now = now_ns();
    if (now >= loop->next_chores_ns)
        do_chores(loop, now);
    scheduler_dispatch(s);
    struct epoll_event event;
    if (!wait_for_event(loop, MAX(now, MIN(deadline, loop->next_chores_ns)) - now, &event) ||
        event.data.ptr == NULL)
        return;
    if (event.data.ptr == loop) {
        read_signals(loop);
    } else if (event.data.ptr == &s->lanes) {
        scheduler_on_connection(s);
    } else if (event.data.ptr == s->merge) {
        scheduler_on_merge_input(s);
        if (s->merge->failed)
            epoll_ctl(loop->poller, EPOLL_CTL_DEL, s->merge->socket, NULL);
    } else if (event.data.ptr == loop->recorder) {
        if (!recorder_on_input(loop->recorder))
            epoll_ctl(loop->poller, EPOLL_CTL_DEL, loop->recorder->socket, NULL);
    } else {
        scheduler_on_lane_input(s, event.data.ptr);
    }
}

void event_loop_serve_lanes(void *loop)
{
    serve_event(loop, now_ns() + BRIEFLY_NS);
    children_gather_news();
}

void event_loop_turn(struct event_loop *loop)
{
    uint64_t deadline =
        loop->attachment != NULL ? attachment_poll(loop->attachment) : tree_poll(loop->tree);
    /* Our own copy of the Ctrl-C that ended the program must not pass for a second one. */
    if (loop->tree->root_has_ended && !loop->is_finishing) {
        read_signals(loop);
        loop->is_finishing = true;
    }
    struct signalfd_siginfo fault;
    if (signals_fetch_sent_fault(&fault))
        on_users_signal(loop, &fault);
    stop_with_program(loop);
    bool is_pressing = loop->may_have_news || children_have_news() || tree_has_ended(loop->tree);
    serve_event(loop, is_pressing ? 0 : deadline);
    if (loop->may_have_news || children_have_news())
        loop->may_have_news = reap_children(loop);
}

void event_loop_serve(struct event_loop *loop, bool may_wait)
{
    serve_event(loop, may_wait ? now_ns() + BRIEFLY_NS : 0);
    int status;
    for (pid_t pid; loop->may_have_news && (pid = children_wait(-1, &status, WNOHANG)) > 0;) {
        if (loop->tree == NULL || !tree_on_status(loop->tree, pid, status))
            scheduler_on_exit(loop->scheduler, pid);
    }
    loop->may_have_news = false;
}
