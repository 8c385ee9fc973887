//! File operations. Each blocks, on a thread of its own that is as confined as the worker.

mod bounds;
mod names;
mod read;
mod search;
mod staged_file;
mod store;

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use bytes::Bytes;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use self::bounds::{may_read, may_use, may_write};
pub use self::store::stop_writing;
use crate::plugins::world::protocol::{
    FaultCode, FileOp, MAX_DATA, WorkerFault, WorkerReply, expand,
};
use crate::plugins::world::sandbox::SandboxPlan;
use crate::seams::fs::{Stamp, Version};
use crate::support::file_calls::{Databases, PathUse};
use crate::support::spelling::closest;
use crate::support::{folder_summary, project};

pub fn perform(
    op: FileOp,
    data: &[u8],
    plan: &SandboxPlan,
    stop: &CancellationToken,
) -> Result<(WorkerReply, Bytes), WorkerFault> {
    let mut outside = Bytes::new();
    let reply = match op {
        FileOp::Read { path, window } => {
            let path = expand(&path);
            let path = plan.masked_copy_of(&path).unwrap_or(&path);
            outside = may_read(plan, path)?;
            done(&read::page(path, window, stop)?)
        }
        FileOp::Load { path } => {
            may_read(plan, &expand(&path))?;
            let path = resolve(&expand(&path))?;
            let content = load(&path)?;
            let stamp = stamp(&path, content.as_deref().map(version));
            return Ok((done(&stamp)?, content.unwrap_or_default().into()));
        }
        FileOp::Store { path, expected } => {
            let path = resolve(&expand(&path))?;
            may_write(plan, &path)?;
            store::store(&path, data, expected)?;
            done(&stamp(&path, Some(version(data))))
        }
        FileOp::Gather { cwd, names, most } => done(&project::gather(&cwd, &names, most)),
        FileOp::Glance { folder } => done(&folder_summary::at(&folder)),
        FileOp::Resolve { paths } => done(&Vec::from_iter(paths.iter().map(|it| names::of(it)))),
        FileOp::Restricted => done(&plan.restricted()),
        FileOp::Call(call, reach) => {
            static DATABASES: LazyLock<Databases> = LazyLock::new(Databases::default);
            let sandbox = |path: &Path, path_use: PathUse| {
                may_use(plan, path, path_use).map_err(|fault| fault.message)
            };
            let mut outcome = call.perform(data, &reach, &sandbox, &DATABASES);
            let read = outcome.as_mut().map(|(_, read)| std::mem::take(read)).unwrap_or_default();
            return Ok((done(&outcome.map(|(value, _)| value))?, read.into()));
        }
        FileOp::Glob { cwd, search } => {
            return with_place(search::glob(&cwd, &search, plan, stop)?);
        }
        FileOp::Grep { cwd, search } => {
            return with_place(search::grep(&cwd, &search, plan, stop)?);
        }
    };
    Ok((reply?, outside))
}

fn with_place(
    (answer, outside): (impl Serialize, Bytes),
) -> Result<(WorkerReply, Bytes), WorkerFault> {
    Ok((done(&answer)?, outside))
}

pub fn done(answer: &impl Serialize) -> Result<WorkerReply, WorkerFault> {
    let answer = serde_json::value::to_raw_value(answer);
    answer.map(WorkerReply::Done).map_err(|error| FaultCode::Io.fault(error.to_string()))
}

fn stamp(path: &Path, version: Option<Version>) -> Stamp {
    Stamp { path: path.to_string_lossy().into_owned(), version }
}

fn version(content: &[u8]) -> Version {
    let mut hasher = DefaultHasher::new();
    hasher.write(content);
    Version(hasher.finish())
}

/// Where a write to `path` would land. Links are followed even to what does not exist yet.
fn resolve(path: &Path) -> Result<PathBuf, WorkerFault> {
    fn follow(path: &Path) -> io::Result<PathBuf> {
        match (path.canonicalize(), path.parent(), path.components().next_back()) {
            // A loop of links is another error, so this ends.
            (Err(error), Some(parent), Some(last)) if error.kind() == ErrorKind::NotFound => {
                let Component::Normal(name) = last else { return Err(error) };
                let parent = follow(parent)?;
                match fs::read_link(parent.join(name)) {
                    Ok(target) => follow(&parent.join(target)),
                    Err(_) => Ok(parent.join(name)),
                }
            }
            (resolved, ..) => resolved,
        }
    }
    if path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        return Err(not_regular(path, "names a folder; give the path of a file"));
    }
    follow(path).map_err(|error| explain(path, &error))
}

/// `None` if there is no such file.
fn load(path: &Path) -> Result<Option<Vec<u8>>, WorkerFault> {
    if !path.try_exists().map_err(|error| explain(path, &error))? {
        return Ok(None);
    }
    let mut content = Vec::new();
    let mut file = open_regular(path)?.take(MAX_DATA as u64 + 1);
    if file.read_to_end(&mut content).map_err(|error| explain(path, &error))? > MAX_DATA {
        let (path, most) = (path.display(), MAX_DATA >> 20);
        return Err(
            FaultCode::TooLarge.fault(format!("{path} is over {most} MiB; change it with bash"))
        );
    }
    Ok(Some(content))
}

/// Opening a device can itself do something, so the kind is checked first.
fn open_regular(path: &Path) -> Result<File, WorkerFault> {
    let kind = fs::metadata(path).map_err(|error| explain(path, &error))?.file_type();
    if kind.is_dir() {
        return Err(not_regular(path, "is a folder; give the path of a file"));
    }
    if !kind.is_file() {
        return Err(not_regular(path, "is a device, pipe or socket, not a file; use bash for it"));
    }
    open_warily(path).map_err(|error| explain(path, &error))
}

/// For what was just seen to be a regular file. The flags cover a swap.
pub fn open_warily(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)
}

fn not_regular(path: &Path, problem: &str) -> WorkerFault {
    FaultCode::NotRegular.fault(format!("{} {problem}", path.display()))
}

/// For a caller that must have text byte for byte.
fn not_utf8(path: &Path) -> WorkerFault {
    let problem = "is not UTF-8, so a string cannot hold it; use `iconv` or `base64` in bash";
    FaultCode::NotText.fault(format!("{} {problem}", path.display()))
}

fn explain(path: &Path, error: &io::Error) -> WorkerFault {
    let shown = path.display();
    match error.kind() {
        ErrorKind::NotFound => FaultCode::NotFound.fault(match lookalike(path) {
            Some(name) => format!("{shown} does not exist; did you mean {name:?}?"),
            None => format!("{shown} does not exist; give a path relative to the workspace, or find it with glob"),
        }),
        ErrorKind::NotADirectory => {
            FaultCode::NotFound.fault(format!("{shown} goes through a file as if it were a folder"))
        }
        ErrorKind::PermissionDenied => {
            FaultCode::Denied.fault(format!("the permissions of {shown} or its folder forbid this"))
        }
        _ => FaultCode::Io.fault(format!("{shown}: {error}")),
    }
}

fn lookalike(path: &Path) -> Option<String> {
    let entries = fs::read_dir(path.parent()?).ok()?.flatten().take(5000);
    let names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    closest(path.file_name()?.to_str()?, names.iter().map(String::as_str)).map(str::to_owned)
}
