#include "tools/sdk/symbols/elf_file.h"

#include "tools/base/channel.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    COMPRESSED_BY_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
    BUILD_ID_MAX_BYTES = 64,
    PIECE_BYTES = 16384,
    KEPT_MAX_BYTES = 256 << 20,
    SETTLING_S = 3, /* more than the granularity of any file system's times */
};

/* What a debug file must match. */
struct wanted {
    const uint8_t *id;
    ssize_t id_size;
    const char *link;
    GElf_Word checksum;
};

static const struct elf_file none = {.fd = -1};

static struct elf_file begin(int fd)
{
    elf_version(EV_CURRENT);
    struct elf_file file = {.elf = fd >= 0 ? elf_begin(fd, ELF_C_READ, NULL) : NULL, .fd = fd};
    if (elf_kind(file.elf) == ELF_K_ELF)
        return file;
    elf_file_close(file);
    return none;
}

void elf_file_keep(struct elf_file file)
{
    elf_cntl(file.elf, ELF_C_FDDONE);
    if (file.fd >= 0)
        close(file.fd);
}

void elf_file_close(struct elf_file file)
{
    elf_file_keep(file);
    elf_end(file.elf);
}

static void unpack_section(Elf_Scn *section, GElf_Shdr *header)
{
    GElf_Chdr packing;
    Elf_Data *data;
    if (gelf_getchdr(section, &packing) == NULL || packing.ch_type != COMPRESSED_BY_ZSTD ||
        (data = elf_getdata(section, NULL)) == NULL || data->d_size < sizeof packing)
        return;
    void *bytes = malloc(packing.ch_size);
    if (bytes == NULL ||
        ZSTD_decompress(bytes, packing.ch_size, (char *)data->d_buf + sizeof packing,
                        data->d_size - sizeof packing) != packing.ch_size) {
        free(bytes);
        return;
    }
    /* Older versions of libdw read the first of these, and newer ones the second. */
    Elf_Data *const views[] = {data, elf_rawdata(section, NULL)};
    for (size_t i = 0; i < sizeof views / sizeof(Elf_Data *); i++) {
        views[i]->d_buf = bytes;
        views[i]->d_type = ELF_T_BYTE;
        views[i]->d_size = packing.ch_size;
    }
    header->sh_size = packing.ch_size;
    header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    gelf_update_shdr(section, header);
}

void elf_file_unpack(struct elf_file file)
{
    GElf_Shdr header;
    for (Elf_Scn *each = NULL; gelf_getshdr(each = elf_nextscn(file.elf, each), &header) != NULL;) {
        if (header.sh_flags & SHF_COMPRESSED)
            unpack_section(each, &header);
    }
}

/* A build id stands for all the code, and the size tells a stripped copy from a full one. */
static uint64_t identify(struct elf_file file, off_t size)
{
    const void *build_id;
    ssize_t id_size = dwelf_elf_gnu_build_id(file.elf, &build_id);
    uint64_t id = (uint64_t)size;
    if (id_size > 0)
        id = XXH3_64bits_withSeed(build_id, (size_t)id_size, id);
    uint8_t bytes[PIECE_BYTES];
    off_t end = id_size > 0 ? PIECE_BYTES : size;
    for (off_t offset = 0; offset < end; offset += PIECE_BYTES) {
        ssize_t length = pread(file.fd, bytes, sizeof bytes, offset);
        id = XXH3_64bits_withSeed(bytes, length > 0 ? (size_t)length : 0, id);
    }
    return id;
}

static void note_status(struct symbol_file *file, const struct stat *status)
{
    file->status = *status;
    file->has_settled = status->st_ctime + SETTLING_S <= time(NULL);
}

static bool is_untouched(const struct symbol_file *file, const struct stat *now)
{
    const struct stat *then = &file->status;
    return file->has_settled && now->st_dev == then->st_dev && now->st_ino == then->st_ino &&
           now->st_ctime == then->st_ctime && now->st_ctim.tv_nsec == then->st_ctim.tv_nsec;
}

static bool has_same_contents(const struct symbol_file *file, struct elf_file opened,
                              struct stat *status)
{
    return opened.elf != NULL && fstat(opened.fd, status) == 0 &&
           (is_untouched(file, status) || identify(opened, status->st_size) == file->id);
}

