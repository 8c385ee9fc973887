//! Where `tracing` events go. An error is told to the user, and `DSH_LOG` writes more to a file.

use std::fmt::{self, Write as _};
use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::Context as _;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use crate::seams::launch::Notices;
use crate::support::file::create_folder;

pub fn start(home: &Path, notices: &Arc<Notices>) {
    let to_file = match open_log(home) {
        Ok(log) => log.map(|(file, level)| {
            tracing_subscriber::fmt::layer().with_writer(file).with_filter(level)
        }),
        Err(error) => {
            notices.post(format!("{error:#}"));
            None
        }
    };
    // A library's errors come back to us as values, and are told in our own words.
    let our_errors = Targets::new().with_target(env!("CARGO_CRATE_NAME"), LevelFilter::ERROR);
    let to_user = AsNotices(notices.clone()).with_filter(our_errors);
    tracing_subscriber::registry().with(to_file).with(to_user).init();
}

fn open_log(home: &Path) -> anyhow::Result<Option<(File, LevelFilter)>> {
    let Some(level) = std::env::var_os("DSH_LOG").filter(|level| !level.is_empty()) else {
        return Ok(None);
    };
    let level: LevelFilter = (level.to_string_lossy().trim().parse().ok())
        .context("DSH_LOG is ignored; set it to error, warn, info, debug or trace")?;
    let path = home.join("dsh.log");
    let file = create_folder(home)
        .and_then(|()| File::options().create(true).append(true).mode(0o600).open(&path))
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(Some((file, level)))
}

/// Lets the layers that have no kernel, such as the log's, be heard.
struct AsNotices(Arc<Notices>);

impl<S: Subscriber> Layer<S> for AsNotices {
    fn on_event(&self, event: &Event, _: Context<S>) {
        let mut text = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            if field.name() == "message" {
                // Writing to a string cannot fail.
                let _ = write!(text, "{value:?}");
            }
        });
        self.0.post(text);
    }
}
