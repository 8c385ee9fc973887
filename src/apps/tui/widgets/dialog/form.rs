//! Labelled one-line fields. Enter moves on, and on the last field it submits.

use ratatui::text::Line;

use super::{Dialog, Focus, Panel, Reaction, Stroke};
use crate::apps::tui::composer::{Edit, Editor};
use crate::apps::tui::input::Nav;
use crate::apps::tui::render::paint::Frame;
use crate::apps::tui::render::text::{self, concat};
use crate::apps::tui::widgets::canvas::{Canvas, Lines, indent, pad};
use crate::apps::tui::widgets::draft::field;
use crate::apps::tui::widgets::list::{Ends, List};
use crate::apps::tui::widgets::surroundings::Surroundings;
use crate::support::text::one_line;

/// Its answer is each field's text, trimmed.
pub struct FormDialog<const N: usize> {
    title: String,
    intro: String,
    error: String,
    fields: [Field; N],
    /// Which field has the caret.
    list: List,
    focus: Focus,
}

pub struct Field {
    label: &'static str,
    placeholder: String,
    editor: Editor,
    kind: FieldKind,
}

enum FieldKind {
    Text,
    Secret,
    /// Left and Right go through these.
    OneOf(Vec<String>),
}

impl Field {
    pub fn new(label: &'static str, value: &str) -> Self {
        let mut editor = Editor::single_line();
        editor.set_text(value);
        Self { label, placeholder: String::new(), editor, kind: FieldKind::Text }
    }

    pub fn placeholder(self, text: &str) -> Self {
        Self { placeholder: one_line(text), ..self }
    }

    /// Keeps the lines of `value` and of a paste, which other fields join.
    pub fn keeping_lines(self, value: &str) -> Self {
        let mut editor = Editor::default();
        editor.set_text(value);
        Self { editor, ..self }
    }

    pub fn secret(self) -> Self {
        Self { kind: FieldKind::Secret, ..self }
    }

    pub fn one_of(self, choices: Vec<String>) -> Self {
        Self { kind: FieldKind::OneOf(choices), ..self }
    }

    fn input(&mut self, stroke: &Stroke) -> bool {
        let FieldKind::OneOf(choices) = &self.kind else {
            return stroke.apply_to(&mut self.editor);
        };
        let step = match stroke {
            Stroke::Key { edit: Some(Edit::Right), .. } => 1,
            Stroke::Key { edit: Some(Edit::Left), .. } => choices.len().saturating_sub(1),
            _ => return false,
        };
        let at = choices.iter().position(|choice| *choice == self.editor.text()).unwrap_or(0);
        if let Some(choice) = choices.iter().cycle().nth(at + step) {
            self.editor.set_text(choice);
        }
        true
    }

    fn view(&mut self, lead: Line<'static>, canvas: &Canvas) -> Frame {
        let room = canvas.narrowed(text::line_width(&lead) + 1);
        let layout = match self.kind {
            FieldKind::Secret => self.editor.masked_layout(room.width, '*'),
            _ => self.editor.layout(room.width, 3),
        };
        let mut frame = field(layout, lead, canvas);
        if let (true, Some(row)) = (self.editor.is_empty(), frame.rows.first_mut()) {
            *row = concat([
                row.clone(),
                room.clip(canvas.styled("ui.placeholder", &self.placeholder)),
            ]);
        }
        frame
    }
}

impl<const N: usize> FormDialog<N> {
    pub fn new(title: &str, fields: [Field; N]) -> Self {
        let (intro, error) = Default::default();
        Self {
            title: one_line(title),
            intro,
            error,
            fields,
            list: List::default(),
            focus: Focus::Dialog,
        }
    }

    pub fn intro(self, intro: &str) -> Self {
        Self { intro: intro.to_owned(), ..self }
    }

    pub fn starting_at(mut self, field: usize) -> Self {
        self.list.select(field % N);
        self
    }

    /// Why the last try was not accepted.
    pub fn error(self, error: &str) -> Self {
        Self { error: error.to_owned(), ..self }
    }
}

impl<const N: usize> Dialog for FormDialog<N> {
    type Answer = [String; N];

    fn input(&mut self, stroke: &Stroke, _: &mut Surroundings) -> Reaction<[String; N]> {
        match stroke.nav_while_typing() {
            Some(Nav::Close) => return Reaction::Close,
            Some(Nav::Accept) if self.list.selected() + 1 == N => {
                let text = |field: &Field| field.editor.text().trim().to_owned();
                return Reaction::Answer(self.fields.each_ref().map(text));
            }
            Some(Nav::Accept) => self.list.select(self.list.selected() + 1),
            Some(nav @ (Nav::Advance | Nav::Next | Nav::Retreat | Nav::Previous)) => {
                self.list.navigate(nav, N, Ends::Wrap);
            }
            _ if self.fields[self.list.selected()].input(stroke) => {}
            _ => return Reaction::Pass,
        }
        Reaction::Stay
    }

    fn view(&mut self, canvas: &Canvas) -> Panel {
        let column = self.fields.iter().map(|field| text::width(field.label)).max().unwrap_or(0);
        let mut fields = Frame::default();
        for (index, field) in self.fields.iter_mut().enumerate() {
            let glyphs = canvas.theme.glyphs;
            let focused = index == self.list.selected() && self.focus == Focus::Dialog;
            let (mark, scope) = if focused && column == 0 {
                (glyphs.prompt, "accent")
            } else if focused {
                (glyphs.pointer, "ui.selected")
            } else {
                (" ", "ui.item")
            };
            let lead = canvas.styled(scope, format!(" {mark} {}", field.label));
            let mut rows = field.view(pad(lead, if column == 0 { 3 } else { column + 5 }), canvas);
            rows.cursor = rows.cursor.filter(|_| index == self.list.selected());
            fields.stack(rows);
        }

        let prose = canvas.readable().narrowed(4);
        let mut room = canvas.height.saturating_sub(fields.rows.len() + 1);
        let mut passage = |scope, text: &str| -> Lines {
            let mut rows = indent(prose.paragraph(Line::default(), scope, text), 3);
            rows.truncate(room);
            room -= rows.len();
            rows
        };
        let (error, intro) = (passage("error", &self.error), passage("muted", &self.intro));
        let mut frame =
            Frame::from(vec![canvas.clip(canvas.styled("ui.title", format!(" {}", self.title)))]);
        let gap = (room > 0 && !intro.is_empty()).then(Line::default);
        frame.stack(intro.into_iter().chain(gap).collect::<Lines>());
        frame.stack(fields);
        frame.stack(error);
        let onward = match self.focus {
            Focus::Draft => (Nav::Next, "to answer"),
            Focus::Dialog if self.list.selected() + 1 == N => (Nav::Accept, "done"),
            Focus::Dialog => (Nav::Accept, "next"),
        };
        Panel { frame, hints: vec![onward, (Nav::Close, "cancel")] }
    }

    fn set_focus(&mut self, focus: Focus) {
        self.focus = focus;
    }
}
