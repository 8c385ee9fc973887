//! The search of `less`, for views that scroll: what is typed, where it matches, and the foot row.

use ratatui::text::Line;

use super::Stroke;
use crate::apps::tui::composer::Editor;
use crate::apps::tui::input::Nav;
use crate::apps::tui::render::paint::Frame;
use crate::apps::tui::render::text::concat;
use crate::apps::tui::widgets::canvas::Canvas;
use crate::apps::tui::widgets::draft::field;

#[derive(Default)]
pub struct TextSearch {
    /// While the user types: the field, and where the view was before.
    typing: Option<(Editor, usize)>,
    /// In lower case.
    needle: String,
}

/// What a stroke did to a search that is being typed.
pub enum Typed {
    /// The needle is another, to be looked for from where the view was before.
    Changed {
        from: usize,
    },
    Kept,
    Unused,
}

impl TextSearch {
    pub fn begin(&mut self, from: usize) {
        self.typing = Some((Editor::single_line(), from));
    }

    /// `None` unless a search is being typed.
    pub fn input(&mut self, stroke: &Stroke) -> Option<Typed> {
        let (field, from) = self.typing.as_mut()?;
        let from = *from;
        match stroke.nav_while_typing() {
            Some(Nav::Accept) => {
                self.typing = None;
                return Some(Typed::Kept);
            }
            Some(Nav::Close) => *self = Self::default(),
            _ if stroke.apply_to(field) => self.needle = field.text().to_lowercase(),
            _ => return Some(Typed::Unused),
        }
        Some(Typed::Changed { from })
    }

    pub fn is_typing(&self) -> bool {
        self.typing.is_some()
    }

    /// In lower case.
    pub fn needle(&self) -> &str {
        &self.needle
    }

    pub fn is_empty(&self) -> bool {
        self.needle.is_empty()
    }

    pub fn is_in(&self, text: &str) -> bool {
        !self.is_empty() && text.to_lowercase().contains(&self.needle)
    }

    /// The characters of `text` that are part of a match.
    pub fn positions(&self, text: &str) -> Vec<usize> {
        let lower: Vec<char> = text.chars().filter_map(|c| c.to_lowercase().next()).collect();
        let needle: Vec<char> = self.needle.chars().collect();
        let starts = (0..lower.len()).filter(|at| lower[*at..].starts_with(&needle));
        starts.flat_map(|at| at..at + needle.len()).collect()
    }

    /// The field, or else `title`, across from `place`.
    pub fn foot(&mut self, title: &str, place: &Line<'static>, canvas: &Canvas) -> Frame {
        let mut foot = match &mut self.typing {
            Some((editor, _)) => {
                field(editor.layout(canvas.width / 2, 1), canvas.styled("accent", " /"), canvas)
            }
            None => vec![concat([" ".into(), canvas.styled("ui.title", title)])].into(),
        };
        foot.rows = foot.rows.into_iter().map(|row| canvas.spread(row, place.clone())).collect();
        foot
    }

    /// Those of the field, or else the view's `own`.
    pub fn hints(&self, own: &[(Nav, &'static str)]) -> Vec<(Nav, &'static str)> {
        match self.typing {
            Some(_) => vec![(Nav::Accept, "keep"), (Nav::Close, "cancel")],
            None => own.to_vec(),
        }
    }
}
