#include "master/memory/extents.h"

#include "master/host.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/major.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>
#include <utlist.h>

/* Less is read whole sooner than its holes are found. */
#define SPARSE_BYTES MIB
#define ZERO_MINOR 5

/* Each of these returns false if it cannot tell. */

static bool add_file_data(const struct view *view, UT_array *extents)
{
    int fd = files_open_for_seeking(view->file);
    const uint64_t end = view->offset + range_bytes(view->range);
    const guest_addr origin = view->range.start - view->offset;
    for (uint64_t at = view->offset; at < end;) {
        off_t data = lseek(fd, (off_t)at, SEEK_DATA);
        off_t hole = data >= 0 ? lseek(fd, data, SEEK_HOLE) : -1;
        if (hole <= data || (uint64_t)data < at)
            return data < 0 && errno == ENXIO;
        at = MIN(page_ceiling((uint64_t)hole), end);
        ranges_append(extents,
                      (struct range){origin + MIN(page_floor((uint64_t)data), at), origin + at});
    }
    return true;
}

/* mincore takes a page in swap for a hole. */
static bool add_segment_data(const struct view *view, UT_array *extents)
{
    static unsigned char resident[256 * KIB];
    uint8_t *segment = shmat((int)view->file->identity.inode, NULL, SHM_RDONLY);
    if ((intptr_t)segment == -1)
        return false;
    bool is_known = true;
    for (guest_addr at = view->range.start; at < view->range.end && is_known;) {
        size_t pages = MIN(sizeof resident, (view->range.end - at) / PAGE_BYTES);
        is_known = mincore(segment + view->offset + (at - view->range.start), pages * PAGE_BYTES,
                           resident) == 0;
        for (size_t i = 0; i < pages; i++, at += PAGE_BYTES) {
            if (resident[i] & 1)
                ranges_append(extents, (struct range){at, at + PAGE_BYTES});
        }
    }
    shmdt(segment);
    struct shm_info all;
    return is_known && shmctl(0, SHM_INFO, (struct shmid_ds *)&all) >= 0 && all.shm_swp == 0;
}

/* The pages that the process has touched count too: those of a private view may be its own, and a
 * file system may not know yet of a store. */
void extents_of_view(const struct view *view, const struct pagemap *map, UT_array *extents)
{
    bool is_known =
        range_bytes(view->range) >= SPARSE_BYTES &&
        (view->file == NULL                              ? !view->shared
         : view->file->identity.device == SEGMENT_DEVICE ? add_segment_data(view, extents)
                                                         : add_file_data(view, extents));
    if (!is_known || pagemap_find_touched(map, view->range, extents) != 0)
        ranges_append(extents, view->range);
    ranges_tidy(extents);
}

void extents_of_region(const struct views *views, const struct region *region,
                       const struct pagemap *map, UT_array *extents)
{
    const struct view *view;
    LL_FOREACH (views->list, view) {
        if (view->file != NULL && ranges_overlap(view->range, region->range))
            break;
    }
    bool is_backed = region->shared || region->inode != 0;
    extents_of_view(&(struct view){region->range, view != NULL ? view->file : NULL, region->offset,
                                   is_backed, NULL},
                    map, extents);
}

static struct mapped_file *map_memfd(struct views *views, struct tracee *t, struct loan *loan,
                                     struct range range, uint64_t protection)
{
    char name[] = "/dev/zero", path[CALL_PATH_BYTES]; /* as the maps file has named it */
    long fd = tracee_call_with(t, loan, SYS_memfd_create, (const uint64_t[6]){0, MFD_CLOEXEC}, 0,
                               name, sizeof name);
    if (fd < 0)
        return NULL;
    call_descriptor_path(t, (uint64_t)fd, path);
    struct stat status;
    struct mapped_file *file = NULL;
    if (truncate(path, (off_t)range_bytes(range)) == 0 && stat(path, &status) == 0 &&
        TRACEE_CALL(t, loan, SYS_mmap, range.start, range_bytes(range), protection,
                    MAP_SHARED | MAP_FIXED, (uint64_t)fd) >= 0) {
        file = files_add(views->files, (struct file_identity){status.st_dev, status.st_ino}, NULL);
        files_keep_place(views->files, file, path);
        file->written = file->stored_to = true;
    }
    TRACEE_CALL(t, loan, SYS_close, (uint64_t)fd);
    return file;
}

/* /dev/zero is the older way to ask for it. The link's mode tells how that was opened. */
static bool is_anonymous(const struct tracee *t, const struct call *call)
{
    if (call->args[3] & MAP_ANONYMOUS)
        return true;
    char path[CALL_PATH_BYTES];
    struct stat status, link;
    call_descriptor_path(t, call->args[4], path);
    return call->args[5] == 0 && stat(path, &status) == 0 && S_ISCHR(status.st_mode) &&
           status.st_rdev == makedev(MEM_MAJOR, ZERO_MINOR) && lstat(path, &link) == 0 &&
           (link.st_mode & S_IWUSR);
}

struct mapped_file *extents_back_with_file(struct views *views, struct tracee *t,
                                           const struct call *call, struct range range,
                                           uint64_t protection)
{
    const uint64_t flags = call->args[3];
    struct loan loan;
    if ((flags & MAP_TYPE) != MAP_SHARED || (flags & (MAP_HUGETLB | MAP_LOCKED | MAP_POPULATE)) ||
        range_bytes(range) < SPARSE_BYTES || !is_anonymous(t, call) ||
        tracee_borrow(t, &loan, 0) != 0)
        return NULL;
    struct mapped_file *file = map_memfd(views, t, &loan, range, protection);
    (void)!tracee_give_back(t, &loan); /* it fails only if the process is gone */
    return file;
}
