#include "master/capture/residence/residence.h"

#include <string.h>

void briefing_note_image(struct process *p)
{
    struct debugging *debugging = &p->tree->debugging;
    if (!process_is_controlled(p))
        return;
    debugging->has_new_image = debugging->is_stopping = true;
    g_array_set_size(debugging->points, 0);
    debugging->version++;
}

static uint64_t find_allowance(const struct thread *t)
{
    if (thread_is_to_be_held(t))
        return 0;
    return t->hold.steps ? !t->hold.has_stepped : ALLOWANCE_UNLIMITED;
}

/* A job that has begun under gdb goes on reading its briefing when gdb has left. */
void briefing_give(const struct thread *t)
{
    const struct process *p = t->process;
    const struct debugging *debugging = &p->tree->debugging;
    struct briefing *briefing = &p->direct.mailbox->briefing;
    if (debugging->version == 0 || p->timeline->process != 0)
        return;
    briefing->allowance = find_allowance(t);
    briefing->is_over = !process_is_controlled(p);
    briefing->ran = 0;
    briefing->outcome = COMMAND_FAILED;
    briefing->has_command = t->hold.carries_command;
    if (briefing->has_command)
        g_strlcpy(briefing->text, debugging->command, sizeof briefing->text);
    if (briefing->version == debugging->version)
        return;
    briefing->version = debugging->version;
    briefing->point_count = debugging->points->len;
    for (size_t i = 0; i < debugging->points->len; i++)
        briefing->points[i] = g_array_index(debugging->points, struct debug_point, i);
    briefing->command_bytes = debugging->commands->len;
    memcpy(briefing->commands, debugging->commands->str, debugging->commands->len);
}

void briefing_take(struct thread *t)
{
    struct debugging *debugging = &t->process->tree->debugging;
    const struct mailbox *mailbox = t->process->direct.mailbox;
    const struct briefing *briefing = &mailbox->briefing;
    if (!process_is_controlled(t->process))
        return;
    debugging->instructions += briefing->ran;
    /* An instruction that the JIT cannot run is about to run natively. */
    t->hold.has_stepped |= briefing->ran > 0 || mailbox->reason == HAND_OVER_FAULT;
    t->hold.owes_step &= !(t->hold.steps && briefing->ran > 0);
    t->hold.is_midway = mailbox->reason == HAND_OVER_STOP && briefing->is_midway;
    if (t->hold.carries_command) {
        debugging->outcome = briefing->outcome;
        debugging->reply = g_strndup(briefing->text, sizeof briefing->text);
    }
    t->hold.carries_command = false;
}
