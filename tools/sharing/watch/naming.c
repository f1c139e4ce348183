#include "naming.h"

#include "../../common/text.h"
#include "../../common/user_code.h"
#include "../events/events.h"

#include <elf.h>
#include <inttypes.h>
#include <sys/param.h>
#include <utarray.h>

enum {
    NAME_BYTES = 4096, /* C++'s can be far longer */
    FRAMES_MAX = 16,
    PAGES_CACHED = 1024,
};

static const char *const hidden_functions[] = {"GOMP_*",
                                               "gomp_*",
                                               "__kmp*",
                                               "*pthread_barrier_wait",
                                               "malloc",
                                               "calloc",
                                               "realloc",
                                               "free",
                                               "cfree",
                                               "_int_*alloc",
                                               "_int_free*",
                                               "_int_memalign",
                                               "malloc_consolidate",
                                               "unlink_chunk*",
                                               "sysmalloc*",
                                               NULL};

/* This is the start of a site's key. Its function and its file follow. */
struct site_head {
    uint64_t offset; /* in its image, if it has no line */
    uint32_t line, flags;
};

/* A call that leads to an allocation. */
struct caller {
    uint64_t site;
    uint64_t is_passed_over; /* it lies in a system header, and its own caller can be found */
};

enum {
    NUMBER,
    TOLD_IN,
    SITE_COLUMNS,
};

static sdbi_table *sites, *callers, *told_pages;
static UT_array site_rows = {.icd.sz = sizeof(void *)};
static uint64_t slice, mappings; /* these count up in a lane; a new slice counts for both */

static struct {
    uint64_t page, mappings;
} seen_pages[PAGES_CACHED];

void naming_begin_slice(void)
{
    slice++;
    mappings++;
    if (sites != NULL)
        return;
    sites = sdbi_total_table(SITE_COLUMNS, SDBI_MAX);
    callers = sdbi_total_table(sizeof(struct caller) / sizeof(uint64_t), SDBI_MAX);
    told_pages = sdbi_total_table(1, SDBI_MAX);
}

void naming_note_mapping(void)
{
    mappings++;
}

bool naming_is_hidden(uint64_t pc)
{
    static const sdbi_function *last;
    static bool is_last_hidden;
    const sdbi_function *function = sdbi_function_at(pc);
    if (function != last)
        is_last_hidden =
            function != NULL && matches_any(sdbi_function_symbol(function), hidden_functions);
    last = function;
    return is_last_hidden || image_role(sdbi_image_at(pc)) == IMAGE_OF_RUN_TIME;
}

/* The libraries' own lines would mean little to a user, and take long to read. */
static sdbi_source source_of(uint64_t pc)
{
    return image_role(sdbi_image_at(pc)) == IMAGE_OF_PROGRAM ? user_source_at(pc)
                                                             : (sdbi_source){0};
}

static char *put_name(char *at, const char *name)
{
    at = mempcpy(at, name, strnlen(name, NAME_BYTES - 1));
    *at = '\0';
    return at + 1;
}

uint32_t naming_site(uint64_t pc, unsigned flags)
{
    static struct {
        struct site_head head;
        char names[2 * NAME_BYTES];
    } key;
    const sdbi_image *image = sdbi_image_at(pc);
    sdbi_function *function = sdbi_function_at(pc);
    sdbi_source source = source_of(pc);
    uint64_t offset = pc - (image != NULL ? sdbi_image_bias(image) : 0);
    key.head =
        (struct site_head){source.line == 0 ? offset : 0, source.line,
                           flags | (image_role(image) != IMAGE_OF_PROGRAM ? SITE_IN_LIBRARY : 0)};
    char nameless[NAME_BYTES];
    if (function == NULL)
        snprintf(nameless, sizeof nameless, "%s%s%#" PRIx64,
                 image != NULL ? basename(sdbi_image_path(image)) : "", image != NULL ? "+" : "",
                 offset);
    char *end = put_name(key.names, function != NULL ? sdbi_function_name(function) : nameless);
    end = put_name(end, source.file != NULL ? source.file : "");
    const sdbi_row *row = sdbi_table_row(sites, &key, (size_t)(end - (char *)&key));
    if (row->columns[NUMBER] == 0) {
        utarray_push_back(&site_rows, &row);
        row->columns[NUMBER] = utarray_len(&site_rows);
    }
    if (row->columns[NUMBER] >> SITE_BITS != 0)
        sdbi_refuse("more than %d places in the code access memory", (1 << SITE_BITS) - 1);
    return (uint32_t)row->columns[NUMBER];
}

