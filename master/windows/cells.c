#include "master/windows/cells.h"

#include <string.h>

static bool separates(char character, char separator)
{
    return character == separator || (separator == CELLS_BLANKS && character == '\t');
}

static const char *skip_padding(const char *at, char separator)
{
    return at + strspn(at, separator == '\t' ? " " : " \t");
}

/* Within quotes, two stand for one. Returns what follows the cell, or NULL. If more text follows
 * the quotes, as in `"./my app" -v`, they are part of that, and nothing is taken. */
static const char *take_quoted(GString *cell, const char *start, char separator)
{
    const char *at = start + 1;
    for (; *at != '"' || at[1] == '"'; at += *at == '"' ? 2 : 1) {
        if (*at == '\0')
            return NULL;
        g_string_append_c(cell, *at);
    }
    const char *next = separator == CELLS_BLANKS ? at + 1 : skip_padding(at + 1, separator);
    if (*next == '\0' || separates(*next, separator))
        return next;
    g_string_truncate(cell, 0);
    return start;
}

char **cells_split(const char *line, char separator)
{
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) cell = g_string_new(NULL);
    unsigned filled = 0;
    for (const char *at = line; *(at = skip_padding(at, separator)) != '\0'; at += *at != '\0') {
        g_string_truncate(cell, 0);
        if (*at == '"' && (at = take_quoted(cell, at, separator)) == NULL)
            return NULL;
        while (*at != '\0' && !separates(*at, separator))
            g_string_append_c(cell, *at++);
        g_ptr_array_add(cells, g_strdup(g_strstrip(cell->str)));
        filled = *cell->str != '\0' ? cells->len : filled;
    }
    g_ptr_array_set_size(cells, (int)filled);
    g_ptr_array_add(cells, NULL);
    return (char **)g_ptr_array_free(g_steal_pointer(&cells), FALSE);
}

char cells_find_declared_separator(const char *line)
{
    line += strspn(line, " \t\"");
    if (g_ascii_strncasecmp(line, "sep=", strlen("sep=")) != 0)
        return '\0';
    line += strlen("sep=");
    if (line[strspn(line, " \t\",;|")] != '\0')
        return '\0';
    if (*line == '\0' || *line == '"') /* a tab, lost with the blanks at the line's end */
        return '\t';
    return *line;
}

bool cells_are_filler(const char *line)
{
    line += strspn(line, " \t");
    return line[strspn(line, " \t,;\"")] == '\0' || g_str_has_prefix(line, "```");
}

bool cells_match(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW | G_REGEX_CASELESS, 0);
}
