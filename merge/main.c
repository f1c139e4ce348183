/* The merge process: reduces the slices' results in order, then writes the tool's report. */
#include "merge/contract/results.h"
#include "merge/order.h"
#include "merge/outputs.h"
#include "tools/sdk/crash.h"
#include "tools/sdk/options.h"
#include "tools/sdk/result.h"
#include "tools/sdk/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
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
    void *total;
    struct report_log lane_report; /* under -sp 0 */
};

static char doing[64]; /* for a crash's message */

static void on_crash(int signal, siginfo_t *info, void *context)
{
    static char text[4096];
    if (text[0] == '\0') { /* or else finding names has crashed too */
        crash_append_cause(text, sizeof text, info);
        crash_append(text, sizeof text, ", %s", doing);
        crash_append_backtrace(text, sizeof text, context, 0);
    }
    fprintf(stderr, "superdbi: %s\n", text);
    _exit(128 + signal);
}

static void catch_crashes(void)
{
    static _Alignas(64) uint8_t stack[1 << 21];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    struct sigaction action = {.sa_sigaction = on_crash,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    const int caught[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
    sigset_t unblocked;
    sigemptyset(&unblocked);
    for (size_t i = 0; i < sizeof caught / sizeof *caught; i++) {
        sigaction(caught[i], &action, NULL);
        sigaddset(&unblocked, caught[i]);
    }
    sigprocmask(SIG_UNBLOCK, &unblocked, NULL);
}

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
        snprintf(doing, sizeof doing, "in its reduce of slice %" PRIu64, result.first);
        result_set_slice(result.first, false);
        result_reduce_packed(merge->tool, merge->total, result.state_fd);
    }
}

static json_t *read_json(int fd)
{
    json_t *value = json_loadfd(fd, 0, NULL);
    require(value == NULL ? -EPROTO : 0, "read a message");
    close(fd);
    return value;
}

static struct report_log read_log(int fd)
{
    struct report_log log = {.size = (size_t)lseek(fd, 0, SEEK_END)};
    log.bytes = tool_allocate(log.size);
    require(file_read_at(fd, log.bytes, log.size, 0), "read the report");
    close(fd);
    return log;
}

static bool finish(struct merge *merge, json_t *verdict)
{
    struct report_log log = merge->lane_report;
    snprintf(doing, sizeof doing, "in its report");
    if (log.bytes == NULL)
        log = report_collect(merge->tool, merge->total,
                             json_string_value(json_object_get(verdict, "result")),
                             merge->outputs.text.path != NULL);
    fflush(NULL); /* what the tool has printed itself comes first */
    struct findings findings = findings_read(log);
    return outputs_write(&merge->outputs, &findings, verdict);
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
            merge->lane_report = read_log(fd);
            break;
        case MERGE_FINISH:
            return finish(merge, read_json(fd));
        }
    }
}

static bool prepare_output(struct output_file *file, const char *name, pid_t program)
{
    return name == NULL || output_file_prepare(file, name, program);
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "-help") == 0) {
        options_print_help(tool_load(argv[2]));
        return EXIT_SUCCESS;
    }
    if (argc < 4) {
        fputs("superdbi-merge is started by superdbi\n", stderr);
        return EXIT_FAILURE;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    static struct merge merge;
    merge.socket = (int)strtol(argv[1], NULL, 10);
    fcntl(merge.socket, F_SETFD, FD_CLOEXEC);
    pid_t program = (pid_t)strtol(argv[2], NULL, 10);

    /* An output may be one of the descriptors that are then dropped. */
    struct tool_words words = options_split(argv + 4);
    if (!prepare_output(&merge.outputs.text, words.output_name, program) ||
        !prepare_output(&merge.outputs.json, words.json_name, program))
        return EXIT_FAILURE;
    descriptors_drop_inherited();

    catch_crashes();
    snprintf(doing, sizeof doing, "in its constructors or its setup");
    merge.tool = tool_load(argv[3]);
    tool_start(merge.tool, words.own, words.command);
    merge.outputs.tool_name = merge.tool->name;
    merge.total = result_make_total(merge.tool);
    return serve(&merge) ? EXIT_SUCCESS : EXIT_FAILURE;
}
