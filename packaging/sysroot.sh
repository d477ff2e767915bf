#!/bin/sh
# Usage: sysroot.sh ARCHITECTURE FOLDER PACKAGE...
# Unpacks Debian's packages of another architecture, and all that they need, into FOLDER/root.
# It installs nothing and needs no privilege. FOLDER/packages keeps each package as it came.
set -eu
architecture=$1
mkdir -p "$2"
cd "$2"
shift 2
mkdir -p lists/partial archives/partial packages root
: >status

foreign_apt() {
    apt-get -qq -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" \
        -o Dir::State::lists="$PWD/lists" -o Dir::State::status="$PWD/status" \
        -o Dir::Cache="$PWD" -o Debug::NoLocking=true -o APT::Sandbox::User="$(id -un)" "$@"
}

foreign_apt update
foreign_apt install --download-only --no-install-recommends "$@" >/dev/null
for archive in archives/*.deb; do
    package=packages/$(basename "${archive%%_*}")
    rm -rf "$package"
    dpkg-deb --raw-extract "$archive" "$package"
    cp -al --remove-destination "$package/." root/
    rm "$archive"
done
rm -rf root/DEBIAN

# A link to /lib/... would lead the linker to the files of this machine.
find root -type l -lname '/*' | while read -r link; do
    ln -sfnr "root$(readlink "$link")" "$link"
done
