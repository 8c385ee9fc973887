//! The host's socket. Only the same user gets in, and only with the token.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use tokio::io::{AsyncReadExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::wire::{
    self, ClientInfo, GREETING, Greeting, Hello, MESSAGE, PROTOCOL, Purpose, VERSION, Welcome,
};
use super::{LiveHost, seat};
use crate::seams::tasks::HostStatus;

const PATIENCE: Duration = Duration::from_secs(3);
/// Further callers wait in the kernel's queue, and cost the host no descriptor.
const MOST_STRANGERS: usize = 32;
/// A watcher is told of a busy task no more often than this.
const WATCH_PACE: Duration = Duration::from_millis(100);

type Socket = BufReader<UnixStream>;

pub async fn serve(host: Arc<LiveHost>, listener: UnixListener) {
    let mut strangers = JoinSet::new();
    let mut visitors = JoinSet::new();
    loop {
        tokio::select! {
            Some(admitted) = strangers.join_next() => {
                if let Ok(Ok(Ok((socket, hello)))) = admitted {
                    visitors.spawn(receive(host.clone(), socket, hello));
                }
            }
            Some(_) = visitors.join_next() => {}
            caller = listener.accept(), if strangers.len() < MOST_STRANGERS => match caller {
                Ok((socket, _)) => {
                    strangers.spawn(timeout(PATIENCE, admit(host.clone(), socket)));
                }
                // Out of descriptors, most likely, and trying again at once would spin.
                Err(_) => sleep(PATIENCE).await,
            },
        }
    }
}

async fn admit(host: Arc<LiveHost>, socket: UnixStream) -> anyhow::Result<(Socket, Hello)> {
    ensure!(socket.peer_cred()?.uid() == rustix::process::geteuid().as_raw(), "another user");
    let mut socket = BufReader::new(socket);
    let hello: Hello = wire::receive_up_to(GREETING, &mut socket).await?;
    ensure!(host.host_socket.token.is(&hello.token), "a wrong token");
    Ok((socket, hello))
}

async fn receive(host: Arc<LiveHost>, mut socket: Socket, hello: Hello) -> anyhow::Result<()> {
    if let Some(refusal) = refusal(&hello, &host.host_socket.address.id) {
        return Ok(wire::send_async(&mut socket, &Welcome::Err(refusal)).await?);
    }
    if hello.keeps_watching {
        return keep_telling(&host, socket).await;
    }
    welcome(&mut socket, host.status().await?).await?;
    match hello.purpose {
        Purpose::Attach => attach_client(&host, socket).await?,
        Purpose::Order => {
            let order = wire::receive_up_to(MESSAGE, &mut socket).await?;
            wire::send_async(&mut socket, &host.carry_out(order).await).await?;
        }
        Purpose::Kill => {
            // Closed by the end of the process, which is what the visitor waits for.
            std::mem::forget(socket.into_inner().into_std()?);
            host.stop();
        }
        Purpose::Status => {}
    }
    Ok(())
}

async fn welcome(socket: &mut Socket, status: HostStatus) -> io::Result<()> {
    wire::send_async(socket, &Welcome::Ok(Greeting { status, protocol: Some(PROTOCOL) })).await
}

/// Sends the status whenever it has changed, until the watcher goes.
async fn keep_telling(host: &Arc<LiveHost>, mut socket: Socket) -> anyhow::Result<()> {
    let mut changes = host.status_changes.subscribe();
    let mut told = None;
    loop {
        changes.mark_unchanged();
        let status = host.status().await?;
        if told.as_ref() != Some(&status) {
            welcome(&mut socket, status.clone()).await?;
            told = Some(status);
        }
        sleep(WATCH_PACE).await;
        tokio::select! {
            _ = changes.changed() => {}
            _ = socket.read_u8() => return Ok(()),
        }
    }
}

/// Waits for a client to say what terminal it has, and gives it the screen.
pub async fn attach_client(host: &Arc<LiveHost>, mut socket: Socket) -> io::Result<()> {
    let arrival: ClientInfo = wire::receive_up_to(MESSAGE, &mut socket).await?;
    seat::open(host, socket, arrival).await
}

/// A host of any version can be listed and ended.
fn refusal(hello: &Hello, id: &str) -> Option<String> {
    (hello.purpose == Purpose::Attach && hello.protocol != Some(PROTOCOL)).then(|| {
        format!(
            "host {id} runs dsh {VERSION}, and this is {}; attach with that version, or end it \
             with `dsh kill {id}` and go on with `dsh --continue`",
            hello.version
        )
    })
}
