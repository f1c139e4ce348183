/* The files that a result rests on: the tool, the programs, and the inputs that the command and the
 * options name. A set of inputs is a JSON object, by each file's path as a URI's. */
#include "master/cli/batch/runs/runs.h"

#include "master/cli/batch/jobs/shell_line.h"
#include "master/os/executable.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wordexp.h>

/* What changes whenever the file does, or NULL if it is no regular file. */
static char *describe_state(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    return g_strdup_printf("%ld %ld.%09ld %ld.%09ld", status.st_size, status.st_mtim.tv_sec,
                           status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

static void add_file(json_t *inputs, const char *name, const char *directory)
{
    g_autofree char *path = g_canonicalize_filename(name, directory);
    g_autofree char *key =
        g_uri_escape_string(path, G_URI_RESERVED_CHARS_ALLOWED_IN_PATH " ", TRUE);
    g_autofree char *state = describe_state(path);
    if (state == NULL || json_object_get(inputs, key) != NULL || g_str_has_prefix(path, "/proc/") ||
        (g_str_has_prefix(path, "/dev/") && !g_str_has_prefix(path, "/dev/shm/")))
        return;
    g_autofree char *checksum = executable_checksum_at(path);
    json_object_set_new(inputs, key, json_pack("{ss ss}", "state", state, "xxh128", checksum));
}

/* As in FILE, -option=FILE and FILE:ARGUMENT. */
static void add_word(json_t *inputs, const char *word, const char *directory)
{
    const char *value = strchr(word, '=') != NULL ? strchr(word, '=') + 1 : word;
    g_autofree char *before_colon = g_strndup(value, strcspn(value, ":"));
    add_file(inputs, word, directory);
    add_file(inputs, value, directory);
    add_file(inputs, before_colon, directory);
}

/* Expands variables and patterns, but runs no command. Returns the first word, or NULL. */
static char *add_expansions(json_t *inputs, const char *quoted, const char *directory)
{
    wordexp_t words = {0};
    if (chdir(directory) != 0 || setenv("PWD", directory, 1) != 0 ||
        wordexp(quoted, &words, WRDE_NOCMD) != 0)
        return NULL;
    for (size_t i = 0; i < words.we_wordc; i++)
        add_word(inputs, words.we_wordv[i], directory);
    char *first = g_strdup(words.we_wordv[0]);
    wordfree(&words);
    return first;
}

static void add_command(json_t *inputs, const struct batch_run *run)
{
    char **own_environment = g_get_environ();
    int own_directory = open(".", O_PATH | O_CLOEXEC);
    g_auto(GStrv) words = shell_line_words(run->command);
    g_autofree char *directory = g_strdup(run->directory);
    for (char **word = words; *word != NULL; word++) {
        g_autofree char *first = add_expansions(inputs, *word, directory);
        if (first != NULL && word > words && strcmp(word[-1], "cd") == 0) {
            g_autofree char *before = directory;
            directory = g_canonicalize_filename(first, before);
        }
    }
    environ = own_environment;
    (void)!fchdir(own_directory);
    close(own_directory);
}

json_t *input_files_list(const struct batch_run *run)
{
    json_t *inputs = json_object();
    const char *regions = batch_find_option(run->words, "regions");
    if (regions != NULL)
        add_file(inputs, regions, run->directory);
    for (char *const *word = run->words; *word != NULL; word++) {
        if (**word == '/' || strstr(*word, "=/") != NULL)
            add_word(inputs, *word, "/");
    }
    add_command(inputs, run);
    return inputs;
}

static bool has_text(const json_t *input, const char *key, const char *text)
{
    return g_strcmp0(member_text(input, key), text) == 0;
}

static GPtrArray *list_programs(const struct batch_run *run, const json_t *stats)
{
    GPtrArray *programs = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(programs, g_strdup(run->tool_path));
    json_auto_t *entries = json_pack("[O?]", json_object_get(stats, "run"));
    json_array_extend(entries, json_object_get(stats, "processes"));
    size_t index;
    const json_t *entry;
    json_array_foreach (entries, index, entry) {
        const char *path = member_text(entry, "executable");
        if (path != NULL)
            g_ptr_array_add(programs, g_canonicalize_filename(path, run->directory));
    }
    return programs;
}

/* A program that was rebuilt during the run keeps its old input, and so will run again. A file
 * that was only touched may be an output, written as before, and so may be removed. */
void input_files_settle(json_t *inputs, const struct batch_run *run, const json_t *stats)
{
    g_autoptr(GPtrArray) programs = list_programs(run, stats);
    const char *key;
    json_t *input;
    void *following;
    json_object_foreach_safe (inputs, following, key, input) {
        g_autofree char *path = g_uri_unescape_string(key, NULL), *state = describe_state(path);
        if (has_text(input, "state", state) ||
            g_ptr_array_find_with_equal_func(programs, path, g_str_equal, NULL))
            continue;
        g_autofree char *checksum = state != NULL ? executable_checksum_at(path) : NULL;
        if (has_text(input, "xxh128", checksum))
            json_object_set_new(input, "touched", json_true());
        else
            json_object_del(inputs, key);
    }
    for (size_t i = 0; i < programs->len; i++)
        add_file(inputs, programs->pdata[i], "/");
}

/* Many runs rest on one file. */
static const char *recall_checksum(const char *path, const char *state)
{
    static GHashTable *known;
    if (known == NULL)
        known = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree char *key = g_strconcat(state, path, NULL);
    if (!g_hash_table_contains(known, key))
        g_hash_table_insert(known, g_strdup(key), executable_checksum_at(path));
    return g_hash_table_lookup(known, key);
}

bool input_files_are_unchanged(json_t *inputs)
{
    const char *key;
    const json_t *input;
    json_object_foreach (inputs, key, input) {
        g_autofree char *path = g_uri_unescape_string(key, NULL);
        if (path != NULL && node_hides_input(path, input))
            continue;
        g_autofree char *state = path != NULL ? describe_state(path) : NULL;
        if (state == NULL ? json_object_get(input, "touched") == NULL
                          : !has_text(input, "state", state) &&
                                !has_text(input, "xxh128", recall_checksum(path, state)))
            return false;
    }
    return json_is_object(inputs);
}
