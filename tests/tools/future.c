/* Built for a later API, whose functions this superdbi lacks. */
#include <superdbi.h>

void sdbi_not_yet_written(sdbi_block *block);

static void instrument(sdbi_block *block)
{
    sdbi_not_yet_written(block);
}

const struct sdbi_tool sdbi_tool_definition = {
    .api_version = SDBI_API_VERSION + 1000, .name = "future", .instrument = instrument};
