#include "master/debug/sight.h"

#include "master/debug/travel.h"

#include <elf.h>

GArray *sight_threads(struct debugger *d, int32_t *running)
{
    const struct runner *viewer = travel_view(d);
    if (viewer == NULL)
        return NULL;
    *running = viewer->answer.thread;
    return history_threads(&d->history, d->here.slice, viewer->payload);
}

static GBytes *ask_viewer(struct debugger *d, struct debug_order order)
{
    struct runner *viewer = travel_view(d);
    return viewer != NULL ? runner_ask(&d->viewers, viewer, order, NULL) : NULL;
}

GBytes *sight_memory(struct debugger *d, guest_addr address, uint64_t size)
{
    return ask_viewer(d,
                      (struct debug_order){.kind = ORDER_READ, .range = {address, address + size}});
}

GBytes *sight_executable(struct debugger *d)
{
    return ask_viewer(d, (struct debug_order){.kind = ORDER_NAME});
}

static GBytes *read_of_viewer(struct debugger *d, const char *name)
{
    const struct runner *viewer = travel_view(d);
    if (viewer == NULL)
        return NULL;
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", viewer->lane->pid, name);
    char *bytes;
    size_t size;
    return g_file_get_contents(path, &bytes, &size, NULL) ? g_bytes_new_take(bytes, size) : NULL;
}

/* A stored snapshot has it only on its stack: after argc, the arguments and the environment. */
static GBytes *find_vector_on_stack(struct debugger *d)
{
    struct slice_inputs inputs = history_take_inputs(&d->history, d->image_start);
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

GBytes *sight_auxiliary_vector(struct debugger *d)
{
    return d->history.feeder != NULL ? find_vector_on_stack(d) : read_of_viewer(d, "auxv");
}

GBytes *sight_mappings(struct debugger *d)
{
    g_autoptr(GBytes) all = read_of_viewer(d, "maps");
    if (all == NULL)
        return NULL;
    g_auto(GStrv) lines = g_strsplit(g_bytes_get_data(all, NULL), "\n", 0);
    GString *shown = g_string_new("");
    for (char **line = lines; *line != NULL && **line != '\0'; line++) {
        struct region region = address_space_parse_line(*line);
        const struct mapped_file *file = files_find_inode(d->run->scheduler.files, region.inode);
        const char *name = strchr(*line, '/');
        if (file != NULL && file->stored_path != NULL && name != NULL)
            g_string_append_printf(shown, "%.*s%s\n", (int)(name - *line), *line,
                                   file->stored_path);
        else if (!ranges_overlap(region.range, RESERVED_RANGE))
            g_string_append_printf(shown, "%s\n", *line);
    }
    return g_string_free_to_bytes(shown);
}
