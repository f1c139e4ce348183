#include "slice/instrument/images.h"

#include "slice/hooks/entrances.h"
#include "slice/instrument/runtime.h"
#include "slice/source.h"
#include "tools/sdk/results/table.h"
#include "tools/sdk/tool.h"

#include <fcntl.h>
#include <unistd.h>
#include <utlist.h>

/* An executable mapping of a file that this lane has seen. Two builds may have one identity: a file
 * can be overwritten, and a new one can get the inode of a deleted one. */
struct sighting {
    uint64_t identity;
    struct sdbi_image *image; /* NULL if the file is not ELF */
    struct sighting *next;
};

static const struct code_map *code;
static struct sighting *sightings;
static UT_array mapped = {.icd.sz = sizeof(void *)}; /* the images of now, the main one first */
static bool stale, keeps_files;
static const struct sdbi_tool *listener;

/* An image that was mapped in the listing before cannot have changed. A slice's start leaves a gap
 * in these numbers. */
static uint64_t listing = 1;

static int open_mapped_file(const void *owner)
{
    const struct sdbi_image *image = owner;
    return source_open_image(image->path, image->inode, image->is_main);
}

/* A file that was found by its name may have taken the place of the one that is mapped. */
static bool is_mapped_file(const struct sdbi_image *image, const struct region *region)
{
    if (image->file->status.st_ino == region->inode)
        return true;
    uint8_t in_file[PAGE_BYTES], in_memory[PAGE_BYTES];
    int fd = open_mapped_file(image);
    ssize_t size = pread(fd, in_file, sizeof in_file, (off_t)region->offset);
    if (fd >= 0)
        close(fd);
    return size > 0 &&
           memcmp(in_file, in_memory, sdbi_read(region->range.start, in_memory, (size_t)size)) == 0;
}

/* Programs do not replace these while they are analysed, and they would cost each process's lane
 * some megabytes. */
static bool is_system_file(const char *path)
{
    return strncmp(path, "/usr/", strlen("/usr/")) == 0 ||
           strncmp(path, "/lib", strlen("/lib")) == 0;
}

static struct sdbi_image *load_image(const struct region *region)
{
    bool is_main;
    char *path = source_name_image(region, &is_main);
    if (path == NULL)
        return NULL;
    struct sdbi_image *image = tool_allocate(sizeof *image);
    *image = (struct sdbi_image){.path = path, .inode = region->inode, .is_main = is_main};
    image->file = symbol_file_open(path, open_mapped_file, image);
    uint64_t address;
    if (image->file == NULL || !symbol_file_place(image->file, region->offset, &address) ||
        !is_mapped_file(image, region)) {
        free(path);
        free(image);
        return NULL;
    }
    if (keeps_files && !is_system_file(path))
        symbol_file_keep(image->file);
    image->sought.icd.sz = sizeof(struct sought_function);
    image->bias = region->range.start - address;
    image->range = (struct range){image->file->start + image->bias, image->file->end + image->bias};
    return image;
}

