//! Keeps modes, owners, times and attributes from changing outside the writable folders.

use std::path::PathBuf;

use super::Ruling;
use super::caller::Caller;
use crate::plugins::world::sandbox::{SandboxPlan, real};

pub struct ModeCall {
    pub number: i64,
    names: FileArgument,
}

/// How a call says which file it means.
#[derive(Clone, Copy)]
enum FileArgument {
    Descriptor,
    Path,
    /// A link at the end of the path is not followed.
    LinkItself,
    /// A folder's descriptor and a path, and perhaps the position of the flags.
    PathAt(Option<usize>),
}

const fn call(number: i64, names: FileArgument) -> ModeCall {
    ModeCall { number, names }
}

// These are newer than the `libc` crate's tables, and have one number on every processor.
const FCHMODAT2: i64 = 452;
const SETXATTRAT: i64 = 463;
const REMOVEXATTRAT: i64 = 466;

pub const MODE_CALLS: &[ModeCall] = &[
    call(libc::SYS_fchmod, FileArgument::Descriptor),
    call(libc::SYS_fchown, FileArgument::Descriptor),
    call(libc::SYS_fsetxattr, FileArgument::Descriptor),
    call(libc::SYS_fremovexattr, FileArgument::Descriptor),
    call(libc::SYS_setxattr, FileArgument::Path),
    call(libc::SYS_removexattr, FileArgument::Path),
    call(libc::SYS_truncate, FileArgument::Path),
    call(libc::SYS_lsetxattr, FileArgument::LinkItself),
    call(libc::SYS_lremovexattr, FileArgument::LinkItself),
    call(libc::SYS_fchmodat, FileArgument::PathAt(None)),
    call(FCHMODAT2, FileArgument::PathAt(Some(3))),
    call(libc::SYS_fchownat, FileArgument::PathAt(Some(4))),
    call(libc::SYS_utimensat, FileArgument::PathAt(Some(3))),
    call(SETXATTRAT, FileArgument::PathAt(Some(2))),
    call(REMOVEXATTRAT, FileArgument::PathAt(Some(2))),
    #[cfg(target_arch = "x86_64")]
    call(libc::SYS_chmod, FileArgument::Path),
    #[cfg(target_arch = "x86_64")]
    call(libc::SYS_chown, FileArgument::Path),
    #[cfg(target_arch = "x86_64")]
    call(libc::SYS_utime, FileArgument::Path),
    #[cfg(target_arch = "x86_64")]
    call(libc::SYS_utimes, FileArgument::Path),
    #[cfg(target_arch = "x86_64")]
    call(libc::SYS_lchown, FileArgument::LinkItself),
    #[cfg(target_arch = "x86_64")]
    call(libc::SYS_futimesat, FileArgument::PathAt(None)),
];

/// `None` if the call is not one of these.
pub fn change(caller: &Caller, number: i64, plan: &SandboxPlan) -> Option<Ruling> {
    let call = MODE_CALLS.iter().find(|call| call.number == number)?;
    // In a container, root cannot look into a child that has become another user.
    let Some(file) = file_of(caller, call.names) else { return Some(Ruling::Proceed) };
    // The kernel says best what is wrong with a missing file. A pipe or a socket has no path.
    let is_harmless = || file.symlink_metadata().is_err() || file.starts_with("/dev/pts");
    let is_allowed = plan.lies_in_writable(&file) || is_harmless();
    Some(if is_allowed { Ruling::Proceed } else { Ruling::Refuse(libc::EACCES) })
}

fn file_of(caller: &Caller, names: FileArgument) -> Option<PathBuf> {
    let (folder, path, follows) = match names {
        FileArgument::Descriptor => (caller.integer(0), PathBuf::new(), false),
        FileArgument::Path => (libc::AT_FDCWD, caller.path(0)?, true),
        FileArgument::LinkItself => (libc::AT_FDCWD, caller.path(0)?, false),
        FileArgument::PathAt(flags) => {
            let flags = flags.map_or(0, |argument| caller.integer(argument));
            (caller.integer(0), caller.path(1)?, flags & libc::AT_SYMLINK_NOFOLLOW == 0)
        }
    };
    let file = caller.locate(folder, &path)?;
    if path.as_os_str().is_empty() {
        return Some(file);
    }
    match (file.parent(), file.file_name()) {
        (Some(parent), Some(name)) if !follows => Some(real(parent).join(name)),
        _ => Some(real(&file)),
    }
}
