#!/usr/bin/env bash
# Stands in for sbatch, squeue, scontrol and scancel, under those names, with a file in $FAKE_QUEUE for each
# job or task. Under its own name it takes the commands of real.sh, and `seal`, after which jobs can submit
# none until the next `site`. Jobs run one at a time, newest first as far as their dependencies allow.
# shellcheck disable=SC1090,SC1091
set -euo pipefail
shopt -s nullglob
cd "$FAKE_QUEUE"

MaxArraySize=1001 MaxJobCount=10000 SchedulerParameters='' limit=-1 sealed='' silent=''
[[ ! -e settings ]] || source ./settings

refuse() {
    echo "error: $1" >&2
    exit 1
}

check_room() {
    local queued=(*.job) most=${SchedulerParameters##*max_array_tasks=}
    [[ -z $sealed || -z ${SLURM_JOB_ID:-} ]] || refuse 'Access/permission denied'
    [[ $most =~ ^[0-9]+$ ]] || most=$MaxArraySize
    [[ $2 = N/A ]] || (($1 <= MaxArraySize && $1 <= most)) || refuse 'Invalid job array specification'
    ((${#queued[@]} + $1 <= MaxJobCount)) || refuse 'allocation failure: Resource temporarily unavailable'
    ((limit < 0 || ${#queued[@]} + $1 <= limit)) || refuse QOSMaxSubmitJobPerUserLimit
}

# What `ulimit` would be told to pass this process's soft limits on.
describe_limits() {
    [[ ! $1 =~ ALL|AS ]] || echo "ulimit -Sv $(ulimit -Sv);"
    [[ ! $1 =~ ALL|NOFILE ]] || echo "ulimit -Sn $(ulimit -Sn);"
    [[ ! $1 =~ ALL|STACK ]] || echo "ulimit -Ss $(ulimit -Ss);"
}

submit() {
    local id indices=(N/A) cpus=1 memory='' after='' directory=/ output=/dev/null script=/dev/null
    local priority=1 propagated=ALL is_test='' index limits
    while [[ $# -gt 0 ]]; do
        case $1 in
        -c) cpus=$2 && shift ;;
        --cpus-per-task=*) cpus=${1#*=} ;;
        --mem) memory=SLURM_MEM_PER_NODE=$((${2%G} * 1024)) && shift ;;
        --mem=*G) memory=SLURM_MEM_PER_NODE=$((${1//[^0-9]/} * 1024)) ;;
        --mem-per-cpu=*) memory=SLURM_MEM_PER_CPU=${1#*=} ;;
        --array=0-*) index=${1#*=0-} && mapfile -t indices < <(seq 0 "${index%\%*}") ;;
        --dependency=*) after=${1#*=} after=${after#afterany:} ;;
        --chdir=*) directory=${1#*=} ;;
        --output=*) output=${1#*=} ;;
        --propagate=*) propagated=${1#*=} ;;
        --hold) priority=0 ;;
        --test-only) is_test=1 ;;
        --parsable | --job-name=* | --comment=* | --open-mode=append | --wrap=true | --begin=* | --mail-type=*) ;;
        /*) script=$1 ;;
        *) refuse "unrecognized option '$1'" ;;
        esac
        shift
    done
    check_room ${#indices[@]} "${indices[0]}"
    [[ -z $is_test ]] || return 0
    echo >>ids
    id=$((100 + $(wc -l <ids))) limits=$(describe_limits "$propagated")
    export -p >"$id.env"
    for index in "${indices[@]}"; do
        declare -p id index cpus memory after directory output script priority limits >"$id-${index/\//}.job"
    done
    echo "$id;fake"
}

list() {
    for job in *.job; do
        source "./$job"
        echo "$id $index $priority $directory"
    done
}

run_if_free() {
    source "./$1"
    for other in ${after//:/ }; do
        local awaited=("$other"-*.job)
        [[ ${#awaited[@]} = 0 ]] || return 0
    done
    (
        source "./$id.env"
        eval "$limits"
        [[ $index = N/A ]] || export SLURM_ARRAY_TASK_ID=$index
        exec env -C "$directory" SLURM_JOB_ID="$id" SLURM_CPUS_ON_NODE="$cpus" ${memory:+"$memory"} sh "$script"
    ) >>"${output/\%a/$index}" 2>&1 || true
    rm "$1"
}

drain() {
    while jobs=(*.job) && [[ ${#jobs[@]} -gt 0 ]]; do
        for ((i = ${#jobs[@]} - 1; i >= 0; i--)); do
            run_if_free "${jobs[i]}"
        done
    done
}

[[ -z $silent || $0 = *.sh ]] || refuse 'Unable to contact slurm controller (connect failure)'
case ${0##*/}/${1:-} in
sbatch/*) submit "$@" ;;
squeue/*) list ;;
scancel/*) rm "$1"-*.job ;;
scontrol/show)
    printf '%-23s = %s\n' MaxArraySize "$MaxArraySize" MaxJobCount "$MaxJobCount" \
        PropagateResourceLimits ALL SchedulerParameters "$SchedulerParameters"
    ;;
*/drain) drain ;;
*/cancel) rm -f ./*.job ;;
*/site) printf '%s\n' "${@:2}" >settings ;;
*/limit) echo "limit=$3" >>settings ;;
*/seal) echo sealed=1 >>settings ;;
*/silence) echo silent=1 >>settings ;;
*/answer) echo silent= >>settings ;;
*) exit 2 ;;
esac
