//! Secrets reach neither the model, the log nor saved output, and files keep their real values.

use serde_json::json;

use crate::harness::{Reply, Rig, assert_has, assert_lacks};
use crate::panes::changes::commit;

const KEY: &str = "dummy-0123456789-abcdef";
const SHAPED: &str = "ghp_0123456789abcdefghij0123456789abcdef";

fn read(path: &str) -> Reply {
    Reply::call("read", json!({"file_path": path}))
}

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write", json!({"file_path": path, "content": content}))
}

fn shell(rig: &Rig, script: &str) {
    let mut bash = std::process::Command::new("bash");
    bash.args(["-ec", script]).current_dir(&rig.workspace).env_clear().envs(&rig.env);
    assert!(bash.status().unwrap().success());
}

/// Looks in every request, and in every file that dsh keeps.
#[track_caller]
fn stayed_home(rig: &Rig, secret: &str) {
    for request in rig.model.requests() {
        assert_lacks(request.told(), secret);
    }
    let files = ignore::WalkBuilder::new(&rig.home).standard_filters(false).build().flatten();
    for file in files.filter(|it| it.path().is_file() && it.file_name() != "settings.yaml") {
        let content = String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).into_owned();
        assert!(!content.contains(secret), "{} has it", file.path().display());
    }
}

#[test]
fn a_value_of_any_dotenv_is_masked_on_every_path() {
    let program = "return [await tools.read({file_path: 'api/.env.local'}), await tools.bash({command: 'cat api/.env.local'})]";
    let rig = Rig::calling([
        Reply::bash("grep -rn service ."),
        read("api/.env.local"),
        Reply::call("grep", json!({"pattern": "service", "path": "api/.env.local"})),
        Reply::bash("seq 50000; cut -d' ' -f3 api/.env.local; seq 50000"),
        Reply::bash("cat ../other/.env"),
    ]);
    rig.file("api/.env.local", format!("\u{feff}service_token = {KEY}\r\nPORT=80\r\n"));
    rig.file("../other/.env", "db_pass: two words 4711\n");
    let results = rig.results();
    assert_has(&results[1], "service_token = [secret:service_token]\nPORT=80");
    assert_has(&results[4], "db_pass: [secret:db_pass]");
    rig.model.script([Reply::call("run_code", json!({"code": program})), Reply::text("Done.")]);
    rig.run(&["run", "--mode=code", "go"]).succeeded();
    assert_has(&rig.model.last().tool_results()[0], "[secret:service_token]");
    rig.model.script([Reply::text("Done.")]);
    rig.tui(&[&format!("@api/.env.local has {KEY}")], 100, 30).wait_for("Done.");
    assert_has(rig.model.last().told(), "has [secret:service_token]");
    // The prompt history is there to give back what was typed.
    std::fs::remove_file(rig.home.join("history.jsonl")).unwrap();
    stayed_home(&rig, KEY);
    stayed_home(&rig, "words 4711");
}

#[test]
fn a_dotenv_in_utf_16_or_only_in_history_is_masked() {
    let search = Reply::call("grep", json!({"pattern": "api_key"}));
    let rig = Rig::calling([search, Reply::bash("git log -p")]);
    rig.file("old/.env", "SMTP_PASS=\"abcd efgh ijkl\"\n");
    let commit = "git -c user.name=a -c user.email=a@example.com commit -qam change";
    shell(&rig, &format!("git init -q; git add -f old; {commit}; rm old/.env; {commit}"));
    let text = "\u{feff}api_key=Horse(Battery\r\n";
    rig.file(".env", Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)));
    let results = rig.results();
    assert_has(&results[0], "api_key=[secret:");
    assert_has(&results[1], "-SMTP_PASS=\"[secret:");
    stayed_home(&rig, "Horse(Battery");
    stayed_home(&rig, "efgh");
}

#[test]
fn instructions_prompts_and_piped_input_are_masked_and_told_once() {
    let rig = Rig::new([Reply::text("One."), Reply::text("Two.")]).with_env("DEPLOY_KEY", KEY);
    rig.file("AGENTS.md", format!("Deploy with {KEY}."));
    let dsh = env!("CARGO_BIN_EXE_dsh");
    shell(&rig, &format!("echo piped {KEY} | {dsh} run 'use {SHAPED}' >/dev/null"));
    rig.run(&["run", "-c", "again"]).succeeded();
    let told = rig.model.last().told();
    assert_eq!(told.matches("Deploy with [secret:DEPLOY_KEY].").count(), 1, "{told}");
    assert_has(&told, "piped [secret:DEPLOY_KEY]");
    stayed_home(&rig, KEY);
    stayed_home(&rig, SHAPED);
}

