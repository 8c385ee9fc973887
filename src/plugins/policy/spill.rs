//! Cuts a large result down to its start and end, and saves the whole in a private file.

use std::io::{self, Write};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::kernel::{Context, Next, Plugin};
use crate::seams::tools::{Outcome, PostExecute, text_mut};
use crate::support::saved_output;

pub struct SpillPolicy;

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// The largest tool result that the model gets whole.
    max_inline_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_inline_bytes: 50_000 }
    }
}

impl Plugin for SpillPolicy {
    const NAME: &str = "spill-policy";
    const ABOUT: &str = "Moves the middle of a large tool result to a file";
    type Inject = ();
    type Config = Config;

    async fn apply(ctx: &Context, (): (), config: Config) -> anyhow::Result<()> {
        ctx.intercept(config.max_inline_bytes, spill);
        Ok(())
    }
}

async fn spill(limit: usize, event: PostExecute, next: Next<PostExecute>) -> Outcome {
    // `read` is exempt because it pages by itself, and is how a spilled result is read.
    let exempt = event.call.name == "read" || event.call.is_from_program();
    let mut outcome = next.run(event).await;
    let text = text_mut(&mut outcome);
    if text.len() > limit && !exempt {
        let whereabouts = match save(text) {
            Ok(path) => format!("the full result is in {}", path.display()),
            Err(error) => format!("it could not be saved: {error}"),
        };
        let half = limit.saturating_sub(whereabouts.len() + 64) / 2;
        let middle = text.floor_char_boundary(half)..text.ceil_char_boundary(text.len() - half);
        let notice = format!("\n[{} bytes omitted; {whereabouts}]\n", middle.len());
        text.replace_range(middle, &notice);
        text.shrink_to_fit();
    }
    outcome
}

fn save(text: &str) -> io::Result<PathBuf> {
    let (mut file, path) = saved_output::create()?;
    file.write_all(text.as_bytes())?;
    Ok(path)
}
