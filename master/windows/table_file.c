#include "master/windows/table_file.h"

#include "master/windows/cells.h"

#define DIGITS "0123456789"
#define NUMBER "^[-+]?[.,]?\\d[\\d.,'_ \\x80-\\xff]*(e[-+]?\\d+|[KMGBT%])?$"

/* Such as #REF!, #DIV/0! and #N/A, in any language. */
#define SPREADSHEET_ERROR "^#(?-i)([A-Z/0\\x80-\\xff]+[!?]|N/[AD]|NV)\"?([,;\\t]|$)"

/* What a spreadsheet shows, and may save, for a number that is wider than its column. */
#define TOO_WIDE "^#{3,}\"?([,;\\t]|$)"

/* Numbers, of which any may have spaces between its thousands. */
#define SPACED_NUMBERS \
    "^(?=.*\\d \\d{3}(\\s|$))(\\s*+\\d{1,3}+( \\d{3}\\b)*+([.,]\\d++)?+(\\s|$))++$"

/* Units under which a number means just what it says. */
#define PLAIN_UNIT "^[[(]?([-:]*|#|count|index|id|number|(inst|insn)\\w*\\.?)[])]?$"

/* Words that head columns which are not ours. */
#define OTHER_NAME "^(begin|end|stop|from|to|first|last|offset|skip|size|len|count|id)$"

/* In a commented heading, these would have the rows misread. */
#define END_NAME "^(\\w+_)?(end|stop|to|last|until|finish)(_\\w+)?$"
#define LABEL_NAME "^((region|cluster|simpoint|phase)(_?id)?|id|index|idx|no\\.?|nr\\.?|number)$"
#define START_NAME "^(\\w+_)?(start|begin|from|first|offset|skip)(_\\w+)?$"

enum {
    TITLES_MAX = 100,
    NO_PLACE = TABLE_COLUMNS_MAX, /* no column has this number */
};

struct table_file table_file_open(const char *path, const struct table_form *form)
{
    struct table_file table = {.text = text_file_open(path, form->what), .form = form};
    for (size_t column = 0; column < TABLE_COLUMNS_MAX; column++) {
        table.places[column] = column;
        table.width += form->names[column] != NULL;
    }
    return table;
}

void table_file_close(struct table_file *table)
{
    text_file_close(&table->text);
    g_free(table->line);
    g_strfreev(table->split_line);
    g_free(table->last_title.text);
    g_free(table->doubtful_title.text);
}

static _Noreturn void refuse_thousands(const struct table_file *table)
{
    text_file_refuse(&table->text,
                     "'%.60s' seems to have %s between thousands, but those separate the "
                     "columns; write such a number as 1000000 or 1M",
                     table->line, table->separator == ',' ? "commas" : "spaces");
}

static _Noreturn void refuse_too_wide(const struct table_file *table)
{
    text_file_refuse(&table->text, "a cell has only # signs, as a spreadsheet saves a number that "
                                   "is wider than its column; widen that, and save it again");
}

void table_file_refuse(const struct table_file *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (table->separator == CELLS_BLANKS && !table->has_other_columns &&
        g_strv_length(table->split_line) >= MIN(table->width + 1, TABLE_COLUMNS_MAX) &&
        cells_match(SPACED_NUMBERS, table->line))
        refuse_thousands(table);
    bool may_be_split = table->separator == ',' &&
                        cells_match("(^|[ ,])(\\d{1,3},\\d{3}|0,\\d+)(,|$)", table->line);
    text_file_refuse(&table->text, "%s%s", cause,
                     may_be_split ? "; commas separate the columns, so a number may have none"
                                  : "");
}

/* ---- Cells. */

/* Where `#` starts a comment, or NULL. */
static char *find_comment(const char *line)
{
    bool is_quoted = false;
    for (const char *at = line; *at != '\0'; at++) {
        is_quoted ^= *at == '"';
        if (*at != '#' || is_quoted || cells_match(SPREADSHEET_ERROR, at))
            continue;
        if (at == line || strchr(",;\t", at[-1]) == NULL || !cells_match(TOO_WIDE, at) ||
            line[strspn(line, " \t")] == '#')
            return (char *)at;
        at += strspn(at, "#") - 1;
    }
    return NULL;
}

