//! How much of an entry is shown.

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Detail {
    /// Reasoning and long output are folded away.
    Brief,
    Full,
}
