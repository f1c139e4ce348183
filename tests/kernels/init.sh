#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process. guest.sh puts its orders in /orders.
set -eu
/bin/busybox --install -s /bin
trap 'poweroff -f' EXIT
for module in /modules/*; do
    insmod "$module"
done

share() {
    mkdir -p "$2"
    mount -t 9p -o "trans=virtio,version=9p2000.L,msize=512000,$3" "$1" "$2"
}

share host /host ro,cache=loose
share host_again /whole ro,cache=loose
mount -t proc proc /host/proc
mount -t sysfs sysfs /host/sys
mount -t cgroup2 cgroup2 /host/sys/fs/cgroup
mount -t devtmpfs devtmpfs /host/dev
mkdir /host/dev/pts /host/dev/shm
mount -t devpts devpts /host/dev/pts
ln -s /proc/self/fd /host/dev/fd
ln -s fd/0 /host/dev/stdin
ln -s fd/1 /host/dev/stdout
ln -s fd/2 /host/dev/stderr
for folder in /tmp /var/tmp /run /dev/shm; do
    mount -t tmpfs tmpfs "/host$folder"
done
# These may lie in the host's /tmp, or in a home that the guest's user cannot enter.
mount -t tmpfs -o mode=755 tmpfs /host/root
while read -r folder; do
    mkdir -p "/host$folder"
    mount --bind "/whole$folder" "/host$folder"
done </orders/shown
while read -r folder; do
    share written "/host$folder" cache=mmap
done </orders/written
while IFS='=' read -r name value; do
    echo "$value" >"/host/proc/sys/$(echo "$name" | tr . /)"
done </orders/sysctls
hostname localhost
ip link set lo up

cp /orders/command /host/run/command
# After a mere chroot, the kernel would refuse user namespaces.
cd /host
mount --move . /
trap - EXIT
exec chroot . /bin/bash /run/command
