/* superdbi-lane WORDS...: sets a lane up, and leaves it in its shared memory for slices to adopt.
 * superdbi-boot has put all of this process's memory in the lane's range, and passed its own words
 * on. */
#include "slice/lane/lane.h"
#include "slice/plan/marks.h"
#include "slice/plan/program/runtime.h"
#include "slice/replay/base/variants.h"
#include "tools/sdk/tool_windows.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    WORD_ADDRESS = 1,
    WORD_WINDOWS,
    WORD_OUTPUT,
    WORD_PID,
    WORD_PARENT,
    WORD_SHARES_DESCRIPTORS,
    WORD_TOOL,
};

_Static_assert(VARIANTS *JIT_ARENA_BYTES <= LANE_HEAP - LANE_ARENAS, "the arenas fit");

struct lane lane;

static int read_number(const char *word)
{
    return (int)strtol(word, NULL, 10);
}

static void fail_as_broken(const char *text)
{
    lane_fail(OUTCOME_BROKEN, text);
}

static void finish_boot(void)
{
    marks_init(tool_windows());
    if (!variants_init((uint8_t *)LANE_ARENAS, lane.tool, tool_windows(), &lane.counters))
        lane_fail_to_start("the processor lacks XSAVE, or memory has run out");
    fflush(NULL);
    int err = copying_fill();
    if (err)
        lane_fail_to_start(strerror(-err));
    tracer_finish_boot(lane.entry, backing.fd, lane_commits());
}

int main(int argc, char **argv)
{
    if (argc <= WORD_TOOL || !range_contains((struct range){LANE_IMAGE, LANE_END}, (uint64_t)&lane))
        lane_fail_to_start("superdbi-lane is started by superdbi");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    lane.tracer = getppid();
    lane.entry = (struct lane_entry){

        .shared_segment = -1,
        .pc = (uint64_t)lane_adopt,
        .stack_pointer = LANE_STACK_TOP - sizeof(uint64_t), /* as if after a call */
        .fs_base = (uint64_t)__builtin_thread_pointer(),
    };
    runtime.provide = backing_begin() ? NULL : backing_provide;
    runtime.pid = read_number(argv[WORD_PID]);
    runtime.parent = read_number(argv[WORD_PARENT]);
    lane.shares_descriptors = read_number(argv[WORD_SHARES_DESCRIPTORS]) != 0;
    tracer_set_address(argv[WORD_ADDRESS]);
    tracer_connect();
    invariant_set_handler(fail_as_broken);
    sources_connect();
    tool_windows_init(windows_unpack(read_number(argv[WORD_WINDOWS])));
    boot_tool(argv[WORD_TOOL], argv + WORD_TOOL + 1, read_number(argv[WORD_OUTPUT]), finish_boot);
}
