//! `kill -9` at seeded moments, again and again in one session and its forks.

use std::collections::{BTreeMap, HashSet};
use std::io::{BufRead, BufReader};
use std::time::{Duration, Instant};
use std::{fs, thread};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{STORES, length, wait_for_no_process};
use crate::compaction::{is_for_a_summary, uncounted};
use crate::harness::{Model, Reply, Request, Rig};

const KILLS_A_SESSION: usize = 12;
const TOP: &str = "top of the file\n";

/// What is under way when the kill comes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Moment {
    Start,
    Reply,
    Command,
    Edit,
    Compaction,
    Fork,
}

impl Moment {
    const ALL: [Self; 6] =
        [Self::Start, Self::Reply, Self::Command, Self::Edit, Self::Compaction, Self::Fork];

    fn begins_at(self, event: &Value) -> bool {
        let calls = |names: &[&str]| {
            event["type"] == "tool/call" && names.iter().any(|name| event["data"]["name"] == *name)
        };
        match self {
            Self::Reply => event["type"] == "step/start",
            Self::Command => calls(&["bash"]),
            Self::Edit => calls(&["edit", "write"]),
            Self::Compaction => event["type"] == "compaction/start",
            Self::Start | Self::Fork => false,
        }
    }
}

fn body(name: &str, lines: usize) -> String {
    format!("a line of {name}\n").repeat(lines) + "the end\n"
}

/// Works until it is told to stop. Each of its calls leaves a mark that no other does.
fn tireless() -> impl FnMut(&Request) -> Reply + Send {
    let mut serial = 0;
    move |request| {
        let talk = Reply::stream().says(&"I will go on. ".repeat(30));
        if is_for_a_summary(request) || request.contents("user").iter().any(|it| it == "stop") {
            return uncounted(talk);
        }
        serial += 1;
        let (mark, made) = (format!("mark {serial}"), format!("made/{serial}"));
        uncounted(match serial % 3 {
            0 => talk.calls("bash", json!({"command": format!("echo {mark} >>ran; seq 900")})),
            1 => talk.calls("read", json!({"file_path": "big", "limit": 1})).calls(
                "edit",
                json!({"file_path": "big", "old_string": TOP, "new_string": format!("{TOP}{mark}\n")}),
            ),
            _ => talk.calls("write", json!({"file_path": made, "content": body(&made, 150)})),
        })
    }
}

struct Victim {
    rig: Rig,
    rng: Rng,
    /// The newest, which is a fork of all the others.
    session: Option<String>,
    /// Every event that `--json` has printed.
    shown: Vec<Value>,
    /// How long a command takes when it is left alone.
    usual: Duration,
}

impl Victim {
    fn new(store: &str, seed: u64) -> Self {
        let mut rig = Rig::new([]);
        rig.model = Model::site(tireless());
        rig.settings("      defaultContextWindow: 5000").home_file("cordis.patch.yml", store);
        rig.file("big", TOP.to_owned() + &body("big", 20_000)).file("ran", "");
        let began = Instant::now();
        rig.session("list");
        let (usual, rng) = (began.elapsed(), Rng::with_seed(seed));
        Self { rig, rng, session: None, shown: Vec::new(), usual }
    }

    fn suffer(&mut self, moment: Moment) {
        let mut args = vec!["run", "--json", "go on"];
        match (&self.session, moment) {
            (Some(id), Moment::Fork) => args = vec!["session", "fork", id],
            (Some(id), _) => args.extend(["--resume", id]),
            (None, _) => {}
        }
        let mut child = self.rig.command(&args).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).split(b'\n');
        // The last line may be torn, and a fork prints an id.
        let mut events = lines.filter_map(|it| serde_json::from_slice::<Value>(&it.unwrap()).ok());
        let mut share = self.rng.f64();
        if !matches!(moment, Moment::Start | Moment::Fork) {
            // Most kills come soon after the moment begins, and some only when it is over.
            share = share.powi(3);
            let mut seen = events.by_ref().inspect(|event| self.shown.push(event.clone()));
            assert!(seen.any(|event| moment.begins_at(&event)), "dsh ended by itself");
        }
        thread::sleep(self.usual.mul_f64(2.0 * share));
        child.kill().unwrap();
        // As when a container is stopped, the worker may get no chance to tidy up either.
        let with_worker = self.rng.bool();
        if with_worker {
            self.rig.kill_all();
        }
        child.wait().unwrap();
        wait_for_no_process(&self.rig);
        // A draft has a name only between being finished and being moved into place.
        for draft in self.files().filter(|name| name.contains(".dsh-")) {
            let is_whole = self.rig.read(&draft).ends_with("the end\n");
            assert!(with_worker && (is_whole || cfg!(not(target_os = "linux"))), "{draft}");
            println!("left behind: {draft}");
            fs::remove_file(self.rig.workspace.join(draft)).unwrap();
        }
        self.shown.extend(events.filter(Value::is_object));
        self.follow_newest();
    }

    fn files(&self) -> impl Iterator<Item = String> {
        ["", "made/"].into_iter().flat_map(|folder| {
            let entries = fs::read_dir(self.rig.workspace.join(folder)).into_iter().flatten();
            entries.map(move |entry| format!("{folder}{}", entry.unwrap().file_name().display()))
        })
    }

    fn follow_newest(&mut self) {
        let listing = self.rig.run(&["session", "list", "--json"]).succeeded();
        assert_eq!(listing.stderr, "");
        let listed: Vec<Value> = serde_json::from_str(&listing.stdout).unwrap();
        self.session = listed.first().map(|it| it["id"].as_str().unwrap().to_owned());
        if self.session.is_none() {
            // A session is stored when it first asks the model, and before that has done nothing.
            assert!(self.rig.model.requests().is_empty());
            self.shown.clear();
        }
    }

    fn check(self) {
        let (rig, id) = (&self.rig, self.session.as_deref().unwrap());
        rig.run(&["run", "--resume", id, "stop"]).succeeded();
        rig.session("verify");
        for request in rig.model.requests() {
            request.assert_sendable();
        }

        let log = rig.session(&format!("show {id} --json"));
        let log: Vec<Value> = log.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
        for event in &self.shown {
            assert!(log.contains(event), "lost: {event}");
        }

        let big = rig.read("big");
        let edits = big.strip_prefix(TOP).unwrap().strip_suffix(&body("big", 20_000)).unwrap();
        let (marks, mut seen) = (rig.read("ran") + edits, HashSet::new());
        assert!(
            marks.lines().all(|mark| mark.starts_with("mark ") && seen.insert(mark)),
            "{marks}"
        );
        for made in self.files().filter(|name| !["big", "made", "ran"].contains(&&**name)) {
            assert_eq!(rig.read(&made), body(&made, 150));
        }
    }
}

#[test]
fn a_killed_session_resumes_with_nothing_lost_doubled_or_half_written() {
    for store in STORES {
        let mut after = BTreeMap::<_, usize>::new();
        for seed in 0..length() {
            let mut victim = Victim::new(store, seed);
            let mut moments = Moment::ALL.repeat(KILLS_A_SESSION / Moment::ALL.len());
            victim.rng.shuffle(&mut moments);
            for moment in moments {
                let before = victim.shown.len();
                victim.suffer(moment);
                let last = victim.shown.get(before..).and_then(<[_]>::last);
                *after.entry(last.map(|it| it["type"].to_string())).or_default() += 1;
            }
            victim.check();
        }
        println!("kills, by the last event shown: {after:?}");
    }
}