static const struct caller *find_caller(uint64_t return_address)
{
    uint64_t pc = return_address - 1, key[] = {pc, (uintptr_t)sdbi_image_at(pc)};
    struct caller *caller = (struct caller *)sdbi_table_row(callers, key, sizeof key)->columns;
    if (caller->site == 0)
        *caller = (struct caller){naming_site(pc, 0),
                                  is_system_source(source_of(pc)) && has_frame_pointer(pc)};
    return caller;
}

uint32_t naming_caller(uint64_t stack_pointer, uint64_t frame_pointer)
{
    const struct caller *caller = find_caller(*(const uint64_t *)stack_pointer);
    for (size_t i = 0; i < FRAMES_MAX && caller->is_passed_over; i++) {
        uint64_t frame[2];
        if (sdbi_read(frame_pointer, frame, sizeof frame) != sizeof frame)
            break;
        frame_pointer = frame[0];
        caller = find_caller(frame[1]);
    }
    return (uint32_t)caller->site;
}

void naming_tell_site(uint32_t number)
{
    const sdbi_row *row = *(const sdbi_row **)_utarray_eltptr(&site_rows, number - 1);
    if (row->columns[TOLD_IN] == slice)
        return;
    row->columns[TOLD_IN] = slice;
    const struct site_head *head = row->key;
    events_send(
        &(struct event){.kind = EVENT_SITE,
                        .site = {number, head->flags, head->line, head->line + head->offset},
                        .text = (const char *)(head + 1),
                        .text_size = row->key_size - sizeof *head});
}

static void tell_data(enum event_kind kind, const sdbi_image *image, uint64_t start, uint64_t size,
                      const char *name)
{
    char text[NAME_BYTES];
    events_send(
        &(struct event){.kind = kind,
                        .data = {start, start + size, image_role(image) != IMAGE_OF_PROGRAM},
                        .text = text,
                        .text_size = (size_t)(put_name(text, name) - text)});
}

/* Its sections name what has no symbol. */
static void tell_image_page(sdbi_image *image, uint64_t start, uint64_t end)
{
    sdbi_section section;
    for (size_t i = 0; sdbi_image_section(image, i, &section); i++) {
        if (section.address >= end || section.address + section.size <= start ||
            (section.flags & (SHF_ALLOC | SHF_WRITE | SHF_TLS)) != (SHF_ALLOC | SHF_WRITE))
            continue;
        char *name = format_text("%s of %s", section.name, basename(sdbi_image_path(image)));
        tell_data(EVENT_SECTION, image, section.address, section.size, name);
        free(name);
    }
    sdbi_symbol variable;
    for (; sdbi_image_variable(image, start, &variable) && variable.address < end;
         start = variable.address + variable.size)
        tell_data(EVENT_VARIABLE, image, variable.address, variable.size, variable.name);
}

void naming_tell_page(uint64_t page)
{
    if (seen_pages[page % PAGES_CACHED].page == page &&
        seen_pages[page % PAGES_CACHED].mappings == mappings)
        return;
    seen_pages[page % PAGES_CACHED].page = page;
    seen_pages[page % PAGES_CACHED].mappings = mappings;
    sdbi_image *image = sdbi_image_at(page * PAGE_BYTES);
    if (image == NULL)
        return;
    uint64_t *told_at = sdbi_table_row(told_pages, &page, sizeof page)->columns;
    if (*told_at != mappings)
        tell_image_page(image, page * PAGE_BYTES, (page + 1) * PAGE_BYTES);
    *told_at = mappings;
}
