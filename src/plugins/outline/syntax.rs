//! Tells the model at once when its edit has made a file stop parsing.

use tree_sitter::Node;

use super::MOST_BYTES;
use crate::kernel::{Context, Next, NoConfig, Plugin};
use crate::seams::fs::Saved;
use crate::support::language::Language;
use crate::support::task;
use crate::support::text::shortened;

/// Their grammars refuse too much that is sound.
const UNCHECKED: [&str; 7] = [".jsonl", ".jsonc", ".zsh", ".zshrc", ".html", ".htm", ".css"];

pub struct SyntaxNote;

impl Plugin for SyntaxNote {
    const NAME: &str = "syntax-note";
    const ABOUT: &str = "Notes in an edit's result that it brought in a syntax error";
    type Inject = ();
    type Config = NoConfig;

    async fn apply(ctx: &Context, (): (), _: NoConfig) -> anyhow::Result<()> {
        ctx.intercept((), |(), mut saved: Saved, next: Next<Saved>| async move {
            let is_checked = saved.after.len() <= MOST_BYTES
                && !UNCHECKED.iter().any(|end| saved.path.ends_with(end));
            if let Some(language) = Language::from_path(&saved.path).filter(|_| is_checked) {
                let (before, after) = (saved.before.clone(), saved.after.clone());
                let noting = task::spawn_blocking(move || note(language, &before, &after));
                saved.remarks.extend(noting.await.ok().flatten());
            }
            next.run(saved).await
        });
        Ok(())
    }
}

/// A grammar may not know all of its language, so only more errors than before count.
fn note(language: Language, before: &[u8], after: &[u8]) -> Option<String> {
    let now = Some(errors(language, after)?).filter(|errors| !errors.is_empty())?;
    let earlier = errors(language, before)?;
    let is_new = |(_, line): &&(usize, String)| earlier.iter().all(|(_, old)| old != line);
    let (number, line) =
        now.iter().find(is_new).or(now.first()).filter(|_| now.len() > earlier.len())?;
    Some(format!("This seems to have brought in a syntax error, at or after line {number}: {line}"))
}

/// The number and the text of each error's line.
fn errors(language: Language, text: &[u8]) -> Option<Vec<(usize, String)>> {
    let tree = language.parse(text)?;
    let (mut rows, mut waiting) =
        (Vec::new(), Vec::from_iter(Some(tree.root_node()).filter(Node::has_error)));
    while let Some(node) = waiting.pop() {
        let before = waiting.len();
        waiting
            .extend(node.children(&mut node.walk()).filter(|it| it.has_error() || it.is_missing()));
        rows.extend((waiting.len() == before).then_some(node.start_position().row));
    }
    rows.sort_unstable();
    let lines = Vec::from_iter(text.split(|byte| *byte == b'\n'));
    let line = |row: usize| {
        shortened(String::from_utf8_lossy(lines.get(row).copied().unwrap_or_default()).trim(), 120)
    };
    Some(rows.into_iter().map(|row| (row + 1, line(row))).collect())
}
