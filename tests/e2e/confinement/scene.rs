//! A home with secrets, a repository, and a process, a terminal and servers outside the sandbox.

use std::fs::File;
use std::net::UdpSocket;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};

use super::{hello, server};
use crate::harness::{Rig, Running};

const NOBODY: u32 = 65534;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum User {
    Root,
    Nobody,
}

const FILES: &str = r#"
    mkdir -p ~/.ssh ~/.aws ~/.cargo/{registry,bin} ~/.dsh/hosts ~/dotfiles/kube ../added .claude .dsh
    mkdir -p kept .hooks .agents/skills .codex ~/.npm/_npx ~/.cache/pypoetry/virtualenvs/other ~/.gradle
    mkdir -p ~/snap/firefox ~/.codex/sessions ~/.dsh/output/other
    for file in ~/.ssh/id ~/.ssh/known_hosts ~/.aws/credentials ~/.cargo/credentials.toml ~/.netrc \
        ~/.dsh/hosts/note ~/dotfiles/kube/config ~/mine ~/notes ~/.cargo/bin/tool ../added/file \
        ~/.bash_history ~/.psql_history ~/snap/firefox/logins.json ~/.codex/sessions/log \
        ~/.dsh/output/other/dsh-output-a file .env .dsh/note kept/file
    do echo text >"$file"; done
    echo {} | tee .mcp.json >.claude/settings.json
    printf '@corp:registry=https://corp.test/\n_authToken=text\n' >~/.npmrc
    echo '# text' >~/.dsh/.env
    ln -s dotfiles/kube ~/.kube
    ln -s ~/.ssh keys
    ln -s ~/notes notes
    git init -q
    git init -q nested
    git config core.hooksPath .hooks
    git add file
    git commit -qm first
"#;

pub struct Scene {
    pub rig: Rig,
    user: User,
    _process: Running,
    _held: (OwnedFd, UdpSocket, [UnixListener; 4]),
}

impl Scene {
    /// Commands find its parts through variables.
    pub fn new(rig: Rig, user: User) -> Self {
        assert!(rustix::process::geteuid().is_root(), "this test changes user, so it needs root");
        let rig = rig.with_env("PATH", "/usr/bin:/bin");
        rig.outside(FILES);
        let terminal =
            openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        unlockpt(&terminal).unwrap();
        let tty = ptsname(&terminal, Vec::new()).unwrap().into_string().unwrap();
        let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
        let name = rig.root.to_str().unwrap().to_owned();
        let at = |path| UnixListener::bind(rig.root.join(path)).unwrap();
        let by_name = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap());
        let sockets = [at("tmp/agent"), at("tmp/service"), at("tmp/allowed"), by_name.unwrap()];
        let mut sleep = Command::new("sleep");
        sleep.arg("600").env("MARK", "text");
        if user == User::Nobody {
            rig.outside(&format!("chown -hR {NOBODY}:{NOBODY} .. {tty}"));
            sleep.uid(NOBODY).gid(NOBODY);
        }
        let process = Running::start(sleep);
        let agent = rig.root.join("tmp/agent");
        let rig = (rig.with_env("OTHER", process.child.id().to_string()).with_env("TTY", tty))
            .with_env("TCP", server("127.0.0.1", hello).replace(':', "/"))
            .with_env("UDP", udp.local_addr().unwrap().to_string().replace(':', "/"))
            .with_env("ABSTRACT", name)
            .with_env("SSH_AUTH_SOCK", agent);
        Self { rig, user, _process: process, _held: (terminal, udp, sockets) }
    }

    pub fn run(&self, flags: &[&str]) {
        // The way to the binary may be closed to another user.
        let binary = File::open(env!("CARGO_BIN_EXE_dsh")).unwrap();
        let mut dsh = Command::new(format!("/proc/self/fd/{}", binary.as_raw_fd()));
        dsh.args(["run", "go"]).args(flags).current_dir(&self.rig.workspace);
        dsh.env_clear().envs(&self.rig.env);
        dsh.stdin(std::process::Stdio::null());
        dsh.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::piped());
        let key = File::open(self.rig.root.join("home/.ssh/id")).unwrap();
        dsh.env("INHERITED", key.as_raw_fd().to_string());
        // SAFETY: it makes one system call.
        unsafe { dsh.pre_exec(move || Ok(fcntl_setfd(&key, FdFlags::empty())?)) };
        if self.user == User::Nobody {
            dsh.uid(NOBODY).gid(NOBODY);
        }
        Running::start(dsh).finish().succeeded();
    }
}
