//! Bundles, profiles, patches, presets and settings, composed into rows and mounted.
//!
//! A [`Profile`] and the user's patches give an [`Outline`]: the rows as they were written. With
//! the settings merged in and every config checked, that becomes the kernel's rows, which a
//! [`Composition`] keeps mounted.

mod catalog;
mod composition;
mod config;
pub mod dotenv;
mod dump;
mod entry;
mod outline;
mod profile;
mod remarks;
mod resolve;
mod settings;
mod shipped;
mod upstream;

pub use composition::Composition;
pub use outline::Outline;
pub use profile::Profile;
