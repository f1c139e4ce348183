/* Whether a Pin tool uses probes, as its symbols tell before it is loaded. */
#ifndef OPTIONS_TOOL_PROBES_H
#define OPTIONS_TOOL_PROBES_H

#include "master/base/options.h"

/* Sets `probes` for such a tool, and refuses what cannot go with them. */
void tool_probes_choose_mode(struct options *options);

#endif
