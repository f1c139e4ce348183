#include "master/event_loop.h"

#include "master/children.h"
#include "master/host.h"
#include "master/summary.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define CHORES_NS (250 * MILLISECOND_NS)
#define FIRST_PROGRESS_NS SECOND_NS

/* Sent to superdbi, these are meant for the program. */
static const int forwarded_signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                        SIGUSR1, SIGUSR2, SIGALRM};

static int watch(const struct event_loop *loop, int fd, void *source)
{
    struct epoll_event interest = {.events = EPOLLIN, .data.ptr = source};
    return epoll_ctl(loop->poller, EPOLL_CTL_ADD, fd, &interest) == 0 ? 0 : -errno;
}

int event_loop_init(struct event_loop *loop, struct process *process, struct scheduler *scheduler)
{
    sigset_t taken;
    sigemptyset(&taken);
    sigaddset(&taken, SIGCHLD);
    for (size_t i = 0; i < COUNT_OF(forwarded_signals); i++)
        sigaddset(&taken, forwarded_signals[i]);
    sigprocmask(SIG_BLOCK, &taken, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    *loop = (struct event_loop){
        .poller = epoll_create1(EPOLL_CLOEXEC),
        .signal_fd = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK),
        .process = process,
        .scheduler = scheduler,
    };
    return watch(loop, loop->signal_fd, loop);
}

int event_loop_watch_scheduler(struct event_loop *loop)
{
    struct scheduler *s = loop->scheduler;
    int err = watch(loop, s->lanes.listener, &s->lanes);
    return err ? err : watch(loop, s->merge->socket, s->merge);
}

/* The program's stops come first: it stands still until they are served. */
static void reap_children(struct event_loop *loop)
{
    int status;
    for (pid_t pid; (pid = children_wait(-1, &status, WNOHANG)) > 0;) {
        if (pid == loop->process->tracee.pid) {
            process_on_status(loop->process, status);
            scheduler_dispatch(loop->scheduler);
        } else if (!WIFSTOPPED(status)) {
            scheduler_on_exit(loop->scheduler, pid);
        }
    }
}

static void on_users_signal(struct event_loop *loop, const struct signalfd_siginfo *info)
{
    const struct tracee *program = &loop->process->tracee;
    int number = (int)info->ssi_signo;
    /* The terminal and the program signal the whole process group, so the program has it too. */
    bool from_program = (pid_t)info->ssi_pid == program->pid;
    if (!program->ended && info->ssi_code != SI_KERNEL && !from_program)
        children_signal(program->pid, number);
    bool is_request_to_stop = number == SIGINT || number == SIGTERM || number == SIGQUIT;
    if (program->ended && is_request_to_stop && !from_program && !loop->scheduler->abandoned) {
        ledger_add_problem(loop->scheduler->ledger, "SIG%s came before the last slices had run",
                           sigabbrev_np(number));
        scheduler_abandon(loop->scheduler);
    }
}

static void on_signals(struct event_loop *loop)
{
    struct signalfd_siginfo infos[COUNT_OF(forwarded_signals) + 1];
    ssize_t size = read(loop->signal_fd, infos, sizeof infos);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *infos; i++) {
        if (infos[i].ssi_signo != SIGCHLD)
            on_users_signal(loop, &infos[i]);
    }
    reap_children(loop);
}

static void do_chores(struct event_loop *loop, uint64_t now)
{
    const struct ledger *ledger = loop->scheduler->ledger;
    loop->next_chores_ns = now + CHORES_NS;
    scheduler_enforce_budgets(loop->scheduler);
    if (!loop->scheduler->options->quiet && now - ledger->start_ns > FIRST_PROGRESS_NS)
        summary_show_progress(ledger, !loop->process->tracee.ended);
}

/* One event a turn, since dealing with one can close the socket of another. */
void event_loop_turn(struct event_loop *loop)
{
    struct scheduler *s = loop->scheduler;
    uint64_t deadline = process_poll(loop->process), now = now_ns();
    if (now >= loop->next_chores_ns)
        do_chores(loop, now);
    deadline = MAX(now, MIN(deadline, loop->next_chores_ns));
    struct epoll_event event;
    if (epoll_wait(loop->poller, &event, 1, (int)howmany(deadline - now, MILLISECOND_NS)) != 1)
        return;
    if (event.data.ptr == loop) {
        on_signals(loop);
    } else if (event.data.ptr == &s->lanes) {
        scheduler_on_connection(s);
    } else if (event.data.ptr == s->merge) {
        scheduler_on_merge_input(s);
        if (s->merge->failed)
            epoll_ctl(loop->poller, EPOLL_CTL_DEL, s->merge->socket, NULL);
    } else {
        scheduler_on_lane_input(s, event.data.ptr);
    }
    scheduler_dispatch(s);
}
