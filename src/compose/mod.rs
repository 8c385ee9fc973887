//! Bundles, profiles, patches, presets and settings, composed into rows and mounted.
//!
//! A [`Profile`] and the user's patches give an [`Outline`]: the rows as they were written. With
//! the settings merged in and every config checked, that becomes the kernel's rows, which a
//! [`Composition`] keeps mounted.

mod catalog;
mod code;
mod composition;
mod config;
pub mod dotenv;
mod dump;
mod editable_files;
mod entry;
mod expression;
mod guards;
mod loader;
#[cfg(test)]
mod manual;
mod outline;
pub mod package;
mod profile;
mod project;
#[cfg(test)]
mod race_tests;
mod recipe;
mod reload;
mod resolve;
mod safety;
mod settings;
mod shipped;
mod sources;
#[cfg(test)]
mod tests;
mod trial;
pub mod upstream;
mod warnings;
mod watch;
mod withdrawal;

pub use composition::Composition;
pub use outline::Outline;
pub use profile::Profile;
pub use recipe::{ComposedOutline, Recipe};
pub use trial::ScriptRow;

use crate::kernel::Definition;

static PLUGINS: &[Definition] = &[
    Definition::of::<loader::RowLoader>(),
    Definition::of::<settings::SettingsFile>(),
    Definition::of::<watch::Watcher>(),
];
