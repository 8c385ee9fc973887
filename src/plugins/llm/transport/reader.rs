//! The thread that talks to models. While a reply is flowing, it reads once a frame.
//!
//! A server sends each token by itself, and waking for one costs far more than handling it. A task
//! that merely slept would not help, since the kernel would still wake the runtime for each packet.
//! So the whole thread rests, and the packets wait in the socket.

use std::io;
use std::pin::pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use parking_lot::{Condvar, Mutex};
use tokio::runtime::{Builder, Handle};
use tokio::sync::{Notify, mpsc, oneshot};

use crate::support::task;

/// The last word of a reply waits this long at most.
const FRAME: Duration = Duration::from_millis(30);
/// A reply that is over sooner than this is never held up.
const HEAD_START: Duration = Duration::from_millis(100);
/// This much is passed on without waiting for more, and shows that there is no time to rest.
const LARGE_BATCH: usize = 64 << 10;

pub type Body = BoxStream<'static, Result<Bytes, String>>;

pub struct Reader {
    runtime: Handle,
    rest: Arc<Rest>,
}

/// What the thread does when it has read all that there is.
#[derive(Default)]
struct Rest {
    has_unsent: AtomicBool,
    all_read: Notify,
    until: Mutex<Option<Instant>>,
    cut_short: Condvar,
}

impl Rest {
    /// The runtime calls this whenever it is about to wait. It looks for work again first.
    fn begin(&self) {
        if self.has_unsent.swap(false, Relaxed) {
            return self.all_read.notify_waiters();
        }
        let mut until = self.until.lock();
        if let Some(end) = until.take() {
            self.cut_short.wait_until(&mut until, end);
        }
    }

    fn end(&self) {
        self.until.lock().take();
        self.cut_short.notify_one();
    }
}

impl Reader {
    pub fn get() -> Result<&'static Self, &'static io::Error> {
        static READER: LazyLock<io::Result<Reader>> = LazyLock::new(Reader::start);
        READER.as_ref()
    }

    fn start() -> io::Result<Self> {
        let rest = Arc::new(Rest::default());
        let resting = rest.clone();
        let runtime = Builder::new_current_thread()
            .enable_all()
            .on_thread_park(move || resting.begin())
            .build()?;
        let reader = Self { runtime: runtime.handle().clone(), rest };
        let serve = move || runtime.block_on(std::future::pending::<()>());
        std::thread::Builder::new().name("model-read".into()).spawn(serve)?;
        Ok(reader)
    }

    fn spawn(&self, work: BoxFuture<'static, ()>) {
        let _entered = self.runtime.enter();
        task::spawn(work);
        self.rest.end();
    }

    /// Sends the request from that thread, so that its connection belongs there. `None` is a panic.
    pub async fn send(
        &self,
        request: reqwest::RequestBuilder,
    ) -> Option<reqwest::Result<reqwest::Response>> {
        let (mut answer, answered) = oneshot::channel();
        self.spawn(Box::pin(async move {
            tokio::select! {
                response = request.send() => drop(answer.send(response)),
                () = answer.closed() => {}
            }
        }));
        answered.await.ok()
    }

    /// The same bytes, in fewer pieces. Dropping the result drops `body`.
    pub fn in_batches(&self, body: Body) -> Body {
        let (sender, mut batches) = mpsc::channel(1);
        let rest = self.rest.clone();
        self.spawn(Box::pin(async move {
            tokio::select! {
                _ = gather(body, &sender, &rest) => {}
                () = sender.closed() => {}
            }
            // Whatever comes next, such as a tool's result, should not wait for this reply's frame.
            rest.end();
        }));
        stream::poll_fn(move |context| batches.poll_recv(context)).boxed()
    }
}

async fn gather(
    mut body: Body,
    batches: &mpsc::Sender<Result<Bytes, String>>,
    rest: &Rest,
) -> Option<()> {
    let mut began = None;
    loop {
        let mut batch = BytesMut::new();
        let mut next = body.next().await;
        let mut all_read = pin!(rest.all_read.notified());
        let end = loop {
            match next {
                Some(Ok(bytes)) => batch.extend_from_slice(&bytes),
                end => break Some(end),
            }
            if batch.len() >= LARGE_BATCH {
                break None;
            }
            rest.has_unsent.store(true, Relaxed);
            tokio::select! {
                biased;
                piece = body.next() => next = piece,
                () = &mut all_read => break None,
            }
        };
        let now = Instant::now();
        let is_flowing = now >= *began.get_or_insert(now) + HEAD_START;
        let may_rest = is_flowing && batch.len() < LARGE_BATCH;
        // The last batch may not have been taken yet. To rest meanwhile would make this one a frame late.
        rest.until.lock().take();
        if !batch.is_empty() {
            batches.send(Ok(batch.freeze())).await.ok()?;
        }
        *rest.until.lock() = may_rest.then(|| now + FRAME);
        if let Some(end) = end {
            return batches.send(end?).await.ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn pieces_that_are_ready_come_as_one_and_an_error_comes_after_them() {
        let pieces = [Ok("a".into()), Ok("b".into()), Err("cut".to_owned())];
        let batches = Reader::get().unwrap().in_batches(stream::iter(pieces).boxed());
        assert_eq!(batches.collect::<Vec<_>>().await, [Ok("ab".into()), Err("cut".to_owned())]);
    }

    #[tokio::test]
    async fn the_thread_does_not_rest_while_a_batch_waits_to_be_taken() {
        let (has_come, came) = oneshot::channel();
        let first = stream::iter([Ok(vec![0; LARGE_BATCH].into())]);
        let second = stream::once(async move {
            tokio::time::sleep(HEAD_START).await;
            has_come.send(()).unwrap();
            Ok("a".into())
        });
        let (batches, _untaken) = mpsc::channel(1);
        let rest = Rest::default();
        tokio::select! {
            _ = gather(first.chain(second).boxed(), &batches, &rest) => panic!("it had room"),
            _ = came => assert_eq!(*rest.until.lock(), None),
        }
    }

    #[tokio::test]
    async fn what_has_come_is_passed_on_while_the_rest_is_awaited() {
        let (alive, dropped) = oneshot::channel::<()>();
        let silent = stream::once(async move {
            let _alive = alive;
            std::future::pending().await
        });
        let body = stream::iter([Ok("a".into())]).chain(silent).boxed();
        let mut batches = Reader::get().unwrap().in_batches(body);
        assert_eq!(batches.next().await, Some(Ok("a".into())));
        drop(batches);
        assert!(dropped.await.is_err());
    }
}
