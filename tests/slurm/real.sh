#!/usr/bin/env bash
# A cluster of one node: Slurm, its database and munge on loopback, with all their files in a temporary
# folder. The partition `main` is down, so jobs wait until it is opened. Jobs of `urgent` preempt them.
#
#   real.sh with COMMAND...    start it, run COMMAND with $CLUSTER naming this script, and stop it
#   real.sh open               let jobs start
#   real.sh drain              run all jobs, and close again
#   real.sh cancel             drop them all, and close again
#   real.sh site SETTING...    restart with these lines of slurm.conf, no jobs and no submit limits
#   real.sh limit HOLDER N     let `user`, `account` or `qos` have so many jobs
#   real.sh silence, answer    stop the controller; start it again
set -euo pipefail
PATH=$PATH:/usr/sbin
user=$(id -un)
home=${CLUSTER_HOME:-}

await() {
    for _ in $(seq 1000); do
        "$@" && return
        sleep 0.2
    done
    echo "real.sh: gave up waiting for: $*" >&2
    tail -n 20 "$home"/*.log >&2
    return 1
}

quietly() {
    "$@" >>"$home/commands.log" 2>&1
}

is_empty() {
    local jobs
    jobs=$(squeue --noheader) && [[ -z $jobs ]]
}

is_up() {
    [[ $(sinfo --noheader --format=%T 2>/dev/null) =~ ^(idle|mixed|allocated)$ ]]
}

close() {
    await is_empty
    scontrol update PartitionName=main State=DOWN
}

cancel() {
    scancel --user="$user"
    close
}

configure_controller() {
    cat <<CONF
ClusterName=superdbi
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$user
SlurmdUser=$user
AuthInfo=socket=$home/munge.socket,cred_expire=5
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePort=$((port + 2))
AccountingStoragePass=$home/munge.socket
AccountingStorageEnforce=associations,limits,qos
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=1024
ReturnToService=2
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 RealMemory=4096
PartitionName=main Nodes=ALL Default=YES State=DOWN
PartitionName=urgent Nodes=ALL PriorityTier=2
Include $home/site.conf
CONF
}

configure_database() {
    cat <<CONF
AuthInfo=socket=$home/munge.socket
DbdHost=$host
DbdAddr=127.0.0.1
DbdPort=$((port + 2))
CommunicationParameters=NoInAddrAny
SlurmUser=$user
PidFile=$home/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort=$((port + 3))
StorageUser=$user
CONF
}

start_daemon() {
    "$@" >"$home/$1.log" 2>&1 &
    daemons=($! "${daemons[@]}")
}

# Starts the controller again whenever it has ended, unless it is to be silent.
keep_controller() {
    trap 'kill $!; wait; exit' TERM
    while true; do
        if [[ -e $home/silent ]]; then sleep 0.1; else exec slurmctld -D; fi &
        wait $! || true
    done
}

silence() {
    local controller
    controller=$(<"$home/slurmctld.pid")
    touch "$home/silent"
    kill "$controller"
    await test ! -e "/proc/$controller"
}

answer() {
    rm "$home/silent"
    await is_up
}

limit() {
    case $1 in
    user) quietly sacctmgr -i modify user "$user" set MaxSubmitJobs="$2" ;;
    account) quietly sacctmgr -i modify account name=lab set GrpSubmitJobs="$2" ;;
    qos) quietly sacctmgr -i modify qos normal set MaxSubmitJobsPerUser="$2" ;;
    esac
}

stop() {
    [[ -z ${has_started:-} || -e $home/silent ]] || cancel || true
    for pid in "${daemons[@]}"; do
        kill "$pid" || true
        wait "$pid" || true
    done
    rm -rf "$home"
}

start_database() {
    (umask 077 && configure_database >"$home/slurmdbd.conf")
    quietly mariadb-install-db --no-defaults --datadir="$home/database" --innodb-flush-method=nosync
    start_daemon mariadbd --no-defaults --user="$user" --datadir="$home/database" --skip-grant-tables \
        --bind-address=127.0.0.1 --port=$((port + 3)) --socket="$home/database.socket" \
        --innodb-flush-method=nosync
    await test -S "$home/database.socket"
    start_daemon slurmdbd -D
    await quietly sacctmgr -i add cluster superdbi
    quietly sacctmgr -i add account lab
    quietly sacctmgr -i add user "$user" account=lab
    quietly sacctmgr -i modify user "$user" set DefaultAccount=lab || true # root had another
}

start() {
    home=$(mktemp -d) host=$(hostname -s) port=$((20000 + RANDOM % 10000))
    daemons=()
    trap stop EXIT
    export CLUSTER_HOME=$home SLURM_CONF=$home/slurm.conf
    chmod 755 "$home"
    mkdir "$home/state" "$home/spool" "$home/database"
    echo >"$home/site.conf"
    configure_controller >"$SLURM_CONF"
    mungekey --create --keyfile="$home/munge.key"
    start_daemon munged --foreground --force --socket="$home/munge.socket" \
        --key-file="$home/munge.key" --pid-file="$home/munge.pid" --seed-file="$home/munge.seed"
    await test -S "$home/munge.socket"
    start_database
    start_daemon keep_controller
    start_daemon slurmd -D
    await is_up
    has_started=1
}

[[ ${1:-} = with || -n $home ]] || exit 2
case $1 in
with)
    # Slurm listens at the address of the host's name.
    if [[ $(getent ahostsv4 "$(hostname)") != 127.* ]]; then
        exec unshare --map-root-user --uts sh -c 'hostname localhost && exec "$@"' sh "$0" "$@"
    fi
    start
    CLUSTER=$(realpath "$0") "${@:2}"
    ;;
open) scontrol update PartitionName=main State=UP ;;
drain)
    scontrol update PartitionName=main State=UP
    close
    ;;
site)
    for holder in user account qos; do
        limit $holder -1 || true # which fails if it changes nothing
    done
    silence
    rm -f "$home"/state/job_state* # ended jobs would count against MaxJobCount
    printf '%s\n' "${@:2}" >"$home/site.conf"
    answer
    ;;
cancel | limit | silence | answer) "$@" ;;
*) exit 2 ;;
esac
