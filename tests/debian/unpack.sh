#!/usr/bin/env bash
# usage: unpack.sh SUITE PACKAGE FOLDER
#
# Unpacks a package of another release of Debian into FOLDER, and installs nothing. It comes from the
# machine's own mirror, through apt state that is thrown away. Needs no root.
set -euo pipefail

folder=$(realpath -m "$3")
release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
# shellcheck disable=SC2016  # apt expands it.
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $release" \
  'Component: main' 'Identifier: Packages' | sed -n 1p)
if [[ -z $mirror ]]; then
  echo "apt has no source of $release, so no mirror is known." >&2
  exit 1
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial cache
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $1 main" >sources.list
options=(-qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=/dev/null
  -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache" -o Acquire::Languages=none
  -o "APT::Sandbox::User=$(id -un)")
timeout 120 apt-get "${options[@]}" update
timeout 300 apt-get "${options[@]}" download "$2/$1"
dpkg-deb --extract ./*.deb "$folder"
