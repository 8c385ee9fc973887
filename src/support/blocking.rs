//! Runs work that blocks without holding up the tasks that share its thread.

use tokio::runtime::{Handle, RuntimeFlavor};

/// For a caller that cannot await. The thread's other tasks move to a new thread meanwhile.
pub fn in_place<T>(work: impl FnOnce() -> T) -> T {
    let flavor = Handle::try_current().map(|runtime| runtime.runtime_flavor());
    if flavor.is_ok_and(|flavor| flavor == RuntimeFlavor::MultiThread) {
        tokio::task::block_in_place(work)
    } else {
        work()
    }
}
