//! Pure functions from content to styled lines.
