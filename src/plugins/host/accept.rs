//! The host's socket. Only the same user gets in, and only with the token.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::wire::{self, ClientInfo, GREETING, Hello, MESSAGE, Purpose, VERSION, Welcome};
use super::{LiveHost, link};

const PATIENCE: Duration = Duration::from_secs(3);
/// Further callers wait in the kernel's queue, and cost the host no descriptor.
const MOST_CALLERS: usize = 32;

pub async fn serve(host: Arc<LiveHost>, listener: UnixListener) {
    let mut callers = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = callers.join_next() => {}
            caller = listener.accept(), if callers.len() < MOST_CALLERS => match caller {
                Ok((socket, _)) => drop(callers.spawn(timeout(PATIENCE, admit(host.clone(), socket)))),
                // Out of descriptors, most likely, and trying again at once would spin.
                Err(_) => sleep(PATIENCE).await,
            },
        }
    }
}

async fn admit(host: Arc<LiveHost>, socket: UnixStream) -> anyhow::Result<()> {
    ensure!(socket.peer_cred()?.uid() == rustix::process::geteuid().as_raw(), "another user");
    let mut socket = BufReader::new(socket);
    let hello: Hello = wire::receive_up_to(GREETING, &mut socket).await?;
    ensure!(host.host_socket.token.is(&hello.token), "a wrong token");
    let welcome: Welcome = match refusal(&hello, &host.host_socket.address.id) {
        Some(refusal) => Err(refusal),
        None => Ok(host.status().await?),
    };
    socket.write_all(&wire::encode(&welcome)?).await?;
    match hello.purpose {
        Purpose::Attach if welcome.is_ok() => attach_client(&host, socket).await?,
        Purpose::Kill => {
            // Closed by the end of the process, which is what the visitor waits for.
            std::mem::forget(socket.into_inner().into_std()?);
            host.end();
        }
        Purpose::Attach | Purpose::Status => {}
    }
    Ok(())
}

/// Waits for a client to say what terminal it has, and gives it the screen.
pub async fn attach_client(
    host: &Arc<LiveHost>,
    mut socket: BufReader<UnixStream>,
) -> io::Result<()> {
    let arrival: ClientInfo = wire::receive_up_to(MESSAGE, &mut socket).await?;
    link::open(host, socket, arrival)
}

/// A host of any version can be listed and ended.
fn refusal(hello: &Hello, id: &str) -> Option<String> {
    (hello.purpose == Purpose::Attach && hello.version != VERSION).then(|| {
        format!(
            "host {id} runs dsh {VERSION}, and this is {}; attach with that version, or end it \
             with `dsh kill {id}` and go on with `dsh --continue`",
            hello.version
        )
    })
}
