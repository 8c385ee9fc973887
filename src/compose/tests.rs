//! Patches, sound and spoilt, over the built-in rows.

use std::path::Path;

use serde_json::{Value, json};

use super::{Outline, Profile};
use crate::seams::launch::Launch;
use crate::support::file::Fault;
use crate::support::fuzz::{each_seed, spoil_bytes, spoil_json};
use crate::support::yaml::{self, Node};

const FILE: &str = "my.patch.yml";
const PATCH: &str = "\
# Mine
- id: tools
  config: { pin: [ask_user_question], mode: native }
- { id: tool-todo, disabled: true }
- id: llm-pi-ai
  config:
    providers:
      near: &near { baseURL: 'http://localhost/v1', models: [{ id: m, contextWindow: 8192 }] }
      far: *near
- id: preset-minimal
  insert: [{ id: notes, name: persona, config: { prefix: \"你好\" } }]
- insert:
    - id: mine
      name: cordis:group
      inject: [tools]
      isolate: { shell: true }
      config:
        - { id: chat, name: agent-loop-chat }
";

struct Composer {
    defaults: Outline,
    launch: Launch,
}

impl Composer {
    fn new() -> Self {
        let launch = Launch { home: "/no/such/home".into(), ..Launch::default() };
        let defaults = Outline::defaults(&Profile::open(&launch.home, "headless").unwrap());
        Self { defaults: defaults.unwrap(), launch }
    }

    fn dump(&self, patch: &str) -> Result<String, Fault> {
        let mut outline = self.defaults.clone();
        outline.apply(&Node::parse(FILE, patch)?)?;
        outline.rows(&self.launch).map(|_| outline.dump())
    }
}

#[test]
fn fuzz_a_spoilt_patch_is_blamed_by_name_or_means_the_same_from_any_editor() {
    let (composer, mut taken) = (Composer::new(), 0);
    composer.dump(PATCH).unwrap();
    each_seed(150, |rng| {
        let patch = if rng.bool() {
            String::from_utf8_lossy(&spoil_bytes(rng, PATCH.as_bytes())).replace('\r', "")
        } else {
            let mut value = Node::parse(FILE, PATCH).unwrap().value().clone();
            spoil_json(rng, &mut value);
            yaml::render(&value)
        };
        match composer.dump(&patch) {
            Err(fault) => assert_eq!(fault.file, Path::new(FILE), "{fault}\n{patch}"),
            Ok(dump) => {
                let from_windows = format!("\u{feff}{}", patch.replace('\n', "\r\n"));
                assert_eq!(composer.dump(&from_windows).unwrap(), dump, "{patch}");
                taken += 1;
            }
        }
    });
    assert!(taken > 20, "{taken}");
}

#[test]
fn fuzz_a_saved_setting_reads_back_and_keeps_the_comments() {
    const SETTINGS: &str =
        "# First\r\na:\r\n  b: 1 # Second\r\n  c: { d: [x, y] }\r\ne: 'text'\r\n";
    let texts = ["", "no", "1.0", "a: b", "# c", "two\nlines\n", " 你 ", "'\"\\", "*x", "\u{1b}"];
    each_seed(300, |rng| {
        let mut file = Node::parse(FILE, SETTINGS).unwrap();
        for _ in 0..4 {
            let keys = rng.choice(["a.b", "a.c.d", "a.c.new", "a.new", "e", "new.a.b"]).unwrap();
            let path: Vec<_> = keys.split('.').map(str::to_owned).collect();
            let text = rng.choice(texts);
            let values = [json!(text), json!([text, 1]), json!({"k": text}), json!(true)];
            let value: Value = rng.choice(values).unwrap();
            let edited = file.edited(&path, Some(&value));
            file =
                edited.unwrap_or_else(|fault| panic!("{fault}: {keys} = {value}\n{}", file.text()));
            let saved = Node::parse(FILE, file.text()).unwrap();
            assert_eq!(saved.at(&path).unwrap().value(), &value);
            assert!(file.text().starts_with("# First\r\n"), "{}", file.text());
        }
    });
}
