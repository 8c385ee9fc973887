//! Says when the user is needed, and when they are back.

use serde::Serialize;

use crate::kernel::{Emit, Event};

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Attention {
    /// A dialog has opened that the user did not ask for, and work waits on it.
    Wanted,
    /// That dialog has closed.
    Released,
    /// Another task has begun to wait for the user.
    WantedElsewhere,
    /// The user has pressed a key.
    Given,
}

impl Event for Attention {
    const NAME: &str = "tui/attention";
}

impl Emit for Attention {}