static int open_named_file(const void *path)
{
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

sdbi_image *sdbi_image_open(const char *path)
{
    char *own = realpath(path, NULL);
    struct symbol_file *file = own != NULL ? symbol_file_open(own, open_named_file, own) : NULL;
    if (file == NULL) {
        free(own);
        return NULL;
    }
    struct sdbi_image *image = tool_allocate(sizeof *image);
    *image = (struct sdbi_image){.path = own, .file = file, .range = {file->start, file->end}};
    return image;
}

static struct sdbi_image *find_mapped(guest_addr address)
{
    struct sdbi_image **image;
    ARRAY_FOREACH (image, &mapped) {
        if (range_contains((*image)->range, address))
            return *image;
    }
    return NULL;
}

static bool is_still_there(struct sdbi_image *image)
{
    return image == NULL || image->seen_in + 1 >= listing || symbol_file_is_current(image->file);
}

/* The pointers that tools keep stay good, so an image is never freed. */
static struct sdbi_image *find_image(const struct region *region)
{
    uint64_t identity = code_map_identify(code, region->range.start);
    struct sighting *sighting;
    LL_FOREACH (sightings, sighting) {
        if (sighting->identity == identity && is_still_there(sighting->image))
            return sighting->image;
    }
    /* A further piece of an image's code, as mprotect makes them. */
    struct sdbi_image *image = find_mapped(region->range.start);
    sighting = tool_allocate(sizeof *sighting);
    *sighting = (struct sighting){identity, image != NULL ? image : load_image(region), NULL};
    LL_PREPEND(sightings, sighting);
    return sighting->image;
}

/* The pages that two builds have in common look unchanged to the code cache, but their translations
 * hold the actions for the other build. */
static void displace_other_builds(struct sdbi_image *image)
{
    for (const struct sighting *each = sightings; each != NULL; each = each->next) {
        const struct sdbi_image *other = each->image;
        if (other != NULL && other->seen_in > image->seen_in && other->inode == image->inode &&
            ranges_overlap(other->range, image->range))
            sdbi_reinstrument();
    }
}

static void list_mapped_images(void)
{
    stale = false;
    listing++;
    utarray_clear(&mapped);
    const struct region *region;
    ARRAY_FOREACH (region, &code->regions) {
        struct sdbi_image *image = region->inode != 0 ? find_image(region) : NULL;
        if (image == NULL || find_mapped(region->range.start) != NULL)
            continue;
        if (image->seen_in + 1 < listing)
            displace_other_builds(image);
        image->seen_in = listing;
        utarray_insert(&mapped, &image, image->is_main ? 0 : utarray_len(&mapped));
    }
}

static void announce(const struct sdbi_tool *tool, struct sdbi_image *image)
{
    bool pinned = tables_pin_rows(true);
    image->announced = image->being_announced = true;
    if (tool->instrument_image != NULL)
        tool->instrument_image(image);
    for (size_t i = 0; tool->instrument_function != NULL && sdbi_image_function(image, i); i++)
        tool->instrument_function(sdbi_image_function(image, i));
    image->being_announced = false;
    if (image->has_hooks)
        entrances_list_extra(image);
    utarray_clear(&image->sought);
    tables_pin_rows(pinned);
}

static void forget_actions(struct sdbi_function *function)
{
    if (function->actions != NULL)
        utarray_clear(function->actions);
    function->has_return_actions = function->has_wrappers = false;
}

static void unload(const struct sdbi_tool *tool, struct sdbi_image *image)
{
    tool->unload_image(image);
    image->announced = false;
    for (size_t i = 0; image->functions != NULL && sdbi_image_function(image, i) != NULL; i++)
        forget_actions(&image->functions[i]);
    for (struct sdbi_function *added = image->added; added != NULL; added = added->hh.next)
        forget_actions(added);
}

static void unload_missing(const struct sdbi_tool *tool)
{
    for (struct sighting *each = sightings; each != NULL; each = each->next) {
        struct sdbi_image *image = each->image, **other;
        if (image == NULL)
            continue;
        bool is_missing = image->announced;
        ARRAY_FOREACH (other, &mapped)
            is_missing &= *other != image;
        if (is_missing)
            unload(tool, image);
    }
}

void images_announce_to(const struct sdbi_tool *tool)
{
    listener = tool != NULL && images_matter_to(tool) ? tool : NULL;
}

void images_begin_slice(bool keeps)
{
    listing++;
    keeps_files = keeps;
}

void images_note_change(const struct code_map *map)
{
    const struct sdbi_tool *tool = listener;
    code = map;
    stale = true;
    /* Once any code has been instrumented by its image, a new build must be noticed at once. */
    if (tool != NULL || sightings != NULL)
        list_mapped_images();
    if (tool == NULL)
        return;
    if (tool->unload_image != NULL)
        unload_missing(tool);
    struct sdbi_image **image;
    ARRAY_FOREACH (image, &mapped) {
        if (!(*image)->announced)
            announce(tool, *image);
    }
}

bool images_are_known(void)
{
    return code != NULL;
}

void images_settle(void)
{
    if (stale && runtime.has_program)
        list_mapped_images();
}

const UT_array *images_list(void)
{
    if (stale)
        list_mapped_images();
    return &mapped;
}

struct sdbi_image *images_find(guest_addr address)
{
    images_settle();
    return find_mapped(address);
}

bool images_hold_code(guest_addr address)
{
    return code_map_find(code, address) != NULL;
}

sdbi_image *sdbi_image_at(uint64_t address)
{
    if (!images_are_known())
        tool_misuse("the program's images are not known before its first slice");
    return images_find(address);
}
