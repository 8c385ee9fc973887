//! The seam between the interface and its features.

use std::sync::Arc;

use anyhow::Context as _;
use ratatui::text::Line;
use tokio::sync::SetOnce;

use super::command::{Bindings, Command, Keymap};
use super::contents::State;
use super::screen::Screen;
use super::sender::ScreenSender;
use crate::apps::tui::widgets::canvas::{Canvas, Lines};
use crate::apps::tui::widgets::pane::{Pane, Side};
use crate::kernel::{Context, Derived, Registry, Service};

pub struct Ui {
    ctx: Context,
    commands: Registry<Arc<Command>>,
    suppliers: Registry<CommandSupplier>,
    bindings: Registry<Arc<Bindings>>,
    widgets: Registry<Widget>,
    screen: SetOnce<ScreenSender>,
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
    /// Between the two, on a canvas that is as wide as what they leave.
    StatusSpare(u8),
    /// A few words ahead of the hints.
    Hint(u8),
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
            screen: SetOnce::new(),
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
    /// after any registry has changed and after [`Self::refresh_commands`], and must not use the screen.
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
    /// `make` may keep the screen, but must not change it.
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
                screen.post(move |state| state.panes.close_if(|id| id.starts_with(prefix)));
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

    /// Runs the command with that id, as its key would.
    pub async fn start(&self, id: &str, screen: &Screen) -> anyhow::Result<()> {
        let keymap = self.keymap();
        let bound = keymap.all().iter().find(|bound| bound.command.id == id);
        let bound = bound.with_context(|| format!("the row that has the command `{id}` is off"))?;
        bound.command.start(screen, "").await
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
    pub fn screen(&self) -> Option<&ScreenSender> {
        self.screen.get()
    }

    /// Returns once the app runs.
    pub async fn opened(&self) -> &ScreenSender {
        self.screen.wait().await
    }

    pub fn open(&self, screen: &Screen) {
        // The app runs only once, so there is no earlier screen.
        let _ = self.screen.set(screen.sender());
    }
}
