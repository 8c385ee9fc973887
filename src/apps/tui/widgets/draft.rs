//! The composer as the screen has it: the editor with its history, vi mode and completion menu.

use std::path::{Path, PathBuf};

use ratatui::layout::Position;
use ratatui::text::Line;
use serde::Serialize;

use super::list::{Ends, List, Pointer};
use crate::apps::tui::composer::{
    ComposerLayout, Edit, Editor, History, Segment, Vi, ViMode, ViOutcome,
};
use crate::apps::tui::input::{Key, Nav};
use crate::apps::tui::render::paint::Frame;
use crate::apps::tui::render::text::{self, concat};
use crate::apps::tui::widgets::canvas::{Canvas, Lines, pad};
use crate::kernel::{Bail, Context, Event};

const PLACEHOLDER: &str = "Ask anything. / for commands, @ for files, ! for the shell";
const MENU_ROWS: usize = 10;

#[derive(Default)]
pub struct ComposerState {
    pub editor: Editor,
    pub history: History,
    pub vi: Option<Vi>,
    menu: Option<Menu>,
    menu_list: List,
    /// The menu stays away until the user types again.
    menu_closed: bool,
}

/// Asks for a menu of completions at the caret. Listeners run on the screen's own task, and must not
/// use the screen.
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

/// What could stand in place of the word at the caret.
#[derive(PartialEq)]
pub struct Menu {
    pub suggestions: Vec<Suggestion>,
    /// Shown when there are no suggestions.
    pub otherwise: String,
}

/// Its texts are clean.
#[derive(PartialEq)]
pub struct Suggestion {
    pub label: String,
    /// Which characters of the label match what was typed.
    pub positions: Vec<usize>,
    pub detail: String,
    pub aside: String,
    pub replacement: String,
    /// Enter sends the draft as well.
    pub sends: bool,
}

impl ComposerState {
    /// Up and Down turn to the history where the text ends.
    pub fn edit(&mut self, edit: Edit) {
        let applied = self.editor.apply(edit);
        match edit {
            Edit::Up if !applied => self.recall_older(),
            Edit::Down if !applied => self.recall_newer(),
            Edit::DeleteBack if applied => self.menu_closed = false,
            _ => {}
        }
    }

    pub fn type_key(&mut self, key: Key) {
        let typed = self.editor.key(key);
        if typed {
            self.menu_closed = false;
        }
    }

    /// Whether vi mode took the key.
    pub fn vi_key(&mut self, key: Key) -> bool {
        match self.vi.as_mut().map(|vi| vi.key(&mut self.editor, key)) {
            None | Some(ViOutcome::Unhandled) => return false,
            Some(ViOutcome::Handled) => {}
            Some(ViOutcome::HistoryOlder) => self.recall_older(),
            Some(ViOutcome::HistoryNewer) => self.recall_newer(),
        }
        true
    }

    pub fn vi_mode(&self) -> Option<ViMode> {
        self.vi.as_ref().map(Vi::mode)
    }

    /// Empties the draft into the history, where Up finds it.
    pub fn take(&mut self) -> String {
        let text = self.editor.take();
        self.history.push(&text);
        if let Some(vi) = &mut self.vi {
            vi.reset();
        }
        text
    }

    /// Empties the draft so that Up or undo brings it back.
    pub fn clear(&mut self) {
        self.history.push(&self.editor.text());
        self.editor.clear();
    }

    /// Puts `text` back, ahead of whatever has been typed since.
    pub fn restore(&mut self, text: &str) {
        let typed = self.editor.text();
        let gap = if typed.is_empty() { "" } else { "\n" };
        self.show(&format!("{text}{gap}{typed}"));
    }

    /// Replaces the text without opening a menu on it.
    pub fn show(&mut self, text: &str) {
        self.editor.set_text(text);
        self.menu_closed = true;
    }

    fn recall_older(&mut self) {
        if let Some(text) = self.history.older(&self.editor.text()).map(str::to_owned) {
            self.show(&text);
        }
    }

    fn recall_newer(&mut self) {
        if let Some(text) = self.history.newer().map(str::to_owned) {
            self.show(&text);
        }
    }

    pub fn update_menu(&mut self, ctx: &Context, cwd: &Path) {
        let word = self.editor.word_before_caret();
        let event = Complete {
            first_word: (word.range.start == 0).then(|| word.text.to_owned()),
            mention: self.editor.mention_before_caret().map(|word| word.text.to_owned()),
            cwd: cwd.to_owned(),
        };
        let typing = !self.menu_closed && self.vi_mode() != Some(ViMode::Normal);
        let menu = if typing { ctx.bail(&event) } else { None };
        if menu != self.menu {
            self.menu = menu;
            self.menu_list = List::default();
        }
    }

