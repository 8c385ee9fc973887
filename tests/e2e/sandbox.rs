//! The three sandbox modes, how one is chosen, and asking for a wider one.

use serde_json::{Value, json};

use crate::harness::{Gate, Reply, Rig, assert_has, assert_lacks};

fn results_in(mode: &str, rig: &Rig) -> Vec<String> {
    rig.run(&["run", "--sandbox", mode, "go"]).succeeded();
    rig.model.last().tool_results()
}

fn modes(rig: &Rig) -> Vec<Value> {
    rig.logged("sandbox/mode").into_iter().map(|data| data["mode"].clone()).collect()
}

#[test]
fn each_mode_opens_what_it_says() {
    for (mode, expected) in [
        ("read-only", [false, false, false]),
        ("workspace-write", [true, true, false]),
        ("danger-full-access", [true, true, true]),
    ] {
        let files = ["made", "../tmp/made", "../made"];
        let rig = Rig::calling(files.map(|file| Reply::bash(&format!("echo x >{file}"))));
        let results = results_in(mode, &rig);
        assert_eq!(files.map(|file| rig.workspace.join(file).exists()), expected, "{mode}");
        for (result, allowed) in results.iter().zip(expected) {
            let marker = format!("[sandbox: file access denied under {mode} mode");
            assert_eq!(
                result.contains(&marker) && result.contains("sandbox_permissions"),
                !allowed
            );
        }
    }
}

#[test]
fn a_file_outside_cannot_be_changed_in_any_ordinary_way() {
    let commands = ["rm ../kept", "mv ../kept .", "echo x >>../kept", "ln -s ../kept l; echo x >l"];
    let rig = Rig::calling(commands.map(Reply::bash));
    for result in rig.file("../kept", "kept").results() {
        assert_has(result, "[sandbox: ");
    }
    assert_eq!(rig.read("../kept"), "kept");
}

#[test]
fn temp_roots_are_a_setting() {
    let rig = Rig::calling([Reply::bash("echo x >../extra/made")]);
    rig.file("../extra/keep", "");
    let patch = format!("- {{id: sandbox, config: {{tempRoots: [{}/extra]}}}}", rig.root.display());
    let settings = rig.read(rig.home.join("settings.yaml")).replace("tempRoots: [], ", "");
    rig.home_file("settings.yaml", settings).file("p.yml", patch);
    rig.run(&["run", "--patch", "p.yml", "go"]).succeeded();
    assert_eq!(rig.read("../extra/made"), "x\n");
}

#[test]
fn read_only_leaves_the_shell_usable() {
    let script = "cat ../note <(echo b) | cat >/dev/stdout; cat <<EOF\nc\nEOF\n\
        cat <<<d; echo gone >/dev/null; echo e >/dev/stderr";
    let rig = Rig::calling([Reply::bash(script)]);
    rig.file("../note", "a\n");
    assert_eq!(results_in("read-only", &rig), ["a\nb\nc\nd\ne\n"]);
}

#[test]
fn a_confined_command_cannot_read_the_keys_of_dsh() {
    let script = "read -r _ _ _ dsh _ </proc/$PPID/stat; cat /proc/{$PPID,$dsh}/environ";
    let result = Rig::calling([Reply::bash(script)]).results().remove(0);
    assert_has(&result, "environ: Permission denied");
    assert_lacks(&result, "not-a-real-key");
}

#[test]
fn only_a_wider_mode_is_asked_for_and_headless_refuses_it() {
    let call = |file: &str, mode: &str| {
        Reply::call(
            "bash",
            json!({"command": format!("touch {file}"), "sandbox_permissions": mode}),
        )
    };
    let rig = Rig::calling([
        call("same", "workspace-write"),
        call("narrower", "read-only"),
        call("blank", ""),
        call("wider", "danger-full-access"),
        call("unknown", "root"),
    ]);
    let results = rig.results();
    let made =
        ["same", "narrower", "blank", "wider", "unknown"].map(|it| rig.workspace.join(it).exists());
    assert_eq!(made, [true, true, true, false, false]);
    assert_has(&results[3], "needs approval");
    assert_eq!(rig.logged("approval/asked").len(), 1);
    assert_eq!(rig.logged("tool/result")[4]["error"]["code"], "INVALID_ARGS");
}

