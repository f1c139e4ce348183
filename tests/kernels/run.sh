#!/usr/bin/env bash
# run.sh KERNEL COMMAND...: runs the command in a guest of that version of Linux.
set -euo pipefail
here=$(dirname "$0")
case $1 in
6.1) guest=(-k bookworm) ;;
strict) guest=(-k bookworm -s vm.overcommit_memory=2) ;;
5.10) guest=(-k bullseye -c Haswell) ;;
4.18) # Debian no longer offers so old a kernel.
    guest=(-k bullseye -a nofsgsbase "$here/../../build/tests/programs/special/old_kernel" 4.18) ;;
*)
    echo "run.sh: the kernels are 6.1, 5.10, 4.18 and strict, not $1" >&2
    exit 2
    ;;
esac
echo "Linux $1"
verdict=passed
"$here/guest.sh" -t 86400 "${guest[@]}" "${@:2}" || verdict=FAILED
echo "Linux $1 $verdict in $SECONDS s"
[[ $verdict = passed ]]
