//! One module to a capability: its trait, its types and its events.

pub mod terminal;
