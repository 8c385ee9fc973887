//! Draws the board: a heading, the query, the list, the details of the selection and its keys.

mod details;
mod table;

use ratatui::text::Line;

use self::table::Table;
use super::contents::{Contents, Target};
use super::keys::{Action, COMMANDS};
use super::live::Group;
use super::rows::Row;
use crate::apps::tui::input::Nav;
use crate::apps::tui::render::paint::Frame;
use crate::apps::tui::render::text::{self, concat};
use crate::apps::tui::widgets::canvas::{Canvas, Lines, indent};
use crate::apps::tui::widgets::dialog::Panel;
use crate::apps::tui::widgets::draft::field;

/// The heading and the query.
pub const HEAD_ROWS: usize = 2;

pub fn board(contents: &mut Contents, has_host: bool, canvas: &Canvas) -> Panel {
    // The foot keeps its height whatever is selected, so that the list does not jump.
    let foot_rows = (canvas.height / 4 + 1).min(10);
    let mut keys = key_rows(contents, has_host, canvas);
    keys.truncate(foot_rows.saturating_sub(1));
    let room = Canvas { height: foot_rows - keys.len(), ..canvas.narrowed(2) };
    let mut details = Frame::from(indent(details::of(contents, &room), 1));
    // An error is never cut, so it may take rows from the list.
    let message_rows = if contents.message.is_some() { details.rows.len() } else { 0 };
    details.fit(room.height.max(message_rows.min(canvas.height / 2)));

    let height = canvas.height.saturating_sub(details.rows.len() + keys.len() + 1);
    let mut frame = top(contents, &Canvas { height, ..*canvas });
    if !canvas.plain {
        frame.fit(height);
        frame.stack(vec![canvas.rule()]);
    }
    frame.stack(details);
    frame.stack(keys);
    let scope = match (contents.of_all_folders, contents.is_repository) {
        (false, _) => "all sessions",
        (true, true) => "this repository",
        (true, false) => "this folder",
    };
    let hints = vec![
        (Nav::Accept, "open"),
        (Nav::Advance, scope),
        (Nav::Next, "move"),
        (Nav::Close, "back"),
    ];
    Panel { frame, hints }
}

/// What stays in sight above a dialog.
pub fn backdrop(contents: &mut Contents, canvas: &Canvas) -> Lines {
    if canvas.height <= HEAD_ROWS { Vec::new() } else { top(contents, canvas).rows }
}

fn top(contents: &mut Contents, canvas: &Canvas) -> Frame {
    let mut frame = Frame::from(vec![heading(contents, canvas)]);
    let lead = canvas.styled("accent", format!(" {} ", canvas.theme.glyphs.prompt));
    let mut query = field(contents.query.layout(canvas.narrowed(4).width, 1), lead, canvas);
    if contents.query.is_empty()
        && !canvas.plain
        && let Some(row) = query.rows.first_mut()
    {
        *row = concat([row.clone(), canvas.styled("ui.placeholder", "type to search")]);
    }
    frame.stack(query);
    let height = canvas.height.saturating_sub(HEAD_ROWS).max(1);
    frame.stack(list(contents, &Canvas { height, ..canvas.narrowed(1) }));
    frame
}

fn heading(contents: &Contents, canvas: &Canvas) -> Line<'static> {
    let choices = contents.choices();
    let place = contents.chosen_row().filter(|_| contents.is_listed && !canvas.plain);
    let place = place.map(|row| choices.partition_point(|it| *it <= row));
    let place = place.map(|place| format!("{place} of {}", choices.len())).unwrap_or_default();
    let searching = if contents.is_searching() { "searching" } else { "" };
    let notes = canvas.dotted([canvas.styled("muted", place), canvas.styled("muted", searching)]);
    let near = if contents.is_repository { "this repository" } else { "this folder" };
    // The brackets say it where there is no colour.
    let scope = |name: &str, is_on: bool| {
        if is_on {
            canvas.styled("accent", format!("[{name}]"))
        } else {
            canvas.styled("muted", name)
        }
    };
    let of_all = contents.of_all_folders;
    let scopes = canvas.dotted([scope(near, !of_all), scope("all", of_all)]);
    canvas.narrowed(1).spread(concat([canvas.styled("ui.title", " Tasks  "), notes]), scopes)
}

