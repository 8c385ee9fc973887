//! Follows the terminals: repaints for their output, and tells the user when one needs them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{PANES, TerminalPanes};
use crate::apps::tui::state::attention::Attention;
use crate::apps::tui::state::contents::State;
use crate::apps::tui::state::ui::{Ui, WidgetSlot};
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::pane::Side;
use crate::kernel::Context;
use crate::seams::terminals::{
    Audience, IsTerminalAttended, Owner, Pty, TerminalStatus, TerminalsChanged,
};
use crate::support::text::one_line;
use crate::support::words::counted;

pub fn mount(ctx: &Context, ui: &Arc<Ui>, feature: &Arc<TerminalPanes>) -> anyhow::Result<()> {
    let this = feature.clone();
    let shown = ui.clone();
    let announcer = ctx.clone();
    let was_asking = Arc::new(AtomicBool::new(false));
    ctx.on(move |_: &TerminalsChanged| {
        let Some(screen) = shown.screen() else { return };
        // Output waits for the next frame, but what answers a key is shown at once.
        if this.awaits_echo.swap(false, Ordering::Relaxed) {
            screen.repaint();
        }
        let this = this.clone();
        let ctx = announcer.clone();
        let was_asking = was_asking.clone();
        screen.stream(move |state| {
            this.clear_away(state);
            let asking = this.asking(state).is_some();
            if was_asking.swap(asking, Ordering::Relaxed) != asking {
                ctx.emit(if asking { &Attention::Wanted } else { &Attention::Released });
            }
        });
    });
    let shown = ui.clone();
    ctx.on_bail(move |IsTerminalAttended { id }: &IsTerminalAttended| {
        let watching = shown.screen()?.is_pane_in_front(&format!("{PANES}{id}"));
        Some(if watching { Audience::Watching } else { Audience::Nearby })
    });

    let this = feature.clone();
    ui.show(ctx, "terminal-prompt", WidgetSlot::Dock(35), move |state, canvas| {
        let (_, prompt) = this.asking(state).filter(|_| state.keyboard() == Side::Chat)?;
        let key =
            canvas.keys.key_of("terminal.open").map_or("/terminal".into(), ToString::to_string);
        let asks =
            canvas.styled("warning", format!("  The agent's terminal asks: {}", one_line(&prompt)));
        Some(canvas.readable().spread(asks, canvas.styled("ui.hint", format!("{key} to answer"))))
    })?;
    let this = feature.clone();
    ui.show(ctx, "terminals", WidgetSlot::StatusRight(14), move |state, canvas| {
        let listed = this.listed(state).into_iter();
        let count =
            listed.filter(|it| it.is_running() && matches!(it.owner(), Owner::Agent(_))).count();
        let words = counted(count, ["agent terminal", "agent terminals"]);
        (count > 0).then(|| canvas.styled("accent", words))
    })
}

impl TerminalPanes {
    /// One of the agent's terminals that seems to wait for a password, and its prompt.
    pub(super) fn asking(&self, state: &State) -> Option<(Arc<dyn Pty>, String)> {
        let listed = self.listed(state).into_iter();
        let agents = listed.filter(|pty| pty.owner() != Owner::User && pty.is_running());
        agents.map(|pty| (pty.clone(), pty.prompt())).find(|(_, prompt)| is_for_secret(prompt))
    }

    /// The user's own terminals go when their shells do.
    fn clear_away(&self, state: &mut State) {
        let all = self.terminals.all().into_iter();
        for pty in all.filter(|pty| pty.owner() == Owner::User && !pty.is_running()) {
            if let TerminalStatus::Failed(reason) = &*pty.status().borrow() {
                state.tell(Tone::Error, format!("{}: {reason}", pty.info().name));
            }
            pty.close();
        }
    }
}

fn is_for_secret(prompt: &str) -> bool {
    let prompt = prompt.trim_end().to_lowercase();
    prompt.ends_with(':') && ["password", "passphrase"].iter().any(|word| prompt.contains(word))
}
