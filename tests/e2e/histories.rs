//! For any history, each request that the server got is the one that is rebuilt from the disk.

use proptest::collection::vec;
use proptest::prelude::*;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::compaction::{refusing, uncounted};
use crate::harness::{Model, Reply, Rig, wait_for};

#[derive(Clone, Debug)]
enum Act {
    Turn {
        mode: &'static str,
        model: &'static str,
        steps: Vec<Step>,
        end: End,
    },
    /// Goes on in a fork, cut at this percentage of the events.
    Fork(usize),
    Compact,
    EditInstructions,
}

/// A reply that has the shell print so many bytes, after a failure if there is one.
type Step = (Option<Stumble>, usize);

#[derive(Clone, Copy, Debug)]
enum Stumble {
    Server,
    TooLong,
    BreaksOff,
}

#[derive(Clone, Copy, Debug)]
enum End {
    Answer,
    InReply(Signal),
    InTool(Signal),
}

fn act() -> impl Strategy<Value = Act> {
    use prop::sample::select;
    let stumble = select(vec![Stumble::Server, Stumble::TooLong, Stumble::BreaksOff]);
    let steps = vec((prop::option::weighted(0.3, stumble), 0..12_000usize), 0..4);
    let signal = || select(vec![Signal::INT, Signal::KILL]);
    let end = prop_oneof![
        Just(End::Answer),
        signal().prop_map(End::InReply),
        signal().prop_map(End::InTool)
    ];
    let (mode, model) = (select(vec!["standard", "minimal"]), select(vec!["mock-1", "mock-2"]));
    let turn = (mode, model, steps, end);
    prop_oneof![
        6 => turn.prop_map(|(mode, model, steps, end)| Act::Turn { mode, model, steps, end }),
        2 => (0..=100usize).prop_map(Act::Fork),
        1 => Just(Act::Compact),
        1 => Just(Act::EditInstructions),
    ]
}

struct Sent {
    /// Counted over the session.
    step: usize,
    /// The event that tells what came of it, or else the last before it was cut off.
    seq: usize,
    failed: bool,
    body: String,
}

struct World {
    rig: Rig,
    summariser: Model,
    session: String,
    /// Those of the session, the inherited included.
    sent: Vec<Sent>,
    /// The types of all events so far.
    seen: Vec<String>,
}

impl World {
    fn play(acts: &[Act]) -> Self {
        let summariser = Model::start((0..400).map(|it| Reply::text(&format!("Summary {it}."))));
        let (session, sent, seen) = Default::default();
        let mut world = Self { rig: Rig::new([]), summariser, session, sent, seen };
        world.turn("standard", "mock-1", &[], End::Answer);
        for (number, act) in acts.iter().enumerate() {
            match act {
                Act::Turn { mode, model, steps, end } => world.turn(mode, model, steps, *end),
                Act::Fork(percent) => world.fork(*percent),
                Act::Compact => world.compact(),
                Act::EditInstructions => {
                    world.rig.file("AGENTS.md", format!("Rule {number}"));
                }
            }
        }
        world.check();
        world
    }

