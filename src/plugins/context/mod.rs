//! What the model is told besides the conversation.

use crate::kernel::Definition;

pub const PLUGINS: &[Definition] = &[];