struct elf_file elf_file_open_first(struct symbol_file *file)
{
    struct elf_file opened = begin(file->open(file->owner));
    struct stat status;
    if (opened.elf != NULL && fstat(opened.fd, &status) == 0) {
        note_status(file, &status);
        file->id = identify(opened, status.st_size);
    }
    return opened;
}

struct elf_file elf_file_open(const struct symbol_file *file)
{
    struct elf_file opened = begin(file->open(file->owner));
    if (has_same_contents(file, opened, &(struct stat){0}))
        return opened;
    elf_file_close(opened);
    return file->bytes != NULL ? begin(channel_make_file(file->bytes, (size_t)file->status.st_size))
                               : none;
}

bool symbol_file_is_current(struct symbol_file *file)
{
    struct stat status;
    if (stat(file->path, &status) == 0 && is_untouched(file, &status))
        return true;
    struct elf_file opened = begin(file->open(file->owner));
    bool is_same = has_same_contents(file, opened, &status);
    if (is_same)
        note_status(file, &status);
    elf_file_close(opened);
    return is_same || opened.elf == NULL; /* with no file, nothing better is to be had */
}

void symbol_file_keep(struct symbol_file *file)
{
    size_t size = (size_t)file->status.st_size;
    if (file->bytes != NULL || size > KEPT_MAX_BYTES)
        return;
    struct elf_file opened = elf_file_open(file);
    uint8_t *bytes = malloc(size);
    if (bytes != NULL && file_read_at(opened.fd, bytes, size, 0) == 0)
        file->bytes = bytes;
    else
        free(bytes);
    elf_file_close(opened);
}

static GElf_Word find_checksum(int fd)
{
    uint8_t bytes[PIECE_BYTES];
    uLong checksum = crc32(0, NULL, 0);
    off_t offset = 0;
    for (ssize_t size; (size = pread(fd, bytes, sizeof bytes, offset)) > 0; offset += size)
        checksum = crc32(checksum, bytes, (uInt)size);
    return (GElf_Word)checksum;
}

static bool belongs(struct elf_file candidate, const struct wanted *wanted)
{
    const void *id;
    if (wanted->id_size <= 0)
        return find_checksum(candidate.fd) == wanted->checksum;
    return dwelf_elf_gnu_build_id(candidate.elf, &id) == wanted->id_size &&
           memcmp(id, wanted->id, (size_t)wanted->id_size) == 0;
}

/* Does nothing once a file has been found. */
__attribute__((format(printf, 4, 5))) static void try_path(struct elf_file *found,
                                                           const struct symbol_file *file,
                                                           const struct wanted *wanted,
                                                           const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    if (found->elf != NULL || strcmp(path, file->path) == 0)
        return;
    *found = begin(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (found->elf != NULL && !belongs(*found, wanted)) {
        elf_file_close(*found);
        *found = none;
    }
}

struct elf_file elf_file_open_debug(const struct symbol_file *file, Elf *stripped)
{
    struct wanted wanted = {0};
    wanted.id_size = dwelf_elf_gnu_build_id(stripped, (const void **)&wanted.id);
    wanted.link = dwelf_elf_gnu_debuglink(stripped, &wanted.checksum);
    char id[2 * BUILD_ID_MAX_BYTES + 1] = "";
    for (ssize_t i = 0; i < wanted.id_size && i < BUILD_ID_MAX_BYTES; i++)
        snprintf(id + 2 * i, 3, "%02x", wanted.id[i]);
    int folder_size = (int)(basename(file->path) - file->path);

    struct elf_file found = none;
    const char *chosen = getenv("SUPERDBI_DEBUG_PATH");
    char *roots = strdupa(chosen != NULL ? chosen : "/usr/lib/debug");
    for (const char *root; (root = strtok_r(roots, ":", &roots)) != NULL;) {
        if (wanted.id_size > 1)
            try_path(&found, file, &wanted, "%s/.build-id/%.2s/%s.debug", root, id, id + 2);
        if (wanted.link != NULL)
            try_path(&found, file, &wanted, "%s%.*s%s", root, folder_size, file->path, wanted.link);
    }
    if (wanted.link != NULL) {
        try_path(&found, file, &wanted, "%.*s%s", folder_size, file->path, wanted.link);
        try_path(&found, file, &wanted, "%.*s.debug/%s", folder_size, file->path, wanted.link);
    }
    return found;
}
