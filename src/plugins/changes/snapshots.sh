# shellcheck shell=bash
# Snapshots of the current folder as git trees. Arguments: ID VERB [ARGUMENT...]
#
# The index and the new objects are in a private folder, with the repository's objects as an
# alternate, so the repository is only read. The session's changes are those from the tree named in
# $store/base to the one in $store/last.
set -euo pipefail
store=${TMPDIR:-/tmp}/dsh-changes-$1
verb=$2
shift 2

fail() { echo "$1" >&2; exit 1; }

git() {
    command git -c core.fsmonitor=false -c core.hooksPath=/dev/null -c core.splitIndex=false \
        -c core.safecrlf=false -c diff.suppressBlankEmpty=false -c "lfs.storage=$store/lfs" "$@"
}

create() {
    type -P git >/dev/null || fail "git is not installed"
    git rev-parse --show-toplevel >/dev/null 2>&1 || fail "this is not a git repository"
    if [[ $(git rev-parse --show-prefix) ]] && git check-ignore -q .; then
        fail "git ignores this folder"
    fi
    mkdir -m 700 "$store" "$store/objects" "$store/objects/info"
    echo '*' >"$store/.gitignore"
    (cd "$(git rev-parse --git-path objects)" && pwd) >"$store/objects/info/alternates"
    # With the repository's index to start from, only files that differ from it are read.
    local index
    index=$(git rev-parse --git-path index)
    [[ ! -e $index ]] || cp -p "$index" "$store/index"
}

enter() {
    prefix=$(git rev-parse --show-prefix)
    export GIT_INDEX_FILE=$store/index GIT_OBJECT_DIRECTORY=$store/objects GIT_LITERAL_PATHSPECS=1
}

# Arguments: the most files to read, and the size in bytes above which a file is not read.
snapshot() (
    cd "./$(git rev-parse --show-cdup)"
    {
        git diff-files -z --name-only --ignore-submodules -- "./$prefix"
        git ls-files -z --others --exclude-standard -- "./$prefix"
    } >"$store/stale"
    (($(tr -cd '\0' <"$store/stale" | wc -c) <= $1)) ||
        fail "more than $1 files are untracked or changed"

    local path stamp present=() gone=()
    while IFS= read -rd '' path; do
        if [[ -f $path || -L $path ]]; then present+=("./$path"); else gone+=("${path%/}"); fi
    done <"$store/stale"
    ((${#gone[@]} == 0)) || printf '%s\0' "${gone[@]}" | git update-index -z --force-remove --stdin
    if ((${#present[@]})); then
        # A file may go at any moment, since commands run on meanwhile.
        sized() {
            printf '%s\0' "${present[@]}" | xargs -0 sh -c "find \"\$@\" -prune $1 -print0; :" -
        }
        sized "! -size +$2c" | while IFS= read -rd '' path; do
            [[ ! -r $path && ! -L $path ]] || printf '%s\0' "$path"
        done | git update-index -z --add --remove --replace --stdin
        # A large file is stood in for by its size and time, after a byte that makes them binary.
        sized "-size +$2c" | while IFS= read -rd '' path; do
            stamp=$(stat -c '%s %y' "$path" 2>/dev/null || stat -f '%z %m' "$path") || continue
            stamp=$(printf '\0%s' "$stamp" | git hash-object -w --stdin)
            printf '100644 %s\t%s\0' "$stamp" "${path#./}"
        done | git update-index -z --index-info
    fi
    git write-tree --missing-ok
)

# Prints the tree $1 with the session's changes taken back.
without_session() (
    export GIT_INDEX_FILE=$store/index-base
    cd "./$(git rev-parse --show-cdup)"
    git read-tree "$1"
    git diff-tree -r --no-renames "$(<"$store/last")" "$(<"$store/base")" |
        LC_ALL=C sed -E 's/^:[0-7]+ ([0-7]+) [0-9a-f]+ ([0-9a-f]+) [A-Z]/\1 \2/' |
        git update-index --index-info
    git write-tree --missing-ok
)

case $verb in
start)
    create
    enter
    git hash-object -w --stdin </dev/null >"$store/empty"
    snapshot "$@" >"$store/last"
    cp "$store/last" "$store/base"
    ;;
# What has changed since the last snapshot is not the session's doing.
disown)
    enter
    snapshot "$@" >"$store/now"
    if [[ $(<"$store/now") != "$(<"$store/last")" ]]; then
        without_session "$(<"$store/now")" >"$store/rebased"
        mv "$store/rebased" "$store/base"
        mv "$store/now" "$store/last"
    fi
    ;;
record)
    enter
    snapshot "$@" >"$store/now"
    mv "$store/now" "$store/last"
    ;;
list)
    enter
    git diff-tree -r -z -M --raw --numstat --relative "$(<"$store/base")" "$(<"$store/last")"
    ;;
# Those of the given files that are there, and that no snapshot holds.
unseen)
    enter
    for path; do
        [[ ! -e $path ]] || git ls-files --error-unmatch -- "$path" &>/dev/null || printf '%s\0' "$path"
    done
    ;;
# The diff between two blobs. All zeros is no file.
show)
    enter
    blob() { if [[ $1 == *[!0]* ]]; then echo "$1"; else cat "$store/empty"; fi; }
    git diff --no-color --no-ext-diff --no-textconv --no-relative -U3 "$(blob "$1")" "$(blob "$2")" --
    ;;
remove)
    rm -rf "$store"
    ;;
esac
