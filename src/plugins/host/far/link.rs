//! The client's end of one connection to a gateway.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::timeout;

use super::messages::{FromGateway, HEARTBEAT, Reply, ToGateway};
use crate::core::far_shell::link::{Link, blame};
use crate::plugins::host::wire::{self, MESSAGE};
use crate::seams::tasks::Task;
use crate::support::on_drop::OnDrop;

/// A link is dead once this many heartbeats have not come.
const MISSED_BEATS: u32 = 4;

pub struct Gateway {
    /// The path of dsh on that machine.
    pub program: String,
    outbox: UnboundedSender<ToGateway>,
    /// `None` once the link is lost.
    exchanges: Mutex<Option<HashMap<u64, UnboundedSender<Reply>>>>,
    next_number: AtomicU64,
}

/// One call or stay. Dropping it ends that.
pub struct Exchange {
    gateway: Arc<Gateway>,
    number: u64,
    replies: UnboundedReceiver<Reply>,
}

/// A link whose gateway has said hello. Nothing passes until it is run.
pub struct OpenLink {
    pub gateway: Arc<Gateway>,
    link: Link,
    queued: UnboundedReceiver<ToGateway>,
}

impl OpenLink {
    pub async fn greet(mut link: Link) -> io::Result<Self> {
        let program = match next_message(&mut link.stream).await {
            Ok(FromGateway::Hello(program)) => program,
            Ok(_) => return Err(link.fail(io::Error::other("it is no gateway")).await),
            Err(error) => return Err(link.fail(error).await),
        };
        let (outbox, queued) = unbounded_channel();
        let exchanges = Mutex::new(Some(HashMap::new()));
        let gateway = Arc::new(Gateway { program, outbox, exchanges, next_number: 0.into() });
        Ok(Self { gateway, link, queued })
    }

    /// Returns when the link is lost, with the cause. Every exchange has then ended.
    pub async fn run(self, tell: &(dyn Fn(Vec<Task>) + Sync)) -> io::Error {
        let Self { gateway, link: Link { stream, ended }, mut queued } = self;
        let _ends = OnDrop(|| drop(gateway.exchanges.lock().take()));
        let early = io::Cursor::new(stream.buffer().to_vec());
        let (input, mut output) = stream.into_inner().into_split();
        let listen = async {
            let mut input = BufReader::new(early.chain(input));
            loop {
                match next_message(&mut input).await {
                    Ok(FromGateway::Tasks(tasks)) => tell(tasks),
                    Ok(FromGateway::Reply(number, reply)) => gateway.deliver(number, reply),
                    Ok(FromGateway::Hello(_) | FromGateway::Heartbeat) => {}
                    Err(error) => return error,
                }
            }
        };
        let speak = async move {
            while let Some(message) = queued.recv().await {
                // A link that has gone is noticed by reading.
                let _ = wire::send_async(&mut output, &message).await;
            }
            std::future::pending().await
        };
        let error = tokio::select! {
            error = listen => error,
            never = speak => never,
        };
        if error.kind() == io::ErrorKind::TimedOut { error } else { blame(error, &ended.await) }
    }
}

/// Silence is counted from the last byte, since one long message may take a slow link a while.
async fn next_message(input: &mut (dyn AsyncBufRead + Send + Unpin)) -> io::Result<FromGateway> {
    let silent = |_| io::Error::new(io::ErrorKind::TimedOut, "it has gone silent");
    let mut line = Vec::new();
    loop {
        let arrived =
            timeout(HEARTBEAT * MISSED_BEATS, input.fill_buf()).await.map_err(silent)??;
        if arrived.is_empty() || line.len() as u64 > MESSAGE {
            return Err(io::Error::other("the connection closed"));
        }
        let end = memchr::memchr(b'\n', arrived);
        let taken = end.map_or(arrived.len(), |at| at + 1);
        line.extend_from_slice(&arrived[..taken]);
        input.consume(taken);
        if end.is_some()
            && let Ok(message) = serde_json::from_slice(&std::mem::take(&mut line))
        {
            return Ok(message);
        }
    }
}

impl Gateway {
    pub fn begin(self: &Arc<Self>, opening: impl FnOnce(u64) -> ToGateway) -> Exchange {
        let number = self.next_number.fetch_add(1, Relaxed);
        let (sender, replies) = unbounded_channel();
        if let Some(exchanges) = self.exchanges.lock().as_mut() {
            exchanges.insert(number, sender);
        }
        let exchange = Exchange { gateway: self.clone(), number, replies };
        exchange.send(opening);
        exchange
    }

    pub fn is_lost(&self) -> bool {
        self.exchanges.lock().is_none()
    }

    fn deliver(&self, number: u64, reply: Reply) {
        if let Some(exchange) = self.exchanges.lock().as_ref().and_then(|all| all.get(&number)) {
            let _ = exchange.send(reply);
        }
    }
}

impl Exchange {
    pub fn send(&self, message: impl FnOnce(u64) -> ToGateway) {
        // A lost link is told of once, by `next`.
        let _ = self.gateway.outbox.send(message(self.number));
    }

    /// `None` once the link is lost. Cancel safe.
    pub async fn next(&mut self) -> Option<Reply> {
        self.replies.recv().await
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.send(ToGateway::Leave);
        if let Some(exchanges) = self.gateway.exchanges.lock().as_mut() {
            exchanges.remove(&self.number);
        }
    }
}
