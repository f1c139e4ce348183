#include "master/capture/transparency/planting.h"

#include "master/capture/scan/scan.h"
#include "master/capture/spins/spins.h"
#include "master/os/proc.h"
#include "tools/base/log.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>

/* Of anonymous memory, which may be a reservation far larger than its code. */
#define LARGEST_SCAN_BYTES (16 * MIB)
#define LARGEST_FILE_SCAN_BYTES GIB

enum {
    PROTECTIONS = PROT_READ | PROT_WRITE | PROT_EXEC,
    MOST_PATCHES_FOR_A_QUIRK = PATCHES_MAX / 4,
};

static struct sought choose_sought(const struct thread *t)
{
    const struct tree *tree = t->process->tree;
    const struct options *options = tree->options;
    return (struct sought){.cpuid = !tree->traps_cpuid && !options->shows_real_cpu,
                           .quirks =
                               options->subcommand == SUBCOMMAND_RECORD && options->cpu_level != 0};
}

static void lose_traps(const struct thread *t, guest_addr address, const char *why)
{
    struct patches *patches = process_patches(t->process);
    if (!patches->has_lost_traps)
        LOG(LOG_MEMORY, "%d: code at %#" PRIx64 " has no traps: %s", t->tracee.pid, address, why);
    patches->has_lost_traps = true;
}

static struct patch make_trap(const struct site *site, guest_addr address)
{
    struct patch trap = {.range = {address, address + site->length}, .kind = PATCH_TRAP};
    memcpy(trap.original, site->bytes, site->length);
    memset(trap.code, OPCODE_HLT, site->length);
    return trap;
}

/* Plants the sites that overlap `range`, which lies in `mapping`. They are laid when it next runs.
 */
static void plant(struct thread *t, const struct region *mapping, struct range range,
                  const struct findings *findings)
{
    struct patches *patches = process_patches(t->process);
    bool has_asked = false, is_guarded = false;
    if (findings->has_doubts)
        lose_traps(t, range.start, "some bytes may be a cpuid");
    GARRAY_FOREACH (const struct site, site, findings->sites) {
        const struct patch trap =
            make_trap(site, mapping->range.start - mapping->offset + site->position);
        if (site->is_pause || !ranges_overlap(trap.range, range) ||
            trap.range.start < mapping->range.start || trap.range.end > mapping->range.end)
            continue;
        if (!has_asked)
            is_guarded = guards_cover(patches, &t->tracee, range, mapping->protection);
        has_asked = true;
        if (site->has_quirk) { /* a replay that one of them upsets will fail in any case */
            if ((is_guarded || site->is_certain) && patches->count < MOST_PATCHES_FOR_A_QUIRK)
                patches_add_trap(patches, &t->tracee, trap);
        } else if (!is_guarded && !site->is_certain)
            lose_traps(t, trap.range.start, "it may be data, and cannot be guarded");
        else if (!patches_add_trap(patches, &t->tracee, trap))
            lose_traps(t, trap.range.start, "there are too many");
    }
}

static bool can_change_unseen(const struct thread *t, const struct region *mapping)
{
    const struct view *view = views_find(&t->process->mappings.views, mapping->range);
    return mapping->shared || (mapping->protection & PROT_WRITE) ||
           (view != NULL && view->file != NULL && !view->file->steady);
}

/* With `is_as_in_file`, the program has not written to the mapping. */
static void plant_in_mapping(struct thread *t, const struct region *mapping, struct range range,
                             const char *path, bool is_as_in_file)
{
    if (can_change_unseen(t, mapping)) {
        lose_traps(t, range.start, "it can change with no system call");
        return;
    }
    const struct findings *known =
        is_as_in_file && path != NULL ? scan_file(path, mapping->inode, choose_sought(t)) : NULL;
    if (known != NULL) {
        plant(t, mapping, range, known);
        if (process_patches(t->process)->wants_pauses && t->process->vfork_parent == NULL)
            spins_add_pauses(t, mapping, known->sites);
    } else if (range_bytes(range) > (path != NULL ? LARGEST_FILE_SCAN_BYTES : LARGEST_SCAN_BYTES)) {
        lose_traps(t, range.start, "it is too large");
    } else {
        struct findings found =
            scan_memory(t->tracee.memory_fd, mapping, range, path, choose_sought(t));
        plant(t, mapping, range, &found);
        g_array_unref(found.sites);
    }
}

