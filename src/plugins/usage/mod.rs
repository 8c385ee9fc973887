//! What a run uses: its cost, and limits on that and on its steps.

mod cost;
mod limits;

use crate::kernel::Definition;

pub static PLUGINS: &[Definition] =
    &[Definition::of::<cost::UsageCost>(), Definition::of::<limits::RunLimits>()];
