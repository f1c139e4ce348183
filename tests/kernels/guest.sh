#!/usr/bin/env bash
# Runs a command on another kernel or CPU, in QEMU, and passes on its output and its status.
#
#   guest.sh [OPTION]... COMMAND...
#
#   -k RELEASE      the kernel of this Debian release: bookworm (6.1, the default) or bullseye (5.10)
#   -c MODEL        QEMU's -cpu; `max` by default
#   -x ACCELERATOR  kvm, the default where it works, or tcg
#   -a WORD         a parameter for the kernel
#   -s NAME=VALUE   a sysctl; kernel.yama.ptrace_scope is 1 unless this changes it
#   -m MIB, -n N    memory (4096) and cores (2)
#   -w FOLDER       one folder of the host's that the guest may write
#   -r              run as root
#   -t SECONDS      the time limit (900)
#
# The guest has no network. It sees the host's files read-only, with a /tmp of its own; of the host's
# /tmp it sees the checkout and the current folder. The status is 125 if the guest gave none.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
sources=$(realpath "$here/../..")
release=bookworm model=max memory=4096 cores=2 seconds=900 written='' accelerator=''
parameters=(console=ttyS0 quiet panic=-1 mitigations=off init_on_alloc=0)
sysctls=(kernel.yama.ptrace_scope=1)
user=$(id -u)
[[ $user != 0 ]] || user=65534

while getopts k:c:x:a:s:m:n:w:rt: option; do
    case $option in
    k) release=$OPTARG ;;
    c) model=$OPTARG ;;
    x) accelerator=$OPTARG ;;
    a) parameters+=("$OPTARG") ;;
    s) sysctls+=("$OPTARG") ;;
    m) memory=$OPTARG ;;
    n) cores=$OPTARG ;;
    w) written=$(realpath "$OPTARG") ;;
    r) user=0 ;;
    t) seconds=$OPTARG ;;
    *) exit 125 ;;
    esac
done
shift $((OPTIND - 1))

kernel=$sources/build/kernels/$release
[[ -f $kernel/vmlinuz ]] || "$here/unpack.sh" "$release" "$kernel"
# Inside another virtual machine, KVM may open and then run nothing. So it is tried, once.
if [[ -z $accelerator ]]; then
    choice=$sources/build/kernels/accelerator
    if [[ ! -s $choice ]]; then
        "$0" -k "$release" -x kvm -t 8 true 2>/dev/null && accelerator=kvm
        echo "${accelerator:-tcg}" >"$choice"
    fi
    accelerator=$(<"$choice")
fi
# With erms, pages would be cleared and copied by an emulated loop over single bytes.
[[ $accelerator != tcg ]] || model+=,-erms
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

mkdir -p "$scratch/files/orders"
cp "$here/init.sh" "$scratch/files/init"
printf '%s\n' "${sysctls[@]}" >"$scratch/files/orders/sysctls"
printf '%s\n' "$sources" "$PWD" | grep -vxE '/|/tmp' >"$scratch/files/orders/shown"
printf '%s' "${written:+$written$'\n'}" >"$scratch/files/orders/written"
cat >"$scratch/files/orders/command" <<COMMAND
cd ${PWD@Q}
mkdir -m 777 /tmp/home
mkfifo -m 666 /run/output
cat /run/output >/dev/vport0p1 &
setpriv --reuid=$user --regid=$user --clear-groups setsid --wait \\
    env -i PATH=/usr/local/bin:/usr/bin:/bin HOME=/tmp/home ${*@Q} </dev/null >/run/output 2>&1
echo \$? >/dev/vport0p2
timeout 1 tail --sleep-interval=0.01 --pid=\$! -f /dev/null
sync
exec /bin/busybox poweroff -f
COMMAND
{
    cat "$kernel/initrd"
    (cd "$scratch/files" && find . | cpio --quiet --create --format=newc)
} >"$scratch/initrd"

share=local,security_model=none,multidevs=remap
shares=(-virtfs "$share,path=/,mount_tag=host,readonly=on" -virtfs "$share,path=/,mount_tag=host_again,readonly=on")
[[ -z $written ]] || shares+=(-virtfs "$share,path=$written,mount_tag=written")
timeout --foreground --signal=KILL "$seconds" qemu-system-x86_64 -nodefaults -display none -nic none -no-reboot \
    -machine "accel=$accelerator" -cpu "$model" -m "$memory" -smp "$cores" \
    -kernel "$kernel/vmlinuz" -initrd "$scratch/initrd" -append "${parameters[*]}" -serial "file:$scratch/console" \
    -device virtio-serial -chardev file,id=output,path=/dev/stdout -device virtserialport,chardev=output,nr=1 \
    -chardev "file,id=status,path=$scratch/status" -device virtserialport,chardev=status,nr=2 \
    "${shares[@]}" </dev/null 2>"$scratch/qemu" | cat || true
if [[ ! -s $scratch/status ]]; then
    echo "guest.sh: the command has not ended. QEMU and the guest's console said:" >&2
    tail -n 40 "$scratch/qemu" "$scratch/console" >&2
    exit 125
fi
exit "$(<"$scratch/status")"
