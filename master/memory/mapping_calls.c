#include "master/memory/mapping_calls.h"

#include "master/memory/extents.h"
#include "slice/contract/job.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>

enum {
    PROTECTIONS = PROT_READ | PROT_WRITE | PROT_EXEC,
};

static struct range pages_at(guest_addr start, uint64_t size)
{
    return (struct range){start, start + page_ceiling(size)};
}

static bool discards(const struct call *call)
{
    return (int)call->args[2] == MADV_DONTNEED || (int)call->args[2] == MADV_DONTNEED_LOCKED;
}

/* Some runtimes pick their addresses at random. The kernel is free to pass a hint over. */
static void drop_hint_at_lanes(struct tracee *t, struct call *call)
{
    uint64_t args[COUNT_OF(call->args)];
    memcpy(args, call->args, sizeof args);
    args[0] = 0;
    if (call->args[0] != 0 && !(call->args[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE)) &&
        ranges_overlap(pages_at(call->args[0], call->args[1]), RESERVED_RANGE))
        call_change_arguments(t, call, args);
}

static struct demand plan_mmap(struct mapping_state *state, struct tracee *t, struct call *call)
{
    uint64_t flags = call->args[3];
    if (flags & MAP_ANONYMOUS)
        return (struct demand){.plan = flags & MAP_HUGETLB ? PLAN_CUT : PLAN_JOURNAL};
    return file_call_plan_map(&state->views, t, call->args[4], (flags & MAP_TYPE) != MAP_PRIVATE);
}

static bool is_cut(const struct mapping_state *state, const struct call *call)
{
    struct range range = pages_at(call->args[0], call->args[1] != 0 ? call->args[1] : 1);
    switch (call->number) {
    case SYS_mprotect:
        return (call->args[2] & ~(uint64_t)PROTECTIONS) != 0;
    case SYS_madvise:
        return discards(call) && views_are_copied(&state->views, range);
    case SYS_mremap:
        return call->args[1] == 0 || views_are_copied(&state->views, range);
    default:
        return call->number == SYS_shmdt;
    }
}

struct demand mapping_call_plan(struct mapping_state *state, struct tracee *t, struct call *call)
{
    if (call->number == SYS_mmap)
        return plan_mmap(state, t, call);
    if (call->number == SYS_shmat)
        return file_call_plan_attach(&state->views, (int)call->args[0]);
    return (struct demand){.plan = is_cut(state, call) ? PLAN_CUT : PLAN_JOURNAL};
}

bool mapping_call_claims_scratch(const struct call *call, uint64_t scratch_bytes)
{
    bool is_fixed = call->number == SYS_mmap && (call->args[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE));
    bool protects = is_fixed || call->number == SYS_mprotect;
    guest_addr end =
        protects && call->args[2] != PROT_NONE ? RESERVED_END : SCRATCH_START + scratch_bytes;
    return (protects || call->number == SYS_munmap) && end > SCRATCH_START &&
           ranges_overlap(pages_at(call->args[0], call->args[1]),
                          (struct range){SCRATCH_START, end});
}

void mapping_call_begin(struct tracee *t, struct call *call)
{
    if (call->number == SYS_mmap)
        drop_hint_at_lanes(t, call);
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

static void finish_mmap(struct mapping_state *state, struct tracee *t, const struct call *call,
                        struct mapped_file *file, struct journal_writer *journal)
{
    uint64_t flags = call->args[3];
    struct mapping_record record = {
        .range = pages_at((guest_addr)call->result, call->args[1]),
        .object = file != NULL ? file->object : 0,
        .offset = file != NULL ? call->args[5] : 0,
        .protection = call->args[2] & PROTECTIONS,
        .flags = flags & MAP_GROWSDOWN,
    };
    views_remove(&state->views, record.range);
    bool shared = (flags & MAP_TYPE) != MAP_PRIVATE;
    if (file != NULL && shared && (record.protection & PROT_WRITE))
        file->stored_to = true;
    if (file == NULL)
        file = extents_back_with_file(&state->views, t, call, record.range, record.protection);
    if (file != NULL || shared)
        views_add(&state->views, (struct view){record.range, file, record.offset, shared, NULL});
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

static void finish_shmat(struct mapping_state *state, const struct call *call,
                         struct mapped_file *file)
{
    struct shmid_ds status = {0};
    shmctl((int)call->args[0], IPC_STAT, &status);
    struct range range = pages_at((guest_addr)call->result, status.shm_segsz);
    views_remove(&state->views, range);
    views_add(&state->views, (struct view){.range = range, .file = file, .shared = true});
}

static void finish_shmdt(struct mapping_state *state, const struct call *call)
{
    const struct view *view = views_find(&state->views, pages_at(call->args[0], 1));
    if (view != NULL)
        views_remove(&state->views, view->range);
}

void mapping_call_finish(struct mapping_state *state, struct tracee *t, const struct call *call,
                         struct mapped_file *file, struct journal_writer *journal)
{
    if (call_failed(call))
        return;
    struct mapping_record record = {.range = pages_at(call->args[0], call->args[1])};
    switch (call->number) {
    case SYS_brk:
        finish_brk(state, (guest_addr)call->result, journal);
        break;
    case SYS_mmap:
        finish_mmap(state, t, call, file, journal);
        break;
    case SYS_shmat:
        finish_shmat(state, call, file);
        break;
    case SYS_shmdt:
        finish_shmdt(state, call);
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
        if (record.protection & PROT_WRITE)
            views_note_writable(&state->views, record.range);
        put(journal, RECORD_PROTECT, record);
        break;
    default:
        if (discards(call))
            put(journal, RECORD_DISCARD, record);
        else if (!views_are_copied(&state->views, record.range))
            views_add(&state->views, (struct view){.range = record.range});
    }
}
