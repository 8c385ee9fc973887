#!/bin/sh
# The other machine's part. It is typed into `sh`, whose input and output then carry the worker's.
# Answers start with a mark, since a login may print what it likes before them.
verb=$1 copy=$HOME/.dsh/workers/$2 version=$3

answer() {
  printf '\ndsh-far:%s\n' "$*"
}

runs() {
  [ "$("$1" --version </dev/null)" = "$version" ]
}

case $verb in
  start)
    platform=$4 worker=$5 workspace=$6 missing=$7
    shift 7
    [ "$missing" != create ] || mkdir -p "$workspace"
    if [ ! -d "$workspace" ]; then
      answer no-workspace
      exit
    fi
    if [ -z "$worker" ]; then
      worker=dsh
      if [ "$(uname -sm)" = "$platform" ]; then
        if [ ! -e "$copy" ]; then
          answer no-copy
          exit
        fi
        ! runs "$copy" || worker=$copy
      fi
    fi
    if [ "$worker" = "$copy" ] || runs "$worker"; then
      answer ready
      exec "$worker" "$@"
    fi
    answer no-worker "$(uname -sm)"
    ;;
  receive)
    size=$4 part=$copy.$$
    umask 077
    mkdir -p "${copy%/*}" || exit
    find "${copy%/*}" -type f -mtime +30 -exec rm -f {} +
    trap 'rm -f "$part"' EXIT
    : >"$part" || exit
    answer ready
    # A link that drops must not leave half a program under the real name.
    head -c "$size" >"$part" && [ "$(wc -c <"$part")" -eq "$size" ] &&
      chmod 700 "$part" && mv -f "$part" "$copy" && answer ready
    ;;
  keep)
    file=${TMPDIR:-/tmp}/$2 size=$3
    if [ ! -e "$file" ]; then
      umask 077
      # Commands can write in that folder, so no link is followed.
      set -C
      exec 3>"$file"
      answer ready
      head -c "$size" >&3 || exit
    fi
    answer kept "$file"
    ;;
esac
