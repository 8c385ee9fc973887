# shellcheck shell=bash
# The start of every script: points git at the private store, so that the repository is only read.
#
# All of a user's snapshots share $STORE/objects, with the repository's objects as an alternate.
# Each run has an index of its own in $OWN. The settings arrive in the environment.
set -euo pipefail
FOLDER=${CHECKPOINTS/#\~/$HOME}
FOLDER=${FOLDER:-${TMPDIR:-/tmp}}
STORE=$FOLDER/dsh-checkpoints-$UID
OWN=$STORE/run-$RUN

fail() { echo "$1" >&2; exit 1; }

git() {
    command git -c core.fsmonitor=false -c core.hooksPath=/dev/null -c core.splitIndex=false \
        -c core.safecrlf=false -c diff.suppressBlankEmpty=false -c core.quotePath=true "$@"
}

# Ends in the top folder of the work tree, of which $PREFIX is the session's part.
enter() {
    [[ -e $OWN/place ]] || create
    { read -r GIT_WORK_TREE; read -r GIT_DIR; read -r OBJECTS; read -r PREFIX; } <"$OWN/place"
    local quoted=${OBJECTS//\\/\\\\}
    export GIT_WORK_TREE GIT_DIR GIT_INDEX_FILE=$OWN/index GIT_OBJECT_DIRECTORY=$STORE/objects \
        GIT_ALTERNATE_OBJECT_DIRECTORIES="\"${quoted//\"/\\\"}\"" GIT_LITERAL_PATHSPECS=1
    cd "$GIT_WORK_TREE"
}

create() {
    type -P git >/dev/null || fail "git is not installed"
    local found top repository objects index prefix=
    if found=$(git rev-parse --show-toplevel --absolute-git-dir --git-path objects \
        --git-path index --show-prefix 2>/dev/null); then
        { read -r top; read -r repository; read -r objects; read -r index; read -r prefix || :; } <<<"$found"
    else
        found=
    fi
    if [[ ! $found ]] || { [[ $prefix ]] && git check-ignore -q .; }; then
        create_without_repository
        return
    fi
    make_own
    # With the repository's index to start from, only files that differ from it are read.
    [[ ! -e $index ]] || cp -p "$index" "$OWN/index"
    [[ $objects == /* ]] || objects=$PWD/$objects
    printf '%s\n' "$top" "$repository" "$objects" "$prefix" >"$OWN/place"
}

# Here every file has to be copied, so the folder must look like a project.
create_without_repository() {
    local top count bulky=(node_modules .venv __pycache__ target) name skip=()
    top=$(pwd -P)
    [[ ! $top -ef $HOME && ! $top -ef $FOLDER ]] ||
        fail "this is your home or temp folder, and no git repository"
    for name in "${bulky[@]}"; do skip+=(-o -name "$name"); done
    count=$(find . \( -name .git "${skip[@]}" \) -prune -o -print 2>/dev/null |
        head -n $((MAX_FILES + 1)) | wc -l) || :
    ((count <= MAX_FILES)) || fail "this is no git repository, and has more than $MAX_FILES files"
    make_own
    git init -q --bare --template= "$OWN/git"
    mkdir "$OWN/git/info"
    printf '%s/\n' "${bulky[@]}" >"$OWN/git/info/exclude"
    echo '* -text -filter -ident -working-tree-encoding' >"$OWN/git/info/attributes"
    printf '%s\n' "$top" "$OWN/git" "$OWN/git/objects" "" >"$OWN/place"
}

make_own() {
    [[ -d $STORE ]] || mkdir -m 700 "$STORE" || [[ -d $STORE ]]
    [[ -O $STORE && ! -L $STORE ]] || fail "$STORE is not yours; set changes.folder"
    mkdir -p "$OWN" "$STORE/objects/pack"
    echo '*' >"$STORE/.gitignore"
    : >>"$STORE/large"
}

# Runs no git. Argument: today's number, so that old snapshots are looked for once a day.
leave() {
    [[ -O $STORE && ! -L $STORE ]] || return 0
    rm -rf "$OWN"
    [[ ! -e $STORE/swept || $(<"$STORE/swept") != "$1" ]] || return 0
    echo "$1" >"$STORE/swept"
    find "$STORE/objects" -type f -mtime "+$KEEP_DAYS" -delete
    find "$STORE" -maxdepth 1 -name 'run-*' -mtime "+$KEEP_DAYS" -exec rm -rf {} +
}

# For a subshell: an index to build a tree in, and the end of that, which prints the tree.
scratch() { export GIT_INDEX_FILE=$OWN/index-$$; rm -f "$GIT_INDEX_FILE"; }
finish() { git write-tree --missing-ok; rm "$GIT_INDEX_FILE"; }

# Reads the lines of `diff-tree -r`, and gives each path its second version in the index.
take() {
    LC_ALL=C sed -E 's/^:[0-7]+ ([0-7]+) [0-9a-f]+ ([0-9a-f]+) [A-Z]/\1 \2/' |
        git update-index --index-info
}

# Prints the tree $1, with each file that differs between the trees $2 and $3 as it is in $3.
overlay() (
    set -e
    [[ $2 != "$1" ]] || [[ $PREFIX ]] || { echo "$3"; exit; }
    scratch
    git read-tree "$1"
    git diff-tree -r --no-renames "$2" "$3" -- "./$PREFIX" | take
    finish
)

# Fails unless all of the given trees are still there.
present() {
    local found
    found=$(printf '%s\n' "$@" | git cat-file --batch-check)
    [[ $found != *missing* ]] ||
        fail "the checkpoint is no longer in $STORE, which a reboot or age clears"
}
