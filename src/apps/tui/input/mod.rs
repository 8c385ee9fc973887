//! Terminal bytes to keys, pastes and clicks.
