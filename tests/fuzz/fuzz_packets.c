/* Reads any bytes as what gdb sends. Few would have the right checksum, so each line is also taken
 * for a packet's data, and must come through its framing whole. */
#include "master/debug/gdb/packets.h"
#include "master/debug/gdb/requests.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static struct packet_reader reader;

static void parse(const char *packet)
{
    struct request request = request_parse(packet);
    bool has_text = request.kind == REQUEST_MONITOR || request.kind == REQUEST_OPEN_FILE;
    g_assert_true(request.thread >= 0);
    g_assert_true(!has_text || 2 * strlen(request.text) < strlen(packet));
    g_assert_true(request.kind != REQUEST_RESUME || request.action_count > 0);
    g_free(request.text);
}

/* Returns how many whole packets there were. */
static size_t read_stream(const uint8_t *bytes, size_t size)
{
    size_t count = 0;
    reader.state = READING_NOTHING;
    for (size_t i = 0; i < size; i++) {
        if (packet_take_byte(&reader, bytes[i]) != PACKET_WHOLE)
            continue;
        g_assert_true(reader.size <= PACKET_MAX_BYTES && reader.data[reader.size] == '\0');
        parse(reader.data);
        count++;
    }
    return count;
}

/* With `padding`, it is brought near the longest that there may be. */
static void pass_through_framing(const char *line, size_t padding)
{
    g_autofree char *zeros = g_strnfill(padding, '0');
    g_autofree char *data = g_strconcat(line, zeros, NULL);
    g_autoptr(GString) framed = g_string_new("");
    packet_frame(framed, data, strlen(data));
    bool fits = framed->len - strlen("$#00") <= PACKET_MAX_BYTES;
    g_assert_true(read_stream((const uint8_t *)framed->str, framed->len) == fits);
    g_assert_true(!fits || strpbrk(data, "$#*}") != NULL || strcmp(reader.data, data) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    read_stream(bytes, size);
    g_autofree char *text = g_strndup((const char *)bytes, size);
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    for (char **line = lines; *line != NULL; line++)
        pass_through_framing(*line, line == lines && size % 61 == 0 ? PACKET_MAX_BYTES - 20 : 0);
    return 0;
}
