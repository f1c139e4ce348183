#include "master/debug/target/target.h"

#include <sys/epoll.h>

static void watch_connection(struct debugger *d)
{
    int fd = d->connection.socket >= 0 ? d->connection.socket : d->connection.listener;
    if (fd != d->watched_socket)
        epoll_ctl(d->poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN});
    d->watched_socket = fd;
}

void debugger_wait(struct debugger *d)
{
    struct interval_source *source = d->pipeline->source;
    watch_connection(d);
    source->advance(source);
    connection_serve(&d->connection);
    d->connection.is_closed |= source->get_status(source).is_asked_to_end;
    if (d->target->serve != NULL)
        d->target->serve(d);
}

void debugger_tell_problems(struct debugger *d)
{
    const GPtrArray *problems = d->pipeline->scheduler.stats->problems;
    for (; d->problems_told < problems->len; d->problems_told++)
        connection_print(&d->connection, "The result is not whole: %s\n",
                         (char *)problems->pdata[d->problems_told]);
}

void debugger_tell_reply(struct debugger *d, const char *command, const char *reply)
{
    if (reply == NULL && strcmp(command, "help") != 0)
        connection_print(&d->connection, "There is no command '%s'; `monitor help` lists them.\n",
                         command);
    else if (reply != NULL && *reply != '\0')
        connection_print(&d->connection, "%s%s", reply, g_str_has_suffix(reply, "\n") ? "" : "\n");
}

pid_t debugger_process_id(const struct debugger *d)
{
    return stats_process(d->pipeline->scheduler.stats, 0)->pid;
}

GBytes *debugger_read_proc(pid_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    char *bytes;
    size_t size;
    return g_file_get_contents(path, &bytes, &size, NULL) ? g_bytes_new_take(bytes, size) : NULL;
}

GBytes *debugger_list_mappings(const struct debugger *d, pid_t pid)
{
    g_autoptr(GBytes) all = debugger_read_proc(pid, "maps");
    if (all == NULL)
        return NULL;
    g_auto(GStrv) lines = g_strsplit(g_bytes_get_data(all, NULL), "\n", 0);
    GString *shown = g_string_new("");
    for (char **line = lines; *line != NULL && **line != '\0'; line++) {
        struct region region = address_space_parse_line(*line);
        const struct mapped_file *file = files_find_inode(d->pipeline->lanes.files, region.inode);
        const char *name = strchr(*line, '/');
        if (file != NULL && file->stored_path != NULL && name != NULL)
            g_string_append_printf(shown, "%.*s%s\n", (int)(name - *line), *line,
                                   file->stored_path);
        else if (!ranges_overlap(region.range, RESERVED_RANGE))
            g_string_append_printf(shown, "%s\n", *line);
    }
    return g_string_free_to_bytes(shown);
}
