#include "master/recorder/vault.h"

#include "master/store/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define DELETED " (deleted)"

enum {
    /* A file's status tells of a change only once its times are older than their granularity. */
    SETTLING_S = 3,
};

enum offer_column {
    OFFER_OBJECT,
    OFFER_INODE,
    OFFER_FD,
};

struct known_page {
    XXH128_hash_t checksum;
    uint64_t name;
};

static unsigned hash_page(const void *page)
{
    return (unsigned)((const struct known_page *)page)->checksum.low64;
}

static int are_same_page(const void *a, const void *b)
{
    return XXH128_isEqual(((const struct known_page *)a)->checksum,
                          ((const struct known_page *)b)->checksum);
}

void vault_init(struct vault *vault, int fd, uint64_t seed)
{
    *vault = (struct vault){
        .data = {.fd = fd,
                 .seed = seed,
                 .size = strlen(DATA_HEADING),
                 .error = file_write_at(fd, DATA_HEADING, strlen(DATA_HEADING), 0)},
        .pending = g_malloc(FRAME_BYTES),
        .pages = g_hash_table_new(hash_page, are_same_page),
        .new_files = json_array(),
        .files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
}

static void flush_pages(struct vault *vault)
{
    if (vault->pending_count > 0)
        frames_put(&vault->data, vault->pending, vault->pending_count * PAGE_BYTES);
    vault->pending_count = 0;
}

uint64_t vault_put_page(struct vault *vault, const uint8_t bytes[PAGE_BYTES])
{
    if ((bytes[0] == 0 && memcmp(bytes, bytes + 1, PAGE_BYTES - 1) == 0) || vault->data.error)
        return ZERO_PAGE;
    struct known_page page = {XXH3_128bits_withSeed(bytes, PAGE_BYTES, 0),
                              vault->data.size * FRAME_PAGES + vault->pending_count};
    const struct known_page *known = g_hash_table_lookup(vault->pages, &page);
    if (known != NULL)
        return known->name;
    g_hash_table_add(vault->pages, g_memdup2(&page, sizeof page));
    memcpy(vault->pending + vault->pending_count++ * PAGE_BYTES, bytes, PAGE_BYTES);
    if (vault->pending_count == FRAME_PAGES)
        flush_pages(vault);
    return page.name;
}

/* The pending pages have been promised the next frame. */
struct blob vault_put_blob(struct vault *vault, const void *bytes, uint64_t size)
{
    flush_pages(vault);
    return frames_put_blob(&vault->data, bytes, size);
}

struct blob vault_put_memory(struct vault *vault, const struct stored_memory *memory)
{
    g_autoptr(GByteArray) packed = memory_pack(memory);
    return vault_put_blob(vault, packed->data, packed->len);
}

/* The first page from `offset` on that is no hole. */
static uint64_t skip_hole(int fd, uint64_t offset, uint64_t size)
{
    off_t data = lseek(fd, (off_t)offset, SEEK_DATA);
    return data >= 0 ? MAX(offset, page_floor((uint64_t)data)) : errno == ENXIO ? size : offset;
}

static bool put_contents(struct vault *vault, int fd, uint64_t size, GArray *pages)
{
    static uint8_t bytes[FRAME_BYTES];
    for (uint64_t offset = 0;
         (offset = skip_hole(fd, offset, size)) < size && vault->data.error == 0;
         offset += sizeof bytes) {
        size_t length = MIN(sizeof bytes, size - offset);
        memset(bytes + length, 0, page_ceiling(length) - length);
        if (file_read_at(fd, bytes, length, offset) != 0)
            return false;
        for (size_t at = 0; at < length; at += PAGE_BYTES) {
            struct stored_page page = {offset + at, vault_put_page(vault, bytes + at)};
            if (page.name != ZERO_PAGE)
                g_array_append_val(pages, page);
        }
    }
    return true;
}

static uint64_t find_file(const struct vault *vault, const char *key)
{
    return (uintptr_t)g_hash_table_lookup(vault->files, key);
}

static void note_file(struct vault *vault, const char *key, uint64_t number)
{
    g_hash_table_insert(vault->files, g_strdup(key), (void *)(uintptr_t)number);
}

static uint64_t read_file(struct vault *vault, int fd, struct stored_file file)
{
    struct stored_memory contents = memory_new();
    uint64_t number = 0;
    if (put_contents(vault, fd, file.bytes, contents.pages)) {
        g_autoptr(GByteArray) packed = memory_pack(&contents);
        XXH128_hash_t sum = XXH3_128bits_withSeed(packed->data, packed->len, file.bytes);
        g_autofree char *key =
            g_strdup_printf("%" PRIx64 "-%" PRIx64 " %s", sum.high64, sum.low64, file.path);
        if ((number = find_file(vault, key)) == 0) {
            file.pages = vault_put_blob(vault, packed->data, packed->len);
            json_array_append_new(vault->new_files, recording_describe_file(&file));
            note_file(vault, key, number = ++vault->file_count);
        }
    }
    memory_free(&contents);
    return number;
}

static uint64_t put_file(struct vault *vault, int fd, const struct stat *status)
{
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *path = g_file_read_link(link, NULL);
    if (path == NULL)
        return 0;
    if (g_str_has_suffix(path, DELETED))
        path[strlen(path) - strlen(DELETED)] = '\0';
    g_autofree char *key = g_strdup_printf(
        "%ju %ju %jd %jd.%ld %s", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino,
        (intmax_t)status->st_size, (intmax_t)status->st_ctime, status->st_ctim.tv_nsec, path);
    uint64_t number = find_file(vault, key);
    if (number != 0)
        return number;
    bool has_settled = status->st_ctime + SETTLING_S <= time(NULL);
    number = read_file(vault, fd,
                       (struct stored_file){.path = path, .bytes = (uint64_t)status->st_size});
    if (has_settled)
        note_file(vault, key, number);
    return number;
}

/* With an inode of 0, any will do. */
static uint64_t put_path(struct vault *vault, const char *path, uint64_t inode)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        (inode != 0 && status.st_ino != inode))
        return 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    uint64_t number = put_file(vault, fd, &status);
    close(fd);
    return number;
}

static uint64_t put_offered(struct vault *vault, enum offer_column column, uint64_t wanted)
{
    json_int_t fd = -1, matches = 0;
    for (size_t i = 0; i < json_array_size(vault->offered); i++) {
        const json_t *offer = json_array_get(vault->offered, i);
        if ((uint64_t)json_integer_value(json_array_get(offer, column)) == wanted) {
            fd = json_integer_value(json_array_get(offer, OFFER_FD));
            matches++;
        }
    }
    g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", getppid(), (int)fd);
    return matches == 1 ? put_path(vault, path, column == OFFER_INODE ? wanted : 0) : 0;
}

uint64_t vault_put_object(struct vault *vault, uint64_t object)
{
    return put_offered(vault, OFFER_OBJECT, object);
}

/* The path comes first: two file systems may have the same inode, and the master only one of them.
 */
uint64_t vault_put_mapped(struct vault *vault, uint64_t inode, const char *path)
{
    uint64_t number = put_path(vault, path, inode);
    if (number == 0)
        number = put_offered(vault, OFFER_INODE, inode);
    return number;
}
