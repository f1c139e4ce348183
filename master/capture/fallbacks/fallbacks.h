/* Finds out that slices cannot follow a process, where a call's row alone does not tell: the
 * kernel, a device or another process writes its memory unseen, its state recurs, or memory is
 * short. A cause finishes a sentence that starts "the program". */
#ifndef FALLBACKS_FALLBACKS_H
#define FALLBACKS_FALLBACKS_H

#include "master/capture/process/process.h"

#define OUTSIDER_CAUSE "shares memory with a process that is not followed"

/* The steps of a call, in a process that the tool is shown. The first may correct the rule, and the
 * second the plan. */
void fallbacks_enter_call(struct thread *t);
void fallbacks_plan_call(struct thread *t);

/* At the exit in an analysed process, before the call is journalled. Sets `writes_unseen` if the
 * interval must end before the call after all. */
void fallbacks_settle_call(struct thread *t);

/* Journals what the call has written beyond its row's outputs. */
void fallbacks_record_call(const struct thread *t);

/* Once the views are up to date. Returns a cause that may lapse, or NULL. */
const char *fallbacks_finish_call(struct thread *t);

/* takeover.c, for a process that is attached to. The first gives a cause that lasts as long as its
 * image, or NULL. The second is as fallbacks_finish_call, for the views that it has. */
const char *fallbacks_find_lasting_cause(pid_t pid, bool *withholds_pages);
const char *fallbacks_take_over(struct process *p);

/* Before `p` is released: those who share its memory go direct. */
void fallbacks_note_release(struct process *p);

/* At a timer stop of a process that runs alone. If it polls a shared file, which no process that is
 * followed maps, it must be waiting for an outsider. */
void fallbacks_look_for_polling(const struct thread *t);

/* memory.c: these may have the process go direct. The first is for each review of an open interval,
 * and returns whether that is to end, so that the process waits for the slices. The second comes
 * before an interval is opened, and the third after a snapshot has found no memory. */
bool fallbacks_review_memory(struct process *p, struct usage usage);
void fallbacks_expect_snapshot(struct process *p);
void fallbacks_do_without_snapshot(struct process *p);

/* How much shared memory a snapshot may copy. */
uint64_t fallbacks_limit_copies(const struct process *p);

void fallbacks_poll(struct process *p);

/* Whether any such cause still keeps a direct process from slices. */
bool fallbacks_hold(const struct process *p);

/* Before a fork: takes the shared memory that was thought to be for others to be for the child. */
void fallbacks_expect_child(struct process *p);

/* When the process has a new image, or ends. */
void fallbacks_forget(struct process *p);

/* The rest is for the files of this folder. */

/* rings.c: io_uring */
void rings_enter_call(struct thread *t);
bool rings_have_settled(const struct thread *t);
void rings_record_completions(const struct thread *t);
void rings_finish_setup(struct thread *t);
void rings_drop_mirrors(const struct thread *t); /* after a call that changes mappings */
/* After an mmap. Returns whether the view is of a ring that only the process's calls write. */
bool rings_take_view(const struct thread *t, const struct view *view);

/* process_limit.c: at the entry of setrlimit or prlimit64. */
void process_limit_enter_call(struct thread *t);

/* memory.c */
void memory_enter_call(struct thread *t);
void memory_poll(struct process *p);

/* mappings.c */
void mappings_finish_mmap(struct thread *t);
const char *mappings_find_cause(const struct process *p);

/* sharing.c */

/* For a file that the process maps shared: sets its `outsiders`. */
void sharing_examine(struct process *p, struct mapped_file *file);
/* Whether a child that is not followed would inherit memory that it could write. */
bool sharing_has_inheritance(const struct process *p);
bool sharing_finds_heir(const struct process *p);
/* Drops the guesses that have turned out wrong. */
void sharing_review(struct process *p);

/* lookout.c: hears when a file is opened or written. */
void lookout_add(struct tree *tree, struct mapped_file *file);
void lookout_take_news(struct tree *tree);
/* Whether there is time to spare for census_finds_writer; if so, calls it for the file. */
bool lookout_finds_writer(struct tree *tree, const struct mapped_file *file);

/* census.c */

struct shared_object {
    struct file_identity identity;
    const char *name; /* as /proc shows it */
};

/* Whether a process that is not followed has any of them mapped or open for writing. */
bool census_finds_writer(const struct tree *tree, const struct shared_object *objects,
                         size_t count);

/* loops.c */
void loops_poll(struct process *p);
void loops_enter_call(const struct thread *t);

#endif
