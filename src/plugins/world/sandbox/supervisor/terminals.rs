//! Opens the other end of a pseudo-terminal for the command that made it. Landlock could only open
//! all of `/dev/pts`, and the user's own terminals with it.

use std::fs;
use std::path::Path;

use rustix::fs::{Mode, OFlags};

use super::Ruling;
use super::caller::Caller;

/// Each with the position of its path, which the flags follow.
pub const OPEN_CALLS: &[(i64, u8)] = &[
    (libc::SYS_openat, 1),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 0),
];

/// `None` if the call is not one of these.
pub fn open(caller: &Caller, number: i64) -> Option<Ruling> {
    let (_, position) = OPEN_CALLS.iter().find(|(known, _)| *known == number)?;
    Some(open_own(caller, usize::from(*position)).unwrap_or(Ruling::Proceed))
}

fn open_own(caller: &Caller, position: usize) -> Option<Ruling> {
    let index: u32 =
        caller.path(position)?.strip_prefix("/dev/pts").ok()?.to_str()?.parse().ok()?;
    // A child opens the terminal that its parent made.
    let lineage = std::iter::successors(Some(caller.thread), |process| parent_of(*process));
    let mut commands = lineage.take_while(|process| *process > 1 && *process != std::process::id());
    commands.find(|process| holds_terminal(*process, index))?;
    let asked = OFlags::from_bits_retain(caller.integer(position + 1).cast_unsigned());
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC | (asked & OFlags::NONBLOCK);
    let file = rustix::fs::open(format!("/dev/pts/{index}"), flags, Mode::empty()).ok()?;
    Some(Ruling::Give { file, closes_on_exec: asked.contains(OFlags::CLOEXEC) })
}

fn holds_terminal(process: u32, index: u32) -> bool {
    let descriptors = fs::read_dir(format!("/proc/{process}/fdinfo")).into_iter().flatten();
    descriptors.flatten().any(|entry| number_in(&entry.path(), "tty-index:") == Some(index))
}

fn parent_of(process: u32) -> Option<u32> {
    number_in(format!("/proc/{process}/status").as_ref(), "PPid:")
}

fn number_in(file: &Path, label: &str) -> Option<u32> {
    let text = fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label))?.trim().parse().ok()
}
