#include "tools/sdk/tool.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define STATE_LIMIT_BYTES ((size_t)1 << 30)

static const char *find_flaw(const struct sdbi_tool *tool)
{
    if (tool->name == NULL)
        return "has no name: give .name to SDBI_TOOL";
    if (tool->instrument == NULL)
        return "has no instrument function: give .instrument to SDBI_TOOL";
    if (tool->state_size > STATE_LIMIT_BYTES || tool->total_size > STATE_LIMIT_BYTES)
        return "asks for too much state: keep .state_size and .total_size within 1 GiB";
    return NULL;
}

const struct sdbi_tool *tool_load(const char *path, char *error, size_t error_size)
{
    /* Lazy, so that a tool for a later API is refused for its version, not for a symbol. */
    void *handle = dlopen(path, RTLD_LAZY);
    if (handle == NULL) {
        snprintf(error, error_size, "cannot load the tool: %s; -t takes an x86-64 shared object",
                 dlerror());
        return NULL;
    }
    const struct sdbi_tool *tool = dlsym(handle, "sdbi_tool_definition");
    if (tool == NULL) {
        snprintf(error, error_size,
                 "%s is not a superdbi tool: define one with SDBI_TOOL from <superdbi.h>", path);
        return NULL;
    }
    if (tool->api_version != SDBI_API_VERSION) {
        snprintf(error, error_size,
                 "%s was built for API version %u, and this superdbi has version %d: rebuild it",
                 path, tool->api_version, SDBI_API_VERSION);
        return NULL;
    }
    const char *flaw = find_flaw(tool);
    if (flaw != NULL) {
        snprintf(error, error_size, "%s %s", path, flaw);
        return NULL;
    }
    return tool;
}

size_t tool_total_size(const struct sdbi_tool *tool)
{
    return tool->total_size != 0 ? tool->total_size : tool->state_size;
}

void tool_misuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("superdbi: the tool misuses the API: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    abort();
}
