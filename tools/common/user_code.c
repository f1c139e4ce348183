#include "user_code.h"

#include <fnmatch.h>
#include <string.h>

static const char *const run_time_images[] = {"libgomp[.-]*", "libomp[.-]*", "libiomp5.*",
                                              "ld-linux*",    "ld-2.*",      NULL};
static const char *const library_images[] = {
    "libc.so*",   "libc-*",       "ld-musl*", "libpthread[.-]*", "libstdc++.*",   "libc++*",
    "libgcc_s.*", "libgfortran*", "libtbb*",  "libjemalloc*",    "libtcmalloc*",  "libmimalloc*",
    "libmpi*",    "libopen-*",    "libpmix*", "libevent*",       "libuc[mpst].*", "mca_*",
    "libmca_*",   "pmix_mca_*",   NULL};

bool matches_any(const char *name, const char *const *patterns)
{
    while (*patterns != NULL && fnmatch(*patterns, name, 0) != 0)
        patterns++;
    return *patterns != NULL;
}

enum image_role image_role(const sdbi_image *image)
{
    static sdbi_table *roles;
    if (image == NULL || sdbi_image_is_main(image))
        return IMAGE_OF_PROGRAM;
    if (roles == NULL)
        roles = sdbi_total_table(1, SDBI_MAX);
    uint64_t *role = sdbi_table_row(roles, &image, sizeof(void *))->columns;
    const char *name = basename(sdbi_image_path(image));
    if (*role == 0 && matches_any(name, run_time_images))
        *role = IMAGE_OF_RUN_TIME;
    else if (*role == 0)
        *role = matches_any(name, library_images) ? IMAGE_OF_LIBRARY : IMAGE_OF_PROGRAM;
    return (enum image_role) * role;
}

bool is_system_source(sdbi_source source)
{
    static const char *const folders[] = {"/usr/include/", "/usr/lib/", "/rustc/", "/rust/deps/"};
    for (size_t i = 0; source.file != NULL && i < sizeof folders / sizeof *folders; i++) {
        if (strncmp(source.file, folders[i], strlen(folders[i])) == 0)
            return true;
    }
    return source.file != NULL && strstr(source.file, "/include/c++/") != NULL;
}

sdbi_source user_source_at(uint64_t address)
{
    sdbi_source own = sdbi_source_at(address), source = own;
    for (size_t depth = 0; is_system_source(source); depth++)
        source = sdbi_inlined_call_at(address, depth);
    return source.file != NULL ? source : own;
}

bool has_frame_pointer(uint64_t address)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    static const uint8_t push_and_move[] = {0x55, 0x48, 0x89, 0xe5};
    uint8_t code[sizeof endbr64 + sizeof push_and_move] = {0};
    const sdbi_function *function = sdbi_function_at(address);
    if (function != NULL)
        sdbi_read(sdbi_function_address(function), code, sizeof code);
    size_t start = memcmp(code, endbr64, sizeof endbr64) == 0 ? sizeof endbr64 : 0;
    return memcmp(code + start, push_and_move, sizeof push_and_move) == 0;
}
