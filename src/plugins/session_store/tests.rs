//! The contract of a session store. Every test runs against both providers.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;
use tempfile::TempDir;

use super::jsonl::Jsonl;
use super::sqlite::Sqlite;
use super::store::{LogFormat, Store};
use crate::core::session::{Damaged, Flow, SessionStore, Sink};
use crate::log::{Event, Header, Message, Seq, SessionId, SurfaceOp, Titled, UserMessage};
use crate::seams::launch::Notices;
use crate::support::fuzz::{each_seed, spoil_bytes};

struct Bench {
    root: TempDir,
    notices: Arc<Notices>,
    store: Box<dyn SessionStore>,
    extension: &'static str,
}

fn each_store(check: impl Fn(&Bench)) {
    check(&Bench::of::<Jsonl>());
    check(&Bench::of::<Sqlite>());
}

fn header(id: &str, cwd: &str) -> Header {
    Header { id: id_of(id), ..Header::new(cwd.into(), 1) }
}

fn id_of(id: &str) -> SessionId {
    SessionId(id.to_owned())
}

fn said(seq: Seq, text: &str) -> Event {
    Event::new(seq, 1000, &UserMessage(Message::user(text))).unwrap()
}

impl Bench {
    fn of<F: LogFormat>() -> Self {
        let (root, notices) = (TempDir::new().unwrap(), Arc::<Notices>::default());
        let store = Box::new(Store::<F>::new(root.path().to_owned(), notices.clone()));
        Self { root, notices, store, extension: F::EXTENSION }
    }

    /// A session of `/w` in which `count` things were said.
    fn write(&self, id: &str, count: Seq) -> Box<dyn Sink> {
        let mut sink = self.store.create(&header(id, "/w"));
        (0..count).for_each(|seq| sink.append(&said(seq, &format!("words {seq}"))));
        sink.flush().unwrap();
        sink
    }

    fn path(&self, id: &str) -> PathBuf {
        self.root.path().join(format!("-w/{id}.{}", self.extension))
    }

    fn events(&self, id: &str, first: Seq) -> (Vec<Event>, anyhow::Result<()>) {
        let mut events = Vec::new();
        let read = self.store.read_from(&id_of(id), first, &mut |event| {
            events.push(event);
            Flow::Continue(())
        });
        (events, read)
    }

    fn ids(&self, cwd: Option<&str>) -> Vec<String> {
        let listed = self.store.list(cwd.map(Path::new)).unwrap();
        listed.into_iter().map(|it| it.header.id.0).collect()
    }

    /// Swaps bytes for as many others, which both formats hold as they are.
    fn overwrite(&self, id: &str, old: &str, new: &str) -> Vec<u8> {
        let bytes = fs::read(self.path(id)).unwrap();
        let pattern = regex::bytes::Regex::new(&regex::escape(old)).unwrap();
        let changed = pattern.replace_all(&bytes, new.as_bytes()).into_owned();
        assert!(changed != bytes && changed.len() == bytes.len());
        fs::write(self.path(id), &changed).unwrap();
        changed
    }
}

#[test]
fn nothing_is_stored_before_the_first_flush_and_each_event_after_it() {
    each_store(|bench| {
        let mut sink = bench.store.create(&header("a", "/w"));
        sink.append(&said(0, "one"));
        assert_eq!(fs::read_dir(&bench.root).unwrap().count(), 0);
        sink.flush().unwrap();
        sink.append(&said(1, "two"));
        assert_eq!(bench.events("a", 0).0.len(), 2);
        assert_eq!(bench.path("a").metadata().unwrap().permissions().mode() & 0o777, 0o600);
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(sink.sync()).unwrap();
    });
}

#[test]
fn events_come_back_byte_for_byte_whatever_their_type() {
    each_store(|bench| {
        let unknown = r#"{"type":"x/y","seq":2,"time":-5,"data":{"b": 1.50, "a":"\u0000 你"}}"#;
        let events = [
            said(0, "a\nb\0"),
            Event { surface_op: Some(SurfaceOp::replace(0)), ..said(1, "c") },
            serde_json::from_str(unknown).unwrap(),
        ];
        let mut sink = bench.write("a", 0);
        for event in &events {
            sink.append(event);
        }
        let text = |events: &[Event]| serde_json::to_string(events).unwrap();
        assert_eq!(text(&bench.events("a", 0).0), text(&events));
    });
}

