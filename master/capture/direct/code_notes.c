/* A lane hears of every call that may change code, since nothing else tells it. */
#include "master/capture/direct/direct.h"

#include "master/capture/residence/residence.h"
#include "master/capture/transparency/own_code.h"

#include <sys/mman.h>
#include <sys/syscall.h>

/* Another process in the address space may be in its lane by now, but learns at its next visit. */
static void tell_sharers(const struct process *p, struct range range, uint32_t protection)
{
    EACH_NODE (other, p->tree->processes) {
        if (other->direct.interval != NULL &&
            process_memory_owner(other) == process_memory_owner(p))
            notes_add(other, (struct note){NOTE_CODE, .code = {range, .protection = protection}});
    }
}

static struct range pages_at(guest_addr start, uint64_t size)
{
    return (struct range){start, start + page_ceiling(size)};
}

static void finish_mapping_call(const struct thread *t)
{
    const struct call *call = &t->call;
    const struct process *p = t->process;
    const guest_addr result = (guest_addr)call->result;
    const uint32_t protection =
        (uint32_t)call->args[2] | (t->settings.reads_imply_exec ? PROT_EXEC : 0);
    switch (call->number) {
    case SYS_mmap:
        tell_sharers(p, pages_at(call_failed(call) ? call->args[0] : result, call->args[1]),
                     protection);
        break;
    case SYS_mprotect:
    case SYS_pkey_mprotect:
        tell_sharers(p, pages_at(call->args[0], call->args[1]), protection);
        break;
    case SYS_mremap:
        tell_sharers(p, pages_at(call->args[0], MAX(call->args[1], 1)), 0);
        if (!call_failed(call))
            tell_sharers(p, pages_at(result, call->args[2]), 0);
        break;
    case SYS_munmap:
    case SYS_madvise:
    case SYS_remap_file_pages:
        tell_sharers(p, pages_at(call->args[0], call->args[1]), 0);
        break;
    case SYS_shmat:
    case SYS_shmdt:
        tell_sharers(p, ALL_ADDRESSES, 0);
        break;
    case SYS_brk:
        if (t->settings.reads_imply_exec)
            tell_sharers(p, ALL_ADDRESSES, 0);
        break;
    default:
        break;
    }
}

void code_notes_finish_call(const struct thread *t)
{
    const struct tree *tree = t->process->tree;
    const struct mapped_file *file = t->plan.file;
    finish_mapping_call(t);
    const struct thread *victim =
        t->plan.overwritten != 0 ? tree_find_thread(tree, t->plan.overwritten) : NULL;
    if (victim != NULL)
        tell_sharers(victim->process, ALL_ADDRESSES, 0);
    EACH_NODE (p,
               t->plan.takes_turns && t->rule.handling != HANDLE_MAPPING ? tree->processes : NULL) {
        if (p->direct.interval != NULL && views_map(&p->mappings.views, file))
            notes_add(p, (struct note){NOTE_FILE, .inode = file->identity.inode});
    }
}
