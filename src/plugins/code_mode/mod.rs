//! Code mode: the model writes one program, and the program calls the tools.

mod bridge;
mod journal;
mod typings;

use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use self::bridge::Bridge;
use crate::kernel::{Context, Definition, Plugin, Service};
use crate::log::{Body, Card};
use crate::seams::scripts::{Program, Ran, ScriptFault, ScriptLimits, Scripts};
use crate::seams::tools::{
    Access, Execution, Front, Outcome, Output, Presentation, RUN_CODE, Tool, ToolError, Tools,
};
use crate::support::text::join_lines;
use crate::support::words::counted;

pub static PLUGINS: &[Definition] = &[Definition::of::<RunCode>()];

/// The card is logged beside the result, so it keeps only the end.
const CARD_BYTES: usize = 16_000;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
struct Config {
    /// Unset, `tools.mode` decides.
    mode: Option<Presentation>,
    /// How long a program may compute without waiting for a tool, in milliseconds (60000).
    busy_timeout_ms: Option<NonZeroU64>,
    /// How long it may run in all, approvals included, in milliseconds (an hour).
    timeout_ms: Option<NonZeroU64>,
}

struct RunCode {
    tools: Arc<dyn Tools>,
    config: Config,
}

impl Plugin for RunCode {
    const NAME: &str = "agent-tool-presentation";
    const ABOUT: &str = "Puts the tools behind run_code, which runs TypeScript";
    type Inject = Arc<dyn Tools>;
    type Config = Config;

    async fn apply(ctx: &Context, tools: Arc<dyn Tools>, config: Config) -> anyhow::Result<()> {
        let (mode, tool) = (config.mode, Arc::new(Self { tools: tools.clone(), config }));
        tools.set_front(ctx, Front { tool, mode, declare: typings::declare })
    }
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    code: String,
    /// What it does, in a few words
    description: Option<String>,
}

#[async_trait]
impl Tool for RunCode {
    const NAME: &str = RUN_CODE;
    const DESCRIPTION: &str = "Run TypeScript, as the body of an async function. You see only \
        what it prints with console.log and what it returns, so do many things in one program \
        and print just what you need. There are no imports, and nothing is kept between runs. \
        Reads under Promise.all run together. A call that fails throws ToolCallError.\n";
    /// Each call inside is judged by its own access.
    const ACCESS: Access = Access::Session;
    type Args = Args;

    fn title(args: &Args) -> String {
        args.description.clone().unwrap_or_else(|| args.code.clone())
    }

    async fn preview(&self, args: Args, _: &Execution) -> Option<Body> {
        Some(Body::Code { language: "typescript".to_owned(), text: args.code })
    }

    async fn run(&self, args: Args, call: &Execution) -> Outcome {
        let ctx = call.agent().ctx();
        let scripts = (ctx.get::<dyn Scripts>())
            .ok_or_else(|| failure(ctx.why_missing(<dyn Scripts>::NAME)))?;
        let limit = |set: Option<NonZeroU64>| set.map(|ms| Duration::from_millis(ms.get()));
        let program = Program {
            source: args.code,
            functions: vec![bridge::FUNCTION.to_owned()],
            prelude: bridge::PRELUDE.to_owned(),
            limits: ScriptLimits {
                busy: limit(self.config.busy_timeout_ms).unwrap_or(Duration::from_mins(1)),
                wall: limit(self.config.timeout_ms).unwrap_or(Duration::from_hours(1)),
                ..ScriptLimits::default()
            },
            cancel: call.step.cancel.clone(),
        };
        let bridge = Bridge::new(&*self.tools, call);
        let ran = scripts.run(program, &bridge).await;
        report(ran, &bridge)
    }
}

fn report(Ran { printed, result }: Ran, bridge: &Bridge) -> Outcome {
    let returned = match result {
        Ok(Value::Null) => String::new(),
        Ok(Value::String(text)) => text,
        Ok(value) => value.to_string(),
        Err(error) if error.kind == ScriptFault::Cancelled => {
            let aborted = ToolError::aborted();
            let message = join_lines([&aborted.message, &bridge.journal.changes()]);
            return Err(ToolError { message, ..aborted });
        }
        Err(error) => {
            let error = error.to_string();
            let culprit = bridge.journal.culprit(&error);
            let changes = bridge.journal.changes();
            let heading = if printed.is_empty() { "" } else { "It had printed:" };
            return Err(failure(join_lines([&error, &culprit, &changes, heading, &printed])));
        }
    };
    let text = join_lines([&printed, &returned]);
    let shown = &text[text.ceil_char_boundary(text.len().saturating_sub(CARD_BYTES))..];
    let card = Card {
        summary: counted(bridge.calls(), ["call", "calls"]),
        body: (!shown.is_empty()).then(|| Body::Output { text: shown.to_owned() }),
        ..Card::default()
    };
    let silent = "(It ran, and printed and returned nothing.)";
    let text = if text.is_empty() { silent.to_owned() } else { text };
    Ok(Output { text, card, ..Output::default() })
}

fn failure(message: String) -> ToolError {
    ToolError::new("CODE_RUN_FAILED", message)
}
