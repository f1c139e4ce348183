#include "master/batch/jobs/job_sheet.h"

#include "master/windows/cells.h"

#define NAME_COLUMN "^(job|(job[ _]?)?name)s?$"
#define COMMAND_COLUMN "^(commands?|cmd|command[ _]?line)$"
#define LOST_COLUMN "^(args|arguments|options|parameters|dir|directory|cwd|env|environment|stdin)$"

enum {
    LINES_SURVEYED = 30,
};

static bool try_heading(struct job_sheet *sheet, const char *line, char separator)
{
    g_auto(GStrv) cells = cells_split(line, separator);
    struct job_sheet found = {separator, .name_place = SIZE_MAX, .command_place = SIZE_MAX};
    for (; cells != NULL && cells[found.width] != NULL; found.width++) {
        if (cells_match(NAME_COLUMN, cells[found.width]))
            found.name_place = found.width;
        if (cells_match(COMMAND_COLUMN, cells[found.width]))
            found.command_place = found.width;
        found.has_lost_column |= cells_match(LOST_COLUMN, cells[found.width]);
    }
    /* By itself, "cmd" may be a program. */
    bool is_alone = found.width == 1 && g_ascii_strcasecmp(cells[0], "cmd") != 0;
    if (found.command_place == SIZE_MAX || (found.name_place == SIZE_MAX && !is_alone))
        return false;
    *sheet = found;
    if (strchr(line, separator) == NULL)
        sheet->separator = '\0';
    return true;
}

/* A spreadsheet pads all rows to one width. A command may end in `cut -d,` or in one semicolon. */
static char find_padding(const char *line)
{
    if (cells_match(",\\s*$", line) && !cells_match("\\s-\\S?,\\s*$", line))
        return ',';
    return cells_match(";;\\s*$", line) ? ';' : '\0';
}

struct job_sheet job_sheet_survey(struct text_file *file)
{
    struct job_sheet sheet = {0};
    size_t filled = 0, padded = 0;
    char padding = '\0';
    const char *line;
    for (size_t i = 0; i < LINES_SURVEYED && (line = text_file_look_ahead(file, i)) != NULL; i++) {
        for (const char *separator = ",;\t"; *separator != '\0'; separator++) {
            if (try_heading(&sheet, line, *separator)) {
                sheet.heading_number = i + 1;
                return sheet;
            }
        }
        if (filled == 0 && sheet.separator == '\0')
            sheet.separator = cells_find_declared_separator(line);
        if (line[strspn(line, " \t")] == '\0')
            continue;
        if (filled++ == 0)
            padding = find_padding(line);
        padded += find_padding(line) == padding;
    }
    if (sheet.separator == '\0' && filled > 1 && padded == filled)
        sheet.separator = padding;
    return sheet;
}

static bool is_program(const char *text)
{
    g_autofree char *path = g_find_program_in_path(text);
    return path != NULL;
}

/* To the shell a line that is all in quotes is the name of a program, which is seldom meant. */
static bool is_quoted_cell(const char *line, char **cells)
{
    return cells != NULL && g_strv_length(cells) == 1 &&
           cells_match("^\"([^\"]++|\"\")*+\"[,;\\s]*$", line) && !is_program(cells[0]) &&
           (*cells[0] != '$' || strpbrk(cells[0], ",;\"") != NULL);
}

/* With no heading, a name can only be told from a command by being one word. One before a colon may
 * have commas of its own. */
static bool is_name_and_command(const char *line, char **cells)
{
    return cells != NULL && g_strv_length(cells) == 2 &&
           cells_match("^\\w[\\w.+-]*(/[\\w.+-]+)?$", cells[0]) &&
           !cells_match("^\\S*(:(\\s|$)|\\s+,)", line);
}

static void read_plain_row(char separator, const char *line, char **name, char **text)
{
    g_auto(GStrv) cells = cells_split(line, (char)(separator != '\0' ? separator : ','));
    if (is_quoted_cell(line, cells)) {
        *text = g_strdup(cells[0]);
    } else if (is_name_and_command(line, cells)) {
        *name = g_strdup(cells[0]);
        *text = g_strdup(cells[1]);
    } else {
        size_t length = strlen(line);
        while (length > 0 && line[length - 1] == separator)
            length--;
        *text = g_strchomp(g_strndup(line, length));
    }
}

const char *job_sheet_read_row(const struct job_sheet *sheet, const char *line, char **name,
                               char **text)
{
    *name = *text = NULL;
    if (sheet->heading_number == 0 || sheet->width == 1) {
        g_autofree char *bare = g_strstrip(g_strdup(line));
        read_plain_row(sheet->separator, bare, name, text);
        return NULL;
    }
    g_auto(GStrv) cells = cells_split(line, sheet->separator);
    if (cells == NULL)
        return "a quote is not closed; a cell must keep to one line";
    size_t count = g_strv_length(cells);
    if (count > sheet->width)
        return "this row has more cells than the heading; put a command that has the separator in "
               "double quotes";
    if (sheet->name_place < count && *cells[sheet->name_place] != '\0')
        *name = g_strdup(cells[sheet->name_place]);
    *text = g_strdup(sheet->command_place < count ? cells[sheet->command_place] : "");
    return NULL;
}
