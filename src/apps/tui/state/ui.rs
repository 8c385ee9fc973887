//! The seam between the interface and its features.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use ratatui::text::Line;
use serde::Serialize;

use super::command::{Bindings, Command, Keymap};
use super::composer::Menu;
use super::screen::{Screen, State};
use crate::apps::tui::widgets::canvas::{Canvas, Lines};
use crate::apps::tui::widgets::pane::{Pane, Side};
use crate::kernel::{Bail, Context, Derived, Emit, Event, Parallel, Registry, Serial, Service};

pub struct Ui {
    ctx: Context,
    commands: Registry<Arc<Command>>,
    suppliers: Registry<CommandSupplier>,
    bindings: Registry<Arc<Bindings>>,
    widgets: Registry<Widget>,
    screen: OnceLock<Screen>,
    keymap: Derived<(), Keymap>,
    widgets_in_order: Derived<(), Arc<[Widget]>>,
}

impl Service for Ui {
    const NAME: &str = "ui";
}

/// Where a widget is drawn. The number orders it among its like.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum WidgetSlot {
    /// Rows just above the composer.
    Dock(u8),
    /// A few words in the status line.
    StatusLeft(u8),
    StatusRight(u8),
}

#[derive(Clone)]
struct Widget {
    slot: WidgetSlot,
    view: WidgetView,
}

type CommandSupplier = Arc<dyn Fn(&[Arc<Command>]) -> Vec<Command> + Send + Sync>;
type WidgetView = Arc<dyn Fn(&State, &Canvas) -> Lines + Send + Sync>;

impl Ui {
    pub fn new(ctx: &Context) -> Self {
        Self {
            ctx: ctx.clone(),
            commands: Registry::default(),
            suppliers: Registry::default(),
            bindings: Registry::default(),
            widgets: Registry::default(),
            screen: OnceLock::new(),
            keymap: Derived::default(),
            widgets_in_order: Derived::default(),
        }
    }

    pub fn add(
        &self,
        ctx: &Context,
        commands: impl IntoIterator<Item = Command>,
    ) -> anyhow::Result<()> {
        for command in commands {
            let id = command.id.clone();
            self.commands.add(ctx, &id, Arc::new(command))?;
        }
        Ok(())
    }

    /// For commands that come and go by themselves. `supplier` is given the others. It runs
    /// after any registry has changed and after [`Self::refresh_commands`], perhaps with the screen locked.
    pub fn supply(
        &self,
        ctx: &Context,
        supplier: impl Fn(&[Arc<Command>]) -> Vec<Command> + Send + Sync + 'static,
    ) -> anyhow::Result<()> {
        Ok(self.suppliers.add(ctx, &ctx.row_id(), Arc::new(supplier))?)
    }

    pub fn refresh_commands(&self) {
        self.keymap.forget();
    }

    /// Registers a pane, and returns the command that opens it, or closes it if it has the keys.
    /// `make` runs with the screen locked.
    pub fn pane<P: Pane>(
        self: &Arc<Self>,
        ctx: &Context,
        id: &'static str,
        about: &str,
        make: impl Fn(&Screen) -> P + Send + Sync + 'static,
    ) -> Command {
        self.own_panes(ctx, id);
        Command::flow(
            format!("pane.{id}"),
            about,
            (id, Arc::new(make)),
            |(id, make), screen, _| async move {
                screen.with(|State { panes, .. }| {
                    let has_keys = panes.front() == Some(id) && panes.focus() == Side::Pane;
                    if has_keys {
                        panes.close_front();
                    } else {
                        panes.open(id, || make(&screen));
                    }
                });
                Ok(())
            },
        )
    }

    /// Panes whose ids start with `prefix` close when this plugin unloads.
    pub fn own_panes(self: &Arc<Self>, ctx: &Context, prefix: &'static str) {
        let ui = self.clone();
        ctx.defer(async move {
            if let Some(screen) = ui.screen() {
                screen.with(|state| state.panes.close_if(|id| id.starts_with(prefix)));
            }
        });
    }

    /// Gives commands other keys than their own.
    pub fn rebind(&self, ctx: &Context, bindings: Bindings) -> anyhow::Result<()> {
        Ok(self.bindings.add(ctx, &ctx.row_id(), Arc::new(bindings))?)
    }

