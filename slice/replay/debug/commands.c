/* Gives the tool one of gdb's `monitor` commands. */
#include "slice/replay/base/variants.h"
#include "slice/replay/debug/debug_replay.h"

#include <stdlib.h>

char *commands_give(const struct sdbi_tool *tool, const char *command)
{
    char *text = NULL;
    size_t size = 0;
    FILE *reply = open_memstream(&text, &size);
    if (!jit_is_in_action(variants_jit()))
        sdbi_deliver_counts();
    const bool is_known = tool->debug_command != NULL && tool->debug_command(command, reply);
    fclose(reply);
    fflush(NULL);
    if (is_known)
        return text;
    free(text);
    return NULL;
}
