//! Terminals in panes: the user's own, and the agent's to watch or take over.

mod one_command;
mod pane;
mod scrollback;
mod watch;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;

pub use self::one_command::{open_editor, run_in_pane};
use self::pane::{TerminalPane, title};
use self::scrollback::Scrollback;
use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::contents::{ScreenRequest, State};
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::apps::tui::widgets::pane::Side;
use crate::kernel::{Context, NoConfig, Plugin, Service};
use crate::seams::terminals::{self, Owner, Pty, Terminals};
use crate::support::text::fenced;
use crate::support::words::counted;

/// What the ids of the panes start with.
const PANES: &str = "terminal:";
const PREVIEW_ROWS: usize = 8;

pub struct TerminalPanes {
    terminals: Arc<dyn Terminals>,
    /// The scrollback that the user is reading, and the id of its pane.
    reading: Mutex<Option<(String, Scrollback)>>,
    /// A key has gone to a terminal, which has printed nothing since.
    awaits_echo: AtomicBool,
}

impl Service for TerminalPanes {
    const NAME: &str = "tuiTerminals";
}

impl Plugin for TerminalPanes {
    const NAME: &str = "tui-terminals";
    const ABOUT: &str = "Shows your own terminals and the agent's in panes";
    const PROVIDES: &[&str] = &[<Self as Service>::NAME];
    type Inject = (Arc<Ui>, Arc<dyn Terminals>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (ui, terminals): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        let this = Arc::new(Self {
            terminals,
            reading: Mutex::default(),
            awaits_echo: AtomicBool::new(false),
        });
        ctx.provide(this.clone())?;
        ui.own_panes(ctx, PANES);
        watch::mount(ctx, &ui, &this)?;
        let instant =
            |id, about, change: fn(&Arc<Self>, &mut State), on: fn(&Self, &State) -> bool| {
                let (changer, judge) = (this.clone(), this.clone());
                let command = Command::instant(id, about, move |state| change(&changer, state));
                command.when(move |state| on(&judge, state))
            };
        let in_front =
            |_: &Self, state: &State| state.panes.front().is_some_and(|id| id.starts_with(PANES));
        ui.add(
            ctx,
            [
                Command::flow(
                    "terminal.open",
                    "Open or go to a terminal",
                    this.clone(),
                    Self::open,
                )
                .keys(&["ctrl+x t"])
                .slash("terminal", "[name]"),
                Command::flow("terminal.choose", "List all terminals", this.clone(), Self::choose)
                    .keys(&["ctrl+x T"])
                    .slash("terminals", ""),
                instant("terminal.scrollback", "Search or copy the terminal", Self::read, in_front)
                    .keys(&["ctrl+x ["])
                    .hint(37, "scrollback"),
                instant("terminal.quote", "Quote the terminal in the draft", Self::quote, in_front)
                    .keys(&["ctrl+x c"])
                    .hint(38, "quote"),
                Command::flow("terminal.end", "End the terminal", this.clone(), Self::end)
                    .when(|state| state.panes.front().is_some_and(|id| id.starts_with(PANES)))
                    .keys(&["ctrl+x k"]),
                instant(
                    "terminal.select",
                    "In scrollback: select lines",
                    Self::select,
                    Self::is_reading,
                )
                .keys(&["v", "space"])
                .hint(1, "select"),
                instant("terminal.copy", "In scrollback: copy them", Self::copy, Self::is_reading)
                    .keys(&["y", "enter"])
                    .hint(2, "copy"),
                instant(
                    "terminal.quote-selection",
                    "In scrollback: quote them",
                    Self::quote,
                    Self::is_reading,
                )
                .keys(&["c"])
                .hint(3, "quote"),
            ],
        )
    }
}

fn pane_id(pty: &dyn Pty) -> String {
    format!("{PANES}{}", pty.info().id)
}

impl TerminalPanes {
    /// The user's own, and those of the agent on the screen.
    fn listed(&self, state: &State) -> Vec<Arc<dyn Pty>> {
        let mut all = self.terminals.all();
        all.retain(|pty| pty.owner() == Owner::User || pty.owner().is(&state.agent));
        all
    }

    fn in_front(&self, state: &State) -> Option<Arc<dyn Pty>> {
        let front = state.panes.front()?;
        self.terminals.all().into_iter().find(|pty| pane_id(&**pty) == front)
    }

    fn is_reading(&self, state: &State) -> bool {
        let reading = self.reading.lock();
        state.keyboard() == Side::Pane
            && reading.as_ref().is_some_and(|(id, _)| state.panes.front() == Some(id))
    }

    fn show(self: &Arc<Self>, state: &mut State, pty: Arc<dyn Pty>) {
        state.panes.open(&pane_id(&*pty), || TerminalPane::new(self.clone(), pty));
    }

