/* Whether a process that is not followed may write to shared memory. One that has it already is
 * found by a census. Nothing can hold up one that comes later, so where such a process is likely,
 * the program goes direct beforehand. */
#include "master/capture/fallbacks/fallbacks.h"

#include "master/capture/spins/dry_run.h"
#include "master/os/proc.h"

#include <linux/magic.h>
#include <sys/shm.h>
#include <sys/statfs.h>

#define NAMED_MEMORY "/dev/shm/"
#define SHORTEST_CENSUS_GAP_NS (20 * MILLISECOND_NS)

enum {
    CENSUS_SHARE = 32, /* of the time, while a direct process waits for its heirs to go */
    /* A store through a mapping renews a file's time whenever the page has been written back. */
    LONG_UNWRITTEN_S = 600,
};

/* Whether a launcher has started superdbi itself as one of several ranks. */
static bool is_one_rank(void)
{
    static const char *const sizes[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const char *size = getenv(sizes[i]);
        if (size != NULL)
            return strtol(size, NULL, 10) > 1;
    }
    return getenv("PMIX_RANK") != NULL;
}

static bool is_lone(const struct process *own)
{
    EACH_NODE (p, own->tree->processes) {
        if (p != own && !p->has_ended && !p->is_shell)
            return false;
    }
    return true;
}

static bool is_segment(const struct mapped_file *file)
{
    return file->identity.device == SEGMENT_DEVICE;
}

static int find_descriptor(const struct mapped_file *file)
{
    return file->fd >= 0 ? file->fd : file->place_fd;
}

static bool is_in_memory(const struct mapped_file *file)
{
    struct statfs system;
    return is_segment(file) || (fstatfs(find_descriptor(file), &system) == 0 &&
                                (system.f_type == TMPFS_MAGIC || system.f_type == HUGETLBFS_MAGIC));
}

/* Such names are for finding memory. But a semaphore's mostly serves the program's own children. */
static bool has_public_name(const struct mapped_file *file)
{
    struct shmid_ds segment;
    struct stat status;
    if (is_segment(file))
        return shmctl((int)file->identity.inode, IPC_STAT, &segment) == 0 &&
               segment.shm_perm.__key != IPC_PRIVATE;
    return g_str_has_prefix(file->shared_name, NAMED_MEMORY) &&
           !g_str_has_prefix(file->shared_name, NAMED_MEMORY "sem.") &&
           fstat(find_descriptor(file), &status) == 0 && status.st_nlink > 0;
}

/* It spares a census for the caches of locales and fonts. */
static bool is_at_rest(const struct mapped_file *file)
{
    struct stat status;
    return !file->written && fstat(find_descriptor(file), &status) == 0 &&
           status.st_mtime + LONG_UNWRITTEN_S < time(NULL) && !is_in_memory(file);
}

void sharing_examine(struct process *p, struct mapped_file *file)
{
    struct tree *tree = p->tree;
    if (file->outsiders != OUTSIDERS_NONE || file->is_looked_after || is_at_rest(file))
        return;
    lookout_add(tree, file);
    if (is_one_rank() && is_in_memory(file))
        file->outsiders = OUTSIDERS_LAUNCHED;
    else if (lookout_finds_writer(tree, file))
        file->outsiders = OUTSIDERS_SEEN;
    else if (process_may_go_direct(p) && is_lone(p) && has_public_name(file))
        file->outsiders = OUTSIDERS_EXPECTED;
}

static bool is_inheritable(const struct view *view)
{
    return view != NULL && view->shared && view_is_open_to_others(view) &&
           view->backing != BACKED_BY_OWN_RING;
}

bool sharing_has_inheritance(const struct process *p)
{
    EACH_NODE (view, p->mappings.views.list) {
        if (is_inheritable(view))
            return true;
    }
    return false;
}

/* Only /proc tells the inode of anonymous shared memory. */
bool sharing_finds_heir(const struct process *p)
{
    g_autofree char *text = proc_read(p->threads->tracee.pid, "maps");
    g_autoptr(GArray) objects = g_array_new(FALSE, FALSE, sizeof(struct shared_object));
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) != NULL && *line != '\0';) {
        const struct region region = address_space_parse_line(line);
        const struct shared_object object = {{region.device, region.inode},
                                             line + strcspn(line, "/")};
        if (region.shared && is_inheritable(views_find(&p->mappings.views, region.range)))
            g_array_append_val(objects, object);
    }
    return objects->len > 0 &&
           census_finds_writer(p->tree, (struct shared_object *)objects->data, objects->len);
}

static void settle_guess(struct tree *tree, struct mapped_file *file)
{
    const struct shared_object object = {file->identity, file->shared_name};
    file->outsiders = census_finds_writer(tree, &object, 1) ? OUTSIDERS_SEEN : OUTSIDERS_NONE;
}

static bool is_guess(const struct view *view)
{
    return view->file != NULL && view->file->outsiders == OUTSIDERS_EXPECTED;
}

void sharing_review(struct process *p)
{
    struct fallback_state *state = &p->fallbacks;
    EACH_NODE (view, p->mappings.views.list) {
        if (is_guess(view) && !has_public_name(view->file))
            settle_guess(p->tree, view->file);
    }
    if (!state->has_heir || recent_ns() < state->next_census_ns)
        return;
    const uint64_t start_ns = now_ns();
    state->has_heir = sharing_finds_heir(p);
    state->next_census_ns =
        start_ns + MAX(CENSUS_SHARE * (now_ns() - start_ns), SHORTEST_CENSUS_GAP_NS);
}

void fallbacks_expect_child(struct process *p)
{
    EACH_NODE (view, p->mappings.views.list) {
        if (is_guess(view))
            settle_guess(p->tree, view->file);
    }
}

static bool may_be_polled(const struct view *view)
{
    return view != NULL && view->shared && view->file != NULL &&
           (view->file->is_looked_after || view->file->written);
}

void fallbacks_look_for_polling(const struct thread *t)
{
    struct process *p = t->process;
    bool has_any = false;
    EACH_NODE (view, p->mappings.views.list)
        has_any |= may_be_polled(view);
    if (!has_any || p->direct.cause != NULL || !process_may_go_direct(p))
        return;
    const struct dry_run loop = dry_run_find_loop(t);
    const struct view *view =
        views_find(&p->mappings.views, (struct range){loop.polled, loop.polled + 1});
    if (loop.site == 0 || !may_be_polled(view))
        return;
    view->file->outsiders = OUTSIDERS_AWAITED;
    process_go_direct(p, mappings_find_cause(p), TERM_LAPSED);
}
