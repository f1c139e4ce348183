/* What gdb looks at: a run that is replayed, or one that is direct. Each kind of target has a
 * struct of its own around struct debugger. */
#ifndef TARGET_TARGET_H
#define TARGET_TARGET_H

#include "master/debug/gdb/connection.h"
#include "master/debug/gdb/requests.h"
#include "master/os/processor.h"
#include "master/pipeline/control.h"
#include "master/pipeline/source.h"

struct debugger {
    const struct target *target;
    struct pipeline *pipeline;
    struct connection connection;
    int poller, watched_socket;
    struct vector_layout layout;
    GArray *points; /* struct debug_point, in order */
    bool passes_signal[REQUEST_LIST_LIMIT];
    size_t problems_told;
    GHashTable *files; /* the descriptors that gdb has open */
};

struct move {
    bool is_back;
    int32_t stepped;                     /* the thread, or 0 to continue */
    bool is_alone;                       /* no other is to run meanwhile */
    const struct resume_action *actions; /* all that gdb has said, for a move forwards */
    size_t action_count;
};

struct target {
    size_t size; /* of its struct */
    size_t most_points;
    void (*open)(struct debugger *d);
    void (*close)(struct debugger *d);

    /* Waits until the program can be shown. Returns false if it never can. */
    bool (*begin)(struct debugger *d);
    struct arrival (*move)(struct debugger *d, const struct move *move);

    /* After each round of the event loop; or NULL. */
    void (*serve)(struct debugger *d);

    /* Of struct thread_view. `running` gets the id of the thread whose turn it is. */
    GArray *(*list_threads)(struct debugger *d, int32_t *running);

    /* Each returns NULL if that cannot be shown. The first gives as many bytes as can be read. */
    GBytes *(*read_memory)(struct debugger *d, guest_addr address, uint64_t size);
    GBytes *(*name_executable)(struct debugger *d);
    GBytes *(*read_auxiliary_vector)(struct debugger *d);
    GBytes *(*list_mappings)(struct debugger *d);

    /* These return NULL, or why nothing was written. */
    const char *(*write_memory)(struct debugger *d, guest_addr address, const void *bytes,
                                size_t size);
    const char *(*write_registers)(struct debugger *d, int32_t thread,
                                   const struct state_record *state);

    /* For `monitor`: prints the answer on gdb's console. Returns whether the command has worked. */
    bool (*run_command)(struct debugger *d, const char *command);
};

/* Waits a moment for anything to happen, and deals with it. */
void debugger_wait(struct debugger *d);

/* Prints on gdb's console what has newly made the result not whole. */
void debugger_tell_problems(struct debugger *d);

/* Prints the tool's reply to a command; NULL is for one that the tool does not know. */
void debugger_tell_reply(struct debugger *d, const char *command, const char *reply);

/* That of the first process. */
pid_t debugger_process_id(const struct debugger *d);

/* A file of /proc/PID; or NULL. The second is `maps` as the program knows it. */
GBytes *debugger_read_proc(pid_t pid, const char *name);
GBytes *debugger_list_mappings(const struct debugger *d, pid_t pid);

#endif
