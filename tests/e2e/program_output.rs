//! A program in Code mode gets a command's whole output, or the call throws.

use serde_json::json;

use crate::harness::{Reply, Rig, assert_has};
use crate::jobs::until_exists;

fn told(rig: &Rig, code: &str) -> String {
    rig.model.script([Reply::call("run_code", json!({"code": code})), Reply::text("Done.")]);
    rig.run(&["run", "--mode", "code", "go"]).succeeded();
    rig.model.last().tool_results().remove(0)
}

#[test]
fn both_streams_and_a_job_are_given_byte_for_byte() {
    let text =
        format!("\u{feff}a\r\n\x1b[1mb\0\r{}\n{}\n\n", "é".repeat(9000), "c\n".repeat(90_000));
    let rig = Rig::new([]);
    rig.file("text", &text);
    let code = r#"
        const text = `\ufeffa\r\n\x1b[1mb\0\r${"é".repeat(9000)}\n${"c\n".repeat(90000)}\n\n`;
        const { stdout, stderr } = await tools.bash({ command: "cat text; printf 'e\r' >&2" });
        const { jobId } = await tools.bash({ command: "cat text", run_in_background: true });
        const job = await tools.job_output({ job_id: jobId, wait: true });
        return [stdout.text === text, stderr.text === "e\r", job === text + "[status: exit code 0]"].join();"#;
    assert_eq!(told(&rig, code), "true,true,true");
}

#[test]
fn output_that_is_too_large_or_not_text_throws() {
    let code = r#"
        for (const command of ["yes | head -c 17000000", "printf 'caf\\351' >&2; exit 2"])
            await tools.bash({ command }).catch(error => console.log(error.code, error.message));"#;
    let told = told(&Rig::new([]), code);
    assert_has(
        &told,
        "OUTPUT_NOT_WHOLE the command ran (exit code 0), but its stdout is too large",
    );
    assert_has(&told, "(exit code 2), but its stderr is not UTF-8; the full output is in /");
}

#[test]
fn a_command_that_becomes_a_job_throws_and_the_job_has_all_of_its_output() {
    let code = format!(
        r#"const error = await tools.bash({{ command: "echo one; {}; echo two" }}).catch(it => it);
        await tools.write({{ file_path: "go", content: "" }});
        return error.code + " " + await tools.job_output({{ job_id: "bash-1", wait: true }});"#,
        until_exists("go")
    );
    let rig = Rig::new([]);
    let told = told(rig.settings("shell: {timeoutMs: 200}"), &code);
    assert_eq!(told, "STILL_RUNNING one\ntwo\n[status: exit code 0]");
}
