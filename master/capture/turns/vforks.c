/* The child of a vfork runs in its parent's address space, and may have to wait for another thread
 * of that parent. So the two processes take turns in one group. Neither can tell what the other has
 * written, so in general only one has an open interval, and the other starts with a new snapshot.
 *
 * But most such children execute a program within their first interval. Its two snapshots then show
 * all that they wrote. That is journalled as the call's output, and the parent's interval goes on.
 */

#include "master/capture/turns/journalling.h"
#include "master/capture/turns/turns.h"

#include <linux/sched.h>

/* If the child has written more, a cut is cheaper than comparing the snapshots. */
#define MOST_JOURNALLED_BYTES (64 * PAGE_BYTES)

/* The other processes in the address space of `p`. */
#define EACH_SHARER(other, p)                                                                      \
    EACH_NODE (other,                                                                              \
               (p)->vfork_parent != NULL || (p)->vfork_children > 0 ? (p)->tree->processes : NULL) \
        if ((other) != (p) && process_memory_owner(other) == process_memory_owner(p))

void vforks_share(struct process *child, struct process *parent)
{
    child->vfork_parent = process_memory_owner(parent);
    child->vfork_parent->vfork_children++;
}

void vforks_stop_sharing(struct process *p)
{
    if (p->vfork_parent != NULL)
        p->vfork_parent->vfork_children--;
    p->vfork_parent = NULL;
    struct process *successor = NULL;
    EACH_NODE (child, p->vfork_children > 0 ? p->tree->processes : NULL) {
        if (child->vfork_parent != p)
            continue;
        child->vfork_parent = successor;
        if (successor != NULL) {
            successor->vfork_children++;
            continue;
        }
        successor = child;
        successor->scratch = p->scratch;
        p->scratch.buffers = p->scratch.rover = NULL;
        p->scratch.used_bytes = 0;
        *successor->patches = *p->patches;
        successor->stub = p->stub;
        p->stub = (struct stub){0};
    }
    p->vfork_children = 0;
}

bool vforks_keep_interval_open(struct thread *t)
{
    struct process *p = t->process;
    const uint64_t writes_ids =
        CLONE_PARENT_SETTID | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | CLONE_PIDFD;
    struct open_vfork opened = {0};
    if ((t->call.args[CLONE_FLAGS] & (CLONE_VM | CLONE_THREAD | writes_ids)) != CLONE_VM ||
        !process_runs_alone(p) || p->tree->options->no_follow ||
        !scheduler_may_spare_cuts(p->tree->scheduler) || scheduler_is_followed(p->interval) ||
        views_are_copied(&p->mappings.views, ALL_ADDRESSES) ||
        tracee_capture(&t->tracee, &opened.state) != 0)
        return false;
    p->open_vfork = g_memdup2(&opened, sizeof opened);
    return true;
}

static struct open_vfork *find_parents_vfork(const struct process *p)
{
    return p->vfork_parent != NULL ? p->vfork_parent->open_vfork : NULL;
}

/* A slice that has come to follow the parent holds a lane, which the child's may need. */
void vforks_note_start(const struct process *p, struct snapshot *start)
{
    struct open_vfork *open = find_parents_vfork(p);
    if (open == NULL)
        return;
    const bool is_first = open->start == NULL;
    if (is_first)
        open->start = snapshot_hold(start);
    if (!is_first || scheduler_is_followed(p->vfork_parent->interval))
        journalling_close(p->vfork_parent, REASON_THREAD);
}

/* After a fork, pages that were written look shared. And as a thread leaves an address space, the
 * kernel writes to its tid address and its robust locks. */
void vforks_note_end(const struct thread *t, struct snapshot *end)
{
    const struct process *p = t->process;
    struct open_vfork *open = find_parents_vfork(p);
    if (open != NULL && open->end == NULL && !p->interval->data->is_forked_within &&
        p->thread_count == 1 && t->tid_address == 0 && !tracee_holds_robust_locks(&t->tracee) &&
        end->written_bytes + end->copied_bytes <= MOST_JOURNALLED_BYTES)
        open->end = snapshot_hold(end);
}

/* A page that cannot be read, as where the stack has grown since, counts as zero. */
static void record_change(struct journal_writer *journal, const struct open_vfork *open,
                          guest_addr page)
{
    uint8_t before[PAGE_BYTES] = {0}, after[PAGE_BYTES] = {0};
    tracee_read_some(&open->start->tracee, page, before, sizeof before);
    tracee_read_some(&open->end->tracee, page, after, sizeof after);
    size_t first = 0, end = PAGE_BYTES;
    while (first < end && before[first] == after[first])
        first++;
    while (first < end && before[end - 1] == after[end - 1])
        end--;
    if (first == end)
        return;
    journal_begin_record(journal, RECORD_WRITE, sizeof page + end - first);
    journal_append(journal, &(guest_addr){page + first}, sizeof page);
    journal_append(journal, after + first, end - first);
}

void vforks_finish_call(const struct thread *t)
{
    struct process *p = t->process;
    const struct open_vfork *open = p->open_vfork;
    if (open == NULL)
        return;
    if (open->end != NULL && !t->writes_unseen) {
        EACH_ITEM (range, &open->end->written) {
            for (guest_addr page = range->start; page < range->end; page += PAGE_BYTES)
                record_change(p->journal, open, page);
        }
        p->tree->stats->cuts_spared++;
    } else if (t->vfork_child != 0) {
        journalling_close(p, REASON_THREAD);
    }
    journalling_forget_vfork(p);
}

void vforks_take_over(struct process *p)
{
    EACH_SHARER (other, p) {
        if (other->open_vfork == NULL)
            journalling_close(other, REASON_THREAD);
    }
}

void vforks_pass_mappings_on(const struct process *p)
{
    EACH_SHARER (other, p) {
        if (!process_has_tool(other))
            continue;
        if (other->open_vfork != NULL)
            journalling_close(other, REASON_THREAD);
        other->mappings.program_break = p->mappings.program_break;
        views_remove(&other->mappings.views, (struct range){0, UINT64_MAX});
        EACH_NODE (view, p->mappings.views.list)
            views_add(&other->mappings.views, *view);
    }
}

void vforks_note_release(const struct process *p)
{
    EACH_SHARER (other, p) {
        EACH_NODE (t, other->mode == MODE_ANALYSED ? other->threads : NULL) {
            if (t->call_state != CALL_ENTERED || t->vfork_child != p->pid)
                continue;
            t->writes_unseen = true;
            turn_take_back(t);
        }
    }
}

bool vforks_has_followed_child(const struct process *p)
{
    EACH_SHARER (other, p) {
        if (other->vfork_parent == p && process_has_tool(other))
            return true;
    }
    return false;
}
