#include "tools/sdk/buffer.h"

#include "tools/sdk/tool.h"

struct sdbi_buffer buffers[BUFFERS_MAX];

sdbi_buffer *sdbi_buffer_create(size_t record_size, sdbi_take *take)
{
    static size_t count;
    tool_require_setup("sdbi_buffer_create");
    if (count == BUFFERS_MAX || record_size == 0 || record_size > RECORD_MAX_BYTES || take == NULL)
        tool_misuse("a tool may have %d buffers, each with a function and records of 1 to %d bytes",
                    BUFFERS_MAX, RECORD_MAX_BYTES);
    buffers[count] = (struct sdbi_buffer){record_size, take};
    return &buffers[count++];
}
