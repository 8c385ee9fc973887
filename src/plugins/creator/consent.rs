//! A plugin runs outside the sandbox and hears everything, so the user sees its code before it runs,
//! and again before it is saved.

use std::sync::Arc;

use super::draft_store::{DraftStore, Package};
use super::failed;
use super::run::RunDraft;
use super::save::Save;
use crate::kernel::Next;
use crate::log::Body;
use crate::seams::approval::Question;
use crate::seams::sandbox::{SandboxMode, SandboxPolicy};
use crate::seams::tools::{Decision, Execution, PreExecute, Tool};

pub async fn ask(
    draft_store: Arc<DraftStore>,
    event: PreExecute,
    next: Next<PreExecute>,
) -> Decision {
    if !needs_consent(&event.0) {
        return next.run(event).await;
    }
    let own = match question(&draft_store, &event.0) {
        Ok(own) => own,
        Err(error) => return Decision::Deny(failed(error)),
    };
    Decision::Ask(own).and(next.run(event).await)
}

/// With no sandbox the model could write the plugin into the home itself.
fn needs_consent(call: &Execution) -> bool {
    let mode = || call.agent().ctx().get::<dyn SandboxPolicy>().map(|it| it.mode(call.agent()));
    [RunDraft::NAME, Save::NAME].contains(&call.name.as_str())
        && mode() != Some(SandboxMode::DangerFullAccess)
}

fn question(draft_store: &DraftStore, call: &Execution) -> anyhow::Result<Question> {
    let text = |key: &str| call.arguments[key].as_str().unwrap_or_default();
    let package = draft_store.bench(call.agent()).package(text("pluginId"), text("packageId"))?;
    let (plugin, may) = (&package.draft.id, package.permissions.lines());
    Ok(if call.name == Save::NAME {
        Question {
            reason: "It would load in every later session, and can see and change what they do"
                .into(),
            grant_label: "this version".to_owned(),
            grant_key: format!("save {plugin} {} {:?}", package.id, text("id")),
        }
    } else {
        let rows = package.draft.preset.as_ref().map(|it| (&it.extends, &it.rows));
        Question {
            reason: "It can see and change this session's prompts, tool calls and results"
                .to_owned(),
            grant_label: "its later versions too, if they ask for no more".to_owned(),
            grant_key: format!("run {plugin} {may:?} {rows:?}"),
        }
    })
}

/// `heading` and the permissions come first, so that no length of code can push them out of sight.
pub fn preview(package: &Package, heading: impl Iterator<Item = String>) -> Body {
    let (language, mark) =
        if package.draft.plugin.is_some() { ("ts", "//") } else { ("yaml", "#") };
    let may = package.permissions.lines().into_iter().map(|line| format!("may {line}"));
    let heading = String::from_iter(heading.chain(may).map(|line| format!("{mark} {line}\n")));
    Body::Code { language: language.to_owned(), text: heading + &package.listing() }
}