    /// `view` runs for every frame, so it must be quick.
    pub fn show<L: IntoIterator<Item = Line<'static>>>(
        &self,
        ctx: &Context,
        name: &str,
        slot: WidgetSlot,
        view: impl Fn(&State, &Canvas) -> L + Send + Sync + 'static,
    ) -> anyhow::Result<()> {
        let view =
            Arc::new(move |state: &State, canvas: &Canvas| Vec::from_iter(view(state, canvas)));
        Ok(self.widgets.add(ctx, name, Widget { slot, view })?)
    }

    /// The one table behind keys, the palette, slash commands, hints and help.
    pub fn keymap(&self) -> Keymap {
        self.keymap.get(&self.ctx, (), |()| {
            let mut commands: Vec<_> = self.commands.all(&self.ctx).into_values().collect();
            for supplier in self.suppliers.all(&self.ctx).values() {
                commands.extend(supplier(&commands).into_iter().map(Arc::new));
            }
            Keymap::new(commands.into_iter(), self.bindings.all(&self.ctx).values())
        })
    }

    /// What the widgets in the chosen slots show, in order.
    pub fn draw(&self, chosen: fn(WidgetSlot) -> bool, state: &State, canvas: &Canvas) -> Lines {
        let widgets = self.widgets_in_order.get(&self.ctx, (), |()| {
            let mut widgets: Vec<_> = self.widgets.all(&self.ctx).into_values().collect();
            widgets.sort_by_key(|widget| widget.slot);
            widgets.into()
        });
        widgets
            .iter()
            .filter(|widget| chosen(widget.slot))
            .flat_map(|widget| (widget.view)(state, canvas))
            .collect()
    }

    /// There is none until the app runs.
    pub fn screen(&self) -> Option<&Screen> {
        self.screen.get()
    }

    pub fn open(&self, screen: Screen) -> &Screen {
        self.screen.get_or_init(|| screen)
    }
}

/// The screen is up. The prompt from the command line is sent once every listener has returned,
/// unless one answers, and then it is left in the draft.
#[derive(Serialize)]
pub struct UiStarted {
    #[serde(skip)]
    pub screen: Screen,
}

impl Event for UiStarted {
    const NAME: &str = "tui/started";
}

impl Serial for UiStarted {
    type Answer = ();
}

/// The user has sent the draft. A listener that answers has dealt with it, and no model sees it.
#[derive(Serialize)]
pub struct Submitted {
    #[serde(skip)]
    pub screen: Screen,
    pub text: String,
}

impl Event for Submitted {
    const NAME: &str = "tui/submitted";
}

impl Serial for Submitted {
    type Answer = ();
}

/// The user has asked to quit. A listener that answers has dealt with it.
#[derive(Serialize)]
pub struct Quitting {
    #[serde(skip)]
    pub screen: Screen,
}

impl Event for Quitting {
    const NAME: &str = "tui/quitting";
}

impl Serial for Quitting {
    type Answer = ();
}

/// The terminal has gone, and all that was typed on it has been dealt with. Another may come.
#[derive(Serialize)]
pub struct Abandoned {
    #[serde(skip)]
    pub screen: Screen,
}

impl Event for Abandoned {
    const NAME: &str = "tui/abandoned";
}

impl Emit for Abandoned {}

/// The interface is closing, for whatever reason. Listeners save what would be lost.
#[derive(Serialize)]
pub struct Closing {
    #[serde(skip)]
    pub screen: Screen,
}

impl Event for Closing {
    const NAME: &str = "tui/closing";
}

impl Parallel for Closing {}

/// Asks for a menu of completions at the caret. It is dispatched with the screen locked.
#[derive(Serialize)]
pub struct Complete {
    /// What stands between the last space and the caret, if that is the draft's first word.
    pub first_word: Option<String>,
    /// What follows the `@` of a mention that is being typed.
    pub mention: Option<String>,
    pub cwd: PathBuf,
}

impl Event for Complete {
    const NAME: &str = "tui/complete";
}

impl Bail for Complete {
    type Answer = Menu;
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Attention {
    /// A dialog has opened that the user did not ask for, and work waits on it.
    Wanted,
    /// That dialog has closed.
    Released,
    /// The user has pressed a key.
    Given,
}

impl Event for Attention {
    const NAME: &str = "tui/attention";
}

impl Emit for Attention {}
