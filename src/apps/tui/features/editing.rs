//! The keys of text fields and of dialogs, and the draft in the user's own editor.

use std::sync::Arc;

use anyhow::anyhow;
use tokio::sync::oneshot;

use crate::apps::tui::composer::{EDIT_COMMANDS, Edit, ViMode};
use crate::apps::tui::input::Nav;
use crate::apps::tui::state::command::{Command, CommandAction};
use crate::apps::tui::state::contents::ScreenRequest;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::{Ui, WidgetSlot};
use crate::kernel::{Context, NoConfig, Plugin};

/// Letters among them count only where no text is being typed, as in the pager.
#[rustfmt::skip]
const DIALOG_KEYS: [(Nav, &str, &str, &[&str]); 14] = [
    (Nav::Previous, "dialog.previous", "Move up", &["up", "ctrl+p", "k"]),
    (Nav::Next, "dialog.next", "Move down", &["down", "ctrl+n", "j"]),
    (Nav::PageUp, "dialog.page-up", "Move a page up", &["pageup", "b"]),
    (Nav::PageDown, "dialog.page-down", "Move a page down", &["pagedown", "f"]),
    (Nav::First, "dialog.first", "Go to the top of the pager", &["g", "home"]),
    (Nav::Last, "dialog.last", "Go to the end of the pager", &["G", "end"]),
    (Nav::Accept, "dialog.accept", "Choose", &["enter"]),
    (Nav::Close, "dialog.close", "Close", &["esc", "ctrl+c", "q"]),
    (Nav::Advance, "dialog.advance", "Complete, or go to the next field", &["tab"]),
    (Nav::Retreat, "dialog.retreat", "Go to the previous field", &["shift+tab"]),
    (Nav::Toggle, "dialog.toggle", "Tick a choice", &["space"]),
    (Nav::Search, "dialog.search", "Search the pager", &["/"]),
    (Nav::NextMatch, "dialog.next-match", "Go to the next match", &["n"]),
    (Nav::PreviousMatch, "dialog.previous-match", "Go to the previous match", &["N"]),
];

pub struct Editing;

impl Plugin for Editing {
    const NAME: &str = "tui-editing";
    const ABOUT: &str = "The keys of the composer and of dialogs";
    type Inject = Arc<Ui>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, ui: Arc<Ui>, _: NoConfig) -> anyhow::Result<()> {
        let edits = EDIT_COMMANDS.iter().map(|it| {
            let command =
                Command::new(it.id, it.description, CommandAction::Edit(it.edit)).keys(it.keys);
            if it.edit == Edit::Newline { command.hint(40, "new line") } else { command }
        });
        ui.add(ctx, edits)?;
        let external =
            Command::flow("edit.external", "Edit the draft in $EDITOR", (), edit_outside);
        ui.add(ctx, [external.keys(&["ctrl+g", "ctrl+x e"]).slash("editor", "")])?;
        let navigation = DIALOG_KEYS.map(|(nav, id, about, keys)| {
            Command::new(id, about, CommandAction::Navigate(nav)).keys(keys)
        });
        ui.add(ctx, navigation)?;
        ui.show(ctx, "vi", WidgetSlot::StatusRight(10), |state, canvas| {
            state.draft.vi_mode().map(|mode| match mode {
                ViMode::Insert => canvas.styled("muted", "INSERT"),
                ViMode::Normal => canvas.styled("accent", "NORMAL"),
            })
        })
    }
}

async fn edit_outside((): (), screen: Screen, _: String) -> anyhow::Result<()> {
    let (sender, edited) = oneshot::channel();
    screen
        .with(|state| state.requests.push(ScreenRequest::Edit(state.draft.editor.text(), sender)));
    let text = edited.await?.map_err(|reason| anyhow!(reason))?;
    screen.with(|state| state.draft.show(text.trim_end()));
    Ok(())
}
