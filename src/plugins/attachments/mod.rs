//! Images: where they are kept, and how a user's message comes to have them.

mod mentions;
mod raster;
mod store;

use crate::kernel::Definition;

pub static PLUGINS: &[Definition] =
    &[Definition::of::<store::Store>(), Definition::of::<mentions::Mentions>()];
