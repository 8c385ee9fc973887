//! What the model is told besides the conversation.

mod instructions;
mod persona;
mod runtime;
mod system_prompt;

use crate::kernel::Definition;

pub const PLUGINS: &[Definition] = &[
    Definition::of::<system_prompt::SystemPromptPlugin>(),
    Definition::of::<persona::Persona>(),
    Definition::of::<runtime::RuntimeContext>(),
    Definition::of::<instructions::Instructions>(),
];
