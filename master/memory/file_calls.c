#include "master/memory/file_calls.h"

#include "master/children.h"
#include "master/host.h"
#include "master/record/syscall_outputs.h"

#include <fcntl.h>
#include <glib.h>
#include <linux/magic.h>
#include <sys/param.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <utlist.h>

/* Slices that still run may have the file mapped, and must not see it change. They may also ask
 * for it, so the descriptor stays until they are gone. */
static enum plan stop_being_steady(struct mapped_file *file, enum plan otherwise)
{
    bool was_steady = file->steady;
    file->steady = false;
    return was_steady ? PLAN_DRAIN : otherwise;
}

static struct mapped_file *expect_file(struct views *views, struct file_identity identity,
                                       const char *steady_path)
{
    struct mapped_file *file = files_find(views->files, identity);
    if (file == NULL)
        file = files_add(views->files, identity, steady_path);
    else if (steady_path != NULL)
        files_renew_library(views->files, file);
    views_expect(views, file);
    return file;
}

struct demand file_call_plan_map(struct views *views, const struct tracee *t, uint64_t fd,
                                 bool shared)
{
    char path[CALL_PATH_BYTES];
    call_descriptor_path(t, fd, path);
    struct stat status, link;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || lstat(path, &link) != 0)
        return (struct demand){.plan = PLAN_CUT};
    /* The link's mode tells how the descriptor was opened. */
    return file_call_plan_view(views, path, &status, shared, shared && (link.st_mode & S_IWUSR));
}

struct demand file_call_plan_view(struct views *views, const char *path, const struct stat *status,
                                  bool shared, bool may_write)
{
    struct mapped_file *file = expect_file(
        views, (struct file_identity){status->st_dev, status->st_ino}, may_write ? NULL : path);
    files_keep_place(views->files, file, path);
    file->written |= may_write;
    if (shared && file->shared_name == NULL)
        file->shared_name = g_file_read_link(path, NULL);
    if (shared && file->shared_name == NULL)
        file->shared_name = g_strdup(path);
    enum plan plan = may_write      ? stop_being_steady(file, PLAN_CUT)
                     : file->steady ? PLAN_JOURNAL
                                    : PLAN_CUT;
    return (struct demand){.plan = plan, .file = file, .takes_turns = file->written};
}

struct demand file_call_plan_attach(struct views *views, int segment)
{
    struct mapped_file *file =
        expect_file(views, (struct file_identity){SEGMENT_DEVICE, (ino_t)segment}, NULL);
    file->written = file->stored_to = true;
    if (file->shared_name == NULL)
        file->shared_name = format_text("System V segment %d", segment);
    return (struct demand){.plan = PLAN_CUT, .file = file, .takes_turns = true};
}

static void find_path(const struct tracee *t, struct file_use use, const struct call *call,
                      char path[CALL_PATH_BYTES])
{
    uint64_t argument = call->args[use.argument];
    if (use.named_by == BY_DESCRIPTOR)
        call_descriptor_path(t, argument, path);
    else
        call_file_path(t, use.named_by == BY_PATH ? AT_FDCWD : (int)call->args[use.argument - 1],
                       argument, path);
}

bool file_call_is_plain_write(const struct call *call)
{
    return call->number == SYS_write || call->number == SYS_writev ||
           call->number == SYS_pwrite64 || call->number == SYS_pwritev;
}

/* The thread whose /proc/PID/mem that is, or 0. Few other files get past the first tests. */
static pid_t find_owner_of_memory(const char *path, const struct stat *status)
{
    struct statfs system;
    if (status->st_size != 0 || major(status->st_dev) != 0 ||
        (status->st_mode & ALLPERMS) != (S_IRUSR | S_IWUSR) || statfs(path, &system) != 0 ||
        system.f_type != PROC_SUPER_MAGIC)
        return 0;
    g_autofree char *name = g_file_read_link(path, NULL);
    if (name == NULL || !g_str_has_suffix(name, "/mem"))
        return 0;
    *strrchr(name, '/') = '\0';
    return (pid_t)strtol(basename(name), NULL, 10);
}