#[test]
fn the_first_request_is_masked_for_a_dotenv_that_nothing_has_named() {
    let rig = Rig::new([Reply::text("Done.")]);
    rig.file("apps/web/.env.local", format!("A_TOKEN={KEY}\n"));
    rig.file("AGENTS.md", format!("Deploy with {KEY}."));
    rig.run(&["run", &format!("try {KEY}")]).succeeded();
    assert_has(rig.model.last().told(), "try [secret:A_TOKEN]");
    stayed_home(&rig, KEY);
}

#[test]
fn a_mark_goes_back_only_to_the_file_that_it_came_from() {
    let edit = json!({"file_path": ".env", "old_string": "A_TOKEN=[secret:A_TOKEN]", "new_string": "B_TOKEN=[secret:A_TOKEN]"});
    let patch = "*** Begin Patch\n*** Update File: .env\n@@\n B_TOKEN=[secret:A_TOKEN]\n+C=3\n*** End Patch";
    let rig = Rig::calling([
        read(".env"),
        write(".env", "A_TOKEN=[secret:A_TOKEN]\nDB_PASSWORD=[secret:DB_PASSWORD]\nPORT=2\n"),
        Reply::call("edit", edit),
        Reply::call("apply_patch", json!({"patch": patch})),
        write("copy", "A_TOKEN=[secret:A_TOKEN]\n"),
        Reply::bash("echo 'A_TOKEN=[secret:A_TOKEN]' >copy"),
        Reply::bash("echo postgres is up"),
    ]);
    rig.file(".env", format!("A_TOKEN={KEY}\nDB_PASSWORD=postgres\nPORT=1\n"));
    let results = rig.results();
    assert_eq!(rig.read(".env"), format!("B_TOKEN={KEY}\nC=3\nDB_PASSWORD=postgres\nPORT=2\n"));
    assert_has(&results[4], "a secret that this file does not hold");
    assert_has(&results[5], "only stands for a secret");
    assert!(!rig.workspace.join("copy").exists());
    assert_eq!(results[6], "postgres is up\n");
    stayed_home(&rig, KEY);
}

#[test]
fn a_mark_from_before_a_resume_is_not_stored() {
    let rig = Rig::calling([read("api/.env")]);
    let file = format!("DATABASE_URL=db://me:{KEY}@host\n");
    assert_has(&rig.file("api/.env", &file).results()[0], "me:[secret:DATABASE_URL]@");
    let rewrite = Reply::bash("echo 'DATABASE_URL=db://me:[secret:DATABASE_URL]@a' >api/.env");
    rig.model.script([rewrite, Reply::text("Done.")]);
    rig.run(&["run", "-c", "more"]).succeeded();
    assert_eq!(rig.read("api/.env"), file);
}

#[test]
fn a_dotenv_that_a_command_makes_and_prints_stays_out_of_saved_output() {
    let rig = Rig::calling([Reply::bash("mkdir a; cp ../pulled a/.env; cat a/.env; seq 60000")]);
    assert_has(&rig.file("../pulled", format!("db_pass={KEY}\n")).results()[0], "full output");
    stayed_home(&rig, KEY);
}

#[test]
fn a_part_of_a_private_key_or_of_a_long_line_is_masked() {
    let line = "a1".repeat(32);
    let pem =
        |line: &str| format!("-----BEGIN PRIVATE KEY-----\n{line}\n-----END PRIVATE KEY-----\n");
    let rig = Rig::calling([
        Reply::call("read", json!({"file_path": "deploy.pem", "offset": 2})),
        Reply::call("grep", json!({"pattern": "a1|b2"})),
        read("long.js"),
    ]);
    commit(rig.file("fixture.pem", pem(&"b2".repeat(32))));
    rig.file("deploy.pem", pem(&line));
    rig.file("long.js", format!("{}{SHAPED}", " ".repeat(1985)));
    let rig = rig.with_env("GH_TOKEN", SHAPED);
    assert_has(&rig.results()[1], &"b2".repeat(32));
    stayed_home(&rig, &line);
    stayed_home(&rig, &SHAPED[..15]);
}

#[test]
fn what_looks_like_a_key_is_masked_unless_it_is_committed_or_the_models_own() {
    let own = SHAPED.replace("0123", "4567");
    let loose = SHAPED.replace("0123", "8901");
    let rig =
        Rig::calling([Reply::bash(&format!("cat fixture loose; echo {own}")), read("fixture")]);
    commit(rig.file("fixture", format!("{SHAPED}\n")));
    rig.file("loose", format!("{loose}\n"));
    let results = rig.results();
    let lines: Vec<_> = results[0].lines().collect();
    assert_eq!([lines[0], lines[2]], [SHAPED, &own]);
    assert_has(lines[1], "[secret:GITHUB_TOKEN_");
    assert_has(&results[1], SHAPED);
    stayed_home(&rig, &loose);
}

