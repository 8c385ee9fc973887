//! OpenSSH's server on loopback with throwaway keys, reached through a relay that can be slow.

use std::fs;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Rig, Tui};

/// The same each way.
#[derive(Clone, Copy)]
pub struct Speed {
    pub bits_per_second: f64,
    pub delay: Duration,
}

impl Speed {
    pub const FULL: Self = Self { bits_per_second: f64::INFINITY, delay: Duration::ZERO };
}

/// Each connection gets an `sshd` of its own, which ends with it.
pub struct Sshd<'a> {
    rig: &'a Rig,
    port: u16,
    connections: Arc<Mutex<Vec<TcpStream>>>,
}

impl<'a> Sshd<'a> {
    pub fn start(rig: &'a Rig, speed: Speed) -> Self {
        let folder = rig.root.join("ssh");
        fs::create_dir(&folder).unwrap();
        for key in ["host", "user"] {
            let mut keygen = Command::new("ssh-keygen");
            keygen.args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(folder.join(key));
            assert!(keygen.status().unwrap().success());
        }
        // Only root's server needs this folder, and only root can make it.
        let _ = fs::create_dir_all("/run/sshd");
        let (keys, home) = (folder.display(), rig.root.join("home"));
        let config = format!(
            "HostKey {keys}/host\nAuthorizedKeysFile {keys}/user.pub\nStrictModes no\n\
             AuthenticationMethods publickey\nPermitUserRC no\nSetEnv HOME={} TMPDIR={} LANG=C.UTF-8\n",
            home.display(),
            rig.root.join("tmp").display()
        );
        fs::write(folder.join("config"), config).unwrap();

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let connections = Arc::<Mutex<Vec<_>>>::default();
        let accepted = connections.clone();
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                accepted.lock().unwrap().push(near.try_clone().unwrap());
                let (far, theirs) = UnixStream::pair().unwrap();
                let mut sshd = Command::new("/usr/sbin/sshd");
                sshd.args(["-i", "-e", "-f"]).arg(folder.join("config")).stderr(Stdio::null());
                sshd.stdin(OwnedFd::from(theirs.try_clone().unwrap()))
                    .stdout(OwnedFd::from(theirs));
                let mut sshd = sshd.spawn().unwrap();
                thread::spawn(move || (relay(&near, &far, speed), sshd.wait()));
            }
        });
        Self { rig, port, connections }
    }

    /// The config of a `world` row that leads here.
    pub fn world(&self) -> Value {
        json!({"ssh": "127.0.0.1", "args": self.options()})
    }

    /// Drops every connection, as a network does.
    pub fn cut(&self) {
        for connection in self.connections.lock().unwrap().drain(..) {
            connection.shutdown(Shutdown::Both).ok();
        }
    }

    fn options(&self) -> Vec<String> {
        let (key, port) = (self.rig.root.join("ssh/user"), self.port.to_string());
        let reach = ["-F", "none", "-i", key.to_str().unwrap(), "-p", &port];
        let quiet = ["-oIdentitiesOnly=yes", "-oBatchMode=yes", "-oLogLevel=ERROR"];
        let trusting = ["-oUserKnownHostsFile=/dev/null", "-oStrictHostKeyChecking=no"];
        reach.into_iter().chain(quiet).chain(trusting).map(str::to_owned).collect()
    }

    /// `ssh -t`, running `dsh` in the rig's workspace. Its terminal answers queries.
    pub fn dsh(&self, args: &str) -> Tui {
        let rig = self.rig;
        let variables = rig.env.iter().map(|(name, value)| format!("{name}='{}'", value.display()));
        let (variables, dsh) = (Vec::from_iter(variables).join(" "), env!("CARGO_BIN_EXE_dsh"));
        let mut ssh = Command::new("ssh");
        ssh.current_dir(&rig.root).envs(&rig.env);
        ssh.arg("-t").args(self.options()).arg("127.0.0.1");
        ssh.arg(format!("cd '{}' && exec env {variables} '{dsh}' {args}", rig.workspace.display()));
        Tui::start(&ssh, 100, 30)
    }
}

fn relay(near: &TcpStream, far: &UnixStream, speed: Speed) -> io::Result<()> {
    near.set_nodelay(true)?;
    thread::scope(|scope| {
        scope.spawn(|| (carry(near, far, speed), far.shutdown(Shutdown::Both)));
        carry(far, near, speed).and(near.shutdown(Shutdown::Both))
    })
}

/// Takes in all that it is given at once, as the buffers of a real path do.
fn carry(mut from: impl Read + Send, mut to: impl Write, speed: Speed) -> io::Result<()> {
    let (sender, queue) = mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(move || {
            let (mut buffer, mut free) = ([0; 1400], Instant::now());
            while let Ok(count @ 1..) = from.read(&mut buffer) {
                let passage = Duration::from_secs_f64(count as f64 * 8.0 / speed.bits_per_second);
                free = free.max(Instant::now()) + passage;
                let _ = sender.send((free + speed.delay, buffer[..count].to_vec()));
            }
        });
        queue.into_iter().try_for_each(|(due, bytes)| {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes)
        })
    })
}