    /// Whether the menu used the key up.
    pub fn navigate_menu(&mut self, nav: Nav) -> bool {
        let Some(Menu { suggestions, .. }) = &self.menu else { return false };
        let count = suggestions.len();
        match (nav, suggestions.get(self.menu_list.selected())) {
            (Nav::Close, _) => self.menu_closed = true,
            (Nav::Next | Nav::Previous, Some(_)) => {
                self.menu_list.navigate(nav, count, Ends::Wrap);
            }
            (Nav::Advance | Nav::Accept, Some(chosen)) => {
                let word = self.editor.mention_before_caret();
                let range = word.unwrap_or_else(|| self.editor.word_before_caret()).range;
                self.editor.replace(range, &chosen.replacement);
                let key_also_sends_draft = nav == Nav::Accept && chosen.sends;
                return !key_also_sends_draft;
            }
            (Nav::Advance, None) => {}
            _ => return false,
        }
        true
    }

    pub fn view(&mut self, canvas: &Canvas) -> Frame {
        let prompt = canvas.styled("accent", format!("{} ", canvas.theme.glyphs.prompt));
        let layout = self.editor.layout(canvas.narrowed(2).width, canvas.height.max(1));
        let folded =
            layout.rows.iter().flatten().any(|segment| matches!(segment, Segment::Fold(_)));
        let mut frame = field(layout, prompt, canvas);
        let unfold_key = canvas.keys.key_of("edit.unfold");
        let aside = if canvas.plain {
            None
        } else if self.editor.is_empty() {
            Some(PLACEHOLDER.to_owned())
        } else if folded {
            unfold_key.map(|key| format!("  {key} opens it"))
        } else {
            None
        };
        if let Some(aside) = aside
            && let Some(last) = frame.rows.last_mut()
        {
            let room = canvas.narrowed(text::line_width(last));
            *last = concat([last.clone(), room.clip(canvas.styled("ui.placeholder", aside))]);
        }
        frame
    }

    pub fn menu_view(&mut self, canvas: &Canvas) -> Option<Lines> {
        let Menu { suggestions, otherwise } = self.menu.as_ref()?;
        if suggestions.is_empty() {
            return Some(vec![canvas.styled("muted", format!("  {otherwise}"))]);
        }
        self.menu_list.scroll(suggestions.len(), canvas.height.clamp(1, MENU_ROWS));
        let label_widths = suggestions.iter().map(|suggestion| text::width(&suggestion.label));
        let column = label_widths.max().unwrap_or(0) + 2;
        let row = |index: usize, is_selected: bool, canvas: &Canvas| {
            let suggestion = &suggestions[index];
            let scope = if is_selected { "ui.selected" } else { "ui.item" };
            let mut label = canvas.matched(scope, &suggestion.label, &suggestion.positions);
            if !suggestion.detail.is_empty() {
                label = concat([pad(label, column), canvas.styled("muted", &suggestion.detail)]);
            }
            canvas.spread(label, canvas.styled("ui.key", &suggestion.aside))
        };
        Some(self.menu_list.view(Pointer::Flush, &canvas.readable(), &row))
    }
}

/// An editor's rows after `lead`, with the cursor at its caret.
pub fn field(layout: ComposerLayout, lead: Line<'static>, canvas: &Canvas) -> Frame {
    let indent = text::line_width(&lead);
    let last = layout.rows.len().saturating_sub(1);
    let row = |(index, segments): (usize, Vec<Segment>)| {
        let hides_rows_above = index == 0 && layout.hidden_above > 0;
        let hides_rows_below = index == last && layout.hidden_below > 0;
        let lead = if hides_rows_above || hides_rows_below {
            pad(canvas.styled("muted", canvas.theme.glyphs.bar), indent)
        } else if index == 0 {
            lead.clone()
        } else {
            " ".repeat(indent).into()
        };
        let parts = segments.into_iter().map(|segment| match segment {
            Segment::Text(text) => text.into(),
            Segment::Fold(label) => canvas.styled("ui.fold", label),
        });
        concat([lead].into_iter().chain(parts))
    };
    let cell = |at: usize| u16::try_from(at).unwrap_or(u16::MAX);
    let cursor = Some(Position::new(cell(indent + layout.caret.0), cell(layout.caret.1)));
    Frame { rows: layout.rows.into_iter().enumerate().map(row).collect(), cursor }
}
