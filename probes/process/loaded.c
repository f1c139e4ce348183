/* The program's images. Tools keep pointers to them, so none is ever freed. */
#include "probes/process/process.h"
#include "tools/sdk/tool.h"

#include <fcntl.h>
#include <unistd.h>
#include <utlist.h>

#define MAIN_PATH "/proc/self/exe"

struct loaded_image {
    struct sdbi_image image;
    struct sites sites;
    bool is_loaded;
    struct loaded_image *prev, *next;
};

struct known_file {
    struct symbol_file *file;
    struct known_file *next;
};

static struct loaded_image *mapped; /* the loaded ones, and those whose probes are yet to go */
static struct known_file *known_files;

static int open_named_file(const void *path)
{
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/* A library that is loaded again and again has its symbols read once. */
static struct symbol_file *find_file(const char *name)
{
    char *path = realpath(name, NULL);
    if (path == NULL)                                         /* as for a file in memory */
        path = strcpy(tool_allocate(strlen(name) + 1), name); /* NOLINT(clang-analyzer-security*) */
    EACH_NODE (each, known_files) {
        if (strcmp(each->file->path, path) == 0 && symbol_file_is_current(each->file)) {
            free(path);
            return each->file;
        }
    }
    struct symbol_file *file = symbol_file_open(path, open_named_file, path);
    if (file == NULL) {
        free(path);
        return NULL;
    }
    struct known_file *known = tool_allocate(sizeof *known);
    known->file = file;
    LL_PREPEND(known_files, known);
    return file;
}

static struct loaded_image *make_image(const char *name, uint64_t bias)
{
    struct symbol_file *file = find_file(name);
    if (file == NULL)
        return NULL;
    struct loaded_image *loaded = tool_allocate(sizeof *loaded);
    loaded->image = (struct sdbi_image){.path = (char *)file->path,
                                        .file = file,
                                        .bias = bias,
                                        .range = {file->start + bias, file->end + bias},
                                        .sought.icd.sz = sizeof(struct sought_function)};
    loaded->sites = (struct sites){.code.image = &loaded->image, .areas.near = loaded->image.range};
    return loaded;
}

sdbi_image *sdbi_image_open(const char *path)
{
    struct loaded_image *loaded = make_image(path, 0);
    return loaded != NULL ? &loaded->image : NULL;
}

sdbi_image *sdbi_image_at(uint64_t address)
{
    EACH_NODE (each, mapped) {
        if (each->is_loaded && range_contains(each->image.range, address))
            return &each->image;
    }
    return NULL;
}

struct sites *loaded_find_sites(const struct sdbi_image *image)
{
    struct loaded_image *loaded = CONTAINER_OF(image, struct loaded_image, image);
    return loaded->is_loaded ? &loaded->sites : NULL;
}

void loaded_remove(struct loaded_image *loaded)
{
    if (loaded->is_loaded && loaded->image.announced && !process.is_detached)
        process.tool.unload_image(&loaded->image);
    loaded->is_loaded = false;
}

/* What was closed before is unmapped by now. During exit, only a newcomer in its place shows that.
 */
static void forget_unmapped(struct range newcomer)
{
    struct loaded_image *each, *next;
    DL_FOREACH_SAFE (mapped, each, next) {
        if (ranges_overlap(each->image.range, newcomer))
            loaded_remove(each);
        if (each->is_loaded)
            continue;
        sites_release(&each->sites);
        DL_DELETE(mapped, each);
    }
}

static void announce(struct sdbi_image *image)
{
    image->announced = image->being_announced = true;
    process.tool.instrument_image(image);
    image->being_announced = false;
    utarray_done(&image->sought);
    if (process.events.image_probed != NULL)
        process.events.image_probed(image);
}

struct loaded_image *loaded_add(const struct link_map *map, bool is_first_namespace)
{
    bool is_main = is_first_namespace && map->l_prev == NULL;
    bool is_vdso = !is_main && strcmp(map->l_name, "linux-vdso.so.1") == 0;
    struct loaded_image *loaded =
        is_vdso ? NULL : make_image(is_main ? MAIN_PATH : map->l_name, map->l_addr);
    if (loaded == NULL && !is_vdso)
        fprintf(stderr, "superdbi: '%s' cannot be read, so the tool does not see it\n",
                is_main ? MAIN_PATH : map->l_name);
    if (loaded == NULL)
        return NULL;
    forget_unmapped(loaded->image.range);
    loaded->image.is_main = is_main;
    loaded->is_loaded = true;
    DL_APPEND(mapped, loaded);
    if (is_first_namespace && strcmp(basename(map->l_name), "libc.so.6") == 0)
        hooks_install(&loaded->sites);
    if (!process.is_detached)
        announce(&loaded->image);
    return loaded;
}

void loaded_lift_probes(void)
{
    EACH_NODE (each, mapped)
        sites_lift(&each->sites);
}
