//! The rows under the board's list, which say in full what the selected row had no room for.

use ratatui::text::Line;

use super::table::{changes, cost, on_branch};
use crate::apps::tui::features::board::contents::{Contents, Target};
use crate::apps::tui::features::board::live::{LiveTask, clean};
use crate::apps::tui::render::text::{self, concat};
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::canvas::{Canvas, Lines};
use crate::log::{Header, SessionId};
use crate::support::words::counted;

/// The most useful come first, since there may be room for only a few.
pub fn of(contents: &Contents, canvas: &Canvas) -> Lines {
    if let Some((tone, text)) = &contents.message {
        let scope = match tone {
            Tone::Info => "accent",
            Tone::Warning => "warning",
            Tone::Error => "error",
        };
        return canvas.paragraph(Line::default(), scope, text);
    }
    match contents.target() {
        Some(Target::Task(task)) => of_task(&task, contents, canvas),
        Some(Target::Session { header, .. }) => of_session(&header, contents, canvas),
        None => Vec::new(),
    }
}

fn of_task(task: &LiveTask, contents: &Contents, canvas: &Canvas) -> Lines {
    let mut rows = Vec::from_iter(task.local_session().and_then(|it| hit(it, contents, canvas)));
    let mut doing = match &task.question {
        Some((title, text)) => {
            let title = text::clip(canvas.styled("warning", title), canvas.width / 4, canvas.theme);
            canvas.paragraph(concat([title, "  ".into()]), "ui.item", text)
        }
        None => canvas.paragraph(Line::default(), "ui.item", &task.action),
    };
    let room = canvas.height.saturating_sub(rows.len() + 2).max(1);
    if doing.len() > room {
        doing.truncate(room);
        // It must be plain that this is not the whole of a command.
        let more = canvas.styled("warning", format!(" {}", canvas.theme.glyphs.ellipsis));
        let last = doing.pop().unwrap_or_default();
        doing.push(concat([canvas.narrowed(4).clip(last), more]));
    }
    rows.extend(doing);

    let muted = |text: String| canvas.styled("muted", text);
    let files = task.changes.map(|it| counted(it.files, ["file ", "files "])).unwrap_or_default();
    let elsewhere = if task.is_attached_elsewhere { "open in another terminal" } else { "" };
    rows.push(canvas.clip(canvas.dotted([
        concat([muted(files), changes(task, canvas)]),
        cost(task, canvas),
        muted(elsewhere.to_owned()),
        muted(task.machine.clone()),
        muted(format!("id {}", clean(&task.id.host))),
    ])));
    rows.push(canvas.clip(muted(on_branch(&task.path, &task.branch, canvas))));
    rows.extend(canvas.paragraph(Line::default(), "muted", &task.title));
    rows
}

fn of_session(header: &Header, contents: &Contents, canvas: &Canvas) -> Lines {
    let mut rows = Vec::from_iter(hit(&header.id, contents, canvas));
    if let Some(summary) = contents.summaries.get(&header.id) {
        rows.extend(summary.preview.rows(canvas));
    }
    rows.truncate(canvas.height.saturating_sub(1).max(1));
    let facts = [clean(&header.id.0), clean(&contents.launch.abbreviate(&header.cwd))];
    rows.push(canvas.clip(canvas.dotted(facts.map(|fact| canvas.styled("muted", fact)))));
    rows
}

fn hit(session: &SessionId, contents: &Contents, canvas: &Canvas) -> Option<Line<'static>> {
    let snippet = contents.snippet(session)?.to_owned();
    Some(canvas.clip(concat([canvas.styled("accent", "match: "), snippet.into()])))
}
