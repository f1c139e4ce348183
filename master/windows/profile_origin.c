#include "master/windows/profile_origin.h"

#include <inttypes.h>

#define PROCESS_LINE "# process "
#define VARIABLE_LINE "# env "
#define UNKNOWN_LINE "# env unknown"

void profile_origin_begin(struct profile_origin *origin)
{
    if (origin->variables == NULL)
        origin->variables = g_new0(char *, 1);
}

void profile_origin_take_comment(struct profile_origin *origin, const struct text_file *file,
                                 const char *comment)
{
    text_file_take_setting(comment, PROCESS_LINE, &origin->process);
    if (strcmp(comment, UNKNOWN_LINE) == 0)
        g_clear_pointer(&origin->variables, g_strfreev);
    if (origin->variables == NULL || !g_str_has_prefix(comment, VARIABLE_LINE) ||
        strchr(comment, '=') == NULL)
        return;
    g_autofree char *name = g_uri_unescape_string(comment + strlen(VARIABLE_LINE), NULL);
    char *sign = name != NULL ? strchr(name, '=') : NULL;
    if (sign == NULL || sign == name)
        text_file_refuse(file, "a variable is NAME=VALUE, with odd characters escaped as in a URL");
    *sign = '\0';
    origin->variables = g_environ_setenv(origin->variables, name, sign + 1, TRUE);
}

/* The escapes leave nothing that a spreadsheet would split or quote. */
void profile_origin_write(const struct profile_origin *origin, FILE *stream)
{
    fprintf(stream, PROCESS_LINE "%" PRIu64 "\n", origin->process);
    if (origin->variables == NULL)
        fputs(UNKNOWN_LINE "\n", stream);
    for (char **variable = origin->variables; variable != NULL && *variable != NULL; variable++) {
        g_autofree char *escaped = g_uri_escape_string(*variable, "=/:+", FALSE);
        fprintf(stream, VARIABLE_LINE "%s\n", escaped);
    }
}
