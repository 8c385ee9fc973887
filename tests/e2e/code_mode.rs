//! Code mode: `run_code`, and the calls that a program makes.

use serde_json::{Value, json};

use crate::harness::{Reply, Rig, assert_has, assert_lacks};

fn program(code: &str) -> Reply {
    Reply::call("run_code", json!({"code": code, "description": "Do it"}))
}

impl Rig {
    /// Runs each program in a step of its own, and returns what the model was told.
    pub fn programs<const N: usize>(&self, codes: [&str; N]) -> [String; N] {
        self.model.script(codes.map(program).into_iter().chain([Reply::text("Done.")]));
        self.run(&["run", "--mode", "code", "do it"]).succeeded();
        self.model.last().tool_results().try_into().unwrap()
    }
}

#[test]
fn the_model_has_one_tool_and_sees_only_what_the_program_gives() {
    let rig = Rig::new([]);
    rig.file("a.txt", "alpha\r\nsecret beta\r\n").file("b.txt", "gamma\n");
    let [told] = rig.programs([r#"
        interface Row { path: string; lines: number }
        const { paths } = await tools.glob({ pattern: "*.txt" });
        const rows: Row[] = await Promise.all(paths.sort().map(async (path: string) =>
            ({ path, lines: (await tools.read({ file_path: path })).lines.length })));
        const { exitCode, stdout } = await tools.bash({ command: "printf hi; exit 3" });
        console.log(exitCode, stdout.text, (await tools.grep({ pattern: "beta" })).matches[0].lineNumber);
        return rows;"#]);
    assert_eq!(told, "3 hi 2\n[{\"path\":\"a.txt\",\"lines\":2},{\"path\":\"b.txt\",\"lines\":1}]");
    let request = rig.model.last();
    assert_eq!(request.tool_names(), ["run_code"]);
    let typings = request.body["tools"][0]["function"]["description"].as_str().unwrap();
    assert_has(typings, "Promise<{paths: string[], truncated: boolean}>");
    assert_lacks(&request.raw, "secret beta");

    let (outer, inner) = (rig.logged("tool/call"), rig.logged("tool/ptc-dispatch"));
    assert_eq!(inner.len(), 5);
    assert!(inner.iter().all(|call| call["rootCallId"] == outer[0]["callId"]));
    assert_has(Value::from(inner).to_string(), "secret beta");
}

#[test]
fn a_program_gets_whole_files_and_whole_lists() {
    let rig = Rig::new([]);
    rig.file("long.txt", "a line of some length to pass the page\n".repeat(5000));
    for number in 0..150 {
        rig.file(format!("many/{number}.md"), "");
    }
    let [told] = rig.programs([r#"
        const { text, truncated } = await tools.read({ file_path: "long.txt" });
        const part = await tools.read({ file_path: "long.txt", limit: 1 });
        const { paths } = await tools.glob({ pattern: "*.md" });
        return [text.split("\n").length, truncated, part.truncated, paths.length];"#]);
    assert_eq!(told, "[5001,false,true,150]");
    assert!(rig.read(rig.log_path()).len() < 100_000);
}

#[test]
fn a_round_trip_changes_only_what_the_program_changed() {
    let long_line = format!("{}old\n", "x".repeat(10_000));
    let contents = ["old\n", "old", "old\n\n\n", "\u{feff}old\r\nb\nc\rd\r\n", &long_line];
    let rig = Rig::new([]);
    for (number, content) in contents.iter().enumerate() {
        rig.file(format!("f{number}"), content);
    }
    rig.programs([r#"for (const file_path of (await tools.glob({ pattern: "f*" })).paths) {
        const { text } = await tools.read({ file_path });
        await tools.write({ file_path, content: text.replaceAll("old", "new") });
    }"#]);
    for (number, content) in contents.iter().enumerate() {
        assert_eq!(rig.read(format!("f{number}")), content.replace("old", "new"));
    }
}

#[test]
fn what_a_program_cannot_have_whole_throws() {
    let rig = Rig::new([]);
    rig.file("latin1", b"caf\xe9\n").file("big", "0123456789\n".repeat(500_000));
    rig.file("wide", "x".repeat(5 << 20)).file("line", "y".repeat(5000));
    let [told] = rig.programs([r#"
        const code = (call) => call.then(() => "whole", (error) => error.code);
        const reads = ["latin1", "big", "wide"].map((file_path) => code(tools.read({ file_path })));
        const { matches } = await tools.grep({ pattern: "y", path: "line" });
        return [...await Promise.all(reads), await code(tools.grep({ pattern: "0", path: "big" })),
            await code(tools.read({ file_path: "big", offset: 9, limit: 9 })), matches[0].line.length];"#]);
    let too_large = "FS_TOO_LARGE";
    assert_eq!(
        told,
        json!(["FS_NOT_TEXT", too_large, too_large, too_large, "whole", 5000]).to_string()
    );
}

#[test]
fn a_file_that_only_an_earlier_program_read_is_not_the_models_to_replace() {
    let rig = Rig::new([]);
    rig.file("counted", "one\ntwo\n").file("printed", "three\nfour\n");
    let [_, refused, _] = rig.programs([
        r#"await tools.read({ file_path: "counted" });
        console.log((await tools.read({ file_path: "printed" })).text);"#,
        r#"await tools.write({ file_path: "counted", content: "new" });"#,
        r#"await tools.write({ file_path: "printed", content: "new" });"#,
    ]);
    assert_has(refused, "read it in this program first");
    assert_eq!([rig.read("counted"), rig.read("printed")], ["one\ntwo\n", "new"]);
}

#[test]
fn a_failed_program_names_the_call_and_what_was_done() {
    let rig = Rig::new([]);
    rig.file("done.py", "x = 1\n").file("missed.py", "other\n");
    let [told] = rig.programs([r#"await tools.bash({ command: "touch made" });
        for (const file_path of ["done.py", "missed.py"])
            await tools.edit({ file_path, old_string: "x = 1", new_string: "x = 2" });"#]);
    assert_has(&told, "The call that failed: edit missed.py");
    assert_has(told, "Already done, and not undone:\n- bash touch made\n- edit done.py (+1 -1)");
}

#[test]
fn a_command_that_ran_and_then_threw_is_among_what_was_done() {
    let [ran, split] = Rig::new([]).programs([
        r#"await tools.bash({ command: "touch made; printf '\\377'" });"#,
        r#"await tools.write({ file_path: "half", content: "a😀".slice(0, 2) });"#,
    ]);
    assert_has(ran, "not undone:\n- bash touch made");
    assert_has(split, "half of a character");
}

#[test]
fn reads_overlap_and_anything_else_waits_its_turn() {
    let rig = Rig::new([]);
    let [told] = rig.file("a", "old").programs([r#"
        const read = () => tools.read({ file_path: "a" }).then((file) => file.text);
        const write = () => tools.bash({ command: "echo new > a" }).then(() => "wrote");
        return await Promise.all([read(), read(), write(), read()]);"#]);
    assert_eq!(told, r#"["old","old","wrote","new\n"]"#);
    let marks = rig.log().into_iter().filter_map(|event| match event["type"].as_str()? {
        "tool/ptc-dispatch-start" => Some('('),
        "tool/ptc-dispatch" => Some(')'),
        _ => None,
    });
    assert_eq!(marks.collect::<String>(), "(())()()");
}

#[test]
fn inner_calls_meet_the_guards_the_approvals_and_the_sandbox() {
    let rig = Rig::new([]);
    let outside = rig.root.join("outside.txt");
    let [told] = rig.file("a.txt", "old").programs([&format!(
        r#"const codes = [];
        const attempt = (call) => call.catch((e) => codes.push([e instanceof ToolCallError, e.toolName, e.code]));
        await attempt(tools.write({{ file_path: "a.txt", content: "new" }}));
        const command = "echo x > {}";
        codes.push((await tools.bash({{ command }})).exitCode);
        await attempt(tools.bash({{ command, sandbox_permissions: "danger-full-access", justification: "x" }}));
        await attempt(tools.run_code({{ code: "1" }}));
        await attempt(tools.nothing());
        return codes;"#,
        outside.display()
    )]);
    let expected = json!([
        [true, "write", "FS_NOT_OBSERVED"],
        1,
        [true, "bash", "APPROVAL_UNAVAILABLE"],
        [true, "run_code", "INVALID_ARGS"],
        [true, "nothing", "UNKNOWN_TOOL"],
    ]);
    assert_eq!(told, expected.to_string());
    assert!(!outside.exists());
}

#[test]
fn the_sandboxs_note_is_on_the_card_of_an_inner_call() {
    let rig = Rig::new([]);
    rig.programs([r#"await tools.bash({ command: "echo x > ../outside.txt" });"#]);
    assert_has(rig.logged("tool/ptc-dispatch")[0].to_string(), "The sandbox denied access");
}

#[test]
fn errors_point_at_the_models_own_line() {
    let [thrown, failed, syntax] = Rig::new([]).programs([
        "type A = {\n  a: number\n};\nconsole.log('so far');\nconst a: A = null;\nreturn a.a;",
        "const name: string = 'gone.txt';\n\nawait tools.read({ file_path: name });",
        "let a = 1;\nlet b = (;",
    ]);
    assert_has(&thrown, "at line 6: return a.a;");
    assert_has(thrown, "It had printed:\nso far");
    assert_has(&failed, "gone.txt");
    assert_has(failed, "at line 3:");
    assert_has(syntax, "at line 2:");
}

#[test]
fn a_program_that_runs_away_ends_in_an_error_and_the_turn_goes_on() {
    let rig = Rig::new([]);
    rig.home_file("cordis.patch.yml", "- {id: code-mode, config: {mode: ptc, busyTimeoutMs: 300}}");
    let told = rig.programs([
        "while (true) {}",
        "await new Promise(() => {});",
        "const f = (): number => f() + 1; f();",
        "await import('node:fs');",
        "require('fs');",
        "return typeof process + typeof fetch;",
    ]);
    assert!(told[..5].iter().all(|text| text.starts_with("Error: ")), "{told:?}");
    assert_eq!(told[5], "undefined".repeat(2));
}

#[test]
fn the_variable_and_the_setting_put_any_mode_behind_run_code() {
    let offered = |rig: Rig| {
        rig.run(&["run", "hi"]).succeeded();
        let request = rig.model.last();
        ["run_code", "bash"].map(|name| request.tool_names().contains(&name))
    };
    let with = |mode| Rig::calling([]).with_env("DSH_TOOLS_MODE", mode);
    assert_eq!(offered(with("native")), [false, true]);
    assert_eq!(offered(with("ptc")), [true, false]);
    assert_eq!(offered(with("both")), [true, true]);
    let rig = with("");
    rig.settings("tools: {mode: ptc}");
    assert_eq!(offered(rig), [true, false]);
    with("typescript").run(&["run", "hi"]).failed(1, &["DSH_TOOLS_MODE", "native, ptc or both"]);
}

#[test]
fn calls_are_shown_inside_their_program_and_esc_stops_it() {
    let edit = r#"for (let i = 0; i < 8; i++) await tools.read({ file_path: "a.txt" });
        await tools.edit({ file_path: "a.txt", old_string: "old", new_string: "new" });
        return "changed";"#;
    let endless = r#"await tools.bash({ command: "echo $((6 * 7)); sleep 600" }).catch(() => {});
        await tools.write({ file_path: "after.txt", content: "" });"#;
    let rig =
        Rig::new([program(edit), Reply::text("Done."), program(endless), program("for (;;) {}")]);
    let mut tui = rig.file("a.txt", "old\n").tui(&["--mode", "code", "go"], 80, 30);
    tui.wait_for("Done.").idle();
    for line in ["  ● run_code  Do it", "      … 4 more calls", "      ● edit  a.txt", "9 calls"]
    {
        tui.shows(line);
    }
    tui.keys("again<enter>").shows("          42").keys("<esc>").shows("interrupted").idle();
    assert!(!rig.workspace.join("after.txt").exists());
    tui.keys("spin<enter>").shows("◐ run_code").keys("<esc>").idle();
    assert_eq!(rig.logged("turn/end")[2]["reason"]["kind"], "aborted");
}

#[test]
#[ignore = "a benchmark"]
fn bench_fifty_files_in_code_and_in_standard() {
    let files: Vec<_> = (0..50).map(|number| format!("src/m{number}.rs")).collect();
    let source = include_str!("../../src/seams/credentials.rs");
    let measure = |mode, reply: Reply| {
        let rig = Rig::calling([reply]);
        for path in &files {
            rig.file(path, source);
        }
        rig.run(&["run", "--mode", mode, "how many functions has each file?"]).succeeded();
        let (first, last) = (rig.model.request(0).raw.len(), rig.model.last().raw.len());
        println!(
            "{mode}: {} round trip, first request {first} bytes, last {last}",
            rig.model.requests().len() - 1
        );
        (last, last - first)
    };
    let read = |reply: Reply, path: &String| reply.calls("read", json!({"file_path": path}));
    let standard =
        measure("standard", files.iter().fold(Reply::stream(), read).finish("tool_calls"));
    let code = measure(
        "code",
        program(
            r#"const { paths } = await tools.glob({ pattern: "src/*.rs" });
            for (const [i, file] of (await Promise.all(paths.map((p) => tools.read({ file_path: p })))).entries())
                console.log(paths[i], file.text.split("fn ").length - 1);"#,
        ),
    );
    let ratio = |code: usize, standard: usize| code as f64 / standard as f64;
    println!(
        "files of {} bytes; whole context {:.3}, growth {:.3}",
        source.len(),
        ratio(code.0, standard.0),
        ratio(code.1, standard.1)
    );
    assert!(ratio(code.0, standard.0) < 0.1);
}
