//! Tells a model that it is going round in a circle. Nothing is blocked.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::core::agent::{PerAgent, Queue};
use crate::kernel::{Context, Next, Plugin};
use crate::log::Message;
use crate::seams::tools::{Outcome, PostExecute};

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    /// How many identical calls in a row bring a reminder.
    thresholds: Vec<u32>,
}

impl Default for Config {
    fn default() -> Self {
        Self { thresholds: vec![3, 5, 8] }
    }
}

pub struct Repeats {
    config: Config,
    /// A digest of the last call, and how often it has come.
    runs: PerAgent<Mutex<(u64, u32)>>,
}

impl Plugin for Repeats {
    const NAME: &str = "repeat-tool-reminder";
    const ABOUT: &str = "Reminds the model when it repeats a call";
    type Inject = ();
    type Config = Config;

    async fn apply(ctx: &Context, (): (), config: Config) -> anyhow::Result<()> {
        ctx.intercept(Arc::new(Self { config, runs: PerAgent::new(ctx) }), Self::count);
        Ok(())
    }
}

impl Repeats {
    async fn count(self: Arc<Self>, event: PostExecute, next: Next<PostExecute>) -> Outcome {
        let call = &event.call;
        if !call.is_from_program() {
            let mut arguments = call.arguments.clone();
            // Models word it afresh each time.
            arguments.as_object_mut().map(|arguments| arguments.remove("description"));
            let (mut hasher, run) = (DefaultHasher::new(), self.runs.of(call.agent()));
            (call.step.at.turn, &call.name, arguments).hash(&mut hasher);
            let count = {
                let (last, count) = &mut *run.lock();
                *count = if std::mem::replace(last, hasher.finish()) == hasher.finish() {
                    *count + 1
                } else {
                    1
                };
                *count
            };
            if self.config.thresholds.contains(&count) {
                let text = format!(
                    "You have made the same {} call {count} times in a row. Unless you are waiting for something, \
                    use what it told you, try another way, or say what stops you.",
                    call.name
                );
                call.agent().send(Queue::NextStep, Message::context(Self::NAME, text));
            }
        }
        next.run(event).await
    }
}
