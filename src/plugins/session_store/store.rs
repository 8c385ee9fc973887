//! A store that keeps each session in a file of its own, so that no failure or lock is shared.

use std::cmp::Reverse;
use std::fmt::Display;
use std::fs::{self, File};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context as _, anyhow, ensure};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

use super::files::{SessionFiles, name_of, release};
use super::title_file::{self, Labelled};
use crate::core::session::{Damaged, Flow, Folded, InUse, Reopened, SessionStore, Sink, Stored};
use crate::kernel::{Context, Plugin, Service};
use crate::log::{
    Event, FORMAT_VERSION, FoldError, Header, History, Seq, SessionId, Titled, prompt_in,
};
use crate::seams::launch::{Launch, Notices};
use crate::support::file::create_folder;
use crate::support::path::ConfigPath;

/// A first prompt that comes later than this is not looked for.
const OPENING: Seq = 80;

/// One kind of file, open for reading.
pub trait LogFormat: Sized + 'static {
    const NAME: &str;
    const ABOUT: &str;
    const EXTENSION: &str;

    fn create(path: PathBuf, header: &Header) -> Box<dyn Sink>;

    /// Keeps other writers out until it is dropped.
    fn lock(path: &Path) -> anyhow::Result<File>;

    /// What lies beside a log and goes with it.
    fn companions(_path: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    fn open(path: &Path) -> anyhow::Result<(Header, Self)>;

    /// Passes over the first events without decoding them.
    fn skip(&mut self, count: Seq) -> anyhow::Result<()>;

    /// The inner `Err` says what is wrong at [`Self::place`].
    fn next_event(&mut self) -> anyhow::Result<Option<Result<Event, String>>>;

    /// Names the file, and the event last read in it.
    fn place(&self) -> String;

    /// Whether reading ended at an event that was only half written.
    fn is_torn(&self) -> bool {
        false
    }

    /// Goes on writing a log that has been read to its end.
    fn into_sink(self, lock: File) -> anyhow::Result<Box<dyn Sink>>;
}

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// The folder that holds the logs. A relative path starts at `$DSH_HOME`.
    #[serde(default = "default_root")]
    root: ConfigPath,
}

fn default_root() -> ConfigPath {
    "trajectories".into()
}

pub struct Store<F> {
    session_files: SessionFiles,
    notices: Arc<Notices>,
    format: PhantomData<fn() -> F>,
}

impl<F: LogFormat> Plugin for Store<F> {
    const NAME: &str = F::NAME;
    const ABOUT: &str = F::ABOUT;
    const PROVIDES: &[&str] = &[<dyn SessionStore>::NAME];
    type Inject = (Arc<Launch>, Arc<Notices>);
    type Config = Config;

    async fn apply(
        ctx: &Context,
        (launch, notices): Self::Inject,
        config: Config,
    ) -> anyhow::Result<()> {
        let store = Self::new(launch.home.join(&*config.root), notices);
        Ok(ctx.provide::<dyn SessionStore>(Arc::new(store))?)
    }
}

impl<F: LogFormat> Store<F> {
    pub fn new(root: PathBuf, notices: Arc<Notices>) -> Self {
        Self { session_files: SessionFiles::new(root, F::EXTENSION), notices, format: PhantomData }
    }

    fn describe(path: &Path) -> anyhow::Result<(Timestamp, Stored)> {
        let ((header, _), file) = (F::open(path)?, fs::metadata(path)?);
        let used = Timestamp::try_from(file.modified()?)?;
        Ok((used, Stored { header, used_at: used.as_millisecond(), size: file.len() }))
    }

    fn fold_open(&self, log: &mut F, visit: &mut Folded) -> anyhow::Result<History> {
        let mut history = History::default();
        while let Some(event) = next(log, history.next_seq())? {
            let event = Arc::new(event);
            history.apply(&event).map_err(|cause| damaged(log, event.seq, &cause))?;
            if visit(&event, &history).is_break() {
                break;
            }
        }
        if log.is_torn() {
            self.notices.post(format!("{}: dropped a half-written last line", log.place()));
        }
        Ok(history)
    }
}

impl<F: LogFormat> SessionStore for Store<F> {
    fn create(&self, header: &Header) -> Box<dyn Sink> {
        let path = self.session_files.place_for(header);
        Labelled::wrap(path.clone(), F::create(path, header))
    }

    fn adopt(&self, header: &Header, events: &[Arc<Event>]) -> anyhow::Result<()> {
        ensure!(!self.has(&header.id), "session {} is stored already", header.id);
        let path = self.session_files.place_for(header);
        let folder = path.parent().context("the log has no folder")?;
        create_folder(folder)?;
        let drafts = tempfile::tempdir_in(folder)?;
        let draft = drafts.path().join("draft");
        let mut sink = F::create(draft.clone(), header);
        for event in events {
            sink.append(event);
        }
        sink.flush()?;
        drop(sink);

        let used = events.last().map_or(header.created_at, |event| event.time);
        let file = File::options().append(true).open(&draft)?;
        file.set_modified(Timestamp::from_millisecond(used)?.try_into()?)?;
        file.sync_all()?;
        fs::rename(&draft, &path).with_context(|| format!("cannot write {}", path.display()))?;
        events
            .iter()
            .rev()
            .find_map(|it| it.read())
            .inspect(|title| title_file::write(&path, title));
        Ok(())
    }

