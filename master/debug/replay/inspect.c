#include "master/debug/replay/inspect.h"

#include <elf.h>

GArray *inspect_threads(struct journey *j, int32_t *running)
{
    const struct worker *replay = travel_replay(j);
    if (replay == NULL)
        return g_array_new(FALSE, FALSE, sizeof(struct thread_view));
    *running = replay->answer.thread;
    return history_threads(&j->history, j->here.slice, replay->payload);
}

static GBytes *ask_replay(struct journey *j, struct debug_order order)
{
    struct worker *replay = travel_replay(j);
    return replay != NULL ? worker_ask(replay, order, NULL) : NULL;
}

GBytes *inspect_memory(struct journey *j, guest_addr address, uint64_t size)
{
    return ask_replay(j,
                      (struct debug_order){.kind = ORDER_READ, .range = {address, address + size}});
}

GBytes *inspect_executable(struct journey *j)
{
    return ask_replay(j, (struct debug_order){.kind = ORDER_NAME});
}

/* A stored snapshot has its auxiliary vector only on its stack, after the environment. */
static GBytes *find_vector_on_stack(struct journey *j)
{
    struct slice_inputs inputs = history_take_inputs(&j->history, j->image_start);
    const struct tracee *memory = &inputs.start->tracee;
    struct state_record state = {0};
    (void)!file_read_at(inputs.journal, &state, sizeof state, sizeof(struct record_header));
    GByteArray *vector = g_byte_array_new();
    Elf64_auxv_t entry = {.a_type = AT_IGNORE};
    for (guest_addr at = tracee_find_auxiliary_vector(memory, state.registers.gpr[RSP]);
         entry.a_type != AT_NULL && tracee_read(memory, at, &entry, sizeof entry) == 0;
         at += sizeof entry)
        g_byte_array_append(vector, (const uint8_t *)&entry, sizeof entry);
    slice_inputs_release(&inputs);
    return g_byte_array_free_to_bytes(vector);
}

GBytes *inspect_auxiliary_vector(struct journey *j)
{
    if (history_is_stored(&j->history))
        return find_vector_on_stack(j);
    const struct worker *replay = travel_replay(j);
    return replay != NULL ? debugger_read_proc(replay->lane.pid, "auxv") : NULL;
}

GBytes *inspect_mappings(struct journey *j)
{
    const struct worker *replay = travel_replay(j);
    return replay != NULL ? debugger_list_mappings(&j->debugger, replay->lane.pid) : NULL;
}
