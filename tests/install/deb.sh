#!/usr/bin/env bash
# deb.sh DEB: on a bare Debian 12, the package brings all that it needs, and purging leaves nothing.
# shellcheck source=tests/install/bare_debian.sh
source "$(dirname "$0")/bare_debian.sh"

INSTALL='DEBIAN_FRONTEND=noninteractive apt-get -qq -o Dpkg::Use-Pty=0 install --no-install-recommends'

make_system bookworm ''
cp "$1" "$root/tmp/package.deb"
as_root "apt-get -qq update; $INSTALL /tmp/package.deb" >/dev/null
complaints=$(as_root 'dpkg --verify superdbi')
[[ -z $complaints ]]
# Before the compiler comes, whose libraries might hide a gap in Depends.
as_user 'trial/bundled_tools.sh /usr'
as_root "$INSTALL g++ make pkg-config" >/dev/null
as_user 'trial/outside_tools.sh /usr'
as_root 'dpkg --purge superdbi'
if find "$root" -iname '*superdbi*' | grep .; then
    echo "purging has left these" >&2
    exit 1
fi
echo "The package installs, works and purges"
