//! Attaches the clipboard's image, or a file that is dropped on the terminal. Each stands in the
//! draft as a mark, so it goes wherever the text does.

use std::path::Path;
use std::sync::Arc;

use anyhow::{anyhow, ensure};
use tokio::sync::oneshot;

use crate::apps::tui::state::command::{Command, KeyScope};
use crate::apps::tui::state::contents::ScreenRequest;
use crate::apps::tui::state::events::Pasted;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::transcript::Tone;
use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::attachments::{Attachments, ImageMark, file_name};
use crate::seams::fs::is_withheld;
use crate::seams::terminal::{ImageBytes, ImageRead, ImageSource, dropped_images, read_image_file};
use crate::support::path::expand;
use crate::support::task;
use crate::support::text::{one_line, visible};
use crate::support::words::shell_word;

pub struct Images {
    attachments: Arc<dyn Attachments>,
}

impl Plugin for Images {
    const NAME: &str = "tui-images";
    const ABOUT: &str = "Attaches the clipboard's image, and images that are dropped";
    type Inject = (Arc<Ui>, Arc<dyn Attachments>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, services: Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let (ui, attachments) = services;
        let this = Arc::new(Self { attachments });
        ctx.on_serial(this.clone(), Self::on_paste);
        let paste =
            Command::flow("edit.paste-image", "Attach the clipboard's image", this, Self::paste);
        ui.add(ctx, [paste.keys(&["ctrl+v", "alt+v"]).reach(KeyScope::Draft)])
    }
}

impl Images {
    async fn paste(self: Arc<Self>, screen: Screen, _: String) -> anyhow::Result<()> {
        let reading = read(&screen, ImageSource::Clipboard);
        let holding = async { self.attachments.hold(received(reading).await?.into(), None).await };
        match screen.wait("Reading the clipboard", holding).await {
            Some(Ok(mark)) => screen.with(|state| state.draft.editor.paste(&format!("{mark} "))),
            Some(Err(error)) => screen.tell(Tone::Warning, format!("{error:#}")),
            None => {}
        }
        Ok(())
    }

    async fn on_paste(self: Arc<Self>, pasted: Arc<Pasted>) -> Option<()> {
        let Pasted { screen, text } = &*pasted;
        let paths = dropped_images(text);
        // A shell command wants the path itself.
        if paths.is_empty() || screen.lock().draft.editor.starts_with('!') {
            return None;
        }
        // The client takes a request only just after the drop, so none waits for another's image.
        let sources = paths.iter().map(|path| ImageSource::Dropped(path.clone()));
        let readings: Vec<_> = sources.map(|source| read(screen, source)).collect();
        let attaching = async {
            let mut words = Vec::new();
            for (path, reading) in paths.iter().zip(readings) {
                words.push(self.attach_file(screen, path, reading).await);
            }
            words.join(" ")
        };
        let words = screen.wait("Reading the image", attaching).await?;
        screen.with(|state| state.draft.editor.paste(&format!("{words} ")));
        Some(())
    }

    /// Returns what stands for the file in the draft: its mark, or else its path.
    async fn attach_file(&self, screen: &Screen, path: &str, reading: Reading) -> String {
        match self.hold_file(screen, path, reading).await {
            Ok(mark) => mark.to_string(),
            Err(error) => {
                let shown = one_line(&visible(path));
                screen.tell(Tone::Warning, format!("{shown} is not attached: {error:#}"));
                shell_word(path).into_owned()
            }
        }
    }

    async fn hold_file(
        &self,
        screen: &Screen,
        path: &str,
        reading: Reading,
    ) -> anyhow::Result<ImageMark> {
        let agent = screen.agent();
        let own = expand(Path::new(path));
        let is_here = task::spawn_blocking(move || own.is_file()).await?;
        let is_agents_too = is_here && agent.machine().is_none();
        ensure!(
            !is_agents_too || !is_withheld(&agent, path).await,
            "a rule keeps it from being read"
        );
        let bytes = match received(reading).await {
            // With `dsh --ssh`, the user may have pasted a path of this machine and not of theirs.
            Err(_) if is_here => {
                let own = expand(Path::new(path));
                task::spawn_blocking(move || read_image_file(&own)).await??
            }
            received => received?,
        };
        // The model may be asked to do something with the file, so it is told where that is.
        let name = if is_agents_too { Some(path.to_owned()) } else { file_name(path) };
        self.attachments.hold(bytes.into(), name).await
    }
}

type Reading = oneshot::Receiver<ImageRead>;

async fn received(reading: Reading) -> anyhow::Result<Vec<u8>> {
    let read = reading.await.map_err(|_| anyhow!("the terminal went away"))?;
    read.map(|ImageBytes(bytes)| bytes).map_err(|why| anyhow!(why))
}

fn read(screen: &Screen, source: ImageSource) -> Reading {
    let (sender, reading) = oneshot::channel();
    screen.request(ScreenRequest::ReadImage(source, sender));
    reading
}