    /// The first of "Terminal 1", "Terminal 2" and so on that is free, unless it has a name.
    fn start(&self, state: &State, name: &str) -> Arc<dyn Pty> {
        let all = self.terminals.all();
        let numbered = (1..).map(|number| format!("Terminal {number}"));
        let mut free = numbered.filter(|name| all.iter().all(|pty| pty.info().name != *name));
        let name = if name.is_empty() { free.next().unwrap_or_default() } else { name.to_owned() };
        self.terminals.open_own(&state.agent, name)
    }

    async fn open(self: Arc<Self>, screen: Screen, name: String) -> anyhow::Result<()> {
        screen.with(|state| {
            let mut own = self.terminals.all();
            own.retain(|pty| pty.owner() == Owner::User);
            let found = match name.as_str() {
                "" => (self.asking(state).map(|(pty, _)| pty))
                    .or_else(|| self.in_front(state).filter(|pty| pty.owner() == Owner::User))
                    .or_else(|| own.pop()),
                name => own.into_iter().find(|pty| pty.info().name == name),
            };
            let pty = found.unwrap_or_else(|| self.start(state, &name));
            self.show(state, pty);
        });
        Ok(())
    }

    async fn choose(self: Arc<Self>, screen: Screen, _: String) -> anyhow::Result<()> {
        let listed = self.listed(&screen.lock());
        if let Some(picked) = screen.ask(picker(listed.clone())).await {
            screen.with(|state| {
                let pty =
                    listed.get(picked.value).cloned().unwrap_or_else(|| self.start(state, ""));
                self.show(state, pty);
            });
        }
        Ok(())
    }

    fn read(self: &Arc<Self>, state: &mut State) {
        if let Some(pty) = self.in_front(state) {
            *self.reading.lock() = Some((pane_id(&*pty), Scrollback::new(&pty.page(0))));
            state.panes.set_focus(Side::Pane);
        }
    }

    fn select(self: &Arc<Self>, _: &mut State) {
        if let Some((_, scrollback)) = self.reading.lock().as_mut() {
            scrollback.toggle_selection();
        }
    }

    /// Leaves the front pane's scrollback, with what was chosen in it.
    fn take_selection(&self, state: &State) -> Option<String> {
        let reading = self.reading.lock().take_if(|(id, _)| state.panes.front() == Some(id));
        reading.map(|(_, scrollback)| scrollback.selection())
    }

    fn copy(self: &Arc<Self>, state: &mut State) {
        if let Some(text) = self.take_selection(state) {
            let lines = counted(text.split('\n').count(), ["line", "lines"]);
            state.flash(format!("Sent {lines} to your terminal's clipboard"));
            state.requests.push(ScreenRequest::Copy(text));
        }
    }

    fn quote(self: &Arc<Self>, state: &mut State) {
        let screen = || self.in_front(state).map(|pty| terminals::text(pty.screen().used()));
        let Some(text) = self.take_selection(state).or_else(screen) else { return };
        let start = if state.draft.editor.is_empty() { "" } else { "\n" };
        state.draft.editor.paste(&format!("{start}{}\n", fenced("", &text)));
        state.panes.set_focus(Side::Chat);
    }

    /// It asks first, since the terminal may not even be in sight.
    async fn end(self: Arc<Self>, screen: Screen, _: String) -> anyhow::Result<()> {
        let Some(pty) = self.in_front(&screen.lock()) else { return Ok(()) };
        let items =
            [Item::new(true, "End it, and all that runs in it"), Item::new(false, "Keep it")];
        let question = Picker::new(&title(&*pty), items);
        if !pty.is_running() || screen.ask(question).await.is_some_and(|picked| picked.value) {
            pty.close();
            screen.with(|state| state.panes.close_if(|id| id == pane_id(&*pty)));
        }
        Ok(())
    }
}

/// Answers with an index, which is past the end for a new terminal.
fn picker(listed: Vec<Arc<dyn Pty>>) -> Picker<usize> {
    let item = |(index, pty): (usize, &Arc<dyn Pty>)| {
        let mode = (pty.owner() != Owner::User).then(|| pty.info().mode.to_string());
        let status = pty.status().borrow().to_string();
        Item::new(index, &title(&**pty)).detail(&mode.unwrap_or_default()).aside(&status)
    };
    let items =
        listed.iter().enumerate().map(item).chain([Item::new(listed.len(), "New terminal")]);
    Picker::new("Terminals", items).preview(move |index, canvas| {
        let Some(screen) = listed.get(*index).map(|pty| pty.screen()) else { return Vec::new() };
        let last = &screen.used()[screen.used().len().saturating_sub(PREVIEW_ROWS)..];
        last.iter().map(|row| canvas.clip(canvas.styled("muted", row.text()))).collect()
    })
}
