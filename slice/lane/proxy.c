/* The process that has adopted a lane for a direct job. The program's threads run the lane's code,
 * but its system calls are made here: so the tool has descriptors, a directory and rights of its
 * own, and no sandbox of the program's sees it. See slice/contract/direct.h. */
#include "slice/lane/lane.h"

#include "slice/plan/program/runtime.h"
#include "slice/replay/base/source.h"
#include "slice/replay/debug/debuggee.h"
#include "slice/replay/direct/direct.h"
#include "tools/base/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define OWN_STACK_BYTES MIB

static struct {
    bool is_serving; /* and so any other code of the lane runs in the program */
    bool has_begun, has_message, has_moved;
    int orders_fd, result_fd;
    struct lane_message message;
    struct backing home;
} proxy;

static void run_in_program(void)
{
    proxy.has_begun = true;
    debuggee_begin(lane.tool, lane.job, proxy.orders_fd);
    direct_begin(lane.tool, lane.job);
    lane_begin_slice();
    lane_end_slice(direct_run(lane.tool, lane.job));
}

bool proxy_is_serving(void)
{
    return proxy.is_serving;
}

void proxy_take_over(const struct lane_message *message, int result_fd)
{
    if (!proxy.is_serving)
        return;
    proxy.message = *message;
    proxy.result_fd = result_fd;
    proxy.has_message = true;
    direct_leave(message->request == TOOL_REQUEST_EXIT);
}

/* The process has died, or has been let go while none of its threads could enter the lane. */
static _Noreturn void finish_without_program(void)
{
    runtime.has_program = false;
    signals_catch();
    if (!proxy.has_begun)
        lane_finish(
            &(struct lane_message){.outcome = OUTCOME_VERIFIED, .position = lane.job->position},
            -1);
    if (!direct_can_conclude())
        lane_fail(OUTCOME_CRASHED, "its process was killed while the tool or the engine ran");
    direct_conclude();
    lane_end_slice(runtime.ended ? OUTCOME_SAMPLED : OUTCOME_VERIFIED);
}

static int move_lane(struct descriptors *file)
{
    const int former = proxy.has_moved ? backing.fd : -1;
    const int err = file->count > 0 ? copying_move_to_file(file->fds[0]) : -EMFILE;
    descriptors_close(file);
    if (err == 0 && former >= 0)
        close(former);
    proxy.has_moved |= err == 0;
    return err;
}

static int64_t make_query(struct proxy_order *order, int memory, struct descriptors *received)
{
    uint64_t *gpr = order->registers.gpr;
    const int programs = received->count > 0 ? received->fds[0] : -1;
    gpr[RDI] = (uint64_t)shared_descriptors_choose((int)gpr[RDI], programs);
    const bool is_copy = programs >= 0 && (int)gpr[RDI] == programs;
    if (is_copy && !order->is_closed_on_exec)
        fcntl(programs, F_SETFD, 0);
    const bool sets_flag = is_copy && gpr[RAX] == SYS_fcntl && (int)gpr[RSI] == F_SETFD;
    const int64_t result = sets_flag ? -EPERM : proxy_make_call(order, memory);
    descriptors_close(received);
    return result;
}

/* errno is the waiting thread's too. */
static void make_calls(int socket)
{
    int memory = -1;
    for (struct proxy_order order;;) {
        struct descriptors received;
        if (channel_receive(socket, &order, sizeof order, &received) != 0)
            _exit(EXIT_FAILURE);
        if (order.kind == PROXY_TAKE_MEMORY) {
            memory = received.count > 0 ? tracer_move_aside(received.fds[0]) : -1;
            continue;
        }
        if (order.kind == PROXY_FINISH)
            return;
        const int threads_errno = errno;
        proxy_writes_flush((long)order.registers.gpr[RAX]);
        const int64_t result = order.kind == PROXY_MOVE    ? move_lane(&received)
                               : order.kind == PROXY_QUERY ? make_query(&order, memory, &received)
                                                           : proxy_make_call(&order, memory);
        errno = threads_errno;
        if (syscall(SYS_write, socket, &result, sizeof result) != sizeof result)
            _exit(EXIT_FAILURE);
    }
}

void proxy_serve(int orders_fd)
{
    int ends[2];
    proxy = (__typeof__(proxy)){.orders_fd = orders_fd, .home = backing};
    shared_descriptors_reserve();
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        lane_fail(OUTCOME_CRASHED, "its proxy has no socket");
    const int socket = tracer_move_aside(ends[0]);
    struct mailbox *mailbox =
        direct_open_door(run_in_program, proxy_writes_request_flush,
                         (uint64_t)__builtin_frame_address(0) - OWN_STACK_BYTES);
    signals_offer_handler(mailbox);
    mailbox->shared_memory = LANE_SHARED;
    mailbox->outside = *outside_list();
    mailbox->extents = (uint64_t)&extents;
    const int theirs = tracer_move_aside(ends[1]);
    proxy.is_serving = true;
    proxy_writes_begin();
    tracer_tell(&(struct lane_message){.kind = LANE_AWAITS_THREAD, .argument = (uint64_t)mailbox},
                theirs);
    make_calls(socket);
    proxy.is_serving = false;
    if (proxy.has_moved && copying_move_back(proxy.home) != 0)
        lane_fail(OUTCOME_CRASHED, "its lane cannot be moved back");
    const int write_error = proxy_writes_end();
    if (write_error != 0)
        slice_fail(OUTCOME_CRASHED, "the tool's output cannot be written: %s",
                   strerror(write_error));
    if (!proxy.has_message)
        finish_without_program();
    lane_finish(&proxy.message, proxy.result_fd);
}
