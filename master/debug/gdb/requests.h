/* What gdb's packets ask for. The parser trusts no byte. */
#ifndef GDB_REQUESTS_H
#define GDB_REQUESTS_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Each with the packet's name and the form of what follows. In a form, `n` is a number in hex, `t`
 * a thread, `h` text in hex, `b` bytes in hex, `a` the actions of vCont, `l` a list of numbers, and
 * `*` any rest. */
#define REQUESTS(X)                                          \
    X(FEATURES, "qSupported", "*")                           \
    X(NO_ACKNOWLEDGING, "QStartNoAckMode", "")               \
    X(PASS_SIGNALS, "QPassSignals:", "l")                    \
    X(DESCRIPTION, "qXfer:features:read:target.xml:", "n,n") \
    X(AUXILIARY_VECTOR, "qXfer:auxv:read::", "n,n")          \
    X(EXECUTABLE, "qXfer:exec-file:read:", "n:n,n")          \
    X(THREADS, "qXfer:threads:read::", "n,n")                \
    X(IS_ATTACHED, "qAttached", "*")                         \
    X(MONITOR, "qRcmd,", "h")                                \
    X(STOP_REASON, "?", "")                                  \
    X(CHOOSE_TO_READ, "Hg", "t")                             \
    X(CHOOSE_TO_RUN, "Hc", "t")                              \
    X(IS_ALIVE, "T", "t")                                    \
    X(READ_REGISTERS, "g", "")                               \
    X(READ_MEMORY, "m", "n,n")                               \
    X(WRITE_REGISTERS, "G", "b")                             \
    X(WRITE_REGISTER, "P", "n=b")                            \
    X(WRITE_MEMORY, "M", "n,n:b")                            \
    X(INSERT_POINT, "Z", "n,n,n")                            \
    X(REMOVE_POINT, "z", "n,n,n")                            \
    X(LIST_ACTIONS, "vCont?", "")                            \
    X(RESUME, "vCont", "a")                                  \
    X(CONTINUE_BACK, "bc", "")                               \
    X(STEP_BACK, "bs", "")                                   \
    X(CHOOSE_FILES, "vFile:setfs:", "n")                     \
    X(OPEN_FILE, "vFile:open:", "h,n,n")                     \
    X(READ_FILE, "vFile:pread:", "n,n,n")                    \
    X(DESCRIBE_FILE, "vFile:fstat:", "n")                    \
    X(CLOSE_FILE, "vFile:close:", "n")                       \
    X(KILL, "vKill;", "n")                                   \
    X(DETACH, "D", "*")

enum request_kind {
    REQUEST_UNKNOWN,
    REQUEST_MALFORMED,
#define DECLARE_REQUEST(constant, name, form) REQUEST_##constant,
    REQUESTS(DECLARE_REQUEST)
#undef DECLARE_REQUEST
};

enum {
    REQUEST_MAX_NUMBERS = 3,
    REQUEST_LIST_LIMIT = 256,
    REQUEST_MAX_ACTIONS = 256,
};

/* One of vCont's. */
struct resume_action {
    int32_t thread; /* 0 for all */
    bool steps;
    uint8_t signal; /* by gdb's number; or 0 */
};

struct request {
    enum request_kind kind;
    uint64_t numbers[REQUEST_MAX_NUMBERS]; /* in their order */
    int32_t thread;                        /* 0 for any, or all */
    struct resume_action actions[REQUEST_MAX_ACTIONS];
    size_t action_count;
    bool is_listed[REQUEST_LIST_LIMIT];
    char *text; /* or the bytes, or NULL; the caller frees it */
    size_t text_size;
};

struct request request_parse(const char *packet);

#endif
