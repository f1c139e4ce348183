#include "master/capture/residence/residence.h"
#include "tools/base/invariant.h"

#include <string.h>

void notes_add(struct process *p, struct note note)
{
    if (p->direct.notes == NULL)
        p->direct.notes = g_array_new(FALSE, FALSE, sizeof note);
    g_array_append_val(p->direct.notes, note);
}

static void add_thread(const struct thread *t, enum thread_change change)
{
    notes_add(t->process,
              (struct note){NOTE_THREAD, .thread = {t->number, change,
                                                    t->process->threads_made == 1, t->tracee.pid}});
}

static void add_ended_threads(struct process *p)
{
    GARRAY_FOREACH (const struct thread_record, ended, p->ended_threads)
        notes_add(p, (struct note){NOTE_THREAD, .thread = *ended});
    g_array_set_size(p->ended_threads, 0);
}

/* The order is that of a journal. Registers that the lane knows are not told again, since the tool
 * may change them as it hears of a note. */
void notes_introduce(struct thread *t)
{
    struct process *p = t->process;
    struct direct *direct = &p->direct;
    const struct registers registers = tracee_convert_registers(&t->tracee.regs);
    const bool is_new = direct->noted_thread != t->number + 1;
    if (direct->noted_thread != 0)
        add_ended_threads(p);
    if (is_new || memcmp(&registers, &direct->noted, sizeof registers) != 0)
        notes_add(p, (struct note){NOTE_REGISTERS, .registers = registers});
    direct->noted = registers;
    if (!is_new)
        return;

    add_thread(t, t->is_in_journal ? THREAD_RUNS : THREAD_STARTS);
    t->is_in_journal = true;
    direct->noted_thread = t->number + 1;
    direct->running_since_ns = 0;
    add_ended_threads(p);
    if (p->cut_call.before.pc != 0)
        notes_add(p, (struct note){NOTE_RETURN, .call = p->cut_call});
    p->cut_call.before.pc = 0;
}

void notes_add_last_thread_ends(struct process *p)
{
    add_ended_threads(p);
    EACH_NODE (t, p->threads) {
        if (t->is_in_journal)
            add_thread(t, THREAD_ENDS_LAST);
    }
}

void notes_post(struct process *p)
{
    struct mailbox *mailbox = p->direct.mailbox;
    GArray *notes = p->direct.notes;
    if (notes == NULL)
        return;
    const size_t count = mailbox != NULL ? mailbox->note_count : 0;
    if (mailbox != NULL && INVARIANT(count <= NOTES_MAX && notes->len <= NOTES_MAX - count)) {
        memcpy(mailbox->notes + count, notes->data, notes->len * sizeof *mailbox->notes);
        mailbox->note_count = count + notes->len;
    }
    g_array_set_size(notes, 0);
}
