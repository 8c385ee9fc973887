# shellcheck shell=bash
# A copy of a snapshot in a repository of its own, which borrows objects and shares no refs.

# Arguments: a name, the tree, the commit and the branch to have checked out or nothing, and the
# paths to copy as they are now. Prints the top folders of the original and the copy, and $PREFIX.
check_out() {
    local home=$FOLDER/dsh-worktree-$1 tree=$2 commit=$3 branch=$4 source=$GIT_DIR copy entry path
    shift 4
    present "$tree"
    mkdir -m 700 "$home"
    copy=$(cd "$home" && pwd -P)/${GIT_WORK_TREE##*/}
    mkdir -p "$copy/$PREFIX"
    if [[ $source == "$OWN/git" ]]; then
        GIT_INDEX_FILE=$home/index git "--work-tree=$copy" read-tree --reset -u "$tree"
    else
        [[ $commit && $(git cat-file -t "$commit" 2>/dev/null) == commit ]] ||
            commit=$(git rev-parse -q --verify HEAD || :)
        repository "$copy" "$tree" "$commit" "$branch"
    fi
    # Not a pipeline: with no pattern grep reads nothing, and git's SIGPIPE would fail that.
    while IFS= read -rd '' entry; do
        path=${entry#*$'\t'}
        rm -f "$copy/$path"
        [[ ! -f $path ]] || cp -p "./$path" "$copy/$path"
    done < <(git ls-tree -r -z "$tree" | grep -zFf "$STORE/large")
    for path; do
        [[ -e $PREFIX$path && ! -e $copy/$PREFIX$path ]] || continue
        mkdir -p "$(dirname "$copy/$PREFIX$path")"
        cp -pRP "./$PREFIX$path" "$copy/$PREFIX$path"
    done
    printf '%s\n' "$GIT_WORK_TREE" "$copy" "$PREFIX"
}

repository() (
    common=$(cd "$(git rev-parse --git-common-dir)" && pwd)
    format=$(git rev-parse --show-object-format)
    unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES
    cd "$1" || exit
    git init -q --template= "--object-format=$format"
    mkdir -p .git/info .git/objects/info
    printf '%s\n' "$STORE/objects" "$OBJECTS" >.git/objects/info/alternates
    for file in shallow info/exclude info/attributes; do
        [[ ! -e $common/$file ]] || cp "$common/$file" ".git/$file"
    done
    # What decides the bytes that are checked out, and who commits.
    { git config -z -f "$common/config" --get-regexp '^(core\.(autocrlf|eol)|user\..*)$' || :; } |
        while IFS= read -rd '' setting; do git config "${setting%%$'\n'*}" "${setting#*$'\n'}"; done
    git -c "lfs.storage=$common/lfs" read-tree --reset -u "$2"
    [[ $4 != refs/heads/* ]] || git symbolic-ref HEAD "$4"
    if [[ ! $3 ]]; then
        git read-tree --empty
    else
        if [[ $4 == refs/heads/* ]]; then git update-ref HEAD "$3"; else echo "$3" >.git/HEAD; fi
        git read-tree --reset -i "$3"
    fi
)

# Runs in a copy. What was committed there goes to the store, since its snapshots rely on it.
hand_over() {
    [[ $OBJECTS == "$OWN"/* ]] || (
        cd "$OBJECTS" || exit
        for part in ?? pack; do
            [[ ! -d $part ]] || cp -Rn "$part" "$STORE/objects" 2>/dev/null || :
        done
    )
}

# Runs no git.
discard() {
    local home=$FOLDER/dsh-worktree-$1
    [[ ! -d $home ]] || { chmod -R u+rwX "$home"; rm -rf "$home"; }
}
