#include "master/replay/part_writer.h"

#include "master/bundled/catalogue.h"
#include "master/executable.h"
#include "master/host.h"
#include "master/report/summary.h"
#include "merge/contract/replacement.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

static char *unfinished_path, *target_path;

static void remove_unfinished(void)
{
    if (unfinished_path != NULL)
        unlink(unfinished_path);
}

static void require(const struct part_writer *writer, int err)
{
    if (err == 0)
        return;
    summary_clear_progress();
    fatal(EXIT_SUPERDBI_FAILED, "cannot write '%s': %s", writer->run->options.part_path,
          strerror(-err));
}

struct analysis analysis_of_run(const struct run *run)
{
    return (struct analysis){.tool_name = run->merge.settings[0],
                             .tool_checksum = executable_checksum_at(run->options.tool_path),
                             .is_outside_tool = !catalogue_is_bundled(run->options.tool_path),
                             .settings = run->merge.settings + 1,
                             .windows = run->windows,
                             .sample_ppm = run->options.sample_ppm};
}

static struct blob put_result(struct part_writer *writer, int fd)
{
    size_t size = (size_t)MAX(lseek(fd, 0, SEEK_END), 1);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    require(writer, bytes == MAP_FAILED ? -errno : 0);
    struct blob blob = frames_put_blob(&writer->part.frames, bytes, size);
    munmap(bytes, size);
    require(writer, writer->part.frames.error);
    return blob;
}

static bool take(struct outlet *outlet, struct interval *interval)
{
    struct part_writer *writer = (struct part_writer *)outlet;
    if (interval->is_before_part)
        return true;
    struct part_slice *slice = &g_array_index(writer->part.slices, struct part_slice,
                                              interval->entry - writer->part.first);
    *slice = (struct part_slice){.index = interval->index, .last_index = interval->index};
    if (interval->result_fd < 0)
        return true;
    slice->result = put_result(writer, interval->result_fd);
    slice->sums = g_array_new(FALSE, FALSE, sizeof(struct region_sum));
    g_array_append_vals(slice->sums, utarray_front(&interval->region_sums),
                        utarray_len(&interval->region_sums));
    return true;
}

static void write_header(const struct part_writer *writer, struct blob contents)
{
    struct part_header header = {.seed = writer->part.frames.seed, .contents = contents};
    snprintf(header.heading, sizeof header.heading, PART_HEADING "%d", PART_VERSION);
    header.heading[strlen(header.heading)] = '\n';
    require(writer, file_write_at(writer->part.frames.fd, &header, sizeof header, 0));
}

void part_writer_start(struct part_writer *writer, struct run *run, uint64_t first, uint64_t end,
                       uint64_t total)
{
    const char *path = run->options.part_path;
    if (output_file_is_device(path))
        fatal(EXIT_SUPERDBI_FAILED, "-partial needs an ordinary file, not '%s'", path);
    if (!output_file_check(path))
        exit(EXIT_SUPERDBI_FAILED);
    *writer = (struct part_writer){
        .outlet.take = take,
        .run = run,
        .part = {.frames = {.seed = (uint64_t)g_random_int() << 32 | g_random_int(),
                            .size = sizeof(struct part_header),
                            .limit = UINT64_MAX},
                 .analysis = analysis_of_run(run),
                 .first = first,
                 .total = total,
                 .slices = g_array_new(FALSE, TRUE, sizeof(struct part_slice))},
    };
    g_array_set_size(writer->part.slices, (unsigned)(end - first));
    target_path = replacement_find_target(path);
    char *partial = format_text("%s.partial", target_path);
    writer->part.frames.fd = replacement_make_draft(partial, target_path);
    require(writer, MIN(writer->part.frames.fd, 0));
    unfinished_path = partial;
    atexit(remove_unfinished);
    write_header(writer, (struct blob){0});
}

void part_writer_finish(struct part_writer *writer, const struct execution *execution)
{
    struct part *part = &writer->part;
    struct ledger *ledger = &writer->run->ledger;
    for (size_t i = 0; i < part->slices->len; i++)
        g_array_index(part->slices, struct part_slice, i).entry =
            *ledger_slice(ledger, part->first + i);
    json_t *contents = part_describe(part, execution, ledger);
    g_autofree char *text = json_dumps(contents, JSON_COMPACT);
    json_decref(contents);
    require(writer, text == NULL ? -ENOMEM : 0);
    struct blob blob = frames_put_blob(&part->frames, text, strlen(text));
    require(writer, frames_flush(&part->frames));
    write_header(writer, blob);
    require(writer,
            close(part->frames.fd) == 0 && rename(unfinished_path, target_path) == 0 ? 0 : -errno);
    g_clear_pointer(&unfinished_path, free);
}
