#include "slice/thread_callbacks.h"

#include "slice/instrument/runtime.h"
#include "tools/sdk/threads.h"

#include <utarray.h>

static UT_array ending_last = {.icd.sz = sizeof(struct thread_record)};

void thread_callbacks_begin(void)
{
    utarray_clear(&ending_last);
}

static void switch_to(const struct sdbi_tool *tool, struct jit *jit, uint64_t number, int system_id)
{
    jit_switch_thread(jit, number, tool->thread_state_size > 0 || tool->thread_exit != NULL);
    threads_switch(number, system_id);
}

static void end_thread(const struct sdbi_tool *tool, struct jit *jit,
                       const struct thread_record *record)
{
    if (tool->thread_exit == NULL || runtime.ended)
        return;
    uint64_t running = sdbi_thread_id();
    int running_id = sdbi_thread_system_id();
    switch_to(tool, jit, record->number, record->system_id);
    tool->thread_exit(record->number);
    switch_to(tool, jit, running, running_id);
}

void thread_callbacks_apply(const struct sdbi_tool *tool, struct jit *jit,
                            const struct thread_record *record)
{
    if (record->change == THREAD_ENDS_LAST)
        utarray_push_back(&ending_last, record);
    else if (record->change == THREAD_ENDS)
        end_thread(tool, jit, record);
    else
        switch_to(tool, jit, record->number, record->system_id);
    if (record->change == THREAD_STARTS && tool->thread_start != NULL && !runtime.ended)
        tool->thread_start(record->number);
}

void thread_callbacks_finish(const struct sdbi_tool *tool, struct jit *jit)
{
    const struct thread_record *record;
    ARRAY_FOREACH (record, &ending_last)
        end_thread(tool, jit, record);
}
