#!/usr/bin/env bash
# usage: tidy.sh BUILD [PATTERN]
#
# Runs clang-tidy on each translation unit of a unity build, or on those whose path matches.
# Version 22 passes over the libraries' headers, and with those precompiled takes a third of the time.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
build=$(realpath "$1")
# A precompiled header fits only units with the same options, so these override their own.
options=(-std=c++20 -O0 -fPIC -fexceptions -frtti -fvisibility=default -fno-sanitize=all
  -ffp-contract=off -fno-semantic-interposition -D_GLIBCXX_ASSERTIONS -DFMT_SHARED
  -DGTEST_HAS_PTHREAD=1 -Wno-unknown-warning-option -Wno-deprecated-declarations)
clang++-22 "${options[@]}" -fpch-instantiate-templates -x c++-header "$here/libraries.h" \
  -o "$build/libraries.pch"
options+=(-include-pch "$build/libraries.pch")
run-clang-tidy-22 -p "$build" -j "$(nproc)" -quiet -config-file "$here/../../.clang-tidy" \
  "${options[@]/#/-extra-arg=}" "${2:-}.*/unity_[^/]*\$" 2>&1 |
  sed -E '/^$|^\[ *[0-9]+\/|generated\.$/d'
