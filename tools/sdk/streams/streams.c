#include "tools/sdk/streams/streams.h"

#include "tools/base/output_file.h"
#include "tools/sdk/options.h"
#include "tools/sdk/tool.h"
#include "tools/sdk/tool_windows.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utstring.h>

#define BUFFER_BYTES ((size_t)4 << 20)

struct sdbi_stream streams[STREAMS_MAX];
size_t stream_count;

static struct {
    struct stream_owner owner;
    struct spool *spool;
    void (*send)(int fd);
    bool is_reducing;
} sink;

static struct sdbi_stream *add_stream(const char *name, sdbi_stream_kind kind)
{
    tool_require_setup("sdbi_stream_create");
    if (stream_count == STREAMS_MAX || kind > SDBI_STREAM_OF_REDUCE)
        tool_misuse("a tool may have %d streams, each of one of the three kinds", STREAMS_MAX);
    streams[stream_count] =
        (struct sdbi_stream){.name = name != NULL ? strdup(name) : NULL, .kind = kind};
    return &streams[stream_count++];
}

sdbi_stream *sdbi_stream_create(const char *name, sdbi_stream_kind kind)
{
    if (name == NULL) {
        name = tool_outputs[0].name;
        tool_outputs[0].name = NULL;
    }
    struct sdbi_stream *stream = add_stream(name, kind);
    if (kind == SDBI_STREAM_OF_REGIONS)
        sdbi_need_regions();
    if (name == NULL)
        return stream;
    const char *suffix = strrchr(name, '.');
    if (suffix != NULL && strcmp(suffix, ".bz2") == 0)
        sdbi_refuse("cannot write '%s': there is no bzip2 here; have the name end in .gz or .xz",
                    name);
    stream->compression = compression_of_name(name, &suffix);
    stream->is_device = output_file_is_device(name);
    return stream;
}

sdbi_stream *sdbi_stream_beside(const sdbi_stream *other, const char *suffix)
{
    if (other == NULL || other->beside != NULL || suffix == NULL)
        tool_misuse("sdbi_stream_beside needs a stream from sdbi_stream_create, and a suffix");
    struct sdbi_stream *stream =
        add_stream(other->name != NULL && !other->is_device ? suffix : NULL, SDBI_STREAM_OF_REDUCE);
    stream->beside = other;
    return stream;
}

/* Takes over `path`. Without the mark, the label goes before the last suffix, if it is needed. */
static char *put_label(char *path, const char *mark, const char *label, bool is_needed)
{
    char *labelled;
    if (is_needed && strstr(path, mark) == NULL) {
        const char *suffix, *dot = strrchr(basename(path), '.');
        if (compression_of_name(path, &suffix) == COMPRESSION_NONE && dot != NULL &&
            dot != basename(path))
            suffix = dot;
        UT_string text;
        utstring_init(&text);
        utstring_printf(&text, "%.*s.%s%s", (int)(suffix - path), path, label, suffix);
        labelled = utstring_body(&text);
    } else {
        labelled = output_file_expand(path, mark, label);
    }
    free(path);
    return labelled;
}

char *stream_make_path(const struct sdbi_stream *stream, struct stream_owner owner, uint64_t region)
{
    const struct sdbi_stream *named = stream->beside != NULL ? stream->beside : stream;
    char pid[16], number[24] = "all";
    snprintf(pid, sizeof pid, "%d", owner.pid);
    if (stream == named)
        snprintf(number, sizeof number, "%" PRIu64, region);
    char *path = put_label(strdup(named->name), "%p", pid, owner.process > 0 && !named->is_device);
    if (named->kind == SDBI_STREAM_OF_REGIONS)
        path = put_label(path, "%r", number,
                         stream == named && sdbi_region_count() > 0 && !named->is_device);
    if (stream == named)
        return path;
    const char *suffix;
    compression_of_name(path, &suffix);
    UT_string whole;
    utstring_init(&whole);
    utstring_printf(&whole, "%.*s%s", (int)(suffix - path), path, stream->name);
    free(path);
    return utstring_body(&whole);
}

const char *sdbi_stream_path(const sdbi_stream *stream, size_t region)
{
    static char *path;
    free(path);
    return path = stream->name != NULL ? stream_make_path(stream, sink.owner, region) : NULL;
}

uint64_t sdbi_process_number(void)
{
    return sink.owner.process;
}

void streams_connect(struct stream_owner owner, struct spool *spool, void (*send)(int fd))
{
    sink.owner = owner;
    sink.spool = spool;
    sink.send = send;
}

struct stream_owner streams_owner(void)
{
    return sink.owner;
}

void streams_note_reducing(bool is_reducing)
{
    sink.is_reducing = is_reducing;
}

static void flush(struct sdbi_stream *stream)
{
    struct chunk chunk = {.kind = CHUNK_STREAM,
                          .stream = (uint64_t)(stream - streams),
                          .end_region = 1,
                          .plain_size = stream->buffered};
    stream->buffered = 0;
    if (chunk.plain_size == 0 || (sink.spool == NULL && sink.send == NULL))
        return;
    if (stream->kind == SDBI_STREAM_OF_REGIONS && !stream->is_device) {
        chunk.first_region = sdbi_this_part().first_region;
        chunk.end_region = sdbi_this_part().end_region;
    }
    struct spool single = {0};
    const void *bytes = compress_chunk(stream->compression, &chunk, stream->buffer);
    spool_put(sink.spool != NULL ? sink.spool : &single, chunk, bytes);
    if (sink.spool == NULL)
        sink.send(spool_take(&single));
}

void sdbi_stream_write(sdbi_stream *stream, const void *bytes, size_t size)
{
    if (stream == NULL || !tool_has_started() ||
        (stream->kind == SDBI_STREAM_OF_REDUCE) != sink.is_reducing)
        tool_misuse(
            "a stream is written either by slices or by reduce and report, as its kind says");
    if (stream->name == NULL)
        return;
    if (stream->buffer == NULL)
        stream->buffer = tool_allocate(BUFFER_BYTES);
    /* Processes that share a pipe must not split each other's records. */
    for (size_t done = 0, piece; done < size; done += piece) {
        piece = MIN(size - done, BUFFER_BYTES);
        if (stream->buffered + piece > BUFFER_BYTES)
            flush(stream);
        memcpy(stream->buffer + stream->buffered, (const uint8_t *)bytes + done, piece);
        stream->buffered += piece;
    }
}

void sdbi_stream_print(sdbi_stream *stream, const char *format, ...)
{
    UT_string text;
    utstring_init(&text);
    va_list arguments;
    va_start(arguments, format);
    utstring_printf_va(&text, format, arguments);
    va_end(arguments);
    sdbi_stream_write(stream, utstring_body(&text), utstring_len(&text));
    utstring_done(&text);
}

void streams_flush_slices(void)
{
    for (struct sdbi_stream *stream = streams; stream < streams + stream_count; stream++) {
        if (stream->kind != SDBI_STREAM_OF_REDUCE)
            flush(stream);
    }
}

void streams_flush_all(void)
{
    for (size_t i = 0; i < stream_count; i++)
        flush(&streams[i]);
}

void streams_drop(void)
{
    for (size_t i = 0; i < stream_count; i++)
        streams[i].buffered = 0;
}