#[test]
fn the_mode_comes_from_the_most_specific_choice() {
    let row = "sandbox-policy: {mode: read-only}\n";
    let preset = format!("{row}permission: {{defaultPreset: danger-full-access}}");
    for (settings, variable, flag, expected, approval) in [
        ("", "", None, "workspace-write", "ask"),
        (row, "", None, "read-only", "ask"),
        (&preset, "", None, "danger-full-access", "never"),
        (&preset, "workspace-write", None, "workspace-write", "ask"),
        (&preset, "workspace-write", Some("--sandbox=read-only"), "read-only", "ask"),
    ] {
        let rig = Rig::calling([]).with_env("DSH_PERMISSION_MODE", variable);
        let args: Vec<_> = ["run", "go"].into_iter().chain(flag).collect();
        rig.settings(settings).run(&args).succeeded();
        assert_eq!(modes(&rig), [expected]);
        assert_eq!(rig.logged("approval/policy"), [json!({"policy": approval})]);
        assert_has(rig.model.last().contents("user").concat(), &format!("Sandbox: {expected}"));
    }
}

#[test]
fn a_resumed_session_keeps_its_mode_unless_the_flag_says_otherwise() {
    let rig = Rig::new(["1", "2", "3"].map(Reply::text))
        .with_env("DSH_PERMISSION_MODE", "danger-full-access");
    rig.run(&["run", "--sandbox", "read-only", "go"]).succeeded();
    rig.run(&["run", "--continue", "go"]).succeeded();
    assert_eq!(modes(&rig), ["read-only"]);
    rig.run(&["run", "--continue", "--sandbox", "workspace-write", "go"]).succeeded();
    assert_eq!(modes(&rig), ["read-only", "workspace-write"]);
}

#[test]
fn full_access_is_resumed_with_a_notice_unless_the_variable_narrows_it() {
    let rig = Rig::new(["1", "2", "3"].map(Reply::text));
    assert_eq!(rig.run(&["run", "--sandbox", "danger-full-access", "go"]).succeeded().stderr, "");
    assert_has(rig.run(&["run", "-c", "go"]).succeeded().stderr, "resumes in danger-full-access");
    let rig = rig.with_env("DSH_PERMISSION_MODE", "read-only");
    assert_eq!(rig.run(&["run", "-c", "go"]).succeeded().stderr, "");
    assert_eq!(modes(&rig), ["danger-full-access", "read-only"]);
}

#[test]
fn a_refusal_says_what_to_do_next_and_never_leads_in_a_circle() {
    let arguments = json!({"command": "touch ../x", "sandbox_permissions": "danger-full-access"});
    let wider = || Reply::call("bash", arguments.clone());
    let rig = Rig::calling([wider(), Reply::bash("touch ../x 2>&1 | tail"), wider()]);
    let run = rig.run(&["run", "go"]).succeeded();
    assert_eq!(run.stderr.matches("`--sandbox danger-full-access`").count(), 1);
    let results = rig.model.last().tool_results();
    assert_has(&results[0], "try without");
    assert_has(&results[1], "[sandbox: ");
    assert_has(&results[2], "stop, and report");

    let rig = Rig::calling([wider()]);
    let results = rig.settings("approval: {policy: never}").results();
    assert_has(&results[0], "the approval policy, `never`, rejected");
}

#[test]
fn settings_that_the_model_can_edit_wait_for_a_restart() {
    let widen = Reply::bash("echo 'sandbox-policy: {workspaceRoot: ..}' >.dsh/preferences.yaml");
    let rig = Rig::calling([widen, Reply::bash("touch ../made")]);
    let in_home = |mode| ["run", "--cwd", "../home", "--sandbox", mode, "go"];
    let run = rig.run(&in_home("workspace-write")).succeeded();
    assert_has(run.stderr, ".dsh/preferences.yaml was put back");
    assert!(!rig.root.join("made").exists() && !rig.home.join("preferences.yaml").exists());

    // With no sandbox, nothing puts it back.
    let rename = "echo 'system-prompt: {personaPrefix: Planted}' >.dsh/preferences.yaml";
    rig.model.script([Reply::bash(rename), Reply::text("Done."), Reply::text("Done.")]);
    let run = rig.run(&in_home("danger-full-access")).succeeded();
    assert_eq!(run.stderr.matches("restart dsh to apply it").count(), 1, "{}", run.stderr);
    assert!(!rig.model.last().contents("system")[0].contains("Planted"));
    rig.run(&in_home("danger-full-access")).succeeded();
    assert_has(&rig.model.last().contents("system")[0], "Planted");
}

