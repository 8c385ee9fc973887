//! The variables that the user would have after logging in to this machine.
//!
//! `ssh HOST COMMAND` reads neither the profile nor most of `.bashrc`, which is where people put
//! their toolchains and keys.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

/// The profile may print what it likes before this.
const MARK: &str = "dsh-environment:";
const PATIENCE: Duration = Duration::from_secs(10);
/// These describe the shell that was asked, and not the login.
const SHELLS_OWN: [&str; 4] = ["PWD", "OLDPWD", "SHLVL", "_"];

/// Empty if the shell does not tell, and in a container, whose variables come from its image.
pub fn environment() -> Vec<(OsString, OsString)> {
    let shell = env::var_os("SSH_CONNECTION").and(env::var_os("SHELL"));
    let printed = shell.and_then(|shell| ask(&shell).ok()).unwrap_or_default();
    let Some(start) = memchr::memmem::find(&printed, MARK.as_bytes()) else { return Vec::new() };
    let variable = |entry: &[u8]| {
        let equals = entry.iter().position(|byte| *byte == b'=').filter(|at| *at > 0)?;
        let name = OsStr::from_bytes(&entry[..equals]);
        let is_wanted = !SHELLS_OWN.iter().any(|own| name == *own);
        is_wanted.then(|| (name.to_owned(), OsStr::from_bytes(&entry[equals + 1..]).to_owned()))
    };
    printed[start + MARK.len()..].split(|byte| *byte == 0).filter_map(variable).collect()
}

fn ask(shell: &OsStr) -> io::Result<Vec<u8>> {
    // With a pipe, an agent that the profile starts would keep the reader waiting.
    let mut output = tempfile::tempfile()?;
    let mut command = Command::new(shell);
    command.args(["-l", "-i", "-c", &format!("printf {MARK}; exec env -0")]);
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(Stdio::null());
    // SAFETY: it makes one system call. An interactive shell would take over any terminal it had.
    let mut shell =
        unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) }.spawn()?;
    let deadline = Instant::now() + PATIENCE;
    while shell.try_wait()?.is_none() {
        if Instant::now() > deadline {
            shell.kill()?;
        }
        thread::sleep(Duration::from_millis(2));
    }
    let mut printed = Vec::new();
    output.rewind()?;
    output.read_to_end(&mut printed)?;
    Ok(printed)
}
