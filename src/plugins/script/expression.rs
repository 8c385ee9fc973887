//! The `!!js` expressions of patches. They are evaluated on the caller's thread.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{anyhow, bail};
use rquickjs::{CatchResultExt, CaughtError, Context, Function, Runtime};
use serde_json::{Value, json};

const MOST_TIME: Duration = Duration::from_secs(1);
const MOST_MEMORY_BYTES: usize = 32 << 20;
const MOST_STACK_BYTES: usize = 256 << 10;

/// All that an expression can see.
pub struct Surroundings<'a> {
    /// `process.env`
    pub env: &'a HashMap<String, String>,
    /// `process.cwd()`
    pub cwd: &'a Path,
    /// Where `dshHomePath(...)` starts.
    pub home: &'a Path,
    /// The folder of the file that holds the expression, for `baseUrl`.
    pub folder: &'a Path,
}

/// `None` for `undefined`. An error says what is wrong, and leaves the file and line to the caller.
pub fn evaluate(expression: &str, around: &Surroundings) -> anyhow::Result<Option<Value>> {
    let platform = if cfg!(target_os = "macos") { "darwin" } else { std::env::consts::OS };
    let facts = json!({
        "env": around.env,
        "platform": platform,
        "cwd": around.cwd.to_string_lossy(),
        "home": around.home.to_string_lossy(),
        "baseUrl": reqwest::Url::from_directory_path(around.folder).map(String::from).ok(),
    });
    let (runtime, deadline) = (Runtime::new()?, Instant::now() + MOST_TIME);
    runtime.set_memory_limit(MOST_MEMORY_BYTES);
    runtime.set_max_stack_size(MOST_STACK_BYTES);
    runtime.set_interrupt_handler(Some(Box::new(move || Instant::now() > deadline)));
    let json = Context::full(&runtime)?.with(|ctx| {
        let evaluated = (ctx.eval::<Function, _>(include_str!("runtime/expression.js")))
            .and_then(|run| run.call::<_, Option<String>>((facts.to_string(), expression)));
        match evaluated.catch(&ctx) {
            Ok(json) => Ok(json),
            Err(_) if Instant::now() > deadline => bail!("it did not finish within {MOST_TIME:?}"),
            Err(CaughtError::Exception(error)) => Err(anyhow!(error.message().unwrap_or_default())),
            Err(CaughtError::Value(value)) if value.is_null() => bail!("it ran out of memory"),
            Err(other) => bail!("{other}"),
        }
    })?;
    Ok(json.map(|json| serde_json::from_str(&json)).transpose()?)
}
