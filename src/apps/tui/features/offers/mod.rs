//! Shows what plugins that know no interface offer: commands, status items and panes.

mod pane;

use std::sync::{Arc, Weak};

use async_trait::async_trait;
use crossterm::event::{KeyCode, KeyModifiers};
use parking_lot::Mutex;
use ratatui::text::Line;

use self::pane::{OfferedPane, styled};
use crate::apps::tui::input::Chord;
use crate::apps::tui::state::command::{Command, Slash};
use crate::apps::tui::state::contents::State;
use crate::apps::tui::state::events::UiStarted;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::sender::ScreenSender;
use crate::apps::tui::state::ui::{Ui, WidgetSlot};
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::canvas::{Canvas, Lines};
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::core::agent::Agent;
use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::commands::{self, Choice, Commands, Invocation, User};
use crate::seams::display::{Display, Shown};
use crate::seams::launch::Notices;
use crate::support::text::one_line;

const PANES: &str = "offered.";
const STATUS_COLUMNS: usize = 40;

pub struct Offers {
    ui: Arc<Ui>,
    commands: Arc<Commands>,
    display: Arc<Display>,
    notices: Arc<Notices>,
    /// The agent last drawn. The keymap is built where the screen cannot be asked.
    agent: Mutex<Weak<Agent>>,
}

impl Plugin for Offers {
    const NAME: &str = "tui-offers";
    const ABOUT: &str = "Shows the commands, status items and panes that plugins add";
    type Inject = (Arc<Ui>, Arc<Commands>, Arc<Display>, Arc<Notices>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, services: Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let ((ui, commands, display, notices), agent) = (services, Mutex::default());
        let this = Arc::new(Self { ui: ui.clone(), commands, display, notices, agent });
        ctx.on_serial(this.clone(), |this: Arc<Self>, started: Arc<UiStarted>| async move {
            this.follow(&started.screen.agent());
            None
        });
        let (supplier, drawer) = (this.clone(), this.clone());
        ui.supply(ctx, move |others| supplier.supply(others))?;
        let status = move |state: &State, canvas: &Canvas| drawer.status(state, canvas);
        ui.show(ctx, "offered", WidgetSlot::StatusRight(13), status)?;
        ui.own_panes(ctx, PANES);
        ctx.on(move |shown: &Shown| this.show(shown));
        Ok(())
    }
}

impl Offers {
    fn follow(&self, agent: &Arc<Agent>) {
        let agent = Arc::downgrade(agent);
        if !std::mem::replace(&mut *self.agent.lock(), agent.clone()).ptr_eq(&agent) {
            self.ui.refresh_commands();
        }
    }

    fn supply(&self, others: &[Arc<Command>]) -> Vec<Command> {
        let (agent, mut supplied) = (self.agent.lock().upgrade(), Vec::new());
        for offered in agent.iter().flat_map(|agent| self.commands.all(agent.ctx())) {
            let (name, hint) = (offered.name.clone(), one_line(&offered.hint));
            let id = format!("command.{name}");
            let mut command = Command::flow(&id, one_line(&offered.about), offered.clone(), run);
            let taken = || others.iter().map(|it| &**it).chain(&supplied);
            if taken().any(|it| it.slash.as_ref().is_some_and(|slash| slash.name == name)) {
                self.notices.post(format!("/{name} is dsh's own; the plugin's is in the palette"));
            } else {
                command.slash = Some(Slash { name: name.into(), arguments: hint.into() });
            }
            for keys in &offered.keys {
                match free_chord(keys, taken()) {
                    Ok(chord) => command.keys.push(chord),
                    Err(why) => self.notices.post(format!(
                        "{id} cannot have the key `{keys}`: {why}; give it another under `keymap`"
                    )),
                }
            }
            supplied.push(command);
        }
        supplied
    }

    fn status(&self, state: &State, canvas: &Canvas) -> Lines {
        self.follow(&state.agent);
        let narrow = Canvas { width: STATUS_COLUMNS, ..*canvas };
        let items = self.display.status.all(state.agent.ctx()).into_values();
        items.filter_map(|item| Some(narrow.clip(styled(item.rows().first()?, canvas)))).collect()
    }

    fn show(&self, shown: &Shown) {
        let Some(screen) = self.ui.screen() else { return };
        match shown {
            Shown::Changed => screen.repaint(),
            Shown::Say(text) => screen.tell(Tone::Info, text),
            Shown::Open(name) => {
                let display = self.display.clone();
                let name = name.clone();
                screen.post(move |state| {
                    if let Some(view) = display.panes.get(state.agent.ctx(), &name) {
                        let pane = || OfferedPane::new(&display, &name, &view, &state.agent);
                        state.panes.open(&format!("{PANES}{name}"), pane);
                    }
                });
            }
        }
    }
}

fn free_chord<'a>(
    keys: &str,
    mut taken: impl Iterator<Item = &'a Command>,
) -> anyhow::Result<Chord> {
    let chord: Chord = keys.parse()?;
    let first = chord.0[0];
    let is_typing = first.modifiers == KeyModifiers::NONE && matches!(first.code, KeyCode::Char(_));
    anyhow::ensure!(!is_typing, "it is needed for typing");
    match taken.find(|command| command.keys.iter().any(|old| chord.clashes(old))) {
        Some(command) => anyhow::bail!("{} has it", command.id),
        None => Ok(chord),
    }
}

async fn run(
    command: Arc<commands::PluginCommand>,
    screen: Screen,
    input: String,
) -> anyhow::Result<()> {
    let heading = format!("Running /{}", command.name);
    let invocation = Invocation { agent: screen.agent(), input, user: Arc::new(screen.sender()) };
    // On a task, since a handler may write to the log. It ends if this flow does.
    let mut task = tokio::task::JoinSet::new();
    task.spawn(async move { command.handler.run(invocation).await });
    if let Some(Some(ended)) = screen.wait(&heading, task.join_next()).await
        && let Some(text) = ended??
    {
        screen.tell(Tone::Info, text);
    }
    Ok(())
}

#[async_trait]
impl User for ScreenSender {
    async fn choose(&self, Choice { title, text, options }: Choice) -> Option<usize> {
        let items = options.iter().enumerate().map(|(at, label)| Item::new(at, label));
        let picker = Picker::new(&title, items)
            .intro(move |canvas| canvas.readable().paragraph(Line::default(), "ui.item", &text));
        let picked = self.run_dialogs(|screen| async move { screen.ask(picker).await }).await??;
        Some(picked.value)
    }
}
