/* Reads a job file: on each line a shell command, perhaps with `name:` before it. */
#include "master/cli/batch/jobs/jobs.h"
#include "master/cli/batch/jobs/shell_line.h"
#include "master/cli/tables/cells.h"

#include <stdio.h>

#define WORD_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._+-"

enum {
    PROGRAM_NAME_MAX_BYTES = 40,
    ZERO_WIDTH_SPACE = 0x200b,
    LOW_QUOTE = 0x201e,
};

/* Returns the name, or NULL if there is none, and moves `*line` on to the command. */
static char *take_name(const char **line)
{
    const char *start = *line;
    const char *quote = *start == '"' || *start == '\'' ? strchr(start + 1, *start) : NULL;
    if (quote != NULL && quote[1] == ':') {
        *line = quote + 2;
        return g_strndup(start + 1, (size_t)(quote - start - 1));
    }
    /* A colon may also lie within a path or an assignment. */
    size_t length = strcspn(start, " \t") - 1;
    if (start[length] != ':')
        length = strspn(start, WORD_CHARACTERS);
    if (start[length] != ':' || shell_line_is_assignment(start))
        return NULL;
    *line = start + length + 1;
    return g_strndup(start, length);
}

static char *guess_program(const char *command)
{
    g_auto(GStrv) words = shell_line_words(command);
    char **word = words;
    while (*word != NULL && (shell_line_is_assignment(*word) || strcmp(*word, "cd") == 0))
        word += strcmp(*word, "cd") == 0 && word[1] != NULL ? 2 : 1;
    g_autofree char *path = *word != NULL ? g_shell_unquote(*word, NULL) : NULL;
    g_autofree char *base = g_path_get_basename(path != NULL ? path : "job");
    return g_strcanon(g_strndup(base, PROGRAM_NAME_MAX_BYTES), WORD_CHARACTERS, '_');
}

/* From the command alone, so that a job keeps its results when lines are added or moved. */
static char *invent_name(const struct job_list *list, const char *command)
{
    g_autofree char *program = guess_program(command);
    g_autofree char *checksum = g_compute_checksum_for_string(G_CHECKSUM_SHA256, command, -1);
    char *name = g_strdup_printf("%s-%.6s", program, checksum);
    for (unsigned number = 2; g_hash_table_contains(list->by_name, name); number++) {
        g_free(name);
        name = g_strdup_printf("%s-%.6s-%u", program, checksum, number);
    }
    return name;
}

static bool ends_in_backslash(const char *line)
{
    bool is_odd = false;
    for (const char *end = line + strlen(line); end > line && end[-1] == '\\'; end--)
        is_odd = !is_odd;
    return is_odd;
}

/* Word processors and web pages put these in the place of spaces, quotes and hyphens. To the shell
 * they are letters. Returns what the first outside quotes is, or NULL. */
static const char *find_lookalike(const char *line)
{
    char quote = '\0';
    gunichar before = ' ';
    for (const char *at = line; *at != '\0';
         before = g_utf8_get_char(at), at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        GUnicodeType type = g_unichar_type(character);
        bool starts_word = before == ' ' || before == '\t' || before == '=';
        if (*at == quote)
            quote = '\0';
        else if (quote != '\0' || before == '\\')
            continue;
        else if (*at == '#' && starts_word)
            break;
        else if (*at == '\'' || *at == '"')
            quote = *at;
        else if (character > 0x7f &&
                 (type == G_UNICODE_SPACE_SEPARATOR || character == ZERO_WIDTH_SPACE))
            return "a no-break or other special space";
        else if (starts_word && (type == G_UNICODE_INITIAL_PUNCTUATION || character == LOW_QUOTE))
            return "a curly quote";
        else if (starts_word && character > 0x7f && type == G_UNICODE_DASH_PUNCTUATION)
            return "a long dash";
    }
    return NULL;
}

/* `given_name` is NULL unless it has had a column of its own. */
static bool take_job(struct job_list *list, const char *given_name, const char *line,
                     const char *place, const char *directory, GError **error)
{
    g_autofree char *name =
        given_name != NULL || *line == '\0' ? g_strdup(given_name) : take_name(&line);
    line += strspn(line, " \t");
    if (*line == '\0' || *line == '#')
        return job_refuse(error, place, "a command must follow the name, on the same line");
    if (ends_in_backslash(line))
        return job_refuse(error, place, "a job has one line, which a backslash cannot continue");
    const char *lookalike = find_lookalike(line);
    if (lookalike != NULL)
        return job_refuse(error, place,
                          "the command has %s, which the shell takes for a letter; type the plain "
                          "one, or put it in quotes",
                          lookalike);
    size_t plain_length = shell_line_plain_length(line);
    struct batch_job *job = g_new0(struct batch_job, 1);
    job->command = plain_length > 0 ? g_strndup(line, plain_length) : g_strdup(line);
    job->name = name != NULL ? g_strdup(name) : invent_name(list, job->command);
    job->directory = g_strdup(directory);
    job->place = g_strdup(place);
    return job_list_add(list, job, error);
}

static bool names_file(const char *text)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    for (char **word = words; *word != NULL; word++) {
        if (strchr(*word, '.') != NULL && g_file_test(*word, G_FILE_TEST_IS_REGULAR))
            return true;
    }
    return false;
}

/* Words with no paths, options or operators, of which the first has a capital and is no program.
 * That of `Rscript fit.R` may be one only on a cluster's nodes. */
static bool is_title(const char *text)
{
    g_autofree char *first = g_strndup(text, strcspn(text, " \t,;"));
    return cells_match("^(?!\\S*:)(?-i)[A-Z]\\w*([ ,;][^/=<>|&$`]*)?$", text) &&
           strstr(text, " -") == NULL && !is_program(first) && !names_file(text);
}

struct reading {
    struct job_list *list;
    struct job_sheet sheet;
    const char *directory;
    unsigned jobs_before; /* of other files */
};

static bool take_line(const struct reading *reading, const struct text_file *file, const char *line,
                      GError **error)
{
    const struct job_sheet *sheet = &reading->sheet;
    bool is_first = reading->list->jobs->len == reading->jobs_before;
    g_autofree char *place = job_place(file), *name = NULL, *text = NULL;
    if (file->number == sheet->heading_number && sheet->has_lost_column)
        return job_refuse(error, place,
                          "only the columns 'name' and 'command' are read; put "
                          "arguments, folders and variables into the command");
    if (file->number <= sheet->heading_number || cells_are_filler(line) ||
        line[strspn(line, " \t\"")] == '#' || (is_first && cells_find_declared_separator(line)))
        return true;
    if (!job_check_line(line, place, error))
        return false;
    const char *fault = job_sheet_read_row(sheet, line, &name, &text);
    if (fault != NULL)
        return job_refuse(error, place, "%s", fault);
    if (is_first && sheet->heading_number == 0 && name == NULL && is_title(text)) {
        fprintf(stderr, "superdbi: note: %s is taken for a title, since it names no program\n",
                place);
        return true;
    }
    return take_job(reading->list, name, text, place, reading->directory, error);
}

bool job_file_read(struct job_list *list, struct text_file *file, const char *directory,
                   GError **error)
{
    struct reading reading = {list, job_sheet_survey(file), directory, list->jobs->len};
    for (const char *line; (line = text_file_next_whole(file)) != NULL;) {
        if (!take_line(&reading, file, line, error))
            return false;
    }
    return true;
}