/* A spreadsheet that has not known the separator keeps each line in its first cell. */
static char *unwrap(const char *line)
{
    char *text = g_strdup(line), *end = text + strlen(text);
    while (end > text && strchr(" \t,;", end[-1]) != NULL)
        *--end = '\0';
    if (*text == '"' && strchr(text + 1, '"') == end - 1) {
        memmove(text, text + 1, (size_t)(end - text - 2));
        end[-2] = '\0';
    }
    return text;
}

/* Commas separate only if blanks do not, so that 1,000 is never two numbers. */
static char guess_separator(const char *line)
{
    const char *found = strpbrk(line, ";|");
    if (found != NULL)
        return *found;
    bool has_blanks = cells_match("[0-9][KMGBT%]?\"?\\s+\"?[0-9]", line);
    return strchr(line, ',') != NULL && !has_blanks ? ',' : CELLS_BLANKS;
}

/* Never NULL. */
static char **split_by_guess(const char *line)
{
    char **cells = cells_split(line, guess_separator(line));
    return cells != NULL ? cells : cells_split("", CELLS_BLANKS);
}

/* ---- The heading. */

/* A name may be in the plural, and have a unit in brackets. */
static size_t find_column(const struct table_form *form, const char *cell)
{
    for (size_t column = 0; column < TABLE_COLUMNS_MAX && form->names[column] != NULL; column++) {
        size_t length = strlen(form->names[column]);
        if (g_ascii_strncasecmp(cell, form->names[column], length) != 0)
            continue;
        length += g_ascii_tolower(cell[length]) == 's';
        if (strchr("([", cell[length + strspn(cell + length, " ")]) != NULL)
            return column;
    }
    return NO_PLACE;
}

static bool is_heading(const struct table_form *form, char *const *cells)
{
    unsigned found = 0, needed = (1U << TABLE_COLUMNS_NEEDED) - 1;
    for (; cells != NULL && *cells != NULL; cells++)
        found |= 1U << find_column(form, *cells);
    return (found & needed) == needed;
}

static void check_name(const struct table_file *table, const char *cell, size_t column)
{
    const char *unit = strpbrk(cell, "([");
    if (*cell == '(' || *cell == '[' ||
        (column < TABLE_COLUMNS_NEEDED && unit != NULL && !cells_match(PLAIN_UNIT, unit)))
        text_file_refuse(&table->text,
                         "the heading has the unit '%.40s', which is not applied; "
                         "leave it out, and write each number in full",
                         unit);
    for (size_t other = 0; other < TABLE_COLUMNS_MAX && column == NO_PLACE; other++) {
        const char *name = table->form->names[other];
        if (name != NULL && table->places[other] == SIZE_MAX && strcasestr(cell, name) != NULL)
            text_file_refuse(&table->text,
                             "the column '%.40s' would be ignored; name it '%s', or "
                             "else without that word",
                             cell, name);
    }
}

static void take_heading(struct table_file *table, char *const *cells)
{
    if (table->has_rows && !table->has_heading)
        text_file_refuse(&table->text, "a heading must come before the first row of numbers");
    memset(table->places, 0xff, sizeof table->places);
    table->has_other_columns = false;
    for (table->width = 0; cells[table->width] != NULL; table->width++) {
        size_t column = find_column(table->form, cells[table->width]);
        if (column != NO_PLACE && table->places[column] != SIZE_MAX)
            text_file_refuse(&table->text, "two columns are named '%s'",
                             table->form->names[column]);
        if (column != NO_PLACE)
            table->places[column] = table->width;
        table->has_other_columns |= column == NO_PLACE;
    }
    for (char *const *cell = cells; *cell != NULL; cell++)
        check_name(table, *cell, find_column(table->form, *cell));
    table->has_heading = true;
}

/* Empty if none comes soon. */
static const char *look_at_next_row(struct table_file *table)
{
    for (size_t ahead = 0; ahead < TITLES_MAX; ahead++) {
        const char *line = text_file_look_ahead(&table->text, ahead);
        if (line != NULL && !cells_are_filler(line) && find_comment(line) != line)
            return line;
    }
    return "";
}

