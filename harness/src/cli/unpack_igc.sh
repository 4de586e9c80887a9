#!/usr/bin/env bash
# Unpacks Debian unstable's IGC and ocloc, with the C library that they need, into a folder. Needs no root
# and leaves the system's packages and apt's state alone. The versions move with that suite.
set -euo pipefail
prefix=${1:?name the folder to unpack into}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# The mirror is the one that the system takes its own release from. Nothing need have been fetched from it yet.
release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
# shellcheck disable=SC2016 # The variable is apt's.
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $release" | sed -n 1p)
mkdir -p -- "$work/lists/partial" "$prefix"
prefix=$(realpath -- "$prefix")
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ${mirror:?apt has no mirror of Debian} unstable main" >"$work/sources.list"
apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$work/lists"
    -o "Dir::Cache=$work/cache" -o Dir::State::Status=/dev/null -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update
(cd "$work" && "${apt[@]}" download libigc2 libigdfcl2 intel-ocloc libc6 libgcc-s1 libstdc++6 zlib1g)
for package in "$work"/*.deb; do
    dpkg-deb -x "$package" "$prefix"
    dpkg-deb --show "$package"
done
