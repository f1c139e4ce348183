#include "master/record/mapping_calls.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum {
    PROTECTIONS = PROT_READ | PROT_WRITE | PROT_EXEC,
};

static struct range pages_at(guest_addr start, uint64_t size)
{
    return (struct range){start, start + page_ceiling(size)};
}

static enum plan plan_mmap(struct mapping_state *state, const struct tracee *t,
                           const struct call *call)
{
    uint64_t flags = call->args[3];
    enum plan plan = flags & MAP_HUGETLB ? PLAN_CUT : PLAN_JOURNAL;
    state->file = NULL;
    if (!(flags & MAP_ANONYMOUS))
        state->file = views_prepare_map(&state->views, t, call->args[4],
                                        (flags & MAP_TYPE) != MAP_PRIVATE, &plan);
    return plan;
}

enum plan mapping_call_plan(struct mapping_state *state, const struct tracee *t,
                            const struct call *call)
{
    struct range range = pages_at(call->args[0], call->args[1] != 0 ? call->args[1] : 1);
    switch (call->number) {
    case SYS_mmap:
        return plan_mmap(state, t, call);
    case SYS_mprotect:
        return call->args[2] & ~(uint64_t)PROTECTIONS ? PLAN_CUT : PLAN_JOURNAL;
    case SYS_madvise:
        if ((int)call->args[2] != MADV_DONTNEED)
            return PLAN_JOURNAL;
        return views_are_copied(&state->views, range) ? PLAN_CUT : PLAN_JOURNAL;
    case SYS_mremap:
        return call->args[1] == 0 || views_are_copied(&state->views, range) ? PLAN_CUT
                                                                            : PLAN_JOURNAL;
    default:
        return PLAN_JOURNAL;
    }
}

bool mapping_call_failed_midway(const struct call *call)
{
    bool replaces = (call->number == SYS_mmap && (call->args[3] & MAP_FIXED)) ||
                    (call->number == SYS_mremap && (call->args[3] & MREMAP_FIXED));
    return call_failed(call) &&
           (replaces || call->number == SYS_mprotect || call->number == SYS_madvise);
}

static void put(struct journal_writer *journal, enum record_kind kind, struct mapping_record record)
{
    if (journal != NULL && record.range.start < record.range.end)
        journal_put(journal, kind, &record, sizeof record);
}

static void finish_brk(struct mapping_state *state, guest_addr new_break,
                       struct journal_writer *journal)
{
    guest_addr old_end = page_ceiling(state->program_break), new_end = page_ceiling(new_break);
    state->program_break = new_break;
    put(journal, RECORD_UNMAP, (struct mapping_record){.range = {new_end, old_end}});
    put(journal, RECORD_MAP,
        (struct mapping_record){.range = {old_end, new_end}, .protection = PROT_READ | PROT_WRITE});
}

static void finish_mmap(struct mapping_state *state, const struct call *call,
                        struct journal_writer *journal)
{
    uint64_t flags = call->args[3];
    struct mapping_record record = {
        .range = pages_at((guest_addr)call->result, call->args[1]),
        .object = state->file != NULL ? state->file->object : 0,
        .offset = state->file != NULL ? call->args[5] : 0,
        .protection = call->args[2] & PROTECTIONS,
        .flags = flags & MAP_GROWSDOWN,
    };
    views_remove(&state->views, record.range);
    if (state->file != NULL || (flags & MAP_TYPE) != MAP_PRIVATE)
        views_add(&state->views, record.range, state->file);
    put(journal, RECORD_MAP, record);
}

static void finish_mremap(struct mapping_state *state, const struct call *call,
                          struct journal_writer *journal)
{
    struct mapping_record record = {
        .source = pages_at(call->args[0], call->args[1]),
        .range = pages_at((guest_addr)call->result, call->args[2]),
        .flags = call->args[3] & MREMAP_DONTUNMAP,
    };
    views_move(&state->views, record.source, record.range, record.flags != 0);
    put(journal, RECORD_MOVE, record);
}

void mapping_call_finish(struct mapping_state *state, const struct call *call,
                         struct journal_writer *journal)
{
    if (call_failed(call))
        return;
    struct mapping_record record = {.range = pages_at(call->args[0], call->args[1])};
    switch (call->number) {
    case SYS_brk:
        finish_brk(state, (guest_addr)call->result, journal);
        break;
    case SYS_mmap:
        finish_mmap(state, call, journal);
        break;
    case SYS_mremap:
        finish_mremap(state, call, journal);
        break;
    case SYS_munmap:
        views_remove(&state->views, record.range);
        put(journal, RECORD_UNMAP, record);
        break;
    case SYS_mprotect:
        record.protection = (uint32_t)call->args[2];
        put(journal, RECORD_PROTECT, record);
        break;
    default:
        if ((int)call->args[2] == MADV_DONTNEED)
            put(journal, RECORD_DISCARD, record);
        else if (!views_are_copied(&state->views, record.range))
            views_add(&state->views, record.range, NULL);
    }
}
