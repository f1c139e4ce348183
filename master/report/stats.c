#include "master/report/stats.h"

#include "master/children.h"
#include "master/host.h"

#include <glib.h>
#include <sys/wait.h>

static const char *const position_names[] = {
    [END_AT_ONCE] = "event",          [END_AT_SYSCALL] = "syscall", [END_AT_FAULT] = "fault",
    [END_AT_SIGNATURE] = "signature", [END_CUT_SHORT] = "unknown",
};

/* Arguments and paths are bytes, and JSON holds only UTF-8. */
static json_t *text(const char *bytes)
{
    char *valid = g_utf8_make_valid(bytes, -1);
    json_t *string = json_string(valid);
    g_free(valid);
    return string;
}

static json_t *word_list(char *const *words)
{
    json_t *list = json_array();
    for (; *words != NULL; words++)
        json_array_append_new(list, text(*words));
    return list;
}

static json_t *line_list(const UT_array *lines)
{
    json_t *list = json_array();
    char *const *line;
    ARRAY_FOREACH (line, lines)
        json_array_append_new(list, text(*line));
    return list;
}

static json_t *describe_processes(const struct ledger *ledger)
{
    json_t *list = json_array();
    const struct process_entry *process;
    ARRAY_FOREACH (process, &ledger->processes) {
        json_t *entry =
            json_pack("{si si so so}", "pid", process->pid, "parent", process->parent, "executable",
                      text(process->executable), "command", word_list(process->command));
        if (process->position.is_late && !process->is_placed)
            json_object_set_new(entry, "has_windows", json_false());
        bool is_killed = WIFSIGNALED(process->status);
        if (process->has_status)
            json_object_set_new(
                entry, is_killed ? "signal" : "status",
                json_integer(is_killed ? WTERMSIG(process->status) : WEXITSTATUS(process->status)));
        json_array_append_new(list, entry);
    }
    return list;
}

static json_t *describe_variables(char *const *variables)
{
    json_t *object = json_object();
    for (; *variables != NULL; variables++) {
        size_t length = strcspn(*variables, "=");
        g_autofree char *name = g_utf8_make_valid(*variables, (gssize)length);
        json_object_set_new(object, name,
                            text(*variables + length + ((*variables)[length] == '=')));
    }
    return object;
}

json_t *stats_verdict(const struct ledger *ledger, const struct run_facts *facts)
{
    const struct options *options = facts->options;
    json_t *run = json_pack("{ss so so so ss so}", "version", SUPERDBI_VERSION, "options",
                            word_list(options->own_words), "command", word_list(options->command),
                            "executable", text(facts->executable), "executable_xxh128",
                            facts->checksum, "cpu", text(facts->cpu));
    if (facts->kept_variables != NULL)
        json_object_set_new(run, "environment", describe_variables(facts->kept_variables));
    if (facts->dropped_variables != NULL)
        json_object_set_new(run, "environment_dropped", word_list(facts->dropped_variables));
    if (options->pid != 0)
        json_object_set_new(run, "attached", json_integer(options->pid));
    if (facts->recording != NULL)
        json_object_set_new(run, "recording", json_string(facts->recording));
    json_t *waits = utarray_len(&ledger->waits) > 0 ? line_list(&ledger->waits) : NULL;
    return json_pack("{ss so so* so so}", "result", ledger_quality(ledger), "problems",
                     line_list(&ledger->problems), "waits_cut_short", waits, "run", run,
                     "processes", describe_processes(ledger));
}

static void set_count(json_t *object, const char *key, uint64_t count)
{
    json_object_set_new(object, key, json_integer((json_int_t)count));
}

static void set_seconds(json_t *object, const char *key, uint64_t ns)
{
    json_object_set_new(object, key, json_real(to_seconds(ns)));
}

/* One that never ran, or never finished, takes no time. */
static json_t *describe_run(const struct ledger *ledger, const struct slice_entry *slice,
                            const struct slice_run *run)
{
    json_t *entry = json_pack("{si}", "lane", run->lane);
    uint64_t start = MAX(run->start_ns, slice->master_start_ns);
    set_seconds(entry, "start", start - ledger->start_ns);
    set_seconds(entry, "end", MAX(run->end_ns, start) - ledger->start_ns);
    set_seconds(entry, "user_s", run->user_ns);
    set_seconds(entry, "system_s", run->system_ns);
    return entry;
}

static json_t *describe_slice(const struct ledger *ledger, const struct slice_entry *slice)
{
    json_t *entry = json_pack(
        "{sI ss ss sb sb sb sb sb}", "slice", (json_int_t)utarray_eltidx(&ledger->slices, slice),
        "reason", ledger_reason_name(slice->reason), "position", position_names[slice->end_kind],
        "verified", slice->verified, "missed", slice->missed, "joined", slice->joined, "sampled",
        slice->sampled, "skipped", slice->omission >= OMITTED_BY_WINDOWS);
    json_object_update_new(entry, describe_run(ledger, slice, &slice->analysis));
    if (slice->counting.lane >= 0)
        json_object_set_new(entry, "counting", describe_run(ledger, slice, &slice->counting));
    set_seconds(entry, "master_start", slice->master_start_ns - ledger->start_ns);
    set_seconds(entry, "master_end", slice->master_end_ns - ledger->start_ns);
    set_seconds(entry, "native_s", slice->native_ns);
    set_seconds(entry, "copying_s", slice->copying_ns);
    set_seconds(entry, "snapshot_s", slice->snapshot_ns);
    set_count(entry, "written_bytes", slice->written_bytes);
    set_count(entry, "runs", slice->runs);
    json_object_set_new(entry, "lost", json_boolean(slice->lost));
    set_count(entry, "process", slice->process);
    set_count(entry, "pid", (uint64_t)slice->pid);
    if (slice->reason == REASON_SYSCALL)
        json_object_set_new(entry, "syscall", json_integer(slice->detail));
    return entry;
}