#[test]
fn reading_can_start_and_stop_anywhere() {
    each_store(|bench| {
        bench.write("a", 700);
        for first in [0, 255, 256, 699, 700, 900] {
            let seqs = bench.events("a", first).0.into_iter().map(|event| event.seq);
            assert!(seqs.eq(first..700), "from {first}");
        }
        let stop = |seq| if seq == 300 { Flow::Break(()) } else { Flow::Continue(()) };
        let history = bench.store.fold(&id_of("a"), &mut |event, _| stop(event.seq)).unwrap();
        assert_eq!(history.messages().count(), 301);
    });
}

#[test]
fn a_session_has_one_writer_who_goes_on_where_the_last_stopped() {
    each_store(|bench| {
        let refusal = |error: Option<anyhow::Error>| error.unwrap().to_string().contains("in use");
        let first = bench.write("a", 2);
        assert!(refusal(bench.store.reopen(&id_of("a")).err()));
        assert!(refusal(bench.store.delete("a").err()));
        drop(first);
        let mut second = bench.store.reopen(&id_of("a")).unwrap();
        assert!(refusal(bench.store.reopen(&id_of("a")).err()));
        second.sink.append(&said(second.history.next_seq(), "more"));
        assert_eq!(bench.events("a", 0).0.len(), 3);
    });
}

#[test]
fn lists_are_by_workspace_and_last_use_and_ids_are_found_from_anywhere() {
    each_store(|bench| {
        for (id, cwd, time) in [("ab", "/a b", 2000), ("abc", "/a b", 3000), ("x", "/a-b", 1000)] {
            let events = [Arc::new(Event { time, ..said(0, "hi") })];
            bench.store.adopt(&header(id, cwd), &events).unwrap();
        }
        assert_eq!(bench.ids(Some("/a b")), ["abc", "ab"]);
        assert_eq!(bench.ids(None), ["abc", "ab", "x"]);
        assert_eq!(bench.store.find(" ab ").unwrap().used_at, 2000);
        for (prefix, why) in [("a", "could be"), ("", "no session"), ("../x", "no session")] {
            assert!(bench.store.find(prefix).err().unwrap().to_string().contains(why));
        }
        assert!(bench.store.adopt(&header("x", "/elsewhere"), &[]).is_err());
    });
}

#[test]
fn an_id_may_be_any_text() {
    each_store(|bench| {
        for id in ["../../up", "..", "会话 1", "a.b~"] {
            bench.store.adopt(&header(id, "/w"), &[Arc::new(said(0, id))]).unwrap();
            assert_eq!(bench.store.find(id).unwrap().id().0, id);
            assert_eq!(bench.store.title(&id_of(id)).unwrap(), id);
        }
        assert_eq!(bench.ids(Some("/w")).len(), 4);
    });
}

#[test]
fn the_title_is_the_newest_given_or_else_the_first_prompt() {
    each_store(|bench| {
        let mut sink = bench.write("a", 500);
        assert_eq!(bench.store.title(&id_of("a")).unwrap(), "words 0");
        for (seq, title) in [(500, "First"), (501, "Second")] {
            sink.append(&Event::new(seq, 0, &Titled::new(title).unwrap()).unwrap());
            assert_eq!(bench.store.title(&id_of("a")).unwrap(), title);
        }
        drop(sink);
        fs::remove_file(bench.path("a").with_extension("title")).unwrap();
        bench.store.reopen(&id_of("a")).unwrap();
        assert_eq!(bench.store.title(&id_of("a")).unwrap(), "Second");
        bench.store.delete("a").unwrap();
        assert_eq!(fs::read_dir(bench.root.path().join("-w")).unwrap().count(), 0);
    });
}