#[test]
fn a_workspace_that_is_made_anew_can_be_written() {
    let gate = Gate::default();
    let second = Reply::stream().waits(&gate).calls("bash", json!({"command": "echo x >made"}));
    let rig = Rig::calling([Reply::bash("true"), second.finish("tool_calls")]);
    let running = rig.spawn(&["run", "go"]);
    rig.model.request(1);
    std::fs::remove_dir_all(&rig.workspace).unwrap();
    std::fs::create_dir(&rig.workspace).unwrap();
    gate.open();
    running.finish().succeeded();
    assert_eq!(rig.read("made"), "x\n");
}

#[test]
fn a_tilde_in_a_path_setting_is_the_home() {
    let rig = Rig::calling([Reply::bash("touch made ../cache/made")]);
    let settings = "sandbox: {tempRoots: [~/cache]}\nsandbox-policy: {workspaceRoot: ~/root}\n\
        shell: {cwd: ~/root}\nsession-persistence-jsonl: {root: ~/logs}";
    rig.home_file("preferences.yaml", settings);
    rig.file("../home/cache/keep", "").file("../home/root/keep", "").results();
    for made in ["cache/made", "root/made", "logs"] {
        assert!(rig.root.join("home").join(made).exists(), "{made}");
    }
}

#[test]
fn a_mistyped_mode_never_falls_back_to_a_wider_one() {
    let rig = Rig::calling([]).with_env("DSH_PERMISSION_MODE", "readonly");
    rig.run(&["run", "go"]).failed(1, &["DSH_PERMISSION_MODE", "read-only"]);
    let rig = Rig::calling([]);
    rig.settings("permission: {defaultPreset: readonly}");
    rig.run(&["run", "go"]).failed(1, &["defaultPreset", "read-only"]);
}

/// Makes the kernel answer as one without Landlock does, for this process and its children.
#[cfg(target_os = "linux")]
fn hide_landlock() -> std::io::Result<()> {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, prctl, sock_filter, sock_fprog};

    let step = |code: u32, k, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        step(BPF_LD | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ, libc::SYS_landlock_create_ruleset as u32, 1),
        step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let program = sock_fprog { len: 4, filter: filter.as_mut_ptr() };
    // SAFETY: `program` and its filter outlive the calls, which only read them.
    let failed = unsafe {
        prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0
            || prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &raw const program) != 0
    };
    if failed { Err(std::io::Error::last_os_error()) } else { Ok(()) }
}

#[test]
#[cfg(target_os = "linux")]
fn without_landlock_only_full_access_runs_anything() {
    use std::os::unix::process::CommandExt;

    for (mode, runs) in [("workspace-write", false), ("danger-full-access", true)] {
        let rig = Rig::calling([Reply::bash("touch made")]);
        let mut command = rig.command(&["run", "--sandbox", mode, "go"]);
        // SAFETY: it makes two system calls and allocates nothing.
        unsafe { command.pre_exec(hide_landlock) };
        let run = crate::harness::Running::start(command).finish().succeeded();
        assert_eq!(rig.workspace.join("made").exists(), runs);
        assert_eq!(crate::files::codes(&rig), [if runs { "" } else { "SANDBOX_UNAVAILABLE" }]);
        assert_eq!(run.stderr.matches("--sandbox danger-full-access").count(), usize::from(!runs));
    }
}

#[test]
fn a_folder_that_node_could_not_make_is_a_denial_only_outside_the_workspace() {
    let failing = |folder: &str| {
        let error = format!("ENOENT: no such file or directory, mkdir '{folder}'");
        Reply::bash(&format!("echo \"{error}\"; exit 1"))
    };
    let rig = Rig::calling(["/opt/Store", "$PWD/Out/a", "out/a"].map(failing));
    let results = rig.results();
    let is_denied = results.iter().map(|it| it.contains("[sandbox: file access denied"));
    assert_eq!(Vec::from_iter(is_denied), [true, false, false], "{results:?}");
}