/* The kernel's own code is never run but for the vDSO's patched entries. */
static void plant_in_range(struct thread *t, struct range range, bool is_as_in_files)
{
    g_autofree char *name = g_strdup_printf("/proc/%d/maps", t->tracee.pid), *text = NULL;
    if (!g_file_get_contents(name, &text, NULL, NULL)) {
        lose_traps(t, range.start, "its mappings cannot be read");
        return;
    }
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) != NULL && *line != '\0';) {
        const char *path = strchr(line, '/');
        const bool is_kernels = path == NULL && (strstr(line, "[v") || strstr(line, "[uprobes]"));
        const struct region mapping = address_space_parse_line(line);
        const struct range common = {MAX(range.start, mapping.range.start),
                                     MIN(range.end, mapping.range.end)};
        if ((mapping.protection & PROT_EXEC) && !is_kernels && common.start < common.end)
            plant_in_mapping(t, &mapping, common, path, is_as_in_files);
    }
}

void planting_start(struct thread *t, bool is_new_image)
{
    if (t->process->tree->options->shows_real_cpu)
        lose_traps(t, 0, "-cpu native");
    plant_in_range(t, ALL_ADDRESSES, is_new_image);
}

void planting_add_pauses(struct thread *t)
{
    process_patches(t->process)->wants_pauses = true;
    plant_in_range(t, ALL_ADDRESSES, true);
}

static void finish_mmap(struct thread *t)
{
    const uint64_t *args = t->call.args;
    const guest_addr start = (guest_addr)t->call.result;
    const struct region mapping = {.range = {start, start + page_ceiling(args[1])},
                                   .protection = (int)(args[2] & PROTECTIONS),
                                   .shared = (args[3] & MAP_TYPE) != MAP_PRIVATE,
                                   .offset = args[5]};
    char path[CALL_PATH_BYTES];
    call_descriptor_path(&t->tracee, args[4], path);
    if (t->plan.file != NULL || can_change_unseen(t, &mapping)) /* the rest holds zeros */
        plant_in_mapping(t, &mapping, mapping.range, path, true);
}

/* A JIT may do this for each function that it compiles, so the mappings are read only if needed. */
static void finish_mprotect(struct thread *t, struct range range)
{
    if ((t->call.args[2] & ~(uint64_t)PROT_READ) != PROT_EXEC ||
        range_bytes(range) > LARGEST_SCAN_BYTES ||
        views_find(&t->process->mappings.views, range) != NULL ||
        scan_has_matches(t->tracee.memory_fd, range, choose_sought(t)))
        plant_in_range(t, range, false);
}

/* Moving or growing a mapping of a file may bring more of its code in. */
static void finish_mremap(struct thread *t, bool has_dropped_traps)
{
    const guest_addr start = (guest_addr)t->call.result;
    const struct range range = {start, start + page_ceiling(t->call.args[2])};
    if (has_dropped_traps || views_find(&t->process->mappings.views, range) != NULL)
        plant_in_range(t, range, false);
}

void planting_finish_call(struct thread *t, bool has_dropped_traps)
{
    const struct call *call = &t->call;
    const bool protects = call->number == SYS_mprotect || call->number == SYS_pkey_mprotect;
    const bool is_executable = call->args[2] & PROT_EXEC, has_failed = call_failed(call);
    const struct range named = {call->args[0], call->args[0] + page_ceiling(call->args[1])};
    if (t->settings.reads_imply_exec && t->rule.handling == HANDLE_MAPPING)
        lose_traps(t, 0, "all that it can read is executable");
    if (call->number == SYS_shmat && !has_failed && (call->args[2] & SHM_EXEC))
        lose_traps(t, (guest_addr)call->result, "it is shared");
    else if (call->number == SYS_mmap && !has_failed && is_executable)
        finish_mmap(t);
    else if (protects && !has_failed && is_executable)
        finish_mprotect(t, named);
    else if (call->number == SYS_mremap && !has_failed)
        finish_mremap(t, has_dropped_traps);
    else if (has_dropped_traps || (protects && is_executable))
        plant_in_range(t, named, false);
}

void planting_journal_core(struct thread *t)
{
    struct process *p = t->process;
    struct tree *tree = p->tree;
    if (tree->traps_cpuid || !process_patches(p)->has_lost_traps || p->interval == NULL ||
        p->journalled_core == t->affinity.core)
        return;
    const GArray *answers = affinity_describe_core(t->affinity.core);
    if (answers->len > 0 || p->journalled_core >= 0)
        journal_put(p->journal, RECORD_CORE, answers->data,
                    answers->len * sizeof(struct core_answer));
    p->journalled_core = t->affinity.core;
    if (!tree->stats->has_untrapped_cpuid && tree->options->cpu_level != 0) {
        g_autofree char *name = proc_name(p->pid);
        stats_add_note(tree->stats,
                       "%s has code that cannot be scanned for cpuid, and -cpu does not hold there",
                       name);
    }
    tree->stats->has_untrapped_cpuid = true;
}
