#!/usr/bin/env bash
# deb.sh WORK VERSION DEB: makes a Debian package of the installation in WORK/debian/superdbi/usr.
set -euo pipefail
umask 022
version=$2 deb=$(realpath -m "$3")
cd "$1"
root=debian/superdbi

# dpkg keeps its own list.
rm $root/usr/lib/superdbi/installed-files
mapfile -t binaries < <(find $root/usr/bin $root/usr/lib/superdbi -type f)
strip --strip-unneeded "${binaries[@]}"
strip --strip-debug --enable-deterministic-archives $root/usr/lib/*.a
find $root -path '*/share/man/*' -type f -exec gzip -9n {} +
# It is linked statically, so no dependency brings its terms along.
install -D -m 644 /usr/share/doc/libiberty-dev/copyright $root/usr/share/doc/superdbi/third-party/libiberty

mkdir $root/DEBIAN
printf 'Source: superdbi\n\nPackage: superdbi\nArchitecture: amd64\n' >debian/control
depends=$(dpkg-shlibdeps -O "${binaries[@]}")
cat >$root/DEBIAN/control <<CONTROL
Package: superdbi
Version: $version
Architecture: amd64
Maintainer: superdbi developers
Installed-Size: $(du -sk --apparent-size $root/usr | cut -f1)
Depends: ${depends#shlibs:Depends=}
Built-Using: $(dpkg-query -W -f '${source:Package} (= ${source:Version})' libiberty-dev)
Suggests: g++, gdb, make, pkg-config
Section: devel
Priority: optional
Description: parallel dynamic binary instrumentation
 A program runs natively, once, while snapshots of it replay its slices under
 a JIT on all cores. The bundled tools count instructions, profile, simulate
 caches, find coverage and write traces. Headers and pkg-config files are
 included for building other tools, in C or from the source of Pin tools.
CONTROL
(cd $root && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
dpkg-deb --root-owner-group --build $root "$deb"
