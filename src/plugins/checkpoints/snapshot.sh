# shellcheck shell=bash
# Snapshots of the session's folder as git trees, and the differences between them.

# Prints the tree that the files make now.
snapshot() {
    # Nothing else has this index, so a lock is that of a snapshot that was stopped.
    [[ ! -e $OWN/index.lock ]] || rm "$OWN/index.lock"
    git diff-files -z --name-only --ignore-submodules -- "./$PREFIX" >"$OWN/stale" &
    git ls-files -z --others --exclude-standard -- "./$PREFIX" >"$OWN/untracked"
    wait $!
    local path list count=0 present=() gone=()
    for list in stale untracked; do
        while IFS= read -rd '' path; do
            ((++count <= MAX_FILES)) || fail "more than $MAX_FILES files are untracked or changed"
            if [[ -L $path || -f $path && -r $path ]]; then
                present+=("./$path")
            elif [[ ! -f $path && $list == stale ]]; then
                gone+=("$path")
            fi
        done <"$OWN/$list"
    done
    ((${#gone[@]} == 0)) || printf '%s\0' "${gone[@]}" | git update-index -z --force-remove --stdin
    ((${#present[@]} == 0)) || add "${present[@]}"
    git write-tree --missing-ok
}

add() {
    local path stamp files=("$@") large=() small=("$@")
    # A file may go at any moment, since commands run on meanwhile.
    sized() { printf '%s\0' "${files[@]}" | xargs -0 sh -c "find \"\$@\" -prune $1 -print0; :" -; }
    while IFS= read -rd '' path; do large+=("$path"); done < <(sized "-size +${MAX_FILE_BYTES}c")
    if ((${#large[@]})); then
        small=()
        while IFS= read -rd '' path; do small+=("$path"); done < <(sized "! -size +${MAX_FILE_BYTES}c")
        # A large file is stood in for by its size and time, after a byte that makes them binary.
        for path in "${large[@]}"; do
            stamp=$(stat -c '%s %y' "$path" 2>/dev/null || stat -f '%z %m' "$path") || continue
            stamp=$(printf '\0%s' "$stamp" | git hash-object -w --stdin)
            grep -qFx "$stamp" "$STORE/large" || echo "$stamp" >>"$STORE/large"
            printf '100644 %s\t%s\0' "$stamp" "${path#./}"
        done | git update-index -z --index-info
    fi
    ((${#small[@]})) || return 0
    if ((${#small[@]} * MAX_FILE_BYTES > MAX_BYTES)); then
        local kilobytes
        kilobytes=$(printf '%s\0' "${small[@]}" | xargs -0 du -k | awk '{n += $1} END {print n}') || :
        ((kilobytes * 1024 <= MAX_BYTES)) ||
            fail "the untracked and changed files are more than $MAX_BYTES bytes"
    fi
    printf '%s\0' "${small[@]}" |
        git -c "lfs.storage=$STORE/lfs" update-index -z --add --remove --replace --stdin
}

# Prints the tree, and then the commit and the branch that are checked out, if any.
checkpoint() {
    snapshot
    git rev-parse HEAD --symbolic-full-name HEAD 2>/dev/null || :
}

list() {
    present "$@"
    git diff-tree -r -z -M --raw --numstat "--relative=$PREFIX" "$1" "$2"
}

# Those of the given files that are there, and that no snapshot holds.
unseen() {
    local path
    cd "./$PREFIX" || exit
    for path; do
        [[ ! -e $path ]] || git ls-files --error-unmatch -- "$path" &>/dev/null || printf '%s\0' "$path"
    done
}

# The diff between two blobs. All zeros is no file.
show() {
    blob() { if [[ $1 == *[!0]* ]]; then echo "$1"; else git hash-object --stdin </dev/null; fi; }
    git hash-object -w --stdin </dev/null &>/dev/null || :
    git diff --no-color --no-ext-diff --no-textconv --no-relative -U3 "$(blob "$1")" "$(blob "$2")" --
}