fn list(contents: &mut Contents, canvas: &Canvas) -> Lines {
    let table = Table::new(contents, canvas);
    let mut lines = Vec::new();
    for (index, row) in contents.rows.iter().enumerate() {
        lines.extend((0..table.height_of(*row)).map(|part| (index, part)));
    }
    let chosen = contents.chosen_row();
    let selected = lines.iter().position(|(row, _)| Some(*row) == chosen).unwrap_or(0);
    contents.window.select(selected);
    // The margin keeps a row's heading and its second line in sight.
    contents.window.scroll_with_margin(lines.len(), canvas.height, usize::from(canvas.height > 2));
    let in_sight = &lines[contents.window.in_sight()];
    contents.drawn = in_sight.iter().map(|(row, _)| *row).collect();
    let is_unread = |row: &usize| match contents.rows[*row] {
        Row::Session { index, .. } => {
            !contents.summaries.contains_key(contents.sessions[index].stored.id())
        }
        _ => false,
    };
    if contents.drawn.iter().any(is_unread) {
        contents.wake.summaries.notify_one();
    }
    if lines.is_empty() && contents.is_listed && !contents.is_searching() {
        let is_filtered = !contents.words().is_empty();
        let text = if is_filtered { "nothing matches" } else { "no other task or session here" };
        return vec![canvas.styled("muted", format!("   {text}"))];
    }
    in_sight.iter().map(|(row, part)| table.line(contents, *row, *part, canvas)).collect()
}

/// The keys that have a use for what is selected, in as many rows as they need.
fn key_rows(contents: &Contents, has_host: bool, canvas: &Canvas) -> Lines {
    let target = contents.target();
    let mut rows: Lines = Vec::new();
    for command in COMMANDS.iter().filter(|it| applies(it.action, target.as_ref(), has_host)) {
        let Some(key) = canvas.keys.key_of(command.id) else { continue };
        let word = canvas.styled("ui.hint", format!(" {}", command.word));
        let hint = concat([canvas.styled("ui.key", key.to_string()), word]);
        let longer = rows.last().map(|row| canvas.dotted([row.clone(), hint.clone()]));
        match (longer, rows.last_mut()) {
            (Some(longer), Some(row)) if text::line_width(&longer) < canvas.width => *row = longer,
            _ => rows.push(hint),
        }
    }
    indent(rows, 1)
}

fn applies(action: Action, target: Option<&Target>, has_host: bool) -> bool {
    match (action, target) {
        (Action::New | Action::NewInWorktree, _) => has_host,
        (_, None) => false,
        (Action::Answer | Action::Finish | Action::Stop, Some(Target::Session { .. })) => false,
        (_, Some(Target::Session { .. })) | (Action::Stop, Some(Target::Task(_))) => true,
        (Action::Answer, Some(Target::Task(task))) => task.question.is_some(),
        (Action::Finish, Some(Target::Task(task))) => task.is_in_worktree,
        (Action::Delete, Some(Target::Task(task))) => {
            task.local_session().is_some() && !task.is_own
        }
        (_, Some(Target::Task(task))) => task.group != Group::Silent,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;
    use crate::apps::tui::widgets::canvas::with_canvas;
    use crate::log::SessionId;
    use crate::support::fuzz::{each_seed, spoil_json};

    #[test]
    fn fuzz_whatever_another_host_says_is_drawn_within_the_width_and_with_no_control() {
        let status = json!({
            "id": "a1", "pid": 7, "version": "0.1.0", "cwd": "/shop", "session": "3afa9bed-835f",
            "attached": true, "busy": ["a job"], "title": "Weigh 你", "branch": "dsh/a",
            "state": "waiting", "since": 5, "repository": "/top", "action": "ls", "cost": 0.5,
            "changes": {"files": 1, "added": 2, "removed": 3}, "worktree": "a",
            "question": {"number": 1, "title": "Run?", "text": "ls", "choices": ["Yes"]},
        });
        let task = json!({"id": {"machine": "far", "host": "a1"}, "status": {"Ok": status}});
        let good = json!({
            "tasks": [task, {"id": {"host": "b2"}, "status": {"Err": "stopped"}}],
            "machines": [{"name": "near", "state": {"Down": "refused"}}],
            "others_waiting": 1, "is_far": false,
        });
        let mut drawn = 0;
        each_seed(1000, |rng| {
            let mut said = good.clone();
            let place = ["", "/tasks/0/status/Ok"][rng.usize(..2)];
            spoil_json(rng, said.pointer_mut(place).unwrap());
            let Ok(read) = serde_json::from_value(said.clone()) else { return };
            let mut contents = Contents::new(Arc::default(), SessionId("own".to_owned()), None);
            contents.set_board(Arc::new(read));
            for _ in 0..rng.usize(..3) {
                contents.navigate(Nav::Next);
            }
            let width = rng.usize(20..160);
            let panel = with_canvas(width, rng.usize(4..40), |it| board(&mut contents, true, it));
            for row in panel.frame.rows {
                assert!(text::line_width(&row) <= width, "{width}: {row}\n{said}");
                assert!(!row.to_string().contains(char::is_control), "{row:?}\n{said}");
            }
            drawn += 1;
        });
        assert!(drawn > 100, "{drawn}");
    }
}
