//! `dsh run --output-schema`: the run's answer is JSON that fits the schema, or the run fails.

use std::sync::{Arc, OnceLock};

use anyhow::{Context as _, ensure};

use crate::core::answer_schema::{Answering, Form};
use crate::kernel::{Context, Definition, Next, NoConfig, Plugin};
use crate::seams::launch::Launch;
use crate::seams::run::{RunEnded, RunStarting};
use crate::support::file;

pub static PLUGINS: &[Definition] = &[Definition::of::<OutputSchema>()];

pub struct OutputSchema {
    launch: Arc<Launch>,
    form: OnceLock<Arc<Form>>,
}

impl Plugin for OutputSchema {
    const NAME: &str = "output-schema";
    const ABOUT: &str = "Holds a run's answer to --output-schema";
    type Inject = Arc<Launch>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, launch: Arc<Launch>, _: NoConfig) -> anyhow::Result<()> {
        let this = Arc::new(Self { launch, form: OnceLock::new() });
        ctx.on_parallel(this.clone(), Self::start);
        ctx.intercept(this, Self::end);
        Ok(())
    }
}

impl OutputSchema {
    async fn start(self: Arc<Self>, starting: Arc<RunStarting>) -> anyhow::Result<()> {
        let Some(path) = &self.launch.flags.output_schema else { return Ok(()) };
        let text = file::read(path)?
            .with_context(|| format!("--output-schema: there is no file {}", path.display()))?;
        let schema: serde_json::Map<_, _> = file::parse_json(path, &text)?;
        ensure!(!schema.is_empty(), "--output-schema: {} is empty", path.display());
        let form = Form::hand_to(&starting.agent, schema.into(), Answering::ByTool)
            .with_context(|| format!("--output-schema: {}", path.display()))?;
        self.form.get_or_init(|| form);
        Ok(())
    }

    async fn end(self: Arc<Self>, mut ended: RunEnded, next: Next<RunEnded>) -> RunEnded {
        if let Some(form) = self.form.get() {
            match form.value(&ended.answer.take().unwrap_or_default()) {
                Ok(value) => ended.answer = Some(value.to_string()),
                Err(why) => ended.shortfalls.push(format!("--output-schema: {why}")),
            }
        }
        next.run(ended).await
    }
}
