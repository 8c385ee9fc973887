//! The draft that the user types.
