//! The process that outlives its terminal, and the work that keeps it alive.

use parking_lot::Mutex;
use serde::Serialize;

use crate::kernel::{Context, Emit, Event, Service};

/// Provided only in a process that can be detached from.
pub trait Host: Send + Sync {
    fn is_attached(&self) -> bool;

    /// Sends the client away, which closes its port. The app should release the port first.
    fn detach(&self);

    /// The app has started. Whoever started the host with no terminal waits to hear that.
    fn ready(&self);

    /// Work has begun to wait for the user's answer.
    fn question_opened(&self);

    fn question_closed(&self);
}

impl Service for dyn Host {
    const NAME: &str = "host";
}

/// The host has no terminal and nothing to do, and may stay so for long. Listeners let go of what
/// is only a cache. It is dispatched in the root scope.
#[derive(Serialize)]
pub struct Resting;

impl Event for Resting {
    const NAME: &str = "host/resting";
}

impl Emit for Resting {}

/// A terminal has come to a host that was [`Resting`]. Listeners make ready again what the user's
/// next turn would otherwise wait for. It is dispatched in the root scope.
#[derive(Serialize)]
pub struct Woken;

impl Event for Woken {
    const NAME: &str = "host/woken";
}

impl Emit for Woken {}

/// Asks what would be lost if the process ended now. The answers are shown by `dsh ps`, turn
/// quitting into an offer to detach, and keep a detached host from exiting.
///
/// It is dispatched in the root scope, from any thread, and never with the screen locked.
#[derive(Default, Serialize)]
pub struct Busy {
    #[serde(skip)]
    work: Mutex<Vec<String>>,
}

impl Event for Busy {
    const NAME: &str = "host/busy";
}

impl Emit for Busy {}

impl Busy {
    /// Names some work in a few words that fit in a list: "a turn", "2 jobs".
    pub fn with(&self, work: impl Into<String>) {
        self.work.lock().push(work.into());
    }

    /// Everything that is going on.
    pub fn ask(ctx: &Context) -> Vec<String> {
        let busy = Self::default();
        ctx.emit(&busy);
        busy.work.into_inner()
    }
}