    fn find(&self, prefix: &str) -> anyhow::Result<Stored> {
        Ok(Self::describe(&self.session_files.find(prefix)?)?.1)
    }

    fn has(&self, id: &SessionId) -> bool {
        self.session_files.locate(id).is_ok()
    }

    fn is_open(&self, id: &SessionId) -> bool {
        self.session_files.locate(id).is_ok_and(|path| F::lock(&path).inspect(release).is_err())
    }

    fn list(&self, cwd: Option<&Path>) -> anyhow::Result<Vec<Stored>> {
        let mut found = Vec::new();
        for path in self.session_files.logs(cwd) {
            match Self::describe(&path) {
                Ok(session) => found.push(session),
                Err(error) => self.notices.post(format!("skipped a session: {error:#}")),
            }
        }
        found.retain(|(_, stored)| cwd.is_none_or(|cwd| stored.header.cwd == cwd));
        found.sort_by_key(|(used, stored)| Reverse((*used, stored.header.created_at)));
        Ok(found.into_iter().map(|(_, stored)| stored).collect())
    }

    fn unreadable(&self) -> Vec<anyhow::Error> {
        self.session_files.logs(None).iter().filter_map(|path| F::open(path).err()).collect()
    }

    fn title(&self, id: &SessionId) -> Option<String> {
        let mut title = title_file::read(&self.session_files.locate(id).ok()?);
        if title.is_none() {
            // Damage before the first prompt leaves no title, and is told when the log is opened.
            let _ = self.read(id, &mut |event| {
                title = prompt_in(&event).and_then(|prompt| Titled::new(&prompt));
                let enough = title.is_some() || event.seq >= OPENING;
                if enough { Flow::Break(()) } else { Flow::Continue(()) }
            });
        }
        title.map(|it| it.title)
    }

    fn reopen(&self, id: &SessionId) -> anyhow::Result<Reopened> {
        let path = self.session_files.locate(id)?;
        let lock = F::lock(&path)?;
        let (header, mut log) = F::open(&path)?;
        let history = self.fold_open(&mut log, &mut |_, _| Flow::Continue(()))?;
        let sink = log.into_sink(lock)?;
        if let Some(title) = history.latest().filter(|_| title_file::read(&path).is_none()) {
            title_file::write(&path, &title);
        }
        Ok(Reopened { header, history, sink: Labelled::wrap(path, sink) })
    }

    fn read_from(
        &self,
        id: &SessionId,
        first: Seq,
        visit: &mut dyn FnMut(Event) -> Flow,
    ) -> anyhow::Result<()> {
        let (_, mut log) = F::open(&self.session_files.locate(id)?)?;
        log.skip(first)?;
        let mut seq = first;
        while let Some(event) = next(&mut log, seq)?
            && visit(event).is_continue()
        {
            seq += 1;
        }
        Ok(())
    }

    fn fold(&self, id: &SessionId, visit: &mut Folded) -> anyhow::Result<History> {
        self.fold_open(&mut F::open(&self.session_files.locate(id)?)?.1, visit)
    }

    fn delete(&self, prefix: &str) -> anyhow::Result<SessionId> {
        let path = self.session_files.find(prefix)?;
        let _lock = lock_patiently::<F>(&path)?;
        let id = F::open(&path).map_or_else(|_| SessionId(name_of(&path)), |(header, _)| header.id);
        fs::remove_file(&path).with_context(|| format!("cannot delete {}", path.display()))?;
        for companion in F::companions(&path).into_iter().chain([title_file::path(&path)]) {
            let _ = fs::remove_file(companion);
        }
        Ok(id)
    }
}

/// A process that was just ended has not always let go of its log yet.
fn lock_patiently<F: LogFormat>(path: &Path) -> anyhow::Result<File> {
    let deadline = Instant::now() + Duration::from_secs(1);
    loop {
        match F::lock(path) {
            Err(error) if error.is::<InUse>() && Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(10));
            }
            outcome => return outcome,
        }
    }
}

fn next(log: &mut impl LogFormat, expected: Seq) -> anyhow::Result<Option<Event>> {
    match log.next_event()?.transpose() {
        Ok(Some(Event { seq: found, .. })) if found != expected => {
            Err(damaged(log, expected, &FoldError::Gap { expected, found }))
        }
        Ok(event) => Ok(event),
        Err(cause) => Err(damaged(log, expected, &cause)),
    }
}

fn damaged(log: &impl LogFormat, sound: Seq, cause: &dyn Display) -> anyhow::Error {
    Damaged { place: log.place(), cause: cause.to_string(), sound }.into()
}

/// `place` says where `json` was read.
pub fn parse_header(place: &str, json: &[u8]) -> anyhow::Result<Header> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }

    let unreadable = |cause| {
        anyhow!(
            "{place}: this is not the header of a session log ({cause}); \
             restore it from a copy, or move the file away"
        )
    };
    // The version comes first, since another format's header need not parse as ours.
    let Versioned { version } = serde_json::from_slice(json).map_err(unreadable)?;
    ensure!(
        version == FORMAT_VERSION,
        "{place}: this is log format {version}, and this dsh reads format {FORMAT_VERSION}; \
         open it with the dsh that wrote it"
    );
    serde_json::from_slice(json).map_err(unreadable)
}
