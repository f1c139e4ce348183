#include "tools/sdk/result.h"

#include "tools/sdk/table.h"
#include "tools/sdk/threads.h"
#include "tools/sdk/tool.h"

#include <errno.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define DATA_IN_MEMORY_BYTES ((uint64_t)8 << 20)

static struct {
    void *state;
    size_t state_size;
    uint64_t slice;
    bool is_serial;

    FILE *stream;        /* NULL until there is something to hold */
    uint64_t data_bytes; /* written so far, or left to read */
    bool is_on_disk, is_being_reduced;
} result;

void result_init(size_t state_size)
{
    result.state = tool_allocate(state_size);
    result.state_size = state_size;
}

size_t result_state_size(void)
{
    return result.state_size;
}

void *sdbi_state(void)
{
    return result.state;
}

void result_set_slice(uint64_t number, bool is_serial)
{
    result.slice = number;
    result.is_serial = is_serial;
}

uint64_t sdbi_slice_number(void)
{
    return result.slice;
}

bool sdbi_is_serial(void)
{
    return result.is_serial;
}

static const char *scratch_directory(void)
{
    const char *directory = getenv("TMPDIR");
    return directory != NULL && *directory != '\0' ? directory : "/var/tmp";
}

static void require(bool succeeded)
{
    if (!succeeded && result.is_on_disk)
        sdbi_refuse("a slice's data cannot be kept in %s: %s; set TMPDIR to a place with room",
                    scratch_directory(), strerror(errno));
    if (!succeeded)
        sdbi_refuse("a slice's result cannot be kept: %s", strerror(errno));
}

static void open_stream(int fd)
{
    static char buffer[1 << 16];
    require(fd >= 0 && (result.stream = fdopen(fd, "r+")) != NULL);
    setvbuf(result.stream, buffer, _IOFBF, sizeof buffer);
    __fsetlocking(result.stream, FSETLOCKING_BYCALLER);
}

static void close_stream(void)
{
    if (result.stream != NULL)
        fclose(result.stream);
    result.stream = NULL;
    result.data_bytes = 0;
    result.is_on_disk = result.is_being_reduced = false;
}

static FILE *stream(void)
{
    if (result.stream == NULL)
        open_stream(memfd_create("superdbi", MFD_CLOEXEC));
    return result.stream;
}

static void move_to_disk(void)
{
    require(fflush(stream()) == 0);
    result.is_on_disk = true;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/superdbi-XXXXXX", scratch_directory());
    int fd = mkstemp(path);
    require(fd >= 0 && unlink(path) == 0);
    for (off_t copied = 0; (uint64_t)copied < result.data_bytes;)
        require(sendfile(fd, fileno(result.stream), &copied, result.data_bytes) > 0);
    fclose(result.stream);
    open_stream(fd);
}

void sdbi_data_write(const void *bytes, size_t size)
{
    if (result.is_being_reduced)
        tool_misuse("sdbi_data_write is for slices, and `reduce` can only read");
    if (!result.is_on_disk && result.data_bytes + size > DATA_IN_MEMORY_BYTES)
        move_to_disk();
    require(fwrite(bytes, 1, size, stream()) == size);
    result.data_bytes += size;
}

size_t sdbi_data_read(void *bytes, size_t size)
{
    if (!result.is_being_reduced)
        tool_misuse("sdbi_data_read is for `reduce`");
    size = MIN(size, result.data_bytes);
    require(fread(bytes, 1, size, result.stream) == size);
    result.data_bytes -= size;
    return size;
}

void result_reset(void)
{
    memset(result.state, 0, result.state_size);
    threads_leave(false);
    tables_reset();
    close_stream();
}

int result_pack(void)
{
    threads_leave(true);
    fwrite(result.state, 1, result.state_size, stream());
    tables_write(result.stream);
    fwrite(&result.data_bytes, sizeof result.data_bytes, 1, result.stream);
    require(fflush(result.stream) == 0 && !ferror(result.stream));
    int fd = dup(fileno(result.stream));
    require(fd >= 0);
    close_stream();
    return fd;
}

void result_reduce_own(const struct sdbi_tool *tool, void *total)
{
    require(fseeko(stream(), 0, SEEK_SET) == 0);
    result.is_being_reduced = true;
    threads_leave(true);
    tool->reduce(total, result.state);
    threads_reduce(tool, total);
    close_stream();
}

void result_reduce_packed(const struct sdbi_tool *tool, void *total, int fd)
{
    open_stream(fd);
    require(fseeko(result.stream, -(off_t)sizeof result.data_bytes, SEEK_END) == 0 &&
            fread(&result.data_bytes, sizeof result.data_bytes, 1, result.stream) == 1 &&
            fseeko(result.stream, (off_t)result.data_bytes, SEEK_SET) == 0 &&
            fread(result.state, 1, result.state_size, result.stream) == result.state_size &&
            tables_read(result.stream));
    result_reduce_own(tool, total);
}

size_t result_total_size(const struct sdbi_tool *tool)
{
    return tool->total_size != 0 && tool->reduce != NULL ? tool->total_size : tool->state_size;
}

void *result_make_total(const struct sdbi_tool *tool)
{
    return tool_allocate(result_total_size(tool));
}
