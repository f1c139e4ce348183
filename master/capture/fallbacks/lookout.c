/* inotify tells that a file which the program maps shared has been opened or written, but not by
 * whom. A write is an outsider's if no call of the program's explains it; an open takes a census.
 * The news comes after the fact, so a slice is still lost if the program has read the change. */
#include "master/capture/fallbacks/fallbacks.h"

#include "master/os/host.h"
#include "tools/base/log.h"

#include <sys/inotify.h>

/* Censuses may take this share of the time, and this much at once. */
#define CENSUS_SHARE 32
#define CENSUS_BURST_NS (250 * MILLISECOND_NS)

struct lookout {
    struct tree *tree;
    struct watcher watcher;
    int fd;              /* -1 without inotify */
    GHashTable *watches; /* struct file_identity, by watch descriptor */
    uint64_t paid_ns;    /* when the time that censuses have taken is made up for */
};

static void on_input(struct watcher *watcher)
{
    lookout_take_news(CONTAINER_OF(watcher, struct lookout, watcher)->tree);
}

static struct lookout *find_lookout(struct tree *tree)
{
    if (tree->lookout != NULL)
        return tree->lookout;
    struct lookout *lookout = tree->lookout = g_new(struct lookout, 1);
    *lookout = (struct lookout){tree,
                                {on_input},
                                inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
                                .watches = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    if (lookout->fd >= 0 &&
        event_loop_watch(&tree->pipeline->loop, lookout->fd, &lookout->watcher) != 0)
        close_if_open(&lookout->fd);
    return lookout;
}

bool lookout_finds_writer(struct tree *tree, const struct mapped_file *file)
{
    struct lookout *lookout = find_lookout(tree);
    const uint64_t now = now_ns(), start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (lookout->paid_ns > now + CENSUS_SHARE * CENSUS_BURST_NS)
        return false;
    const bool is_found =
        census_finds_writer(tree, &(struct shared_object){file->identity, file->shared_name}, 1);
    const uint64_t spent_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    lookout->paid_ns = MAX(lookout->paid_ns, now) + CENSUS_SHARE * spent_ns;
    LOG(LOG_MEMORY, "a census of %.4f s finds %s outsider for %s", to_seconds(spent_ns),
        is_found ? "an" : "no", file->shared_name);
    return is_found;
}

void lookout_add(struct tree *tree, struct mapped_file *file)
{
    struct lookout *lookout = find_lookout(tree);
    g_autofree char *path =
        g_strdup_printf("/proc/self/fd/%d", file->fd >= 0 ? file->fd : file->place_fd);
    const int watch = inotify_add_watch(lookout->fd, path, IN_OPEN | IN_MODIFY);
    if (watch < 0)
        return;
    g_hash_table_insert(lookout->watches, GINT_TO_POINTER(watch),
                        g_memdup2(&file->identity, sizeof file->identity));
    file->is_looked_after = true;
}

static bool is_being_written(const struct tree *tree, const struct mapped_file *file)
{
    EACH_NODE (p, tree->processes) {
        EACH_NODE (t, p->threads) {
            if (t->call_state != CALL_NONE && t->plan.file == file && t->plan.takes_turns)
                return true;
        }
    }
    return false;
}

static void note_outsider(struct tree *tree, struct mapped_file *file)
{
    file->outsiders = OUTSIDERS_SEEN;
    EACH_NODE (p, tree->processes) {
        if (!process_has_tool(p) || !views_map(&p->mappings.views, file))
            continue;
        if (process_may_go_direct(p))
            process_go_direct(p, OUTSIDER_CAUSE, TERM_LAPSED);
        else
            tree_add_problem(p, OUTSIDER_CAUSE ", and that cannot be replayed: %s",
                             file->shared_name);
    }
}

static void take_events(struct lookout *lookout, int watch, uint32_t events)
{
    struct tree *tree = lookout->tree;
    const struct file_identity *identity =
        g_hash_table_lookup(lookout->watches, GINT_TO_POINTER(watch));
    struct mapped_file *file = identity != NULL ? files_find(&tree->files, *identity) : NULL;
    if (file == NULL || !file->is_looked_after || file->outsiders > OUTSIDERS_EXPECTED ||
        (events & IN_IGNORED)) {
        inotify_rm_watch(lookout->fd, watch);
        g_hash_table_remove(lookout->watches, GINT_TO_POINTER(watch));
        return;
    }
    const bool is_unexplained = (events & IN_MODIFY) && !file->has_own_write;
    if (events & IN_MODIFY)
        file->has_own_write = is_being_written(tree, file);
    if (is_unexplained || ((events & IN_OPEN) && lookout_finds_writer(tree, file)))
        note_outsider(tree, file);
}

/* All that has come is summed by file, since one call may bring several events. */
void lookout_take_news(struct tree *tree)
{
    struct lookout *lookout = tree->lookout;
    g_autoptr(GHashTable) news = NULL;
    struct inotify_event events[64]; /* those of files have no names */
    for (ssize_t size; (size = read(lookout->fd, events, sizeof events)) > 0;) {
        news = news != NULL ? news : g_hash_table_new(NULL, NULL);
        for (size_t i = 0; i < (size_t)size / sizeof *events; i++) {
            void *watch = GINT_TO_POINTER(events[i].wd);
            const uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(news, watch));
            g_hash_table_insert(news, watch, GUINT_TO_POINTER(known | events[i].mask));
        }
    }
    if (news == NULL)
        return;
    GHashTableIter each;
    g_hash_table_iter_init(&each, news);
    for (void *watch, *mask; g_hash_table_iter_next(&each, &watch, &mask);)
        take_events(lookout, GPOINTER_TO_INT(watch), GPOINTER_TO_UINT(mask));
}
