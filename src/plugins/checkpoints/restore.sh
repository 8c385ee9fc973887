# shellcheck shell=bash
# Works out what the files would be with some changes carried over to them, and makes them so.

# Arguments: a tree to offer as the exact goal, or nothing; then each change as two trees.
# Prints five trees: the files now; with the changes, except in files where they clash; with those
# files overwritten; the exact goal; and the same with even the files that `guarded` holds back.
plan() {
    local exact=$1 now tree last careful overwritten ideal
    shift
    now=$(set -e; snapshot)
    present "$now" "${exact:-$now}" "$@"
    : >"$OWN/clashes"
    tree=$now last=$now
    while (($#)); do
        tree=$(carry "$tree" "$1" "$2")
        last=$2
        shift 2
    done
    careful=$(settle "$tree" "$now")
    overwritten=$(settle "$tree" "$last")
    ideal=$overwritten
    [[ ! $exact ]] || ideal=$(overlay "$now" "$now" "$exact")
    echo "$now"
    guarded "$now" "$careful"
    guarded "$now" "$overwritten"
    guarded "$now" "$ideal"
    echo "$ideal"
}

# Prints the tree $1 with the change from $2 to $3 merged in. A path where that fails is noted.
carry() (
    set -e
    [[ $1 != "$2" ]] || { echo "$3"; exit; }
    scratch
    git read-tree -i -m --aggressive "$2" "$1" "$3"
    # A line for each path that both sides changed: the mode and blob of the three, and its name.
    git ls-files -u | awk -F '\t' '
        function flush() { if (path != "") print side[1], side[2], side[3] "\t" path }
        $2 "" != path { flush(); path = $2 ""; side[1] = side[2] = side[3] = "0 -" }
        { split($1, field, " "); side[field[3]] = field[1] " " field[2] }
        END { flush() }' >"$OWN/unmerged"
    while IFS=$'\t' read -r sides path; do
        read -r base_mode base mode ours their_mode theirs <<<"$sides"
        printf '0 %s\t%s\n' "${1//?/0}" "$path"
        if [[ $base_mode$mode$their_mode == 100???100???100??? ]] &&
            merged=$(merge "$ours" "$base" "$theirs"); then
            [[ $mode != "$base_mode" ]] || mode=$their_mode
            ours=$merged
        else
            printf '%s\n' "$path" >>"$OWN/clashes"
        fi
        [[ $mode == 0 ]] || printf '%s %s\t%s\n' "$mode" "$ours" "$path"
    done <"$OWN/unmerged" | git update-index --index-info
    finish
)

merge() {
    git cat-file blob "$1" >"$OWN/ours" && git cat-file blob "$2" >"$OWN/base" &&
        git cat-file blob "$3" >"$OWN/theirs" &&
        git merge-file -q "$OWN/ours" "$OWN/base" "$OWN/theirs" 2>/dev/null &&
        git hash-object -w --no-filters "$OWN/ours"
}

# Prints the tree $1, with the files that clashed as they are in $2.
settle() (
    set -e
    [[ -s $OWN/clashes ]] || { echo "$1"; exit; }
    scratch
    git read-tree "$1"
    git diff-tree -r --no-renames "$1" "$2" |
        awk -F '\t' 'NR == FNR { clash[$0]; next } $2 in clash' "$OWN/clashes" - | take
    finish
)

# Prints the tree $2, but as in $1 wherever a change would lose what no snapshot holds.
guarded() (
    [[ $1 != "$2" ]] || { echo "$1"; exit; }
    scratch
    large=$(<"$STORE/large")
    rules=
    git diff-tree -r -z --no-renames "$1" "$2" >"$OWN/differences"
    while read -rd '' mode _ old new status && IFS= read -rd '' path; do
        [[ /$path != */.gitignore ]] || rules=changed
        # Too large to have been saved, or in the place of a file that git ignores.
        if [[ $large == *$old* || $large == *$new* ]] ||
            [[ $status == A && (-f $path || -L $path) ]]; then
            printf '%s %s\t%s\0' "${mode#:}" "$old" "$path"
        fi
    done <"$OWN/differences" >"$OWN/held"
    [[ $rules || -s $OWN/held ]] || { echo "$2"; exit; }
    git read-tree "$2"
    [[ ! $rules ]] || once_ignored "$1" "$2" >>"$OWN/held"
    git update-index -z --index-info <"$OWN/held"
    finish
)

# A file that $2 ignores may be missing from it only for that reason, so it is not deleted.
once_ignored() {
    rm -rf "$OWN/rules"
    mkdir "$OWN/rules"
    unset GIT_LITERAL_PATHSPECS
    git ls-files -z -- ':(glob)**/.gitignore' | git checkout-index -z --stdin "--prefix=$OWN/rules/"
    git diff-tree -r -z --no-renames --name-only --diff-filter=D "$1" "$2" |
        { git -C "$OWN/rules" --work-tree=. check-ignore -z --no-index --stdin || (($? == 1)); } |
        xargs -0 git --literal-pathspecs ls-tree -z "$1" -- .git
}

# Makes the change from the tree $1 to $2 in the files, or none if one of those is no longer as in
# $1. Prints the trees before and after.
restore() {
    snapshot
    git read-tree -m -u "$1" "$2" 2>"$OWN/refusal" ||
        fail "a file has changed since the preview, or cannot be written: $(head -n 1 "$OWN/refusal")"
    git write-tree --missing-ok
}
