//! .credentials.yaml and .env.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::ask;
use crate::harness::{Rig, assert_has, assert_lacks};

fn keyless() -> Rig {
    let mut rig = Rig::new([]);
    rig.env.remove("MOCK_KEY");
    rig
}

fn store<'a>(rig: &'a Rig, text: &str, mode: u32) -> &'a Rig {
    rig.home_file(".credentials.yaml", text);
    fs::set_permissions(rig.home.join(".credentials.yaml"), Permissions::from_mode(mode)).unwrap();
    rig
}

#[track_caller]
fn key_sent(rig: &Rig) -> String {
    ask(rig, &[]).0.headers["authorization"].replace("Bearer ", "")
}

#[test]
fn each_source_of_a_key_wins_over_the_one_before() {
    let rig = keyless();
    assert_eq!(key_sent(rig.file(".env", "MOCK_KEY=project")), "project");
    assert_eq!(key_sent(rig.home_file(".env", "MOCK_KEY=")), "project");
    assert_eq!(key_sent(rig.home_file(".env", "MOCK_KEY=home")), "home");
    assert_eq!(key_sent(store(&rig, "version: 1\nrefs: { MOCK_KEY: stored }", 0o600)), "stored");
    assert_eq!(key_sent(&rig.with_env("MOCK_KEY", "process")), "process");
}

#[test]
fn the_flat_form_is_read_and_left_as_it_is() {
    let rig = keyless();
    let text = "\u{feff}# mine\r\nMOCK_KEY: ' flat '\r\nOTHER: x\r\n";
    assert_eq!(key_sent(store(&rig, text, 0o600)), "flat");
    assert_eq!(rig.read(rig.home.join(".credentials.yaml")), text);
}

#[test]
fn a_bad_file_of_keys_is_explained_without_quoting_it() {
    let rig = keyless();
    for (text, mode, words) in [
        ("MOCK_KEY: hunter2\n", 0o640, "chmod 600"),
        ("MOCK_KEY=hunter2\n", 0o600, "yaml:1: expected a map"),
        ("A: b\nMOCK_KEY: 'hunter2\n", 0o600, "invalid YAML"),
        ("A: b\nMOCK_KEY: [hunter2]\n", 0o600, "yaml:2: a key must be text"),
        ("A: b\nsk-hunter2:\n", 0o600, "yaml:2: a key is named like a variable"),
        ("version: 1\nhunter2: x\n", 0o600, "yaml:2: only `version`, `refs` and `records`"),
        ("version: 1\nrefs:\n  MOCK_KEY: ''\n", 0o600, "yaml:3: this key is empty"),
    ] {
        let run = store(&rig, text, mode).run(&["run", "go"]).failed(1, &[words]);
        assert_lacks(&run.stderr, "hunter2");
        assert_has(run.stderr, "NO_ADAPTER: no provider is loaded: row `credentials` failed");
    }
}

#[test]
fn an_env_file_is_read_however_it_was_saved() {
    let rig = keyless();
    for text in [
        "\u{feff}MOCK_KEY=k\r\nB=1\r\n",
        "# note\rMOCK_KEY=k\r",
        "# note\n\nexport MOCK_KEY = 'k' # mine\n",
        "A=1 \nMOCK_KEY=\"k\"  ",
        "PEM=\"one\nPATH=two\n\"\nMOCK_KEY=old\nMOCK_KEY=k\n",
    ] {
        let (request, notices) = ask(rig.file(".env", text), &[]);
        assert_eq!((&*request.headers["authorization"], &*notices), ("Bearer k", ""), "{text:?}");
    }
}

#[test]
fn a_dollar_sign_in_an_env_file_is_text() {
    let rig = keyless();
    for text in ["MOCK_KEY=a$HOME", "MOCK_KEY='a$HOME'", "MOCK_KEY=\"a\\$HOME\""] {
        assert_eq!(key_sent(rig.file(".env", text)), "a$HOME");
    }
}

#[test]
fn a_projects_env_that_is_not_for_us_stops_nothing() {
    let rig = keyless();
    let text = b"A=1\nTITLE=it's hunter2\nsource x\nB=caf\xe9\nMOCK_KEY=k\nC='x'\n";
    let (request, notices) = ask(rig.file(".env", text), &[]);
    assert_eq!(request.headers["authorization"], "Bearer k");
    assert_has(&notices, ".env:2: skipped this line and 2 more");
    assert_lacks(&notices, "hunter2");

    let rig = Rig::new([]);
    assert_eq!(ask(rig.file(".env/bin/python", ""), &[]).1, "");
}

#[test]
fn an_env_file_may_not_redirect_the_agent() {
    let rig = Rig::new([]);
    for name in ["DSH_PERMISSION_MODE", "DEEPSEEK_BASE_URL"] {
        let run = rig.file(".env", format!("A=1\nexport {name}=x\n")).run(&["run", "go"]);
        run.failed(1, &[&format!(".env:2: this file may not set {name}; remove the line")]);
    }
    assert_eq!(ask(rig.file(".env", "").home_file(".env", "no_proxy=localhost"), &[]).1, "");
}

#[test]
fn what_a_project_sets_for_its_own_tools_is_ignored_with_one_notice() {
    let rig = keyless();
    let text = "MOCK_KEY=k\nPYTHONPATH=.\nEDITOR=vim\nHTTP_PROXY=\n";
    let (_, notices) = ask(rig.file(".env", text), &[]);
    assert_has(&notices, ".env:2: ignored PYTHONPATH, EDITOR, HTTP_PROXY, which");
    assert_eq!(notices.lines().count(), 1);

    let settings = rig.read(rig.home.join("settings.yaml")).replace("MOCK_KEY", "EDITOR");
    rig.home_file("settings.yaml", settings).run(&["run", "go"]).failed(1, &["no API key"]);
}
