//! The system's table of processes, for finding what a command left behind.

use std::fs;

use rustix::process::Pid;

pub struct Entry {
    pub pid: Pid,
    parent: Option<Pid>,
    pub group: Option<Pid>,
    session: Option<Pid>,
}

/// Every descendant of `root`.
pub fn below(root: Pid) -> Vec<Entry> {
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

/// Empty where there is no `/proc`.
fn table() -> Vec<Entry> {
    let folders = fs::read_dir("/proc").into_iter().flatten().flatten();
    folders.filter_map(|folder| entry(parse_pid(folder.file_name().to_str()?)?)).collect()
}

fn entry(pid: Pid) -> Option<Entry> {
    let stat = fs::read(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The name before the fields may itself hold spaces and parentheses.
    let mut ids = stat.rsplit_once(") ")?.1.split(' ').skip(1).map(parse_pid);
    Some(Entry { pid, parent: ids.next()?, group: ids.next()?, session: ids.next()? })
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok().filter(|number| *number > 0)?)
}
