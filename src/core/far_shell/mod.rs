//! Runs this program on another machine, and puts it there first if it has to.

pub mod link;
pub mod prefix;

use std::fs::File;
use std::io;

use tokio::io::AsyncWriteExt;
use tokio::sync::{Mutex, OnceCell};

use self::link::{Link, Transport};
use crate::support::processes::this_binary;
use crate::support::task;
use crate::support::text::shortened;
use crate::support::words::hex;

/// As `--version` prints it.
const VERSION: &str = env!("CARGO_PKG_VERSION");

pub struct FarShell {
    /// The machine's, for people.
    name: String,
    transport: Box<dyn Transport>,
    /// A dsh that is installed there, to use in place of a copy.
    worker: Option<String>,
    /// The section of the settings that has `worker` and `workspace`, for advice.
    section: String,
    /// One at a time, so that the binary is copied once.
    launching: Mutex<()>,
}

/// A folder that has to be there before the program starts.
#[derive(Clone, Copy)]
pub enum Folder<'a> {
    Existing(&'a str),
    Created(&'a str),
}

impl FarShell {
    /// Connects to nothing yet.
    pub fn new(
        name: String,
        transport: Box<dyn Transport>,
        worker: Option<String>,
        section: String,
    ) -> Self {
        Self { name, transport, worker, section, launching: Mutex::default() }
    }

    pub async fn release(&self) {
        self.transport.release().await;
    }

    /// A link on which dsh is starting with those arguments. `tell` hears of a copy, which is slow.
    pub async fn launch(
        &self,
        folder: Folder<'_>,
        arguments: &[&str],
        tell: &(dyn Fn(String) + Sync),
    ) -> io::Result<Link> {
        let (folder, if_missing) = match folder {
            Folder::Existing(path) => (path, "refuse"),
            Folder::Created(path) => (path, "create"),
        };
        let platform = platform();
        let chosen = self.worker.as_deref().unwrap_or_default();
        let start = ["start", self.build().await?, VERSION, &platform, chosen, folder, if_missing];
        let arguments = [&start, arguments].concat();
        let _turn = self.launching.lock().await;
        let (mut link, mut answer) = self.ask(&arguments).await?;
        if answer == "no-copy" {
            link.close().await;
            self.copy(tell).await?;
            (link, answer) = self.ask(&arguments).await?;
        }
        Err(io::Error::other(match answer.split_once(' ').unwrap_or((&answer, "")) {
            ("ready", _) => return Ok(link),
            ("no-workspace", _) => {
                format!("there is no folder {folder}; make it, or set `{}.workspace`", self.section)
            }
            ("no-worker", theirs) => self.what_to_install(theirs, &link.close().await),
            _ => format!("it answered `{answer}`"),
        }))
    }

    /// Runs one verb of `far.sh`, and gives its first answer.
    pub async fn ask(&self, arguments: &[&str]) -> io::Result<(Link, String)> {
        let mut link = self.transport.open().await?;
        match link.run(arguments).await {
            Ok(answer) => Ok((link, answer)),
            Err(error) => Err(link.fail(error).await),
        }
    }

    fn what_to_install(&self, platform_there: &str, complaint: &str) -> String {
        let cause = match &self.worker {
            Some(worker) => format!("{worker} is not dsh {VERSION}"),
            None if platform_there == platform() => "a copy of this dsh does not run there".into(),
            None => format!("it is {platform_there}, and this dsh is for {}", platform()),
        };
        // A C library that is too old complains once for each version that it lacks.
        let complaint = shortened(complaint, 160);
        let complaint =
            if complaint.is_empty() { String::new() } else { format!(" ({complaint})") };
        format!(
            "{cause}{complaint}. Install dsh {VERSION} there, with `cargo install --locked --path .` \
            in its source, and put it on the PATH or name it in `{}.worker`",
            self.section
        )
    }

    async fn copy(&self, tell: &(dyn Fn(String) + Sync)) -> io::Result<()> {
        let mut image = tokio::fs::File::open(this_binary()?).await?;
        let size = image.metadata().await?.len();
        tell(format!("copying dsh ({} MB) to ~/.dsh/workers on {}", size >> 20, self.name));
        let send = async {
            let size = size.to_string();
            let (mut link, _) = self.ask(&["receive", self.build().await?, VERSION, &size]).await?;
            let sent = async {
                let mut image = tokio::io::BufReader::with_capacity(1 << 20, &mut image);
                tokio::io::copy_buf(&mut image, &mut link.stream).await?;
                link.stream.flush().await?;
                link.answer().await
            };
            match sent.await {
                Ok(_) => io::Result::Ok(link.close().await),
                Err(error) => Err(link.fail(error).await),
            }
        };
        send.await.map(drop).map_err(|error| {
            let advice =
                format!("install dsh {VERSION} there, and name it in `{}.worker`", self.section);
            io::Error::other(format!("dsh cannot be copied: {error}. Mend that, or {advice}"))
        })
    }

    /// Names the copy of this very build.
    async fn build(&self) -> io::Result<&'static str> {
        static BUILD: OnceCell<String> = OnceCell::const_new();
        if self.worker.is_some() {
            return Ok("unused");
        }
        let hash = || {
            let hash = blake3::Hasher::new().update_reader(File::open(this_binary()?)?)?.finalize();
            io::Result::Ok(hex(&hash.as_bytes()[..8]))
        };
        Ok(BUILD.get_or_try_init(async || task::spawn_blocking(hash).await?).await?)
    }
}

/// As `uname -sm` prints it.
fn platform() -> String {
    let names = rustix::system::uname();
    format!("{} {}", names.sysname().to_string_lossy(), names.machine().to_string_lossy())
}
