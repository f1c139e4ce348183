#include "local.h"

#include "../allocate.h"

struct local local = {.paths.depth_limit = UINT32_MAX};

void local_add_called(struct edge *edge)
{
    local.called =
        grow_array(local.called, &local.called_room, local.called_count, sizeof(struct edge *));
    local.called[local.called_count++] = edge;
}

void local_reset(void)
{
    struct stack *s = &local.stack;
    stack_reserve(s, 0);
    for (uint32_t i = 1; i <= s->top; i++)
        *s->frames[i].link.callee_frame = 0;
    for (uint32_t i = 0; i <= s->top; i++)
        s->frames[i].charged = 0;
    memset(s->charges, 0, (s->top + 1) * calls_settings.columns * sizeof *s->charges);
    while (local.called_count > 0)
        memset(local.called[--local.called_count]->costs, 0, costs_bytes());
    s->top = s->least_top = local.shown = 0;
    memcpy(s->frames->start, s->now, sizeof s->now);
    if (calls_options.folded == NULL)
        return;
    s->paths = &local.paths;
    paths_reset(s->paths, LOCAL_PATHS);
    s->path = PATH_IN_USE;
    s->frames->path = PATH_OF_CHAIN;
    local.path_start = s->now[calls_settings.folded_column % METERS_MAX];
}

static void hide_from(uint32_t kept)
{
    if (local.shown > kept)
        notes_write((struct note){NOTE_HIDE, .number = local.shown = kept}, NULL, 0);
}

static void log_frame(const struct stack *s, uint32_t index)
{
    const struct frame *frame = &s->frames[index];
    if (index > 0)
        notes_write((struct note){frame->root == index ? NOTE_CALL : NOTE_TAIL,
                                  .number = notes_name_edge(frame->link.edge), frame->slot,
                                  frame->return_address, frame->caller_path},
                    NULL, 0);
    uint64_t *costs = stack_charges(s, index);
    for (size_t i = 0; i < calls_settings.meters; i++)
        costs[i] = (index < s->top ? frame[1].start[i] : s->now[i]) - frame->start[i];
    const size_t columns = frame->charged != 0 ? calls_settings.columns : calls_settings.meters;
    notes_write((struct note){.kind = NOTE_COSTS}, costs, columns * sizeof *costs);
}

void local_hand_over(void)
{
    const struct stack *s = &local.stack;
    const struct path *paths = local.paths.list;
    local_settle_path();
    hide_from(0);
    if (s->paths != NULL)
        notes_write((struct note){NOTE_ROOTS, .a = paths[PATH_IN_USE].cost}, NULL, 0);
    for (uint32_t i = LOCAL_PATHS; i < local.paths.count; i++)
        notes_write((struct note){NOTE_PATH, .number = notes_name_node(paths[i].function),
                                  paths[i].parent, paths[i].cost, i},
                    NULL, 0);
    for (size_t i = 0; i < local.called_count; i++)
        notes_write((struct note){NOTE_CALLS, .number = notes_name_edge(local.called[i])},
                    local.called[i]->costs, costs_bytes());
    for (uint32_t i = 0; i <= s->top; i++)
        log_frame(s, i);
    if (s->paths != NULL)
        notes_write((struct note){NOTE_HANDED, .c = s->path}, NULL, 0);
    local_reset();
}

void calls_show_stack(void)
{
    struct stack *s = &local.stack;
    if (s->paths != NULL && calls_settings.folded_column >= METERS_WITH_ACCESSES) {
        local_hand_over(); /* for the path */
    } else {
        hide_from(s->least_top);
        while (local.shown < s->top)
            notes_write((struct note){NOTE_SHOW, .number = notes_name_edge(
                                                     s->frames[++local.shown].link.edge)},
                        NULL, 0);
        s->least_top = s->top;
    }
    notes_flush();
}
