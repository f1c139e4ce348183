/* superdbi-merge: loads the tool and checks its options and outputs, before the program starts. */
#include "merge/contract/listing.h"
#include "merge/service.h"
#include "merge/settings.h"
#include "merge/streams/files.h"
#include "tools/base/invariant.h"
#include "tools/sdk/loader/crash_handler.h"
#include "tools/sdk/loader/loader.h"
#include "tools/sdk/tool_windows.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* The tracer sees the merge stop, says that the result is not whole, and lets the program run on.
 * Reducers inherit this, and the merge ends when one of them does. */
static void stop_at_broken_invariant(const char *text)
{
    fprintf(stderr, "superdbi: %s\n", text);
    _exit(EXIT_FAILURE);
}

/* Returns whether the tool has sdbi_main. */
static bool hear_welcome(const struct merge *merge)
{
    struct merge_welcome welcome;
    struct descriptors received;
    merge_require(channel_receive(merge->socket, &welcome, sizeof welcome, &received), "listen");
    tool_windows_init(windows_unpack(received.fds[0]));
    for (size_t i = 0; i < G_N_ELEMENTS(welcome.masters_files); i++) {
        if (welcome.masters_files[i][0] != '\0' && !output_file_claim(welcome.masters_files[i]))
            exit(EXIT_FAILURE);
    }
    return welcome.tool_has_main;
}

/* The constructors of a tool with sdbi_main must run only once, in its lane. So the merge does not
 * load such a tool, and uses one of the same name that does nothing. */
static const struct sdbi_tool *make_empty_tool(const char *path)
{
    static struct sdbi_tool tool;
    const char *name = basename(path);
    tool.name = g_strndup(name, strlen(name) - (g_str_has_suffix(name, ".so") ? strlen(".so") : 0));
    return &tool;
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "-help") == 0) {
        options_print_help(tool_load(argv[2]));
        return EXIT_SUCCESS;
    }
    if (argc == 3 && strcmp(argv[1], "-main-help") == 0) {
        dup2(STDOUT_FILENO, STDERR_FILENO);
        tool_run_main(argv[2], (char *[]){"-help", NULL}, (char *[]){NULL});
        return EXIT_SUCCESS;
    }
    if (argc == 3 && strcmp(argv[1], LISTING_WORD) == 0) {
        options_print_listing(tool_load(argv[2]));
        return EXIT_SUCCESS;
    }
    if (argc == 3 && strcmp(argv[1], LISTING_WORD_FOR_MAIN) == 0)
        return tool_run_main(argv[2], (char *[]){LISTING_WORD, NULL}, (char *[]){NULL});
    if (argc < 4) {
        fputs("superdbi-merge is started by superdbi\n", stderr);
        return EXIT_FAILURE;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    invariant_set_handler(stop_at_broken_invariant);
    static struct merge merge;
    merge.socket = (int)strtol(argv[1], NULL, 10);
    fcntl(merge.socket, F_SETFD, FD_CLOEXEC);

    bool has_main = hear_welcome(&merge);

    /* An output may be one of the descriptors that are then dropped. */
    merge.words = options_split(argv + 4, has_main);
    pid_t program = (pid_t)strtol(argv[2], NULL, 10);
    if (!outputs_prepare(&merge.outputs, merge.words.format_files, program))
        return EXIT_FAILURE;
    descriptors_drop_inherited();

    crash_handler_install();
    crash_handler_note_doing("in its constructors or its setup");
    merge.tool = has_main ? make_empty_tool(argv[3]) : tool_load(argv[3]);
    tool_start(merge.tool, has_main ? (char *[]){NULL} : merge.words.own, merge.words.command);
    if (!outputs_prepare_more(&merge.outputs, program) ||
        !stream_files_prepare(program, &merge.outputs.files[0].file))
        return EXIT_FAILURE;
    crash_handler_note_doing("after its setup");
    struct merge_reply greeting = {.tool_has_reduce = merge.tool->reduce != NULL,
                                   .needs = tool_windows()->needs,
                                   .warmup = tool_windows()->warmup};
    int settings = settings_describe(merge.tool);
    merge_require(MIN(settings, 0), "answer");
    merge_require(channel_send(merge.socket, &greeting, sizeof greeting, &settings, 1), "answer");
    close(settings);
    merge_serve(&merge);
}