struct demand file_call_plan_use(struct views *views, const struct tracee *t, struct file_use use,
                                 const struct call *call)
{
    const struct demand none = {.plan = PLAN_JOURNAL};
    if (use.kind == FILE_UNUSED)
        return none;
    char path[CALL_PATH_BYTES];
    find_path(t, use, call, path);
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return none;
    pid_t overwritten = use.kind == FILE_WRITTEN ? find_owner_of_memory(path, &status) : 0;
    if (overwritten != 0)
        return (struct demand){.plan = PLAN_CUT, .overwritten = overwritten};
    struct file_identity identity = {status.st_dev, status.st_ino};
    struct mapped_file *file = files_find(views->files, identity);
    if (use.kind == FILE_LOCKED) {
        file = file != NULL ? file : files_add(views->files, identity, NULL);
        file->locked = true;
        return (struct demand){.plan = stop_being_steady(file, PLAN_JOURNAL), .file = file};
    }
    /* A program's last slices and snapshots keep its file busy until they have really died. */
    if (use.named_by != BY_DESCRIPTOR && (status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
        children_await_dying();
    if (file == NULL)
        return none;
    views->files->may_be_open_for_writing |= use.named_by != BY_DESCRIPTOR;
    /* The kernel opens no file for writing that a snapshot or a slice is running. */
    bool may_be_busy = file->executed && file->holders > 0 && use.named_by != BY_DESCRIPTOR;
    if (use.kind == FILE_OPENED)
        return may_be_busy ? (struct demand){.plan = PLAN_DRAIN, .file = file} : none;
    file->written = true;
    enum plan plan = may_be_busy                                                 ? PLAN_DRAIN
                     : views_map(views, file) && !file_call_is_plain_write(call) ? PLAN_CUT
                                                                                 : PLAN_JOURNAL;
    return (struct demand){
        .plan = stop_being_steady(file, plan), .file = file, .takes_turns = true};
}

/* Its locks are on descriptions that no slice holds. Most of its writes are to other files, and
 * should cost nothing. */
struct demand file_call_plan_watched(struct views *views, const struct tracee *t,
                                     const struct syscall_rule *rule, const struct call *call)
{
    bool is_transfer = rule->transfer.shape != MOVES_NOTHING;
    if (rule->file.kind == FILE_LOCKED ||
        (is_transfer && (views->files->table == NULL || !views->files->may_be_open_for_writing)))
        return (struct demand){.plan = PLAN_JOURNAL};
    return file_call_plan_use(views, t, rule->file, call);
}

static uint64_t find_end_of_write(const struct tracee *t, const struct call *call)
{
    char text[256];
    read_text(text, sizeof text, "/proc/%d/fdinfo/%d", t->pid, (int)call->args[0]);
    if (call->number == SYS_write || call->number == SYS_writev)
        return number_after(text, "pos:", 10, 0);
    char path[CALL_PATH_BYTES];
    call_descriptor_path(t, call->args[0], path);
    struct stat status;
    bool appends = (number_after(text, "flags:", 8, 0) & O_APPEND) && stat(path, &status) == 0;
    return appends ? (uint64_t)status.st_size : call->args[3] + (uint64_t)call->result;
}

struct range file_call_find_written(const struct tracee *t, const struct call *call)
{
    uint64_t end = call->result > 0 ? find_end_of_write(t, call) : 0;
    return (struct range){end - MIN(end, (uint64_t)call->result), end};
}

void file_call_record_write(struct journal_writer *journal, const struct views *views,
                            const struct tracee *t, const struct mapped_file *file,
                            struct range written)
{
    const struct view *view;
    LL_FOREACH (views->list, view) {
        uint64_t first = MAX(written.start, view->offset);
        uint64_t last = MIN(written.end, view->offset + range_bytes(view->range));
        if (view->file == file && first < last)
            record_memory(journal, RECORD_FORCE, t, view->range.start + first - view->offset,
                          last - first);
    }
}
