//! Makes the model that the user chose the default: at once if it is known to exist, and otherwise
//! when it has answered.

use std::sync::Arc;

use anyhow::Context as _;
use parking_lot::Mutex;
use serde_json::json;

use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::transcript::Tone;
use crate::core::agent::{Agent, Prepare, TurnStopping};
use crate::core::llm::{DefaultModel, ModelSelected};
use crate::kernel::{Context, Service};
use crate::log::{ModelChoice, Source};
use crate::seams::launch::Notices;
use crate::seams::settings::{SettingChange, Settings};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Chosen {
    /// From a list of the provider's models.
    Picked,
    /// It may be a slip of the keys.
    Typed,
    /// Only its effort was chosen, which is no agreement to a new address.
    EffortOnly,
}

/// The typed model that has yet to answer.
#[derive(Default)]
pub struct AwaitedModel(Mutex<Option<ModelChoice>>);

impl Service for AwaitedModel {
    const NAME: &str = "tuiAwaitedModel";
}

impl AwaitedModel {
    /// Saving happens between steps, where settings may change, and before the turn is over.
    pub fn provide(ctx: &Context) -> anyhow::Result<()> {
        let this = Arc::new(Self::default());
        ctx.on_parallel(this.clone(), |this: Arc<Self>, event: Arc<Prepare>| async move {
            this.save_if_answered(&event.0.agent).await;
            Ok(())
        });
        ctx.on_serial(this.clone(), |this: Arc<Self>, event: Arc<TurnStopping>| async move {
            this.save_if_answered(&event.0.agent).await;
            None
        });
        Ok(ctx.provide(this)?)
    }

    async fn save_if_answered(&self, agent: &Agent) {
        let answered = self.0.lock().take_if(|choice| has_answered(agent, choice));
        if let Some(choice) = answered
            && let Err(error) = save(agent.ctx(), as_default(&choice)).await
            && let Some(notices) = agent.ctx().get::<Notices>()
        {
            notices.post(format!("{error:#}"));
        }
    }
}

fn has_answered(agent: &Agent, choice: &ModelChoice) -> bool {
    agent.session().history(|history| {
        history.messages().any(|message| {
            matches!(&message.source, Source::Model { provider, model, .. }
                if *provider == choice.provider && *model == choice.model)
        })
    })
}

/// Makes `choice` this session's model and, in time, the default. `changes` are saved at once.
pub async fn adopt(
    screen: &Screen,
    choice: ModelChoice,
    chosen: Chosen,
    mut changes: Vec<SettingChange>,
) -> anyhow::Result<()> {
    let models = screen.ctx().need::<dyn DefaultModel>()?;
    let default = models.choice();
    let is_default = default.provider == choice.provider && default.model == choice.model;
    let exists = chosen == Chosen::Picked || is_default || has_answered(&screen.agent(), &choice);
    if exists {
        changes.extend(as_default(&choice));
    }
    if let Some(awaited) = screen.ctx().get::<AwaitedModel>() {
        *awaited.0.lock() = (!exists).then(|| choice.clone());
    }
    let effort = choice.reasoning_effort.map(|effort| format!(", effort {effort}"));
    let effort = effort.unwrap_or_default();
    let later = if exists { "" } else { " (the default too, once it has answered)" };
    let told = format!("Model: {}/{}{effort}{later}", choice.provider, choice.model);
    let provider = choice.provider.clone();
    let saving = async {
        screen.with_agent(move |agent| agent.session().append(&ModelSelected(choice))).await?;
        screen.tell(Tone::Info, told);
        let saved = save(screen.ctx(), changes).await;
        // This comes last, since the changes may give the provider its address.
        if chosen != Chosen::EffortOnly {
            screen.with_agent(move |agent| models.agree_to_address(agent, &provider)).await?;
        }
        saved
    };
    // The next prompt may need a route that these changes add.
    screen.run_to_completion("Saving", saving).await
}

fn as_default(choice: &ModelChoice) -> Vec<SettingChange> {
    let key = |key, value| SettingChange {
        value,
        ..SettingChange::set(&["agent-default-model", key], ())
    };
    vec![
        key("provider", Some(json!(choice.provider))),
        key("model", Some(json!(choice.model))),
        key("reasoningEffort", choice.reasoning_effort.map(|effort| json!(effort))),
    ]
}

async fn save(ctx: &Context, changes: Vec<SettingChange>) -> anyhow::Result<()> {
    match ctx.get::<dyn Settings>().filter(|_| !changes.is_empty()) {
        Some(settings) => settings.save(changes).await.context("the choice is not saved"),
        None => Ok(()),
    }
}