#[test]
fn damage_is_placed_left_alone_and_read_up_to() {
    each_store(|bench| {
        bench.write("a", 5);
        let bytes = bench.overwrite("a", r#""words 3""#, r#""words 3 "#);
        let (events, read) = bench.events("a", 0);
        assert_eq!(events.len(), 3);
        for error in [read.err(), bench.store.reopen(&id_of("a")).err()] {
            let Damaged { place, sound, .. } = error.unwrap().downcast().unwrap();
            assert!(place.ends_with("a.jsonl:5") || place.ends_with("a.sqlite, seq 3"), "{place}");
            assert_eq!(sound, 3);
        }
        assert_eq!(fs::read(bench.path("a")).unwrap(), bytes);
    });
}

#[test]
fn a_missing_event_is_damage() {
    each_store(|bench| {
        bench.write("a", 2).append(&said(3, "late"));
        let damage: Damaged = bench.events("a", 0).1.unwrap_err().downcast().unwrap();
        assert_eq!((damage.sound, &*damage.cause), (2, "expected event 2 and found event 3"));
    });
}

#[test]
fn junk_and_newer_formats_are_refused_untouched_and_hide_no_other() {
    each_store(|bench| {
        drop((bench.write("good", 1), bench.write("newer", 1)));
        let bytes = bench.overwrite("newer", r#""version":3"#, r#""version":9"#);
        fs::write(bench.path("junk"), json!("not a log").to_string()).unwrap();
        assert_eq!(bench.ids(None), ["good"]);
        assert_eq!((bench.notices.take().len(), bench.store.unreadable().len()), (2, 2));
        let refusal = bench.store.reopen(&id_of("newer")).err().unwrap();
        assert!(refusal.to_string().contains("log format 9"));
        assert_eq!(fs::read(bench.path("newer")).unwrap(), bytes);
        assert_eq!(bench.store.delete("ju").unwrap(), id_of("junk"));
    });
}

#[test]
fn what_could_not_be_written_is_written_by_the_next_flush() {
    each_store(|bench| {
        let obstacle = bench.root.path().join("-w");
        fs::write(&obstacle, "").unwrap();
        let mut sink = bench.store.create(&header("a", "/w"));
        sink.append(&said(0, "kept"));
        assert!(sink.flush().unwrap_err().to_string().contains("-w/a."));
        fs::remove_file(obstacle).unwrap();
        sink.flush().unwrap();
        assert_eq!(bench.events("a", 0).0.len(), 1);
    });
}

#[test]
fn fuzz_a_spoilt_file_is_refused_or_can_be_written_on() {
    each_store(|bench| {
        bench.write("a", 12);
        let good = fs::read(bench.path("a")).unwrap();
        each_seed(150, |rng| {
            fs::write(bench.path("a"), spoil_bytes(rng, &good)).unwrap();
            let (events, read) = bench.events("a", 0);
            assert!(events.iter().map(|event| event.seq).eq(0..events.len() as Seq));
            if let Ok(mut log) = bench.store.reopen(&id_of("a")) {
                assert!(read.is_ok() && log.history.next_seq() == events.len() as Seq);
                log.sink.append(&said(log.history.next_seq(), "more"));
                assert!(log.sink.flush().is_err() || bench.events("a", 0).0.len() > events.len());
            }
        });
    });
}

#[test]
fn a_file_of_lines_that_is_cut_at_any_byte_keeps_each_whole_event() {
    let bench = Bench::of::<Jsonl>();
    bench.write("a", 3);
    let good = fs::read(bench.path("a")).unwrap();
    let ends: Vec<_> = (0..good.len()).filter(|&at| good[at] == b'\n').collect();
    for length in ends[0]..good.len() {
        fs::write(bench.path("a"), &good[..length]).unwrap();
        let whole = ends[1..].iter().filter(|&&end| end <= length).count();
        let mut log = bench.store.reopen(&id_of("a")).unwrap();
        log.sink.append(&said(whole as Seq, "more"));
        let (events, read) = bench.events("a", 0);
        assert!(read.is_ok() && events.len() == whole + 1, "cut at {length}");
    }
}
