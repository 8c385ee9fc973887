//! Reaches a machine through a program that runs a command there: `ssh`, `docker exec` and so on.

use std::io;
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::time::Duration;

use async_trait::async_trait;
use tokio::io::BufReader;
use tokio::net::UnixStream;
use tokio::process::Command;
use tokio::time::timeout;

use super::link::{Link, MAX_COMPLAINT, Transport};
use crate::support::child::Tail;

const EXIT_LIMIT: Duration = Duration::from_secs(2);

/// The first value of an option wins, so these come after the user's own.
const SSH_OPTIONS: [&str; 8] = [
    "-T",
    // There is no terminal to ask on.
    "-oBatchMode=yes",
    "-oForwardAgent=no",
    "-oClearAllForwardings=yes",
    "-oRemoteCommand=none",
    "-oConnectTimeout=20",
    "-oServerAliveInterval=15",
    "-oServerAliveCountMax=3",
];

/// Only the word `sh` is added, so it does not matter whether the program joins and splits its
/// arguments, as `ssh` does, nor what the login shell is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prefix {
    pub program: String,
    pub args: Vec<String>,
}

impl Prefix {
    pub fn ssh(host: &str, args: &[String]) -> Self {
        Self::around("ssh", &[], args, &[&SSH_OPTIONS[..], &["--", host]].concat())
    }

    pub fn docker(container: &str, args: &[String]) -> Self {
        Self::around("docker", &["exec", "-i"], args, &["--", container])
    }

    pub fn kubectl(pod: &str, args: &[String]) -> Self {
        Self::around("kubectl", &["exec", "-i"], args, &[pod, "--"])
    }

    fn around(program: &str, before: &[&str], args: &[String], after: &[&str]) -> Self {
        let all = before.iter().copied().chain(args.iter().map(String::as_str));
        let args = all.chain(after.iter().copied()).map(str::to_owned).collect();
        Self { program: program.to_owned(), args }
    }
}

#[async_trait]
impl Transport for Prefix {
    async fn open(&self) -> io::Result<Link> {
        let (ours, theirs) = UnixStream::pair()?;
        let theirs = theirs.into_std()?;
        theirs.set_nonblocking(false)?;
        let theirs = OwnedFd::from(theirs);
        let mut command = Command::new(&self.program);
        // In a group of its own, it is spared the user's ctrl+c.
        command.args(&self.args).arg("sh").process_group(0).kill_on_drop(true);
        command.stdin(theirs.try_clone()?).stdout(theirs).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(|error| {
            io::Error::other(format!("cannot run `{}` here: {error}", self.program))
        })?;
        let complaint = child.stderr.take().map(|stderr| Tail::of(stderr, MAX_COMPLAINT));
        let ended = Box::pin(async move {
            // If it is stuck, dropping it kills it.
            let _ = timeout(EXIT_LIMIT, child.wait()).await;
            let Some(mut complaint) = complaint else { return Vec::new() };
            complaint.text().await.into_bytes()
        });
        Ok(Link { stream: BufReader::new(ours), ended })
    }
}
