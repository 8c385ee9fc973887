//! What the model is told besides the conversation.

mod closed_imports;
mod first_look;
mod instructions;
mod path_rules;
mod persona;
mod runtime;
mod system_prompt;

use crate::kernel::Definition;

pub static PLUGINS: &[Definition] = &[
    Definition::of::<system_prompt::SystemPromptPlugin>(),
    Definition::of::<persona::Persona>(),
    Definition::of::<runtime::RuntimeContext>(),
    Definition::of::<instructions::Instructions>(),
    Definition::of::<first_look::FirstLook>(),
];
