//! Random trees and git states are wrecked, edited by the user and rewound. Every byte is compared.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use fastrand::Rng;

use super::disk_state::{DiskState, Entry, assert_state, disk_state, shell};
use crate::faults::length;
use crate::harness::{Reply, Rig};

const SEEDS: u64 = 12;
const FOLDERS: &[&str] = &["", "", "src", "src/deep", "a b", "nested", "ignored"];
const NAMES: &[&[u8]] = &[b"a.txt", b"b.txt", b".env", b"run.sh", b"x.log", b"-\n\xff", b"n.ipynb"];
const MODES: &[u32] = &[0o644, 0o644, 0o600, 0o755, 0o444, 0o4750];

/// Each is left out at random.
const GIT_STATES: &[&str] = &[
    r"printf '.env\n*.log\nignored/\n' >.gitignore",
    r"printf '*.txt text eol=lf\n*.ipynb filter=strip\n' >.gitattributes",
    "git config filter.strip.clean 'head -c 3'",
    "mkdir -p nested; (cd nested; git init -q; git add -A; git commit -qm inner --allow-empty)",
    "git add -A; git commit -qm one",
    "git checkout -qb side; echo side >side.txt; git add side.txt; git commit -qm side; git checkout -q -",
    "echo stashed >stashed.txt; git add stashed.txt; git stash -q",
    "git gc -q",
    "git update-index --assume-unchanged a.txt; git update-index --skip-worktree b.txt",
    "echo staged >staged.txt; git add staged.txt; echo unstaged >>staged.txt",
    "git checkout -q --detach",
];

const WRECKS: &[&str] = &[
    "rm -rf ./* .[!.]*",
    "rm -rf .git",
    "rm -rf nested",
    "rm -rf src; echo file >src",
    "rm -f a.txt; mkdir -p a.txt/empty",
    "rm -rf src; ln -s 'a b' src",
    "git clean -qffdx",
    "git reset -q --hard",
    "git reset -q --hard HEAD~",
    "git stash -q --all",
    "git stash clear",
    "git branch -D side",
    "git checkout -qf side",
    "git add -Af; git commit -qm wreck",
    "git reflog expire --expire=now --all; git gc -q --prune=now",
    "git -C nested commit -qam wreck --amend",
    "mv .env src/; mv ignored moved",
    "chmod -R go-rwx .; chmod u+x ./*",
    r"find . -name .git -prune -o -type f -exec sed -i 's/\r$//; s/1/one/' {} +",
    "find . -name .git -prune -o -type f -exec truncate -s 0 {} +",
    "find . -name .git -prune -o -type l -exec rm {} +",
    "mkdir -p new/er; echo $RANDOM >>new/file; echo $RANDOM >>x.log",
];

fn content(rng: &mut Rng) -> Vec<u8> {
    match rng.u8(..20) {
        0 => Vec::new(),
        // The store keeps a file of this size in another way.
        1 => std::iter::repeat_with(|| rng.u8(..)).take(1_200_000).collect(),
        2..6 => std::iter::repeat_with(|| rng.u8(..)).take(300).collect(),
        kind => {
            let ending = if kind < 11 { "\r\n" } else { "\n" };
            (0..9).flat_map(|_| format!("{}{ending}", rng.u8(..)).into_bytes()).collect()
        }
    }
}

fn random_project(rng: &mut Rng) -> Rig {
    let rig = Rig::new([]);
    rig.file("../home/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
    for _ in 0..rng.usize(4..24) {
        let folder = rig.workspace.join(rng.choice(FOLDERS).unwrap());
        let path = folder.join(OsStr::from_bytes(rng.choice(NAMES).unwrap()));
        fs::create_dir_all(&folder).unwrap();
        if path.symlink_metadata().is_ok() {
            continue;
        }
        match rng.u8(..10) {
            0 => symlink(rng.choice(["a.txt", "nowhere", ".."]).unwrap(), path).unwrap(),
            1 => fs::create_dir(path).unwrap(),
            _ => {
                fs::write(&path, content(rng)).unwrap();
                let mode = *rng.choice(MODES).unwrap();
                fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
            }
        }
    }
    if rng.u8(..6) > 0 {
        let states = GIT_STATES.iter().copied().filter(|_| rng.u8(..4) > 0);
        let script: Vec<_> = ["git init -q"].into_iter().chain(states).collect();
        shell(&rig, &rig.workspace, &script.join("\n"));
    }
    rig
}

/// The user makes a file, and adds to one that no turn has touched. Returns what they made of each.
fn user_edits(rng: &mut Rng, rig: &Rig, states: &[DiskState]) -> DiskState {
    let now = disk_state(rig);
    let is_untouched = |(path, entry): &(&PathBuf, &Entry)| {
        matches!(entry, Entry::File { mode: 0o644 | 0o600, .. })
            && states.iter().all(|state| state.get(*path) == Some(entry))
    };
    let untouched: Vec<_> = now.iter().filter(is_untouched).map(|(path, _)| path.clone()).collect();
    let mut paths = vec![PathBuf::from(format!("mine-{}", states.len()))];
    paths.extend(rng.choice(untouched));
    for path in &paths {
        let before = fs::read(rig.workspace.join(path)).unwrap_or_default();
        rig.file(path, [before, b"\n# by the user\n".to_vec()].concat());
    }
    disk_state(rig).into_iter().filter(|(path, _)| paths.contains(path)).collect()
}

fn check(seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    let rig = random_project(rng);
    // Each is of the moment before a turn: the files, and what the user had just done to them.
    let mut states = Vec::new();
    let mut edits = Vec::new();
    let mut story = format!("seed {seed}");
    for turn in 0..rng.usize(1..5) {
        edits.push(user_edits(rng, &rig, &states));
        states.push(disk_state(&rig));
        let wrecks: Vec<_> = (0..rng.usize(1..4)).map(|_| *rng.choice(WRECKS).unwrap()).collect();
        story += &format!("\nturn {}: {wrecks:?}", turn + 1);
        rig.model.script([Reply::bash(&wrecks.join("\n")), Reply::text("Done.")]);
        let goes_on = if turn == 0 { &[][..] } else { &["-c"] };
        rig.run(&[&["run", "--sandbox", "danger-full-access"], goes_on, &["go"]].concat())
            .succeeded();
    }
    edits.push(user_edits(rng, &rig, &states));
    let last = disk_state(&rig);
    let id = rig.session_id();

    let point = rng.usize(..states.len());
    let told = rig.session(&format!("rewind {id} --turn {} --git yes", point + 1));
    let mut wanted = states[point].clone();
    wanted.extend(edits[point + 1..].iter().flat_map(DiskState::clone));
    assert_state(&rig, &wanted, &format!("{story}\n{told}"));
    if told.contains("--undo") {
        let told = rig.session(&format!("rewind {id} --undo --git yes"));
        assert_state(&rig, &last, &format!("{story}\n{told}"));
    }

    let point = rng.usize(..states.len());
    let told = rig.session(&format!("rewind {id} --turn {} --git yes --exactly", point + 1));
    assert_state(&rig, &states[point], &format!("{story}\nexactly: {told}"));
}

#[test]
fn fuzz_any_wreck_is_undone_byte_for_byte_and_the_users_edits_stay() {
    for seed in 0..SEEDS * length() {
        check(seed);
    }
}
