//! Starts and joins tasks. The libraries' own functions are compiled anew for each closure or future
//! that they are given, which came to several megabytes. These box it first, so they are compiled once.

#![expect(clippy::disallowed_methods, reason = "this is where they are called")]

use std::any::Any;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures::future::BoxFuture;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::task::{AbortHandle, JoinError, JoinHandle};

/// A value on its way through code that need not know its type.
pub type Boxed = Box<dyn Any + Send>;

/// The caller must be the one that boxed it, as a `T`.
pub fn unbox<T: 'static>(value: Boxed) -> T {
    *value.downcast().expect("it was boxed as this type")
}

/// Starts `work` at once. It goes on to its end even if the result is dropped.
pub fn spawn<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> Task<T> {
    fn start(work: BoxFuture<'static, Boxed>) -> JoinHandle<Boxed> {
        tokio::spawn(work)
    }
    Task::of(start(Box::pin(async move { Box::new(work.await) as Boxed })))
}

/// Starts `work` at once, on a thread where it may block.
pub fn spawn_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Task<T> {
    fn start(work: Box<dyn FnOnce() -> Boxed + Send>) -> JoinHandle<Boxed> {
        tokio::task::spawn_blocking(work)
    }
    Task::of(start(Box::new(move || Box::new(work()))))
}

/// Awaits all of them together, in the caller's task. The values are in the order given.
pub fn join_all<'a, T: Send + 'static>(
    work: impl IntoIterator<Item: Future<Output = T> + Send + 'a>,
) -> BoxFuture<'a, Vec<T>> {
    fn join(work: Vec<BoxFuture<Boxed>>) -> BoxFuture<Vec<Boxed>> {
        Box::pin(futures::future::join_all(work))
    }
    let mut boxed: Vec<BoxFuture<Boxed>> = Vec::new();
    for one in work {
        boxed.push(Box::pin(async move { Box::new(one.await) as Boxed }));
    }
    let joined = join(boxed);
    Box::pin(async move {
        let mut values = Vec::new();
        for value in joined.await {
            values.push(unbox(value));
        }
        values
    })
}

/// For a caller that must block and cannot await. The thread's other tasks move to a new thread.
pub fn block_in_place<T>(work: impl FnOnce() -> T) -> T {
    let flavor = Handle::try_current().map(|runtime| runtime.runtime_flavor());
    if flavor.is_ok_and(|flavor| flavor == RuntimeFlavor::MultiThread) {
        tokio::task::block_in_place(work)
    } else {
        work()
    }
}

/// Gives the task's value, or an error if it panicked.
pub struct Task<T> {
    task: JoinHandle<Boxed>,
    value: PhantomData<fn() -> T>,
}

impl<T> Task<T> {
    fn of(task: JoinHandle<Boxed>) -> Self {
        Self { task, value: PhantomData }
    }

    pub fn abort(&self) {
        self.task.abort();
    }

    pub fn is_finished(&self) -> bool {
        self.task.is_finished()
    }

    pub fn abort_handle(&self) -> AbortHandle {
        self.task.abort_handle()
    }
}

impl<T: 'static> Future for Task<T> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        Pin::new(&mut self.task).poll(context).map_ok(unbox)
    }
}
