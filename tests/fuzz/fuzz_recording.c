/* Reads any bytes as a recording's index, its data, a table of pages and a journal. The rest comes
 * from the recording that the tests keep. All that is accepted is then used as a replay uses it. */
#include "master/recording/store/journal_walk.h"
#include "master/recording/store/recording.h"
#include "tests/fuzz/sealing.h"

#include <unistd.h>

#define KEPT SOURCE_DIRECTORY "/tests/recordings/version-1"

static struct {
    char *index, *data;
    size_t index_size, data_size;
    struct recording *recording;
    struct processor host;
} kept;

static GError *error;

__attribute__((constructor)) static void load_kept(void)
{
    g_assert_true(g_file_get_contents(KEPT "/" INDEX_NAME, &kept.index, &kept.index_size, NULL));
    g_assert_true(g_file_get_contents(KEPT "/" DATA_NAME, &kept.data, &kept.data_size, NULL));
    kept.recording = recording_open(KEPT, NULL);
    g_assert_nonnull(kept.recording);
    kept.host = processor_of_host(0, true);
}

static void use_memory(const struct recording *recording, const struct stored_memory *memory)
{
    for (size_t i = 0; i < memory->regions->len; i++)
        g_assert_true(g_array_index(memory->regions, struct stored_region, i).file <=
                      recording->files->len);
    int fd = file_of("", 0);
    is_explained(memory_write_pages(&recording->data, memory->pages, fd, USER_ADDRESS_END, NULL,
                                    NULL, &error),
                 &error);
    close(fd);
}

static void use_table(const struct recording *recording, struct blob blob)
{
    struct stored_memory memory;
    if (is_explained(recording_read_memory(recording, blob, &memory, &error), &error))
        use_memory(recording, &memory);
    memory_free(&memory);
}

static void use_journal(const struct recording *recording, const void *original, size_t size)
{
    g_autofree uint8_t *bytes = g_memdup2(original, size);
    struct journal_walk walk = {.bytes = bytes, .size = size};
    if (!is_explained(journal_check(walk, recording->files->len, &error), &error))
        return;
    while (journal_walk_on(&walk)) {
        struct mapping_record mapping;
        if (walk.header.kind == RECORD_MAP)
            g_assert_true(journal_walk_get_mapping(&walk, &mapping) &&
                          mapping.object <= recording->files->len);
        if (walk.header.kind == RECORD_STATE)
            processor_convert_vectors(&recording->execution.processor.layout, &kept.host.layout,
                                      walk.body + offsetof(struct state_record, vectors));
    }
    g_assert_true(walk.header.kind == RECORD_END && walk.next == size);
}

static void use_slice(const struct recording *recording, const struct stored_slice *slice)
{
    g_assert_true(slice->process < recording->execution.processes->len);
    use_table(recording, slice->start);
    use_table(recording, slice->reference);
    g_autoptr(GByteArray) journal = frames_read_blob(&recording->data, slice->journal, &error);
    if (is_explained(journal != NULL, &error))
        use_journal(recording, journal->data, journal->len);
}

static void use_recording(const char *index, size_t size, int data_fd)
{
    struct recording *recording = recording_parse(index, size, data_fd, &error);
    if (!is_explained(recording != NULL, &error))
        return;
    is_explained(execution_fits(&recording->execution, &kept.host, &error), &error);
    processor_answer(&recording->execution.processor, 7, 0, &(struct cpuid_answer){0});
    for (size_t number = 1; number <= recording->files->len; number++) {
        int fd = file_of("", 0);
        is_explained(recording_copy_file(recording, number, fd, &error), &error);
        close(fd);
    }
    for (size_t i = 0; i < recording->slices->len; i++)
        use_slice(recording, &g_array_index(recording->slices, struct stored_slice, i));
    recording_free(recording);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    use_recording((const char *)bytes, size, file_of(kept.data, kept.data_size));
    g_autoptr(GString) sealed = seal_index((const char *)bytes, size);
    use_recording(sealed->str, sealed->len, file_of(kept.data, kept.data_size));
    if (size >= strlen(DATA_HEADING) && memcmp(bytes, DATA_HEADING, strlen(DATA_HEADING)) == 0)
        use_recording(
            kept.index, kept.index_size,
            file_of_sealed_frames(bytes, size, strlen(DATA_HEADING), kept.recording->execution.id));

    use_journal(kept.recording, bytes, size);
    g_autoptr(GByteArray) packed = g_byte_array_append(g_byte_array_new(), bytes, (unsigned)size);
    struct stored_memory memory;
    if (is_explained(memory_unpack(packed, kept.recording->files->len, &memory, &error), &error))
        use_memory(kept.recording, &memory);
    memory_free(&memory);
    return 0;
}
