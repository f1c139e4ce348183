#include "master/tree/vforks.h"

#include "master/follow/boundaries.h"
#include "master/tree/turns.h"

#include <utlist.h>

/* The other processes in the address space of `p`. */
#define EACH_SHARER(other, p)                                                               \
    DL_FOREACH ((p)->owner != NULL || (p)->guests > 0 ? (p)->tree->processes : NULL, other) \
        if ((other) != (p) && vforks_have_same_memory(other, p))

bool vforks_have_same_memory(const struct process *a, const struct process *b)
{
    return (a->owner != NULL ? a->owner : a) == (b->owner != NULL ? b->owner : b);
}

void vforks_share(struct process *child, struct process *parent)
{
    child->owner = parent->owner != NULL ? parent->owner : parent;
    child->owner->guests++;
}

void vforks_stop_sharing(struct process *p)
{
    if (p->owner != NULL)
        p->owner->guests--;
    p->owner = NULL;
    struct process *heir = NULL, *guest;
    DL_FOREACH (p->guests > 0 ? p->tree->processes : NULL, guest) {
        if (guest->owner != p)
            continue;
        guest->owner = heir;
        if (heir != NULL) {
            heir->guests++;
            continue;
        }
        heir = guest;
        heir->scratch = p->scratch;
        p->scratch.relays = NULL;
    }
    p->guests = 0;
}

void vforks_take_over(struct process *p)
{
    struct process *other;
    EACH_SHARER (other, p)
        boundary_close(other, REASON_THREAD);
}

void vforks_pass_mappings_on(const struct process *p)
{
    struct process *other;
    EACH_SHARER (other, p) {
        if (other->mode != MODE_ANALYSED)
            continue;
        other->mappings.program_break = p->mappings.program_break;
        views_remove(&other->mappings.views, (struct range){0, UINT64_MAX});
        const struct view *view;
        LL_FOREACH (p->mappings.views.list, view)
            views_add(&other->mappings.views, *view);
    }
}

void vforks_note_release(const struct process *p)
{
    const struct process *other;
    EACH_SHARER (other, p) {
        struct thread *t;
        DL_FOREACH (other->mode == MODE_ANALYSED ? other->threads : NULL, t) {
            if (t->call_state != CALL_ENTERED || t->vfork_child != p->pid)
                continue;
            t->writes_unseen = true;
            turn_take_back(t);
        }
    }
}

bool vforks_has_followed_child(const struct process *p)
{
    const struct process *other;
    EACH_SHARER (other, p) {
        if (other->owner == p && other->mode == MODE_ANALYSED)
            return true;
    }
    return false;
}
