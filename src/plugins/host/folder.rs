//! Where this machine's hosts keep their files: `$DSH_HOME/hosts/MACHINE/ID.*`.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::log::SessionId;
use crate::support::file::{self, create_folder};

/// The longest path that every system takes for a socket.
pub const SOCKET_PATH: usize = 103;

/// Holds, under the id of each host that `--detach` started, the id of its session.
const STARTED: &str = "started";
const REMEMBERED_FOR: Duration = Duration::from_hours(30 * 24);

#[derive(Clone)]
pub struct HostsFolder(PathBuf);

/// One host's files.
#[derive(Clone)]
pub struct Address {
    pub id: String,
    pub folder: HostsFolder,
}

impl HostsFolder {
    /// A home may be shared over NFS, where another machine's socket would look stale.
    pub fn of(home: &Path) -> Self {
        Self(home.join("hosts").join(machine()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub(super) fn create(&self) -> io::Result<()> {
        create_folder(&self.0)?;
        fs::set_permissions(&self.0, Permissions::from_mode(0o700))
    }

    /// `id` may have come from another machine, so it must not lead out of the folder.
    pub fn address(&self, id: &str) -> io::Result<Address> {
        if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err(io::Error::other("that is not the id of a host"));
        }
        Ok(Address { id: id.to_owned(), folder: self.clone() })
    }

    /// The session of a host that `--detach` started, even if the host has ended.
    pub fn remembered(&self, id: &str) -> Option<SessionId> {
        let address = self.address(id).ok()?;
        fs::read_to_string(self.0.join(STARTED).join(address.id)).ok().map(SessionId)
    }

    /// Of every host that has a socket, live or not.
    pub(super) fn addresses(&self) -> Vec<Address> {
        let mut ids: Vec<_> =
            self.names().filter_map(|name| Some(name.strip_suffix(".sock")?.to_owned())).collect();
        ids.sort();
        ids.into_iter().map(|id| Address { id, folder: self.clone() }).collect()
    }

    fn names(&self) -> impl Iterator<Item = String> + use<> {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok())
    }
}

impl Address {
    pub(super) fn file(&self, kind: &str) -> PathBuf {
        self.folder.0.join(format!("{}.{kind}", self.id))
    }

    /// Calls `reach` with a path to that file which is short enough for a socket.
    pub(super) fn socket<T>(
        &self,
        kind: &str,
        reach: impl FnOnce(PathBuf) -> io::Result<T>,
    ) -> io::Result<T> {
        let path = self.file(kind);
        if path.as_os_str().len() <= SOCKET_PATH || !cfg!(target_os = "linux") {
            return reach(path);
        }
        let folder = File::open(&self.folder.0)?;
        reach(format!("/proc/self/fd/{}/{}.{kind}", folder.as_raw_fd(), self.id).into())
    }

    /// What its host had, which is worth knowing if the host dies.
    pub(super) fn note_session(&self, session: &SessionId) -> io::Result<()> {
        fs::write(self.file("session"), &session.0)
    }

    pub(super) fn noted_session(&self) -> Option<SessionId> {
        fs::read_to_string(self.file("session")).ok().filter(|id| !id.is_empty()).map(SessionId)
    }

    pub(super) fn remember(&self, session: &SessionId) -> io::Result<()> {
        let folder = self.folder.0.join(STARTED);
        create_folder(&folder)?;
        for entry in fs::read_dir(&folder)?.flatten() {
            let age = entry.metadata().and_then(|it| it.modified()).map(|time| time.elapsed());
            if matches!(age, Ok(Ok(age)) if age > REMEMBERED_FOR) {
                // Someone else may be clearing it too.
                let _ = fs::remove_file(entry.path());
            }
        }
        file::replace(&folder.join(&self.id), &session.0)
    }

    pub(super) fn clear(&self) {
        let stem = format!("{}.", self.id);
        for name in self.folder.names().filter(|name| name.starts_with(&stem)) {
            // Someone else may be clearing it too.
            let _ = fs::remove_file(self.folder.0.join(name));
        }
    }
}

fn machine() -> String {
    // A Mac's name changes with its network.
    if cfg!(target_os = "macos") {
        return "local".to_owned();
    }
    let safe = |byte: u8| if byte.is_ascii_alphanumeric() { char::from(byte) } else { '-' };
    host_name().bytes().map(safe).collect()
}

pub(super) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
