//! The secret that a visitor must show, kept where a sandboxed command cannot read it.
//!
//! Landlock cannot hide one file, but it keeps a confined process, even root's, out of the
//! descriptors of any process outside its domain. So on Linux the token is a file with no name,
//! which a visitor reads through `/proc`. Elsewhere it is a file that only the user can read.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::net::UnixStream;

use uuid::Uuid;

#[cfg(target_os = "linux")]
pub use self::os::peer;
use super::folder::Address;

pub struct HostToken {
    secret: String,
    _file: File,
}

impl HostToken {
    pub fn new(address: &Address) -> io::Result<Self> {
        let (secret, mut file) = (Uuid::new_v4().simple().to_string(), os::create(address)?);
        file.write_all(secret.as_bytes())?;
        Ok(Self { secret, _file: file })
    }

    /// Takes as long for a near miss as for any other.
    pub fn is(&self, shown: &str) -> bool {
        let difference = self.secret.bytes().zip(shown.bytes()).fold(0, |sum, (a, b)| sum | a ^ b);
        shown.len() == self.secret.len() && difference == 0
    }
}

/// The token of the very process that listens at the other end, so an impostor learns no other's.
pub fn read(address: &Address, socket: &UnixStream) -> io::Result<String> {
    fs::read_to_string(os::find(address, socket)?)
}

#[cfg(target_os = "linux")]
mod os {
    use std::os::fd::AsRawFd;
    use std::path::PathBuf;

    use rustix::fs::{MemfdFlags, memfd_create};

    use super::*;

    fn name(address: &Address) -> String {
        format!("dsh-token-{}", address.id)
    }

    pub fn create(address: &Address) -> io::Result<File> {
        Ok(memfd_create(name(address), MemfdFlags::CLOEXEC)?.into())
    }

    pub fn find(address: &Address, socket: &UnixStream) -> io::Result<PathBuf> {
        let wanted = PathBuf::from(format!("/memfd:{} (deleted)", name(address)));
        (fs::read_dir(format!("/proc/{}/fd", peer(socket)?))?.flatten().map(|entry| entry.path()))
            .find(|path| fs::read_link(path).is_ok_and(|target| target == wanted))
            .ok_or_else(|| io::ErrorKind::PermissionDenied.into())
    }

    pub fn peer(socket: &UnixStream) -> io::Result<libc::pid_t> {
        let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
        let mut size = size_of_val(&peer) as libc::socklen_t;
        let (socket, place) = (socket.as_raw_fd(), (&raw mut peer).cast());
        // SAFETY: `place` points to `size` bytes of the type that this option fills in.
        match unsafe {
            libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, place, &mut size)
        } {
            0 => Ok(peer.pid),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod os {
    use std::os::unix::fs::OpenOptionsExt;
    use std::path::PathBuf;

    use super::*;

    pub fn create(address: &Address) -> io::Result<File> {
        File::options().write(true).create_new(true).mode(0o600).open(address.file("token"))
    }

    pub fn find(address: &Address, _: &UnixStream) -> io::Result<PathBuf> {
        Ok(address.file("token"))
    }
}