/* Such as "Regions with start and length", which has more words than the next row has cells. */
static bool is_sentence(struct table_file *table, char **words)
{
    g_auto(GStrv) cells = cells_split(look_at_next_row(table), CELLS_BLANKS);
    bool has_other_words = false;
    for (char **word = words; *word != NULL; word++)
        has_other_words |=
            find_column(table->form, *word) == NO_PLACE && strchr("([", **word) == NULL;
    return has_other_words && cells != NULL && g_strv_length(cells) < g_strv_length(words);
}

static bool try_heading(struct table_file *table, const char *line)
{
    if (strcasestr(line, table->form->names[0]) == NULL)
        return false;
    for (const char *separator = ";,|\t "; *separator != '\0'; separator++) {
        g_auto(GStrv) cells = cells_split(line, *separator);
        if (!is_heading(table->form, cells) ||
            (*separator == '\t' && strstr(line, "\t\t") != NULL) || /* which only align it */
            (*separator == CELLS_BLANKS && is_sentence(table, cells)))
            continue;
        take_heading(table, cells);
        /* Tabs count one by one only where a cell may be empty or have spaces. */
        bool is_loose = *separator == '\t' && !table->has_other_columns;
        table->separator = (char)(is_loose ? CELLS_BLANKS : *separator);
        return true;
    }
    return false;
}

/* Under "# start end", ends would be read as lengths; under "# id start length", ids as starts. */
static void refuse_misleading_comment(struct table_file *table, char *const *words)
{
    size_t count = 0, ends = 0;
    bool has_label = false;
    for (words += *words != NULL && g_str_has_suffix(*words, ":"); *words != NULL; words++) {
        if (strchr("([|", **words) != NULL)
            continue;
        g_autofree char *name = g_strndup(*words, strcspn(*words, "(["));
        if (count == 0 && cells_match(LABEL_NAME, name))
            has_label = true;
        else if (count > 0 && cells_match(END_NAME, name))
            ends++;
        else if (find_column(table->form, name) == NO_PLACE && !cells_match(OTHER_NAME, name) &&
                 !cells_match(START_NAME, name))
            return;
        count++;
    }
    g_auto(GStrv) row = split_by_guess(look_at_next_row(table));
    size_t width = g_strv_length(row);
    if (width > 0 && cells_match(NUMBER, row[0]) && count <= width &&
        (ends == 1 || (has_label && count == width && count > TABLE_COLUMNS_NEEDED)))
        text_file_refuse(
            &table->text,
            "this comment names other columns than the rows would be read as, which "
            "begin with '%s' and '%s'; give those, or a heading with no # that has them",
            table->form->names[0], table->form->names[1]);
}

/* A comment of nothing but names, as numpy writes it, counts if it gives them another order. */
static void try_commented_heading(struct table_file *table, const char *comment)
{
    g_auto(GStrv) words = cells_split(comment + 1, CELLS_BLANKS);
    if (table->has_rows || table->has_heading || words == NULL)
        return;
    refuse_misleading_comment(table, words);
    if (!is_heading(table->form, words))
        return;
    bool is_usual = true;
    for (size_t i = 0; words[i] != NULL; i++) {
        if (find_column(table->form, words[i]) == NO_PLACE)
            return;
        is_usual &= find_column(table->form, words[i]) == i;
    }
    if (!is_usual)
        take_heading(table, words);
}

/* A spreadsheet's column of row numbers may be headed "#". The row below then has 0 or 1 there. */
static bool heads_row_numbers(struct table_file *table, const char *line)
{
    if (!cells_match("^#\"?[,;\\t]", line))
        return false;
    g_auto(GStrv) names = split_by_guess(line);
    g_auto(GStrv) row = split_by_guess(look_at_next_row(table));
    return g_strv_length(row) >= MAX(g_strv_length(names), 1) && cells_match("^[01]$", row[0]);
}

/* Between blanks, the # signs may as well be a banner, or put a whole row out of use. They are a
 * cell only if the line is then as wide as its neighbour. */
