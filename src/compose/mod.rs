//! Bundles, profiles, patches, presets and settings, composed into rows and mounted.

mod catalog;
