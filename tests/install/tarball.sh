#!/usr/bin/env bash
# tarball.sh TARBALL KIT: an ordinary user unpacks it and uses it, with the oldest glibc that it is
# built for, and then on Debian 11 with that system's own compiler.
# shellcheck source=tests/install/bare_debian.sh
source "$(dirname "$0")/bare_debian.sh"
tarball=$1 compiler=$2/compiler

unpack_to() {
    mkdir "$1"
    tar -xzf "$tarball" --strip-components=1 -C "$1"
}

# The compiler's sysroot holds a whole glibc, but no shell. The only other library is the unwinder.
try_on_glibc_alone() {
    local old=$scratch/old sysroot=$compiler/x86_64-conda-linux-gnu/sysroot tool
    mkdir -p "$old"/{proc,dev,sys,lib64} && mkdir -m 1777 "$old/tmp"
    cp -a "$sysroot"/lib64/*.so* "$old/lib64"
    cp -L "$compiler/lib/libgcc_s.so.1" "$old/lib64"
    cp "$sysroot/usr/bin/getconf" "$old"
    unpack_to "$old/superdbi"
    for tool in icount profile cachesim; do
        run_in "$old" --userspec=65534:65534 "$old" /superdbi/bin/superdbi -t $tool -o /tmp/$tool \
            -- /getconf GNU_LIBC_VERSION | grep -x 'glibc 2.28'
    done
    ( # where a lane boots in another way
        ulimit -v 8000000
        run_in "$old" --userspec=65534:65534 "$old" /superdbi/bin/superdbi -t cachesim -o /tmp/limited \
            -- /getconf GNU_LIBC_VERSION | grep -x 'glibc 2.28'
    )
}

try_on_glibc_alone
make_system bullseye g++,make,pkgconf
unpack_to "$root/home/user/any where"
as_root 'chown -R user:user /home/user'
as_user 'trial/bundled_tools.sh "any where"'
# Its pkgconf 1.7 cannot quote a space.
as_user 'mv "any where" moved; trial/outside_tools.sh moved'
echo "The tarball works with glibc 2.28, and on Debian 11"
