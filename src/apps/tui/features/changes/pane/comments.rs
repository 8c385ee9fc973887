//! Writing, editing and deleting the comment at the cursor.

use super::{ChangesPane, Focus};
use crate::apps::tui::composer::Editor;
use crate::apps::tui::features::changes::notes::{Author, Note};
use crate::apps::tui::input::Nav;
use crate::apps::tui::widgets::dialog::Stroke;

impl ChangesPane {
    fn note_at_cursor(&self) -> Option<Note> {
        let id =
            self.layout()?.rows.get(self.cursor)?.note.filter(|_| self.focus == Focus::Diff)?;
        self.review.notebook(&self.agent).notes.iter().find(|note| note.id == id).cloned()
    }

    /// On a comment, this edits it.
    pub fn begin_comment(&mut self) {
        let Some(file) = self.file_at(self.place()) else { return };
        let in_diff = self.layout().filter(|_| self.focus == Focus::Diff);
        let place = in_diff.and_then(|layout| layout.place_of(self.selected_rows()));
        let new = Note {
            id: 0,
            author: Author::User,
            path: file.path.clone(),
            renamed_from: file.renamed_from().map(str::to_owned),
            place,
            text: String::new(),
        };
        let note = self.note_at_cursor().filter(|note| note.author == Author::User).unwrap_or(new);
        let mut field = Editor::single_line();
        field.set_text(&note.text);
        self.comment = Some((field, note));
    }

    pub(super) fn type_comment(&mut self, stroke: &Stroke) {
        let Some((mut field, note)) = self.comment.take() else { return };
        match stroke.nav_while_typing() {
            Some(Nav::Close) => {}
            Some(Nav::Accept) => {
                let text = field.text().trim().to_owned();
                let mut notebook = self.review.notebook(&self.agent);
                notebook.remove(|old| old.id == note.id);
                if !text.is_empty() {
                    notebook.add(Note { text, ..note });
                }
            }
            _ => {
                stroke.apply_to(&mut field);
                self.comment = Some((field, note));
            }
        }
    }

    pub fn delete_note(&mut self) {
        if let Some(note) = self.note_at_cursor() {
            self.review.notebook(&self.agent).remove(|other| other.id == note.id);
        }
    }
}