#[test]
fn a_key_that_is_only_pasted_into_a_tracked_file_or_only_staged_is_masked() {
    let staged = SHAPED.replace("0123", "4567");
    let rig = Rig::calling([Reply::bash("git diff HEAD")]);
    commit(rig.file("config.py", "token = ''\n"));
    rig.file("config.py", format!("token = '{SHAPED}'\n")).file("new.txt", &staged);
    shell(&rig, "git add new.txt");
    assert_has(&rig.results()[0], "+token = '[secret:GITHUB_TOKEN_");
    stayed_home(&rig, SHAPED);
    stayed_home(&rig, &staged);
}

#[test]
fn a_env_file_that_only_history_has_is_masked_however_git_shows_it() {
    let settings = "HOST=localhost\nPORT=8080\nMODE=development\nclient_secret=";
    let code = "token = self.next_token()\n";
    let graph = "git log -p --graph --no-renames";
    for command in ["git show", "git show HEAD~:.env", graph, "git grep -n secret HEAD~"] {
        let rig = Rig::calling([Reply::bash(&format!("{command}; echo -n '{code}'"))]);
        commit(rig.file(".env", format!("{settings}k4Jd8sLq2Wm9Xv7B\n")));
        shell(&rig, "git mv .env .env.example");
        commit(rig.file(".env.example", format!("{settings}\n")));
        let shown = rig.results().remove(0);
        assert_has(&shown, "client_secret=[secret:client_secret");
        assert_has(&shown, code.trim());
        stayed_home(&rig, "k4Jd8sLq2Wm9Xv7B");
    }
}

#[test]
fn a_failed_command_says_what_was_withheld_and_a_setting_passes_it() {
    let commands = ["test -n \"$GH_TOKEN\"", "false", "false", "echo $NPM_TOKEN $MODE $OTHER."];
    let rig = Rig::calling(commands.map(Reply::bash));
    let rig =
        rig.with_env("GH_TOKEN", "dummy-gh").with_env("NPM_TOKEN", KEY).with_env("OTHER", "1");
    let rules = "{pass: [NPM_*], withhold: [OTHER], set: {MODE: test}}";
    let results = rig.home_file("preferences.yaml", format!("sandbox: {{env: {rules}}}")).results();
    assert_has(&results[0], "withheld from commands: GH_TOKEN.");
    assert_has(&results[1], "withheld from commands: GH_TOKEN, OTHER.");
    assert_lacks(&results[2], "withheld");
    assert_eq!(results[3], "[secret:NPM_TOKEN] test .\n");
}

#[test]
fn full_access_has_the_secrets_and_its_results_do_not() {
    let rig = Rig::calling([Reply::bash("echo ${#GH_TOKEN} $GH_TOKEN; cat ~/.aws/credentials")]);
    let rig = rig.with_env("GH_TOKEN", KEY);
    rig.file(
        "../home/.aws/credentials",
        "[default]\naws_secret_access_key = dummy/Aws+0123456789\n",
    );
    rig.run(&["run", "--sandbox=danger-full-access", "go"]).succeeded();
    assert_has(&rig.model.last().tool_results()[0], "23 [secret:GH_TOKEN]\n[default]");
    stayed_home(&rig, "Aws+0123");
}

#[test]
fn a_hidden_file_in_the_workspace_is_at_least_masked() {
    let rig = Rig::calling([Reply::bash("cat private/*")]);
    rig.file("private/plan.txt", "We buy the other company in May.\n");
    rig.home_file("preferences.yaml", "sandbox: {hidden: [private]}").results();
    stayed_home(&rig, "other company");
}

#[test]
fn saved_output_is_open_to_its_own_session_even_after_a_resume() {
    let rig = Rig::calling([Reply::bash("seq 100000")]);
    let result = rig.results().remove(0);
    let path = result.split([' ', ']', '\n']).find(|word| word.contains("dsh-output-")).unwrap();
    let count = || [Reply::bash(&format!("wc -l <{path}")), Reply::text("Done.")];
    rig.model.script(count());
    rig.run(&["run", "-c", "more"]).succeeded();
    assert_eq!(rig.model.last().tool_results()[1], "100000\n");
    rig.model.script(count());
    assert_lacks(&rig.results()[0], "100000");
}
