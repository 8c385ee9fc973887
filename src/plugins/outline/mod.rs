//! What tree-sitter can tell about code with no set-up: its definitions, and whether it parses.

mod definitions;
mod syntax;
mod tool;

use crate::kernel::Definition;

pub static PLUGINS: &[Definition] =
    &[Definition::of::<tool::CodeOutline>(), Definition::of::<syntax::SyntaxNote>()];

/// Larger files are generated, and slow to parse.
const MOST_BYTES: usize = 1 << 20;