static void count_in(json_t *object, const char *key)
{
    set_count(object, key, (uint64_t)json_integer_value(json_object_get(object, key)) + 1);
}

static void count_cut(json_t *cuts, const struct slice_entry *slice)
{
    char cause[32];
    const char *signal_name =
        slice->reason == REASON_SIGNAL ? sigabbrev_np((int)slice->detail) : NULL;
    if (signal_name != NULL)
        snprintf(cause, sizeof cause, "SIG%s", signal_name);
    else if (slice->reason == REASON_SYSCALL || slice->reason == REASON_SIGNAL)
        snprintf(cause, sizeof cause, "%s %ld", ledger_reason_name(slice->reason), slice->detail);
    else if (slice->reason == REASON_EXEC || slice->reason == REASON_THREAD ||
             slice->reason == REASON_PAUSE)
        snprintf(cause, sizeof cause, "%s", ledger_reason_name(slice->reason));
    else
        return;
    count_in(cuts, cause);
}

static void add_timeline(json_t *stats, const struct ledger *ledger)
{
    json_t *timeline = json_array(), *by_reason = json_object(), *cuts = json_object();
    uint64_t verified = 0, verified_timer = 0, native_ns = 0;
    const struct slice_entry *slice;
    ARRAY_FOREACH (slice, &ledger->slices) {
        count_in(by_reason, ledger_reason_name(slice->reason));
        count_cut(cuts, slice);
        verified += slice->verified;
        verified_timer += slice->verified && slice->reason == REASON_TIMER;
        native_ns += slice->native_ns;
        json_array_append_new(timeline, describe_slice(ledger, slice));
    }
    set_seconds(stats, "native_s", native_ns);
    set_count(stats, "boundaries_verified", verified);
    set_count(stats, "timer_boundaries_verified", verified_timer);
    json_object_set_new(stats, "boundaries_by_reason", by_reason);
    json_object_set_new(stats, "cuts_by_cause", cuts);
    json_object_set_new(stats, "timeline", timeline);
}

static json_t *describe_counters(const struct slice_counters *counters)
{
    json_t *object = json_object();
#define SET_COUNTER(name) set_count(object, #name, counters->name);
    SLICE_COUNTERS(SET_COUNTER)
#undef SET_COUNTER
    return object;
}

json_t *stats_describe(const struct ledger *ledger, const struct run_facts *facts)
{
    json_t *stats = json_pack("{sb sb sb}", "complete", ledger_is_whole(ledger), "serial",
                              facts->serial, "cpuid_trapped", facts->traps_cpuid);
    json_object_update_new(stats, stats_verdict(ledger, facts));
    json_object_set_new(stats, "notes", line_list(&ledger->notes));
    if (WIFSIGNALED(facts->program_status))
        set_count(stats, "program_signal", (uint64_t)WTERMSIG(facts->program_status));
    else
        set_count(stats, "program_status", (uint64_t)WEXITSTATUS(facts->program_status));
    set_count(stats, "slices", utarray_len(&ledger->slices));
    set_count(stats, "boundaries_missed", ledger_boundaries_missed(ledger));
    set_count(stats, "lanes", facts->lanes);
    set_count(stats, "lanes_booted", ledger->lanes_booted);
    set_count(stats, "memory_limit_bytes", facts->options->memory_bytes);
    set_count(stats, "syscalls", ledger->syscalls);
    set_count(stats, "stops_spared", ledger->stops_spared);
    set_count(stats, "turns", ledger->turns);
    set_count(stats, "trials", ledger->trials);
    set_count(stats, "forks_failed", ledger->forks_failed);
    if (facts->options->subcommand == SUBCOMMAND_RECORD)
        set_count(stats, "recording_bytes", ledger->recording_bytes);
    set_seconds(stats, "wall_s", facts->end_ns - ledger->start_ns);
    set_seconds(stats, "master_cpu_s",
                children_cpu_ns(ROLE_PROGRAM) + clock_ns(CLOCK_PROCESS_CPUTIME_ID));
    set_seconds(stats, "master_waited_s", ledger->master_waited_ns);
    set_seconds(stats, "lanes_cpu_s", children_cpu_ns(ROLE_SLICE) + children_cpu_ns(ROLE_BOOT));
    set_seconds(stats, "snapshots_cpu_s", children_cpu_ns(ROLE_SNAPSHOT));
    set_seconds(stats, "merge_cpu_s", children_cpu_ns(ROLE_MERGE));
    json_object_set_new(stats, "counters", describe_counters(&ledger->counters));
    add_timeline(stats, ledger);
    return stats;
}
