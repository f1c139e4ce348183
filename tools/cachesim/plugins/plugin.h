/* What the bundled plug-ins share. */
#ifndef PLUGINS_PLUGIN_H
#define PLUGINS_PLUGIN_H

#include "../../common/allocate.h"

#include <stdlib.h>
#include <superdbi_cache.h>

static inline void refuse_argument(const char *name, const char *argument)
{
    if (*argument != '\0')
        sdbi_refuse("%s takes no argument, so leave out ':%s'", name, argument);
}

/* `otherwise` stands for no argument. */
static inline unsigned read_number(const char *name, const char *argument, unsigned otherwise,
                                   unsigned most)
{
    char *end;
    unsigned long number = *argument != '\0' ? strtoul(argument, &end, 10) : otherwise;
    if (*argument != '\0' && (*end != '\0' || number < 1 || number > most))
        sdbi_refuse("%s takes a number from 1 to %u after its colon, not '%s'", name, most,
                    argument);
    return (unsigned)number;
}

#endif
