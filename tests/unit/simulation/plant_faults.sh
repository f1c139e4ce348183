#!/usr/bin/env bash
# Plants one fault at a time in a copy of one of the scheduler's files, and checks that the
# simulation finds it, by the rule that it should. Run by `make test-planted-faults`, which passes
# the compiler's command in COMPILE, the libraries in LIBRARIES, and the simulation's objects.
set -euo pipefail

readonly objects=("$@")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
status=0

# Another rule may catch the fault first, and the search then goes on from the next seed.
breaks_rule() {
    local seed=0
    for _ in 1 2 3; do
        ! SEED=$((seed + 1)) timeout 120 "$scratch/test" >"$scratch/output" 2>&1 || return 1
        ! grep -qF "$1" "$scratch/output" || return 0
        seed=$(sed -n 's/.*; SEED=\([0-9]*\).*/\1/p' "$scratch/output" | head -n 1)
    done
    return 1
}

# plant FILE CODE FAULTY_CODE RULE
plant() {
    local source=master/schedule/$1 text object kept=()
    text=$(<"$source")
    if [[ $text != *"$2"* ]]; then
        echo "$source no longer has \`$2\`: plant that fault anew" >&2
        exit 1
    fi
    printf '%s\n' "${text/"$2"/"$3"}" >"$scratch/faulty.c"
    for object in "${objects[@]}"; do
        [[ $object == */"${source%.c}.o" ]] || kept+=("$object")
    done
    # shellcheck disable=SC2086 # these are lists of words
    $COMPILE -w -o "$scratch/test" "$scratch/faulty.c" "${kept[@]}" $LIBRARIES
    if ! breaks_rule "$4"; then
        echo "Not found as '$4': \`$3\` in $source" >&2
        grep ERROR: "$scratch/output" >&2 || true
        status=1
    else
        echo "Found in $1: $(grep -o "$4; SEED=[0-9]*" "$scratch/output")"
    fi
}

plant policies/prototype.c 'other->state < INTERVAL_DONE' 'other->state < INTERVAL_RUNNING' \
    'slices commit out of order'
plant intervals.c ' && interval->index == interval->timeline->merged' '' \
    'a sink that wants order is given intervals out of order'
plant policies/parallel.c 's->is_alone && ' '' 'the run waits for ever'
plant slots.c '|= will_end_by_itself(lane)' '|= lane->work.is_launched' 'the run waits for ever'
plant scheduler.c 'backlog.held_bytes +=' 'backlog.held_bytes =' 'the master runs on past -spmem'
plant slots.c 'direct_count_intervals(s)) < ' 'direct_count_intervals(s)) <= ' 'there are more lanes than -spmp'
plant inheritance.c 'counted >= ' 'counted + 1 >= ' 'a slice is told a wrong position'
plant call_checks.c 'each->index < end' 'each->index + 1 < end' 'the result of a bad run is delivered'
plant policies/forking.c 'parent->merged >= ' 'parent->merged + 1 >= ' \
    "a serial tool misses a slice, or sees another process's"
plant recovery.c 'slots_stop_runs(s, interval);' 'interval->failed_runs++; slots_stop_runs(s, interval);' \
    'a slice is lost, though a second run would have done'
exit "$status"
