//! Contexts, services, effects and events. Knows nothing about agents.
//!
//! A [`Row`] names a [`Plugin`] and its config. Mounting it makes a fiber, which loads once every
//! service it injects exists and unloads when one goes. All that a plugin registers through its
//! [`Context`] is an effect, undone in reverse when it unloads or fails.

mod context;
mod diagnosis;
mod effect;
mod event;
mod fiber;
mod plugin;
mod registry;
mod scope;
mod service;
#[cfg(test)]
mod tests;
mod tree;

pub use context::Context;
pub use diagnosis::{Registered, RowStatus};
pub use event::{Bail, Emit, Event, Next, Parallel, Serial, Waterfall};
pub use fiber::FiberState;
pub use plugin::{ConfigError, Definition, Live, NoConfig, Plugin};
pub use registry::{Derived, Registry};
pub use service::Service;
pub use tree::{Row, Tree};
