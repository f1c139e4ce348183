#include "master/debug/gdb/requests.h"

#include <errno.h>

static bool take(const char **at, char wanted)
{
    bool is_there = **at == wanted;
    *at += is_there;
    return is_there;
}

static bool take_number(const char **at, uint64_t *number)
{
    size_t length = strspn(*at, "0123456789abcdefABCDEF");
    char *end;
    errno = 0;
    *number = g_ascii_strtoull(*at, &end, 16);
    bool is_sound = length > 0 && end == *at + length && errno == 0;
    *at += length;
    return is_sound;
}

static bool take_id(const char **at, int32_t *id)
{
    uint64_t number = 0;
    bool is_sound = take(at, '-') ? take(at, '1') : take_number(at, &number);
    *id = (int32_t)(number & INT32_MAX);
    return is_sound && number <= INT32_MAX;
}

/* THREAD, pPROCESS or pPROCESS.THREAD */
static bool take_thread(const char **at, int32_t *thread)
{
    *thread = 0;
    if (!take(at, 'p'))
        return take_id(at, thread);
    return take_id(at, &(int32_t){0}) && (!take(at, '.') || take_id(at, thread));
}

static bool take_bytes(const char **at, struct request *request)
{
    GString *bytes = g_string_new("");
    for (; g_ascii_isxdigit((*at)[0]) && g_ascii_isxdigit((*at)[1]); *at += 2)
        g_string_append_c(
            bytes, (char)(g_ascii_xdigit_value((*at)[0]) * 16 + g_ascii_xdigit_value((*at)[1])));
    request->text_size = bytes->len;
    request->text = g_string_free(bytes, FALSE);
    return true;
}

static bool take_text(const char **at, struct request *request)
{
    return take_bytes(at, request) && strlen(request->text) == request->text_size;
}

static bool take_actions(const char **at, struct request *request)
{
    while (request->action_count < REQUEST_MAX_ACTIONS && take(at, ';')) {
        struct resume_action action = {.steps = g_ascii_tolower(**at) == 's'};
        uint64_t signal = 0;
        bool is_sound = take(at, 'c') || take(at, 's') ||
                        ((take(at, 'C') || take(at, 'S')) && take_number(at, &signal));
        if (!is_sound || signal > UINT8_MAX || (take(at, ':') && !take_thread(at, &action.thread)))
            return false;
        action.signal = (uint8_t)signal;
        request->actions[request->action_count++] = action;
    }
    return request->action_count > 0;
}

static bool take_list(const char **at, bool is_listed[REQUEST_LIST_LIMIT])
{
    for (uint64_t number; **at != '\0'; take(at, ';')) {
        if (!take_number(at, &number) || number >= REQUEST_LIST_LIMIT)
            return false;
        is_listed[number] = true;
    }
    return true;
}

static bool take_all(const char *at, const char *form, struct request *request)
{
    uint64_t *number = request->numbers;
    for (; *form != '\0' && *form != '*'; form++) {
        bool is_sound = *form == 'n'   ? take_number(&at, number++)
                        : *form == 't' ? take_thread(&at, &request->thread)
                        : *form == 'h' ? take_text(&at, request)
                        : *form == 'b' ? take_bytes(&at, request)
                        : *form == 'a' ? take_actions(&at, request)
                        : *form == 'l' ? take_list(&at, request->is_listed)
                                       : take(&at, *form);
        if (!is_sound)
            return false;
    }
    return *form == '*' || *at == '\0';
}

struct request request_parse(const char *packet)
{
    static const struct {
        enum request_kind kind;
        const char *name, *form;
    } table[] = {
#define DESCRIBE_REQUEST(constant, name, form) {REQUEST_##constant, name, form},
        REQUESTS(DESCRIBE_REQUEST)
#undef DESCRIBE_REQUEST
    };
    struct request request = {.kind = REQUEST_UNKNOWN};
    for (size_t i = 0; i < G_N_ELEMENTS(table) && request.kind == REQUEST_UNKNOWN; i++) {
        if (g_str_has_prefix(packet, table[i].name))
            request.kind = take_all(packet + strlen(table[i].name), table[i].form, &request)
                               ? table[i].kind
                               : REQUEST_MALFORMED;
    }
    return request;
}
