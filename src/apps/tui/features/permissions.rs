//! `/permissions` and `/add-dir`: what the agent may do without asking, and where.

use std::sync::Arc;

use anyhow::{Context as _, ensure};

use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::dialog::{Field, FormDialog, Item, Picker};
use crate::core::agent::Queue;
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::Message;
use crate::seams::approval::{Rules, SavedRule};
use crate::seams::fs::Fs;
use crate::seams::guards::ListGuards;
use crate::seams::sandbox::SandboxPolicy;
use crate::seams::subprocess::locate;

#[derive(Clone)]
pub struct Permissions {
    ui: Arc<Ui>,
    policy: Arc<dyn SandboxPolicy>,
}

enum Entry {
    /// The id of the command that changes it.
    Setting(&'static str),
    Rule(SavedRule),
}

impl Plugin for Permissions {
    const NAME: &str = "tui-permissions";
    const ABOUT: &str = "Lists and removes saved rules, and adds folders to the workspace";
    type Inject = (Arc<Ui>, Arc<dyn SandboxPolicy>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, (ui, policy): Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let this = Self { ui: ui.clone(), policy };
        let list = Command::flow(
            "choose.permissions",
            "See and remove saved rules",
            this.clone(),
            Self::list,
        );
        let add = Command::flow(
            "choose.add-dir",
            "Add a folder to the workspace",
            this,
            Self::add_folder,
        );
        ui.add(ctx, [list.slash("permissions", ""), add.slash("add-dir", "[folder]")])
    }
}

impl Permissions {
    async fn list(self, screen: Screen, _: String) -> anyhow::Result<()> {
        let agent = screen.agent();
        let asked = ListGuards { workspace: agent.project().to_owned(), ..ListGuards::default() };
        let listing = agent.ctx().waterfall(asked, |listed| async { listed });
        let Some(ListGuards { applied, .. }) = screen.wait("Reading the rules", listing).await
        else {
            return Ok(());
        };
        let rules = agent.ctx().get::<dyn Rules>();
        loop {
            let network = self.policy.network(&agent).network.to_string();
            let mut items = vec![
                Item::new(Entry::Setting("choose.sandbox"), "Sandbox")
                    .detail(self.policy.mode(&agent).title()),
                Item::new(Entry::Setting("choose.network"), "Network").detail(&network),
            ];
            for rule in rules.iter().flat_map(|rules| rules.saved(&agent)) {
                let reach = if rule.workspace.is_some() { "this workspace" } else { "everywhere" };
                items.push(
                    Item::new(Entry::Rule(rule.clone()), rule.list)
                        .detail(&rule.covers)
                        .aside(reach),
                );
            }
            let note =
                if items.len() > 2 { "choose a rule to remove it" } else { "no rule is saved" };
            let others: String = applied.iter().map(|line| format!("Also {line}\n")).collect();
            let picker = Picker::new("Permissions", items).note(note);
            let picker = picker.intro(move |canvas| canvas.paragraph("".into(), "muted", &others));
            match (screen.ask(picker).await.map(|picked| picked.value), &rules) {
                (Some(Entry::Setting(id)), _) => return self.ui.start(id, &screen).await,
                (Some(Entry::Rule(rule)), Some(rules)) => remove(&screen, &**rules, rule).await?,
                _ => return Ok(()),
            }
        }
    }

    async fn add_folder(self, screen: Screen, mut typed: String) -> anyhow::Result<()> {
        if typed.is_empty() {
            let form = FormDialog::new(
                "Add a folder to the workspace",
                [Field::new("", "").placeholder("../library")],
            );
            [typed] = screen.ask(form).await.unwrap_or_default();
            if typed.is_empty() {
                return Ok(());
            }
        }
        let agent = screen.agent();
        let fs = agent.ctx().need::<dyn Fs>()?;
        let resolving =
            fs.resolve(&agent, vec![locate(agent.cwd(), typed.trim_matches(['"', '\'']))]);
        let Some(resolved) = screen.wait("Looking for the folder", resolving).await else {
            return Ok(());
        };
        let folder = resolved?
            .pop()
            .filter(|it| it.is_folder)
            .with_context(|| format!("there is no folder {typed}"))?
            .real;
        let name = folder.display().to_string();
        ensure!(
            !self.policy.added(&agent).contains(&folder),
            "{name} is part of the workspace already"
        );
        self.policy.add(folder);
        let news = Message::context(Self::NAME, format!("The user added {name} to the workspace."));
        screen.with_agent(move |agent| agent.send(Queue::NextStep, news)).await?;
        let told = format!(
            "{name} is part of the workspace until dsh exits. `sandbox-policy.addDirs` keeps one for good."
        );
        screen.tell(Tone::Info, told);
        Ok(())
    }
}

async fn remove(screen: &Screen, rules: &dyn Rules, rule: SavedRule) -> anyhow::Result<()> {
    let name = format!("{} {}", rule.list, rule.covers);
    let question =
        Picker::new(&name, [Item::new(true, "Remove the rule"), Item::new(false, "Keep it")]);
    if screen.ask(question).await.is_some_and(|picked| picked.value) {
        screen.run_to_completion("Saving", rules.remove(&screen.agent(), &rule)).await?;
        screen.tell(Tone::Info, format!("Removed the rule: {name}"));
    }
    Ok(())
}
