//! Copies an answer or a code block. Over SSH only the terminal can reach the clipboard, and it
//! never says whether it did, so there is a file to fall back on.

use std::io::Write;
use std::sync::Arc;

use anyhow::Context as _;
use ratatui::text::Line;

use crate::apps::tui::render::markdown::code_blocks;
use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::contents::ScreenRequest;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::transcript::{Tone, TranscriptEntry};
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::support::task;
use crate::support::text::printable;
use crate::support::words::counted;

/// How many answers, from the newest back, are offered.
const ANSWERS: usize = 30;

pub struct Clipboard;

impl Plugin for Clipboard {
    const NAME: &str = "tui-copy";
    const ABOUT: &str = "Copies answers and code blocks, over SSH too";
    type Inject = Arc<Ui>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, ui: Arc<Ui>, _: NoConfig) -> anyhow::Result<()> {
        ui.add(
            ctx,
            [
                Command::flow("transcript.copy", "Copy an answer or a code block", (), copy)
                    .keys(&["ctrl+x y"])
                    .slash("copy", ""),
                Command::flow(
                    "transcript.save",
                    "Save an answer or a code block to a file",
                    (),
                    save,
                )
                .slash("save", ""),
            ],
        )
    }
}

async fn copy((): (), screen: Screen, _: String) -> anyhow::Result<()> {
    let Some(text) = choose(&screen, "Copy").await else { return Ok(()) };
    let sent = format!("Sent {} to your terminal's clipboard.", length(&text));
    screen.tell(Tone::Info, format!("{sent} If it did not arrive, /save writes a file."));
    screen.request(ScreenRequest::Copy(text));
    Ok(())
}

async fn save((): (), screen: Screen, _: String) -> anyhow::Result<()> {
    let Some(text) = choose(&screen, "Save to a file").await else { return Ok(()) };
    let write = move || -> anyhow::Result<_> {
        let mut file = tempfile::Builder::new().prefix("dsh-").suffix(".txt").tempfile()?;
        writeln!(file, "{text}")?;
        Ok(file.keep()?.1)
    };
    let path = task::spawn_blocking(write).await?.context("cannot save it")?;
    screen.tell(Tone::Info, format!("Saved as {}", path.display()));
    Ok(())
}

async fn choose(screen: &Screen, title: &str) -> Option<String> {
    let answers: Vec<_> = screen.with(|state| {
        let answers = state.transcript.entries().rev().filter_map(|entry| match entry {
            TranscriptEntry::Answer(passage) if !passage.retried => {
                Some(printable(passage.text.trim()).into_owned())
            }
            _ => None,
        });
        answers.take(ANSWERS).collect()
    });
    let mut offers = Vec::new();
    for answer in answers {
        let blocks = code_blocks(&answer).into_iter();
        offers.push(("answer".to_owned(), answer));
        offers
            .extend(blocks.map(|it| (it.language.unwrap_or_else(|| "code".to_owned()), it.source)));
    }
    if offers.len() < 2 {
        if offers.is_empty() {
            screen.with(|state| state.flash("There is no answer yet"));
        }
        return offers.pop().map(|(_, text)| text);
    }
    let item = |(kind, text): (String, String)| {
        let (first, size) = (text.lines().next().unwrap_or_default().to_owned(), length(&text));
        Item::new(text, &kind).detail(&first).aside(&size)
    };
    let picker = Picker::new(title, offers.into_iter().map(item)).note("newest first");
    let picker = picker.preview(|text, canvas| {
        canvas.paragraph(Line::default(), "muted", &text[..text.floor_char_boundary(2000)])
    });
    Some(screen.ask(picker).await?.value)
}

fn length(text: &str) -> String {
    counted(text.lines().count(), ["line", "lines"])
}