static bool starts_with_too_wide_cell(struct table_file *table, const char *line)
{
    if (cells_match("^#{2,}\"?[,;](.*[,;])?[ \"]*([-+.]?\\d[\\d.]*\\w?|#{2,})[ \"]*([,;]|$)", line))
        return true;
    if (!cells_match("^(#{3,}\\t[\\d\\s#]|#{4,} (?!.*#\\s*$))[\\d\\s#.,%KMGBTxa-f+-]*$", line) ||
        !cells_match("^#+\\s+[\\d#]", line))
        return false;
    g_auto(GStrv) cells = cells_split(line, CELLS_BLANKS);
    g_auto(GStrv) next = split_by_guess(table->has_rows ? "" : look_at_next_row(table));
    return g_strv_length(cells) == g_strv_length(table->has_rows ? table->split_line : next);
}

static bool try_comment(struct table_file *table, const char *line)
{
    const char *start = line + strspn(line, " \t\"");
    if (find_comment(start) != start)
        return false;
    if (starts_with_too_wide_cell(table, start)) {
        if (!table->has_other_columns || table->separator == CELLS_BLANKS)
            refuse_too_wide(table);
        return false; /* that column may be one that is ignored */
    }
    if (!table->has_rows && heads_row_numbers(table, start) && try_heading(table, line))
        return true;
    g_autoptr(GString) comment = g_string_new(NULL);
    for (const char *at = start; *(at += strspn(at, " \t,;\"")) != '\0';) {
        size_t length = strcspn(at, " \t,;\"");
        g_string_append_printf(comment, "%s%.*s", comment->len > 0 ? " " : "", (int)length, at);
        at += length;
    }
    try_commented_heading(table, comment->str);
    if (table->on_comment != NULL)
        table->on_comment(table, comment->str, table->context);
    return true;
}

/* ---- What lies above the rows. */

static void keep_title(struct table_title *title, const struct table_file *table)
{
    g_free(title->text);
    *title = (struct table_title){g_strdup(table->line), table->text.number};
}

/* With no heading so far, all is a title that does not start with two numbers. */
static bool try_title(struct table_file *table)
{
    g_auto(GStrv) cells = split_by_guess(table->line);
    size_t count = g_strv_length(cells);
    bool starts_with_number = count > 0 && cells_match(NUMBER, cells[0]);
    if ((starts_with_number && count > 1 && cells_match(NUMBER, cells[1])) ||
        ++table->title_count > TITLES_MAX)
        return false;
    bool ends_in_numbers = true;
    for (size_t i = count > 1; i < count; i++)
        ends_in_numbers &= cells_match("^([-+.]?\\d|$)", cells[i]);
    if ((starts_with_number || ends_in_numbers) && table->doubtful_title.text == NULL)
        keep_title(&table->doubtful_title, table);
    keep_title(&table->last_title, table);
    return true;
}

/* Taken for a title, "start,end" would turn ends into lengths. */
static void refuse_unknown_heading(struct table_file *table)
{
    const char *title = table->last_title.text;
    g_auto(GStrv) names = split_by_guess(title);
    g_auto(GStrv) row = split_by_guess(table->line);
    size_t count = g_strv_length(names), known = 0;
    for (size_t i = 0; i < count; i++)
        known +=
            find_column(table->form, names[i]) != NO_PLACE || cells_match(OTHER_NAME, names[i]);
    bool has_separators = guess_separator(title) != CELLS_BLANKS
                              ? guess_separator(title) == guess_separator(table->line)
                              : strchr(title, '\t') != NULL;
    if (count != g_strv_length(row) || (!has_separators && 2 * known < count))
        return;
    table->text.number = table->last_title.number;
    text_file_refuse(&table->text,
                     "a heading must name the columns '%s' and '%s'; if this is a title, put # "
                     "before it",
                     table->form->names[0], table->form->names[1]);
}

/* No heading has followed it, so it is read as a row, and refused as one. */
static void go_back_to_doubtful_title(struct table_file *table)
{
    g_free(table->line);
    table->line = g_steal_pointer(&table->doubtful_title.text);
    table->text.number = table->doubtful_title.number;
}

