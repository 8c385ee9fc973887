//! System calls on files, made for a plugin and held to what it may reach.
//!
//! A worker makes them inside the sandbox. `dsh` itself makes those on a plugin's own folders.

mod reach;
mod sqlite;
mod system;

use std::path::{Path, PathBuf};

use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::reach::resolve;
pub use self::reach::{PathUse, Reach, lies_in_closed, why_closed};
pub use self::sqlite::{Databases, SqlCall};

/// The most that one call reads or returns.
const MOST_BYTES: usize = 16 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct FileCall {
    /// Absolute.
    pub path: PathBuf,
    pub action: FileAction,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum FileAction {
    Stat,
    StatLink,
    Access(u32),
    RealPath,
    /// Only checks that the path may be read or written, and gives its real path.
    Admit {
        is_write: bool,
    },
    ReadLink,
    ReadDir,
    Read {
        position: u64,
        length: usize,
    },
    Write(WriteOptions),
    Truncate(u64),
    Sync,
    MakeDir(u32),
    Unlink,
    RemoveDir,
    Rename(PathBuf),
    /// Gives the file this second name.
    Link(PathBuf),
    /// Makes a link that holds this text.
    Symlink(PathBuf),
    Chmod(u32),
    /// Of access and of change, in seconds.
    Times(f64, f64),
    Sql {
        database: String,
        call: SqlCall,
        is_read_only: bool,
    },
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WriteOptions {
    create: bool,
    exclusive: bool,
    truncate: bool,
    /// Without one it appends.
    position: Option<u64>,
    mode: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FileFailure {
    /// By name too, since the numbers differ between systems.
    System {
        code: String,
        number: i32,
        text: String,
    },
    /// No grant would help.
    Forbidden(String),
    /// `entry` is the folder or file to ask the user for.
    Ungranted {
        path: PathBuf,
        entry: String,
        is_write: bool,
    },
    Sql {
        code: i32,
        message: String,
    },
}

/// What a call returned, and the bytes that it read.
pub type FileOutcome = Result<(Value, Vec<u8>), FileFailure>;

/// Refuses a use of a path, which has no links left in it, with the reason.
pub type SandboxCheck<'a> = &'a dyn Fn(&Path, PathUse) -> Result<(), String>;

impl FileAction {
    pub fn path_use(&self) -> PathUse {
        match self {
            Self::Stat | Self::StatLink | Self::Access(_) | Self::RealPath | Self::ReadLink => {
                PathUse::Look
            }
            Self::ReadDir | Self::Read { .. } | Self::Sync => PathUse::Read,
            Self::Admit { is_write: false } | Self::Sql { is_read_only: true, .. } => PathUse::Read,
            Self::MakeDir(_) => PathUse::MakeFolder,
            Self::Rename(_) | Self::Symlink(_) => PathUse::Replace,
            _ => PathUse::Write,
        }
    }

    pub fn second_path(&mut self) -> Option<&mut PathBuf> {
        match self {
            Self::Rename(to) | Self::Link(to) => Some(to),
            _ => None,
        }
    }

    fn follows_last_link(&self) -> bool {
        match self {
            Self::Write(options) => !options.exclusive,
            Self::StatLink | Self::ReadLink | Self::MakeDir(_) | Self::Unlink => false,
            Self::RemoveDir | Self::Rename(_) | Self::Link(_) | Self::Symlink(_) => false,
            _ => true,
        }
    }
}

impl FileCall {
    /// Blocks. The path is resolved once, checked, and then opened without following any link, so
    /// one that is put in its way meanwhile makes the call fail.
    pub fn perform(
        self,
        data: &[u8],
        reach: &Reach,
        sandbox: SandboxCheck,
        databases: &Databases,
    ) -> FileOutcome {
        let Self { path, mut action } = self;
        let admit = |path: &Path, path_use| {
            sandbox(path, path_use).map_err(FileFailure::Forbidden)?;
            reach.admit(path, path_use)
        };
        let path = resolve(&path, action.follows_last_link());
        let is_making = matches!(action, FileAction::MakeDir(_));
        // Programs make sure of a folder by making it, which needs no leave if it is there.
        if is_making && admit(&path, PathUse::Look).is_ok() && path.symlink_metadata().is_ok() {
            return Err(Errno::EXIST.into());
        }
        match (admit(&path, action.path_use()), &action) {
            (_, FileAction::Sql { call: SqlCall::Close, .. }) => {}
            (admitted, FileAction::Admit { .. }) => admitted?,
            // Programs look for many files that are not there, and none is worth a question.
            (Err(FileFailure::Ungranted { is_write: false, .. }), _) if is_missing(&path) => {
                return Err(Errno::NOENT.into());
            }
            (admitted, _) => admitted?,
        }
        if let Some(second) = action.second_path() {
            *second = resolve(second, false);
            admit(second, PathUse::Replace)?;
            reach.refuse_detour(second, Some(&path))?;
        }
        if matches!(action, FileAction::Symlink(_)) {
            reach.refuse_detour(&path, None)?;
        }
        match action {
            FileAction::Sql { database, call, is_read_only } => {
                let value = databases.perform(&database, Some(&path), call, is_read_only)?;
                // Rows can be larger than the JSON of one message may be.
                Ok((Value::Null, value.to_string().into_bytes()))
            }
            FileAction::Admit { .. } => Ok((path.to_string_lossy().into(), Vec::new())),
            action => Ok(system::perform(&path, action, data)?),
        }
    }
}

fn is_missing(path: &Path) -> bool {
    path.symlink_metadata().is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
}

/// The names and words are those that Node's programs look for.
const ERRORS: [(Errno, &str, &str); 20] = [
    (Errno::ACCESS, "EACCES", "permission denied"),
    (Errno::AGAIN, "EAGAIN", "resource temporarily unavailable"),
    (Errno::BADF, "EBADF", "bad file descriptor"),
    (Errno::BUSY, "EBUSY", "resource busy or locked"),
    (Errno::EXIST, "EEXIST", "file already exists"),
    (Errno::FBIG, "EFBIG", "file too large"),
    (Errno::INVAL, "EINVAL", "invalid argument"),
    (Errno::IO, "EIO", "i/o error"),
    (Errno::ISDIR, "EISDIR", "illegal operation on a directory"),
    (Errno::LOOP, "ELOOP", "too many symbolic links encountered"),
    (Errno::MFILE, "EMFILE", "too many open files"),
    (Errno::NAMETOOLONG, "ENAMETOOLONG", "name too long"),
    (Errno::NOENT, "ENOENT", "no such file or directory"),
    (Errno::NOSPC, "ENOSPC", "no space left on device"),
    (Errno::NOTDIR, "ENOTDIR", "not a directory"),
    (Errno::NOTEMPTY, "ENOTEMPTY", "directory not empty"),
    (Errno::NOTSUP, "ENOTSUP", "operation not supported"),
    (Errno::PERM, "EPERM", "operation not permitted"),
    (Errno::ROFS, "EROFS", "read-only file system"),
    (Errno::XDEV, "EXDEV", "cross-device link not permitted"),
];

impl From<Errno> for FileFailure {
    fn from(errno: Errno) -> Self {
        let number = errno.raw_os_error();
        match ERRORS.iter().find(|(known, ..)| *known == errno) {
            Some((_, code, text)) => {
                Self::System { code: (*code).to_owned(), number, text: (*text).to_owned() }
            }
            None => Self::System { code: "UNKNOWN".to_owned(), number, text: errno.to_string() },
        }
    }
}

impl From<std::io::Error> for FileFailure {
    fn from(error: std::io::Error) -> Self {
        Errno::from_io_error(&error).unwrap_or(Errno::IO).into()
    }
}
