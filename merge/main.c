/* The merge process: reduces the slices' results in order, then writes the tool's report. */
#include "merge/contract/results.h"
#include "merge/order.h"
#include "merge/outputs.h"
#include "tools/sdk/report.h"
#include "tools/sdk/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

struct merge {
    int socket;
    const struct sdbi_tool *tool;
    struct order order;
    struct outputs outputs;
    void *total, *slice_state;
    json_t *lane_findings;
};

static void require(int err, const char *action)
{
    if (err == 0)
        return;
    if (err != -EPIPE)
        fprintf(stderr, "superdbi: the merge cannot %s: %s\n", action, strerror(-err));
    exit(EXIT_FAILURE);
}

static void reply(const struct merge *merge)
{
    struct merge_reply message = {.tool_has_reduce = merge->tool->reduce != NULL,
                                  .slices_merged = merge->order.next_slice};
    require(channel_send(merge->socket, &message, sizeof message, NULL, 0), "answer");
}

static void reduce_ready_results(struct merge *merge)
{
    struct result result;
    while (order_take(&merge->order, &result)) {
        if (result.state_fd < 0)
            continue;
        require(file_read_at(result.state_fd, merge->slice_state, merge->tool->state_size, 0),
                "read a result");
        close(result.state_fd);
        merge->tool->reduce(merge->total, merge->slice_state);
    }
}

static json_t *read_json(int fd)
{
    json_t *value = json_loadfd(fd, 0, NULL);
    require(value == NULL ? -EPROTO : 0, "read a message");
    close(fd);
    return value;
}

static bool finish(struct merge *merge, json_t *verdict)
{
    json_t *findings = merge->lane_findings;
    if (findings == NULL)
        findings = report_collect(merge->tool, merge->total);
    return outputs_write(&merge->outputs, findings, verdict);
}

static bool has_input(int socket)
{
    return poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, 0) > 0;
}

static bool serve(struct merge *merge)
{
    for (;;) {
        /* Only when idle: replies must not pile up while the master is blocked sending. */
        if (!has_input(merge->socket))
            reply(merge);
        struct merge_request request;
        struct descriptors received;
        require(channel_receive(merge->socket, &request, sizeof request, &received), "listen");
        int fd = received.count > 0 ? received.fds[0] : -1;
        switch (request.kind) {
        case MERGE_RESULT:
            order_add(&merge->order, (struct result){request.first, request.last, fd});
            reduce_ready_results(merge);
            break;
        case MERGE_FINDINGS:
            merge->lane_findings = read_json(fd);
            break;
        case MERGE_FINISH:
            return finish(merge, read_json(fd));
        }
    }
}

int main(int argc, char **argv)
{
    if (argc < 4) {
        fputs("superdbi-merge is started by superdbi\n", stderr);
        return EXIT_FAILURE;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    static struct merge merge;
    merge.socket = (int)strtol(argv[1], NULL, 10);
    fcntl(merge.socket, F_SETFD, FD_CLOEXEC);
    pid_t program = (pid_t)strtol(argv[2], NULL, 10);

    merge.outputs.tool_name = basename(argv[3]);
    if (!outputs_configure(&merge.outputs, argv + 4, program))
        return EXIT_FAILURE;
    descriptors_drop_inherited();

    char error[1024];
    merge.tool = tool_load(argv[3], error, sizeof error);
    if (merge.tool == NULL) {
        fprintf(stderr, "superdbi: %s\n", error);
        return EXIT_FAILURE;
    }
    merge.outputs.tool_name = merge.tool->name;
    merge.total = calloc(1, tool_total_size(merge.tool) + 1);
    merge.slice_state = malloc(merge.tool->state_size + 1);
    require(merge.total == NULL || merge.slice_state == NULL ? -ENOMEM : 0, "hold the state");
    return serve(&merge) ? EXIT_SUCCESS : EXIT_FAILURE;
}
