#include "tools/sdk/loader/loader.h"

#include "tools/base/invariant.h"
#include "tools/sdk/options.h"
#include "tools/sdk/results/result.h"
#include "tools/sdk/results/threads.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/param.h>

#define STATE_LIMIT_BYTES ((size_t)1 << 30)
#define THREAD_STATE_LIMIT_BYTES ((size_t)1 << 20)

static char *const *program_words;

/* Those that are loaded later, the tool may unload again. */
static size_t lasting_objects = SIZE_MAX;

/* Members that were added after the tool was built are zero. */
static const struct sdbi_tool *copy_definition(const struct sdbi_tool *given, const char *path)
{
    static struct sdbi_tool tool;
    if (given->api_version != SDBI_API_VERSION)
        sdbi_refuse("%s was built for API version %u, and this superdbi has version %d: rebuild it",
                    path, given->api_version, SDBI_API_VERSION);
    for (size_t offset = sizeof tool; offset < given->size; offset++) {
        if (((const uint8_t *)given)[offset] != 0)
            sdbi_refuse("%s uses callbacks that this superdbi lacks: upgrade superdbi", path);
    }
    return memcpy(&tool, given, MIN(given->size, sizeof tool));
}

static int count_object(struct dl_phdr_info *object, size_t size, void *count)
{
    (void)object, (void)size;
    ++*(size_t *)count;
    return 0;
}

struct code_search {
    uint64_t address;
    size_t objects_left, bytes;
};

static int search_object(struct dl_phdr_info *object, size_t size, void *data)
{
    (void)size;
    struct code_search *search = data;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        uint64_t offset = search->address - object->dlpi_addr - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && segment->p_flags == (PF_R | PF_X) &&
            offset < segment->p_memsz)
            search->bytes = segment->p_memsz - offset;
    }
    return search->bytes > 0 || --search->objects_left == 0;
}

size_t tool_lasting_code_bytes(uint64_t address)
{
    struct code_search search = {address, lasting_objects, 0};
    dl_iterate_phdr(search_object, &search);
    return search.bytes;
}

static void *find_export(const char *path, const char *name)
{
    /* Lazy, so that a tool for a later API is refused for its version, not for a symbol. */
    void *handle = dlopen(path, RTLD_LAZY);
    if (handle == NULL)
        sdbi_refuse("cannot load the tool: %s; -t takes an x86-64 shared object", dlerror());
    if (lasting_objects == SIZE_MAX) {
        lasting_objects = 0;
        dl_iterate_phdr(count_object, &lasting_objects);
    }
    void *found = dlsym(handle, name);
    if (found == NULL)
        sdbi_refuse(
            "%s is not a superdbi tool: define one with SDBI_TOOL from <superdbi.h>, or "
            "build a Pin tool from its source with `pkg-config --cflags --libs superdbi-pin`",
            path);
    return found;
}

const struct sdbi_tool *tool_load(const char *path)
{
    return tool_accept(find_export(path, "sdbi_tool_definition"), path);
}

static size_t count_words(char *const *words)
{
    size_t count = 0;
    while (words[count] != NULL)
        count++;
    return count;
}

int tool_run_main(const char *path, char *const *words, char *const *command)
{
    program_words = command;
    char *const *const lists[] = {(char *[]){"superdbi", "-t", (char *)path, NULL}, words,
                                  (char *[]){"--", NULL}, command};
    char **argv = tool_allocate((count_words(words) + count_words(command) + 5) * sizeof *argv);
    int argc = 0;
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        for (char *const *word = lists[i]; *word != NULL; word++)
            argv[argc++] = *word;
    }
    return ((int (*)(int, char **))find_export(path, "sdbi_main"))(argc, argv);
}

const struct sdbi_tool *tool_accept(const struct sdbi_tool *given, const char *path)
{
    const struct sdbi_tool *tool = copy_definition(given, path);
    if (tool->name == NULL)
        sdbi_refuse("%s has no name: give .name to SDBI_TOOL", path);
    if (tool->state_size > STATE_LIMIT_BYTES || tool->total_size > STATE_LIMIT_BYTES)
        sdbi_refuse("%s asks for too much state: keep .state_size and .total_size within 1 GiB",
                    path);
    if (tool->thread_state_size > THREAD_STATE_LIMIT_BYTES)
        sdbi_refuse("%s asks for too much state: keep .thread_state_size within 1 MiB", path);
    return tool;
}

static struct sdbi_tool *starting;

void tool_start(const struct sdbi_tool *tool, char *const *words, char *const *command)
{
    INVARIANT(!tool_has_started());
    program_words = command;
    starting = (struct sdbi_tool *)tool;
    options_read(tool, words);
    result_init(tool->state_size);
    threads_init(tool->thread_state_size);
    if (tool->setup != NULL)
        tool->setup();
    tool_note_started();
}

const char *const *sdbi_command(void)
{
    return (const char *const *)program_words;
}

struct sdbi_tool *sdbi_this_tool(void)
{
    tool_require_setup("sdbi_this_tool");
    return starting;
}
