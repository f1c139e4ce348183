#include "master/cli/report/stats_json.h"

#include "master/os/children.h"
#include "master/os/host.h"

#include <glib.h>
#include <sys/wait.h>

static const char *const position_names[] = {
    [END_AT_ONCE] = "event",          [END_AT_SYSCALL] = "syscall", [END_AT_FAULT] = "fault",
    [END_AT_SIGNATURE] = "signature", [END_CUT_SHORT] = "unknown",
};

/* Arguments and paths are bytes, and JSON holds only UTF-8. */
static json_t *text(const char *bytes)
{
    g_autofree char *valid = g_utf8_make_valid(bytes, -1);
    return json_string(valid);
}

static json_t *word_list(char *const *words)
{
    json_t *list = json_array();
    for (; *words != NULL; words++)
        json_array_append_new(list, text(*words));
    return list;
}

static json_t *line_list(const GPtrArray *lines)
{
    json_t *list = json_array();
    for (size_t i = 0; i < lines->len; i++)
        json_array_append_new(list, text(lines->pdata[i]));
    return list;
}

static json_t *describe_processes(const struct run_stats *stats)
{
    json_t *list = json_array();
    GARRAY_FOREACH (const struct process_entry, process, stats->processes) {
        json_t *entry =
            json_pack("{si si so so}", "pid", process->pid, "parent", process->parent, "executable",
                      text(process->executable), "command", word_list(process->command));
        if (process->has_rank)
            json_object_set_new(entry, "rank", json_integer(process->rank));
        if (process->position.shows_no_more && !process->is_placed)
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

/* NULL if there are none. */
static json_t *describe_direct_stretches(const struct run_stats *stats)
{
    g_autoptr(GArray) stretches = stats_list_direct_stretches(stats);
    json_t *list = stretches->len > 0 ? json_array() : NULL;
    GARRAY_FOREACH (const struct direct_stretch, stretch, stretches)
        json_array_append_new(
            list, json_pack("{sI sI sI so}", "process", (json_int_t)stretch->process, "first_slice",
                            (json_int_t)stretch->first_slice, "last_slice",
                            (json_int_t)stretch->last_slice, "cause", text(stretch->cause)));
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

json_t *stats_json_provenance(const struct run_stats *stats, const struct run_facts *facts)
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
    json_t *waits = stats->waits->len > 0 ? line_list(stats->waits) : NULL;
    json_t *spun = stats->spun > 0 ? json_integer((json_int_t)stats->spun) : NULL;
    return json_pack("{ss so so* so* so* so so}", "result", stats_quality(stats), "problems",
                     line_list(stats->problems), "waits_cut_short", waits, "instructions_in_waits",
                     spun, "direct_stretches", describe_direct_stretches(stats), "run", run,
                     "processes", describe_processes(stats));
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
static json_t *describe_run(const struct run_stats *stats, const struct slice_entry *slice,
                            const struct slice_run *run)
{
    json_t *entry = json_pack("{si}", "lane", run->lane);
    uint64_t start = MAX(run->start_ns, slice->master_start_ns);
    set_seconds(entry, "start", start - stats->start_ns);
    set_seconds(entry, "end", MAX(run->end_ns, start) - stats->start_ns);
    set_seconds(entry, "user_s", run->user_ns);
    set_seconds(entry, "system_s", run->system_ns);
    return entry;
}

static json_t *describe_slice(const struct run_stats *stats, const struct slice_entry *slice)
{
    json_t *entry =
        json_pack("{sI ss ss sb sb sb sb sb}", "slice",
                  (json_int_t)(slice - (const struct slice_entry *)stats->slices->data), "reason",
                  stats_reason_name(slice->reason), "position", position_names[slice->end_kind],
                  "verified", slice->verified, "missed", slice->missed, "joined", slice->joined,
                  "sampled", slice->sampled, "skipped", slice->omission >= OMITTED_BY_WINDOWS);
    json_object_update_new(entry, describe_run(stats, slice, &slice->analysis));
    if (slice->counting.lane >= 0)
        json_object_set_new(entry, "counting", describe_run(stats, slice, &slice->counting));
    set_seconds(entry, "master_start", slice->master_start_ns - stats->start_ns);
    set_seconds(entry, "master_end", slice->master_end_ns - stats->start_ns);
    set_seconds(entry, "native_s", slice->native_ns);
    set_seconds(entry, "copying_s", slice->copying_ns);
    set_seconds(entry, "snapshot_s", slice->snapshot_ns);
    set_count(entry, "written_bytes", slice->written_bytes);
    set_count(entry, "runs", slice->runs);
    json_object_set_new(entry, "lost", json_boolean(slice->lost));
    set_count(entry, "process", slice->process);
    set_count(entry, "pid", (uint64_t)slice->pid);
    if (slice->direct_cause != NULL)
        json_object_set_new(entry, "direct", text(slice->direct_cause));
    if (slice->reason == REASON_SYSCALL)
        json_object_set_new(entry, "syscall", json_integer(slice->detail));
    return entry;
}

static void count_in(json_t *object, const char *key)
{
    set_count(object, key, (uint64_t)member_integer(object, key) + 1);
}

static void count_cut(json_t *cuts, const struct slice_entry *slice)
{
    char cause[32];
    const char *signal_name =
        slice->reason == REASON_SIGNAL ? sigabbrev_np((int)slice->detail) : NULL;
    if (signal_name != NULL)
        snprintf(cause, sizeof cause, "SIG%s", signal_name);
    else if (slice->reason == REASON_SYSCALL || slice->reason == REASON_SIGNAL)
        snprintf(cause, sizeof cause, "%s %ld", stats_reason_name(slice->reason), slice->detail);
    else if (slice->reason == REASON_EXEC || slice->reason == REASON_THREAD ||
             slice->reason == REASON_PAUSE)
        snprintf(cause, sizeof cause, "%s", stats_reason_name(slice->reason));
    else
        return;
    count_in(cuts, cause);
}

static void add_timeline(json_t *json, const struct run_stats *stats)
{
    json_t *timeline = json_array(), *by_reason = json_object(), *cuts = json_object();
    uint64_t verified = 0, verified_timer = 0, native_ns = 0;
    GARRAY_FOREACH (const struct slice_entry, slice, stats->slices) {
        count_in(by_reason, stats_reason_name(slice->reason));
        count_cut(cuts, slice);
        verified += slice->verified;
        verified_timer += slice->verified && slice->reason == REASON_TIMER;
        native_ns += slice->native_ns;
        json_array_append_new(timeline, describe_slice(stats, slice));
    }
    set_seconds(json, "native_s", native_ns);
    set_count(json, "boundaries_verified", verified);
    set_count(json, "timer_boundaries_verified", verified_timer);
    json_object_set_new(json, "boundaries_by_reason", by_reason);
    json_object_set_new(json, "cuts_by_cause", cuts);
    json_object_set_new(json, "timeline", timeline);
}

static json_t *describe_counters(const struct slice_counters *counters)
{
    json_t *object = json_object();
#define SET_COUNTER(name) set_count(object, #name, counters->name);
    SLICE_COUNTERS(SET_COUNTER)
#undef SET_COUNTER
    return object;
}

json_t *stats_json_describe(const struct run_stats *stats, const struct run_facts *facts)
{
    json_t *json = json_pack("{sb sb sb}", "complete", stats_is_whole(stats), "serial",
                             facts->serial, "cpuid_trapped", !stats->has_untrapped_cpuid);
    json_object_update_new(json, stats_json_provenance(stats, facts));
    json_object_set_new(json, "notes", line_list(stats->notes));
    if (WIFSIGNALED(facts->program_status))
        set_count(json, "program_signal", (uint64_t)WTERMSIG(facts->program_status));
    else
        set_count(json, "program_status", (uint64_t)WEXITSTATUS(facts->program_status));
    set_count(json, "slices", stats->slices->len);
    set_count(json, "boundaries_missed", stats_boundaries_missed(stats));
    set_count(json, "lanes", facts->lanes);
    set_count(json, "lanes_booted", stats->lanes_booted);
    set_count(json, "lanes_cloned", stats->lanes_cloned);
    set_count(json, "memory_limit_bytes", facts->options->memory_bytes);
    set_count(json, "syscalls", stats->syscalls);
    set_count(json, "stops_spared", stats->stops_spared);
    set_count(json, "events_logged", stats->events_logged);
    set_count(json, "sites_patched", stats->sites_patched);
    set_count(json, "cuts_spared", stats->cuts_spared);
    set_count(json, "turns", stats->turns);
    set_count(json, "spins", stats->spins);
    set_count(json, "shared_pages_compared", stats->shared_pages_compared);
    set_count(json, "shared_bytes_journalled", stats->shared_bytes_journalled);
    set_count(json, "sweeps", stats->sweeps);
    set_count(json, "trials", stats->trials);
    set_count(json, "forks_failed", stats->forks_failed);
    if (facts->options->subcommand == SUBCOMMAND_RECORD)
        set_count(json, "recording_bytes", stats->recording_bytes);
    set_seconds(json, "wall_s", facts->end_ns - stats->start_ns);
    set_seconds(json, "master_cpu_s",
                children_cpu_ns(ROLE_PROGRAM) + clock_ns(CLOCK_PROCESS_CPUTIME_ID));
    set_seconds(json, "master_waited_s", stats->master_waited_ns);
    set_seconds(json, "lanes_cpu_s", children_cpu_ns(ROLE_SLICE) + children_cpu_ns(ROLE_BOOT));
    set_seconds(json, "snapshots_cpu_s", children_cpu_ns(ROLE_SNAPSHOT));
    set_seconds(json, "merge_cpu_s", children_cpu_ns(ROLE_MERGE));
    json_object_set_new(json, "counters", describe_counters(&stats->counters));
    add_timeline(json, stats);
    return json;
}
