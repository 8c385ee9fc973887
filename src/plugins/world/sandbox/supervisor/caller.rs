//! A thread that is stopped in a system call, and what its arguments point at.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use libc::c_int;

/// A read that stays within this cannot run into a page that is not there.
const PAGE: usize = 4096;

/// A method gives `None` if the thread has gone, or does not let itself be looked into.
pub struct Caller {
    pub thread: u32,
    pub arguments: [u64; 6],
}

impl Caller {
    pub fn new(thread: u32, arguments: [u64; 6]) -> Self {
        Self { thread, arguments }
    }

    pub fn integer(&self, argument: usize) -> c_int {
        self.arguments[argument] as c_int
    }

    pub fn memory(&self, address: usize, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        let local = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: length };
        let remote = libc::iovec { iov_base: address as *mut _, iov_len: length };
        // SAFETY: it writes at most `length` bytes, into `bytes`. The kernel checks the other address.
        let read =
            unsafe { libc::process_vm_readv(self.thread.cast_signed(), &local, 1, &remote, 1, 0) };
        (read == length.cast_signed()).then_some(bytes)
    }

    /// A null pointer is an empty path.
    pub fn path(&self, argument: usize) -> Option<PathBuf> {
        let start = self.arguments[argument] as usize;
        let mut path = Vec::new();
        while start != 0 && !path.contains(&0) && path.len() < PAGE {
            let address = start.checked_add(path.len())?;
            path.extend(self.memory(address, PAGE - address % PAGE)?);
        }
        Some(path_in(&path))
    }

    /// The absolute path that `path` is to the caller, starting from one of its descriptors.
    pub fn locate(&self, folder: c_int, path: &Path) -> Option<PathBuf> {
        let own = PathBuf::from(format!("/proc/{}", self.thread));
        for (alias, part) in [("/proc/self", ""), ("/proc/thread-self", ""), ("/dev/fd", "fd")] {
            if let Ok(rest) = path.strip_prefix(alias) {
                return Some(own.join(part).join(rest));
            }
        }
        if path.is_absolute() {
            return Some(path.to_owned());
        }
        let link = if folder == libc::AT_FDCWD { "cwd".to_owned() } else { format!("fd/{folder}") };
        let start = own.join(link).read_link().ok()?;
        Some(start.components().chain(path.components()).collect())
    }
}

/// Up to the first NUL.
pub fn path_in(bytes: &[u8]) -> PathBuf {
    OsString::from_vec(bytes.iter().copied().take_while(|byte| *byte != 0).collect()).into()
}
