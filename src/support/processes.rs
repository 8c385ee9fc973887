//! The system's table of processes, for finding what a command left behind.

use std::path::PathBuf;
use std::{env, fs, io};

use rustix::process::Pid;

pub struct ProcessEntry {
    pub pid: Pid,
    pub parent: Option<Pid>,
    pub group: Option<Pid>,
    pub session: Option<Pid>,
    /// It has ended, and waits to be reaped.
    pub is_zombie: bool,
    /// As under `nohup`.
    pub ignores_hangup: bool,
}

/// On Linux it is the running image, even after an upgrade has replaced the file.
pub fn this_binary() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { env::current_exe() }
}

/// Every descendant of `root`, each after its parent.
pub fn below(root: Pid) -> Vec<ProcessEntry> {
    let (mut rest, mut found, mut parents) = (table(), Vec::new(), vec![root]);
    while let Some(parent) = parents.pop() {
        for child in rest.extract_if(.., |entry| entry.parent == Some(parent)) {
            parents.push(child.pid);
            found.push(child);
        }
    }
    found
}

pub fn in_session(leader: Pid) -> impl Iterator<Item = Pid> {
    table().into_iter().filter(move |entry| entry.session == Some(leader)).map(|entry| entry.pid)
}

/// Its program and arguments, with spaces between them.
pub fn command_line(pid: Pid) -> String {
    let words = fs::read(format!("/proc/{}/cmdline", pid.as_raw_nonzero())).unwrap_or_default();
    String::from_utf8_lossy(&words).replace('\0', " ").trim_end().to_owned()
}

/// Empty where there is no `/proc`.
fn table() -> Vec<ProcessEntry> {
    let folders = fs::read_dir("/proc").into_iter().flatten().flatten();
    folders.filter_map(|folder| entry(parse_pid(folder.file_name().to_str()?)?)).collect()
}

fn entry(pid: Pid) -> Option<ProcessEntry> {
    let stat = fs::read(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The name before the fields may itself hold spaces and parentheses.
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
    // The manual counts the fields from 1, and the name is the second.
    let field = |number: usize| fields.get(number - 3).copied();
    let ignored_signals: u64 = field(33).and_then(|mask| mask.parse().ok()).unwrap_or(0);
    Some(ProcessEntry {
        pid,
        parent: parse_pid(field(4)?),
        group: parse_pid(field(5)?),
        session: parse_pid(field(6)?),
        is_zombie: field(3)? == "Z",
        ignores_hangup: ignored_signals & (1 << (libc::SIGHUP - 1)) != 0,
    })
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok().filter(|number| *number > 0)?)
}
