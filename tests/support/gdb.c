#include "tests/support/gdb.h"

#include <glib.h>

struct command start_superdbi(const char *line, void (*prepare)(void), char **target)
{
    g_autofree char *whole = g_strconcat(SUPERDBI, " ", line, NULL);
    g_auto(GStrv) words = g_strsplit(whole, " ", 0);
    struct command command = command_start((const char *const *)words, prepare);
    *target = await_text(command.errors, "target remote .*(?=\\n)");
    return command;
}

struct command start_gdb(const char *first, const char *const *commands)
{
    const char *const start[] = {"sh",  "-c",  "exec gdb -nx -batch \"$@\" 2>&1",
                                 "gdb", "-ex", first};
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(start); i++)
        g_ptr_array_add(words, (char *)start[i]);
    for (; *commands != NULL; commands++) {
        g_ptr_array_add(words, "-ex");
        g_ptr_array_add(words, (char *)*commands);
    }
    g_ptr_array_add(words, NULL);
    return command_start((const char *const *)words->pdata, NULL);
}

struct sitting debug(const char *line, const char *const *commands)
{
    g_autofree char *target = NULL;
    struct command superdbi = start_superdbi(line, NULL, &target);
    char *console = command_finish_alone(start_gdb(target, commands)).output;
    return (struct sitting){console, command_finish(superdbi)};
}

void assert_shows(const char *text, const char *const *patterns)
{
    for (const char *rest = text; *patterns != NULL; patterns++) {
        g_autoptr(GRegex) regex = g_regex_new(*patterns, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
        g_autoptr(GMatchInfo) match = NULL;
        int end = 0;
        if (!g_regex_match(regex, rest, 0, &match) ||
            !g_match_info_fetch_pos(match, 0, NULL, &end)) {
            fputs(text, stderr); /* cmocka would cut it short */
            fail_msg("'%s' is not in its place in the above", *patterns);
        }
        rest += end;
    }
}

int64_t number_behind(const char *text, const char *label, size_t index)
{
    g_auto(GStrv) pieces = g_strsplit(text, label, 0);
    if (g_strv_length(pieces) <= index + 1)
        fail_msg("'%s' is not often enough in:\n%s", label, text);
    return g_ascii_strtoll(pieces[index + 1], NULL, 0);
}
