//! What the client can choose for a session: its model, effort, mode and sandbox.

use agent_client_protocol::v1::schema::{
    ConfigOptionUpdate, CurrentModeUpdate, SessionConfigOption,
    SessionConfigOptionCategory as Category, SessionConfigSelectGroup,
    SessionConfigSelectOption as Choice, SessionMode, SessionModeState, SessionUpdate,
};
use anyhow::{Context as _, anyhow, bail};
use clap::ValueEnum;
use indexmap::IndexSet;
use serde_json::json;

use crate::core::agent::Agent;
use crate::core::llm::{DefaultModel, Llm, ModelSelected};
use crate::log::{Event, ModelChoice};
use crate::seams::presets::{PresetSelected, Presets};
use crate::seams::sandbox::{ModeSet, SandboxMode, SandboxPolicy};

pub const MODEL: &str = "model";
pub const EFFORT: &str = "reasoning_effort";
pub const MODE: &str = "mode";
pub const SANDBOX: &str = "sandbox";
/// The effort of a session that has chosen none.
const USUAL: &str = "default";

pub fn all(agent: &Agent) -> Vec<SessionConfigOption> {
    [model(agent), effort(agent), mode(agent), sandbox(agent)].into_iter().flatten().collect()
}

/// Such as "Sandbox: read-only".
pub fn describe(agent: &Agent, id: &str) -> Option<String> {
    let option = all(agent).into_iter().find(|option| &*option.id.0 == id)?;
    Some(format!("{}: {}", option.name, json!(option)["currentValue"].as_str()?))
}

pub fn change_in(event: &Event, agent: &Agent) -> Vec<SessionUpdate> {
    let mode =
        event.read().map(|PresetSelected { agent_preset }| CurrentModeUpdate::new(agent_preset));
    let is_choice = mode.is_some() || event.is::<ModelSelected>() || event.is::<ModeSet>();
    let options =
        is_choice.then(|| SessionUpdate::ConfigOptionUpdate(ConfigOptionUpdate::new(all(agent))));
    mode.map(SessionUpdate::CurrentModeUpdate).into_iter().chain(options).collect()
}

pub fn set(agent: &Agent, option: &str, value: &str) -> anyhow::Result<()> {
    let (ctx, absent) = (agent.ctx(), || format!("this profile cannot change `{option}`"));
    match option {
        MODEL | EFFORT => {
            let models = ctx.get::<dyn DefaultModel>().with_context(absent)?;
            let now = models.choice_of(agent);
            // Clients written for upstream give a model as the JSON text ["provider","model"].
            let choice = match (option, serde_json::from_str::<[String; 2]>(value)) {
                (MODEL, Ok([provider, model])) => models.picked(&provider, &model, &now),
                (MODEL, Err(_)) => models.named(value, &now)?,
                _ if value == USUAL => ModelChoice { reasoning_effort: None, ..now },
                _ => ModelChoice {
                    reasoning_effort: Some(value.parse().map_err(|error| anyhow!("{error}"))?),
                    ..now
                },
            };
            ctx.get::<Llm>()
                .with_context(absent)?
                .adapter(ctx, &choice.provider)?
                .resolve(&choice)?;
            if option == MODEL {
                models.agree_to_address(agent, &choice.provider);
            }
            agent.session().append(&ModelSelected(choice));
        }
        MODE => {
            let agent_preset =
                ctx.get::<dyn Presets>().with_context(absent)?.find(value)?.id.clone();
            agent.session().append(&PresetSelected { agent_preset });
        }
        SANDBOX => {
            let mode = SandboxMode::from_str(value, true)
                .map_err(|_| anyhow!("there is no sandbox mode `{value}`"))?;
            ctx.get::<dyn SandboxPolicy>().with_context(absent)?.switch(agent, mode);
        }
        _ => bail!(
            "there is no option `{option}`; the options are {MODEL}, {EFFORT}, {MODE} and {SANDBOX}"
        ),
    }
    Ok(())
}

fn model(agent: &Agent) -> Option<SessionConfigOption> {
    let (ctx, now) = (agent.ctx(), agent.ctx().get::<dyn DefaultModel>()?.choice_of(agent));
    let llm = ctx.get::<Llm>()?;
    let value = |provider: &str, model: &str| format!("{provider}/{model}");
    let providers = IndexSet::<_>::from_iter(
        [now.provider.clone()].into_iter().chain(llm.adapters.all(ctx).into_keys()),
    );
    let groups = providers.into_iter().map(|provider| {
        let listed = llm.adapter(ctx, &provider).map(|route| route.models()).unwrap_or_default();
        let unlisted = (provider == now.provider && listed.iter().all(|it| it.id != now.model))
            .then(|| (now.model.clone(), now.model.clone()));
        let models = listed.into_iter().map(|it| (it.id, it.name)).chain(unlisted);
        let choices = models.map(|(id, name)| Choice::new(value(&provider, &id), name)).collect();
        SessionConfigSelectGroup::new(provider.clone(), provider, choices)
    });
    let groups = Vec::from_iter(groups.filter(|group| !group.options.is_empty()));
    Some(
        SessionConfigOption::select(MODEL, "Model", value(&now.provider, &now.model), groups)
            .category(Category::Model),
    )
}

fn effort(agent: &Agent) -> Option<SessionConfigOption> {
    let (ctx, now) = (agent.ctx(), agent.ctx().get::<dyn DefaultModel>()?.choice_of(agent));
    let offered = Some(ctx.get::<Llm>()?.adapter(ctx, &now.provider).ok()?.efforts(&now.model))
        .filter(|it| !it.is_empty())?;
    let words = [USUAL.to_owned()].into_iter().chain(offered.iter().map(ToString::to_string));
    let choices = Vec::from_iter(words.map(|word| Choice::new(word.clone(), word)));
    let current = now.reasoning_effort.map_or(USUAL.to_owned(), |effort| effort.to_string());
    Some(
        SessionConfigOption::select(EFFORT, "Effort", current, choices)
            .category(Category::ThoughtLevel),
    )
}

/// For clients that know modes and no options.
pub fn modes(agent: &Agent) -> Option<SessionModeState> {
    let presets = agent.ctx().get::<dyn Presets>()?;
    let all = presets
        .list()
        .into_iter()
        .map(|it| SessionMode::new(it.id.clone(), &it.name).description(it.description.clone()));
    Some(SessionModeState::new(presets.chosen(agent)?.id.clone(), all.collect()))
}

fn mode(agent: &Agent) -> Option<SessionConfigOption> {
    let modes = modes(agent)?;
    let choices = modes
        .available_modes
        .into_iter()
        .map(|it| Choice::new(it.id.0, it.name).description(it.description));
    Some(
        SessionConfigOption::select(MODE, "Mode", modes.current_mode_id.0, Vec::from_iter(choices))
            .category(Category::Mode),
    )
}

fn sandbox(agent: &Agent) -> Option<SessionConfigOption> {
    let current = agent.ctx().get::<dyn SandboxPolicy>()?.chosen(agent);
    let choices = SandboxMode::value_variants()
        .iter()
        .map(|mode| Choice::new(mode.to_string(), mode.title()));
    Some(SessionConfigOption::select(
        SANDBOX,
        "Sandbox",
        current.to_string(),
        Vec::from_iter(choices),
    ))
}
