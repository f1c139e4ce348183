#include "merge/page/excerpt.h"

#include "merge/report/tree.h"
#include "tools/base/channel.h"

enum {
    NEIGHBOURS = 3, /* on each side */
    LINE_MAX_BYTES = 400,
    READ_MAX_BYTES = 64 << 20,
    TAB_WIDTH = 8,
};

static FILE *open_source(const char *path, struct stat *status)
{
    /* Opening a device can have effects of its own. */
    if (stat(path, status) != 0 || !S_ISREG(status->st_mode))
        return NULL;
    return fopen(path, "re");
}

/* Keeps its start, with tabs as spaces. Returns false at the file's end, or once `budget` is spent.
 */
static bool read_line(FILE *stream, GString *line, size_t *budget)
{
    g_string_truncate(line, 0);
    for (int byte; *budget > 0 && (byte = getc_unlocked(stream)) != EOF;) {
        --*budget;
        if (byte == '\n')
            return true;
        if (byte == '\r' || line->len > LINE_MAX_BYTES)
            continue;
        do
            g_string_append_c(line, byte == '\t' ? ' ' : (char)byte);
        while (byte == '\t' && line->len % TAB_WIDTH != 0);
    }
    return *budget > 0 && line->len > 0;
}

static json_t *describe_text(const char *text, size_t size)
{
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)MIN(size, LINE_MAX_BYTES));
    g_autofree char *printable = text_make_printable(valid, SIZE_MAX);
    return json_sprintf("%s%s", printable, size > LINE_MAX_BYTES ? " ..." : "");
}

/* `wanted` is in order. Returns the file's state. */
static const char *copy_lines(json_t *text, FILE *stream, const unsigned *wanted, size_t count)
{
    g_autoptr(GString) line = g_string_new(NULL);
    size_t budget = READ_MAX_BYTES, last = wanted[count - 1], number = 1;
    for (; number <= last + NEIGHBOURS && read_line(stream, line, &budget); number++) {
        while ((size_t)*wanted + NEIGHBOURS < number)
            wanted++;
        if (number + NEIGHBOURS < *wanted)
            continue;
        g_autofree char *key = g_strdup_printf("%zu", number);
        json_object_set_new(text, key, describe_text(line->str, line->len));
    }
    return number > last ? "current" : budget == 0 ? "huge" : "changed";
}

static int compare_lines(const void *left, const void *right)
{
    unsigned a = *(const unsigned *)left, b = *(const unsigned *)right;
    return (a > b) - (a < b);
}

json_t *excerpt_read(const char *path, GArray *lines, uint64_t built_ns)
{
    json_t *text = json_object();
    const char *state = "missing";
    struct stat status;
    FILE *stream = open_source(path, &status);
    if (stream != NULL) {
        g_array_sort(lines, compare_lines);
        state = copy_lines(text, stream, (const unsigned *)lines->data, lines->len);
        state = file_written_ns(&status) > built_ns ? "changed" : state;
        fclose(stream);
    }
    g_autofree char *valid = g_utf8_make_valid(path, -1);
    g_autofree char *printable = text_make_printable(valid, SIZE_MAX);
    return json_pack("{ss ss so}", "path", printable, "state", state, "text", text);
}
