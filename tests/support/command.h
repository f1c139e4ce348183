/* Runs commands for the tests, each in a process group of its own and under a time limit. The
 * tests run in an empty directory. SOURCE_DIRECTORY and BUILD_DIRECTORY are absolute. */
#ifndef TESTS_COMMAND_H
#define TESTS_COMMAND_H

#include "tests/support/selection.h"
#include "tests/support/waiting.h"

#include <jansson.h>
#include <stdbool.h>
#include <sys/types.h>

#define SUPERDBI (BUILD_DIRECTORY "/bin/superdbi")
#define PROGRAM(name) (BUILD_DIRECTORY "/tests/programs/" name)
#define TOOL(name) (BUILD_DIRECTORY "/tests/tools/" name ".so")

/* A list of words that ends with NULL. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* All of it lasts until the test program ends. */
struct outcome {
    int status; /* as from waitpid */
    char *output, *errors;
    size_t output_size;
    json_t *stats, *report; /* from run_tool; NULL if not written */
};

struct command {
    pid_t pid;
    int output, errors;
};

/* `prepare`, unless NULL, runs in the child. */
struct command command_start(const char *const *words, void (*prepare)(void));

/* Runs it with a terminal as its stderr. Returns the start of what it shows there. */
const char *run_on_terminal(const char *const *words);

/* Fails the test if the command runs out of time, or leaves a process behind. */
struct outcome command_finish(struct command command);

/* The same while other commands still run, so it does not look for what is left. It reads and
 * removes stats.json and report.json. */
struct outcome command_finish_alone(struct command command);

struct outcome run(const char *const *words);

/* Its words are split at spaces. */
struct outcome run_superdbi(const char *line);

/* Runs a shell script with `argument` for $0, and returns its output. It must succeed. */
char *run_script(const char *script, const char *argument);

/* superdbi OPTIONS -stats FILE -t TOOL -json FILE -- PROGRAM. Options are split at spaces, and so
 * are the tool's, which follow its name. */
struct outcome run_tool(const char *options, const char *tool, const char *const *program);
struct outcome run_tool_prepared(const char *options, const char *tool, const char *const *program,
                                 void (*prepare)(void));
struct outcome run_icount(const char *options, const char *const *program);

/* The first makes the folder "recording" anew, and gives `stats`. The second is as run_tool. */
struct outcome run_record(const char *options, const char *const *program);
struct outcome run_replay(const char *options, const char *tool);

/* Whether calls are logged with no stop here, under these options. */
bool host_has_stub(const char *options);

/* These fail the test if there is no such thing. */
int64_t number_in(const json_t *object, const char *key);
const char *text_in(const json_t *object, const char *key);
const json_t *function_in(const json_t *report, const char *name); /* of its `functions` */

/* The slices that ended at a verified signature. */
size_t signatures_verified(const struct outcome *outcome);

void assert_exit_status(const struct outcome *outcome, int status);
void assert_same_behaviour(const struct outcome *outcome, const struct outcome *native);

/* Both want an exact result with no second runs. The first allows slices past the last window. */
void assert_clean(const struct outcome *outcome);
void assert_exact(const struct outcome *outcome);

/* Takes out of a report all that tells how it came about. */
void forget_how_it_ran(json_t *report);

/* Both are exact, and agree in all but how they came about. */
void assert_same_report(const struct outcome *a, const struct outcome *b);
void assert_not_whole(const struct outcome *outcome, const char *cause);
void assert_says(const struct outcome *outcome, const char *text);

/* The line of a source file that ends in this comment. */
int find_comment(const char *folder, const char *file, const char *comment);

void write_file(const char *path, const void *bytes, size_t size, mode_t mode);

/* For cmocka's groups: moves to a new empty directory, and removes it. */
int enter_scratch_directory(void **state);
int leave_scratch_directory(void **state);

#endif