    fn events(&self) -> Vec<Value> {
        let is_it = |path: &_| std::path::Path::file_stem(path).unwrap() == &*self.session;
        let path = self.rig.log_paths().into_iter().find(|it| self.session.is_empty() || is_it(it));
        let text = path.map(|path| self.rig.read(path)).unwrap_or_default();
        text.lines().skip(1).filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    fn count(&self, kind: &str) -> usize {
        self.events().iter().filter(|event| event["type"] == kind).count()
    }

    fn turn(&mut self, mode: &str, model: &str, steps: &[Step], end: End) {
        let script = script(steps, end);
        let (before, scripted) = (self.events().len(), script.len());
        self.rig.model = Model::start(script);
        self.rig.settings(&format!(
            "      defaultContextWindow: 4000
    notes: {{api: openai-completions, baseURL: '{}'}}
compaction-basic: {{summarizationProvider: notes}}",
            self.summariser.url
        ));
        let (model, prompt) = (format!("mock/{model}"), format!("Task at {before}"));
        let mut args = vec!["run", "--mode", mode, "--model", &model, &prompt];
        args.extend(["--resume", &self.session].into_iter().filter(|_| before > 0));
        let mut running = self.rig.spawn(&args);
        if let End::InReply(signal) | End::InTool(signal) = end {
            let mut is_over = false;
            wait_for("the moment to stop it", || {
                is_over = running.child.try_wait().unwrap().is_some();
                let in_tool =
                    || self.events().iter().skip(before).any(|it| it["data"]["title"] == SLOW);
                let is_there = self.rig.model.requests().len() == scripted;
                is_over || is_there && (matches!(end, End::InReply(_)) || in_tool())
            });
            if !is_over {
                running.signal(signal);
            }
        }
        running.finish();
        if before == 0 {
            self.session = self.rig.log_path().file_stem().unwrap().display().to_string();
        }
        self.note_requests(before);
    }

    fn note_requests(&mut self, from: usize) {
        let (events, mut step, mut outcomes) = (self.events(), 0, Vec::new());
        for (seq, event) in events.iter().enumerate() {
            let kind = event["type"].as_str().unwrap();
            step += usize::from(kind == "step/start");
            if seq >= from && kind.starts_with("assistant/") {
                outcomes.push((step, seq, kind == "assistant/attempt"));
            }
        }
        let requests = self.rig.model.requests();
        assert!((outcomes.len()..=outcomes.len() + 1).contains(&requests.len()));
        outcomes.push((step, events.len() - 1, false));
        for (request, (step, seq, failed)) in requests.into_iter().zip(outcomes) {
            request.assert_sendable();
            self.sent.push(Sent { step, seq, failed, body: request.raw });
        }
    }

    fn forked_at(&self, seq: usize) -> String {
        let fork = self.rig.run(&["session", "fork", &self.session, "--event", &seq.to_string()]);
        fork.succeeded().stdout.trim().to_owned()
    }

    fn fork(&mut self, percent: usize) {
        self.check();
        let cut = (self.events().len() - 1) * percent / 100;
        self.session = self.forked_at(cut);
        self.sent.retain(|sent| sent.seq <= cut);
    }

    fn compact(&mut self) {
        let mut tui = self.rig.tui(&["--resume", &self.session], 80, 24);
        tui.idle();
        let before = self.count("compaction/end");
        tui.keys("/compact<enter>").wait_until("it to be compacted", |tui| {
            self.count("compaction/end") > before || tui.screen().contains("too little")
        });
        tui.idle().quit();
    }

    fn check(&mut self) {
        for Sent { step, seq, failed, body } in &self.sent {
            // A step shows its last request, so an earlier one is looked at in a fork that ends there.
            let id = if *failed { self.forked_at(*seq) } else { self.session.clone() };
            let shown = self.rig.run(&["session", "show", &id, "--request", &step.to_string()]);
            assert_eq!(shown.succeeded().stdout, *body, "step {step}, event {seq}");
        }
        self.seen.extend(self.events().iter().map(|it| it["type"].as_str().unwrap().to_owned()));
    }
}

const SLOW: &str = "sleep 600";

fn script(steps: &[Step], end: End) -> Vec<Reply> {
    let bash = |command: &str| {
        uncounted(Reply::stream().thinks("Hm.").calls("bash", json!({"command": command})))
    };
    let mut script = Vec::new();
    for (stumble, bytes) in steps {
        script.extend(stumble.map(|stumble| match stumble {
            Stumble::Server => Reply::status(500, "{}"),
            Stumble::TooLong => refusing("Context size has been exceeded."),
            Stumble::BreaksOff => Reply::stream().says("Half of").hangs_up(),
        }));
        script.push(bash(&format!("yes 'é {bytes}' | head -c {bytes}")));
    }
    script.push(match end {
        End::Answer => uncounted(Reply::stream().says("Done.")),
        End::InReply(_) => Reply::stream().says("Part of").stalls(),
        End::InTool(_) => bash(SLOW),
    });
    script
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12,
        max_shrink_iters: 40,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn each_request_sent_is_the_one_rebuilt_from_disk(acts in vec(act(), 3..9)) {
        World::play(&acts);
    }
}

/// Random histories prove little unless the acts do what they say.
#[test]
fn one_history_with_every_kind_of_act() {
    let turn =
        |mode, steps: &[Step], end| Act::Turn { mode, model: "mock-2", steps: steps.into(), end };
    let stumbling = [(None, 3000), (Some(Stumble::TooLong), 11_000), (Some(Stumble::Server), 7000)];
    let world = World::play(&[
        turn("standard", &stumbling, End::InReply(Signal::INT)),
        Act::EditInstructions,
        turn("minimal", &[(Some(Stumble::BreaksOff), 2000)], End::InTool(Signal::KILL)),
        Act::Compact,
        Act::Fork(80),
        turn("standard", &[(None, 9000)], End::Answer),
    ]);
    for kind in ["compaction/prune", "compaction/summary", "llm/retry", "agent-preset/selected"] {
        assert!(world.seen.iter().any(|seen| seen == kind), "no {kind}");
    }
    assert!(world.sent.len() >= 8 && world.sent.iter().any(|sent| sent.failed));
}
