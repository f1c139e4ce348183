#!/usr/bin/env bash
# unpack.sh RELEASE FOLDER: fetches the kernel of a Debian release from apt's mirror, and leaves in
# FOLDER its `vmlinuz` and an `initrd` with what init.sh needs. Nothing is installed.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
release=$1
sources=$(realpath "$(dirname "$0")/../..")
mkdir -p "$2"
folder=$(realpath "$2")
scratch=$(mktemp -d "$folder.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

mkdir -p lists/partial cache/archives/partial
touch status
echo "deb [arch=amd64 signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
    "$("$sources/tools/package/debian_mirror.sh") $release main" >sources.list
private=(-qq -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=- -o Dir::Cache="$PWD/cache"
    -o Dir::State::Lists="$PWD/lists" -o Dir::State::Status="$PWD/status" -o APT::Sandbox::User="$(id -un)")
apt-get "${private[@]}" update
package=$(apt-cache "${private[@]}" depends linux-image-amd64 | sed -n 's/^ *Depends: //p')
version=${package#linux-image-}
apt-get "${private[@]}" download "$package"
dpkg-deb --extract "$package"_*.deb package

mkdir -p initrd/{bin,modules}
cp /bin/busybox initrd/bin/
depmod --basedir package "$version"
# They are numbered in the order in which they must be loaded.
number=100
for module in $(modprobe --dirname package --set-version "$version" --show-depends --all \
    virtio_pci virtio_console 9pnet_virtio 9p | awk '$1 == "insmod" && !seen[$2]++ { print $2 }'); do
    cp "$module" "initrd/modules/$((number++)).ko"
done
(cd initrd && find . | cpio --quiet --create --format=newc) >"$folder/initrd"
mv "package/boot/config-$version" "$folder/config"
mv "package/boot/vmlinuz-$version" "$folder/vmlinuz"
