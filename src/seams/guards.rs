//! Guards that the user has set up and that do not hold. Work does not go on without them unasked.

use std::sync::Arc;

use serde::Serialize;

use crate::core::agent::Agent;
use crate::kernel::{Event, Waterfall};

/// Comes before each step. Listeners add to `broken`, and must be quick.
#[derive(Serialize)]
pub struct CheckGuards {
    pub agent: Arc<Agent>,
    /// Each says what is wrong, and how to mend it.
    pub broken: Vec<String>,
}

impl Event for CheckGuards {
    const NAME: &str = "guards/check";
}

impl Waterfall for CheckGuards {
    type Output = Vec<String>;
}