/* ---- Rows. */

static bool has_digits(const char *cell, size_t least, size_t most)
{
    size_t count = strspn(cell, DIGITS);
    return cell[count] == '\0' && count >= least && count <= most;
}

/* Nobody writes 000 or 050 for a number of its own. */
static void refuse_split_number(const struct table_file *table, char *const *cells)
{
    if (table->separator != ',' && table->separator != CELLS_BLANKS)
        return;
    bool is_split = false;
    for (size_t i = 1; cells[0] != NULL && cells[i] != NULL; i++)
        is_split |= has_digits(cells[i - 1], 1, 3) && *cells[i] == '0' &&
                    strspn(cells[i], DIGITS) == 3 &&
                    (!table->has_other_columns || g_strv_length((char **)cells) > table->width);
    if (table->separator == ',' && strstr(table->line, ", ") != NULL && !table->has_other_columns)
        is_split |= cells_match("(^| )\\d{1,3},\\d{3}(,|$)", table->line);
    if (is_split)
        refuse_thousands(table);
}

static void split_row(struct table_file *table)
{
    if (table->separator == '\0')
        table->separator = guess_separator(table->line);
    bool lacks_tabs = table->separator == '\t' && strchr(table->line, '\t') == NULL;
    g_strfreev(table->split_line);
    char **cells = table->split_line =
        cells_split(table->line, (char)(lacks_tabs ? CELLS_BLANKS : table->separator));
    if (cells == NULL)
        text_file_refuse(&table->text, "a quote is not closed; a cell must keep to one line");
    refuse_split_number(table, cells);
    size_t count = g_strv_length(cells);
    if (count > table->width && !table->has_heading)
        table_file_refuse(table, "%s", table->form->shape);
    if (count > table->width && g_ascii_isdigit(*cells[table->width]))
        table_file_refuse(table, "this row has %zu cells, and the heading only %zu", count,
                          table->width);
    for (size_t column = 0; column < TABLE_COLUMNS_MAX; column++) {
        char *cell = table->places[column] < count ? cells[table->places[column]] : NULL;
        if (cell != NULL && cells_match("^#{2,}$", cell))
            refuse_too_wide(table);
        char *comment = cell != NULL ? find_comment(cell) : NULL;
        if (comment != NULL)
            *comment = '\0';
        table->cells[column] = cell != NULL ? g_strchomp(cell) : "";
    }
}

/* Or the rule under the heading of a Markdown table. */
static bool is_row_of_units(const struct table_file *table)
{
    return table->has_heading && !table->has_rows && (*table->cells[0] | *table->cells[1]) != 0 &&
           cells_match(PLAIN_UNIT, table->cells[0]) && cells_match(PLAIN_UNIT, table->cells[1]);
}

/* Returns whether the line in hand is a row. */
static bool take_line(struct table_file *table, const char *whole)
{
    if (cells_are_filler(whole) || try_comment(table, whole))
        return false;
    if (!table->has_rows && cells_find_declared_separator(whole) != '\0')
        return false; /* the lines that follow show it too */
    g_autofree char *text = g_strdup(whole);
    char *comment = find_comment(text);
    /* The text of another column may have a # of its own. */
    if (comment != NULL && (!table->has_other_columns || table->separator == CELLS_BLANKS))
        *comment = '\0';
    g_free(table->line);
    table->line = unwrap(text);
    if (cells_are_filler(table->line) || try_heading(table, table->line))
        return false;
    if (!table->has_rows && !table->has_heading) {
        if (try_title(table))
            return false;
        if (table->doubtful_title.text != NULL)
            go_back_to_doubtful_title(table);
        else if (table->last_title.text != NULL)
            refuse_unknown_heading(table);
    }
    split_row(table);
    return !is_row_of_units(table);
}

bool table_file_next(struct table_file *table)
{
    for (const char *line; (line = text_file_next_whole(&table->text)) != NULL;) {
        if (take_line(table, line))
            return table->has_rows = true;
    }
    if (table->has_heading || table->doubtful_title.text == NULL)
        return false;
    go_back_to_doubtful_title(table);
    split_row(table);
    return table->has_rows = true;
}
