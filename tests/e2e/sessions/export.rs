//! Exports hold no key and no markup from the session.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::harness::{Reply, Rig, assert_has, assert_lacks};

#[test]
fn no_format_holds_a_key_or_a_piece_of_one() {
    let shaped = format!("ghp_{}", "Zq7".repeat(12));
    let streamed = Reply::stream().says("It is not-a-re").says("al-key, I think.").finish("stop");
    let rig = Rig::new([Reply::bash("cat keys # saved-in-the-file"), streamed]);
    let rig = rig.with_env("ODD_NAME", "named-by-a-route");
    rig.settings("      headers: {X-Api-Key: sent-as-a-header}\n    odd: {apiKeyEnv: ODD_NAME}");
    rig.home_file(".credentials.yaml", "OTHER: saved-in-the-file");
    fs::set_permissions(rig.home.join(".credentials.yaml"), PermissionsExt::from_mode(0o600))
        .unwrap();
    rig.file("keys", format!("{shaped} named-by-a-route sent-as-a-header from-the-dotenv\n"));
    rig.file(".env", "\u{feff}db_password=from-the-dotenv\r\n").file("other/file", "");
    let id = rig.start(&format!("{} not-a-real-key", "x".repeat(69)));
    for format in ["markdown", "jsonl", "html"] {
        let text = rig.session(&format!("export {id} --format {format} --cwd other"));
        assert_has(
            &text,
            "It is [secret:MOCK_KEY], I think."
                .replace('[', if format == "markdown" { "\\[" } else { "[" })
                .as_str(),
        );
        for piece in ["not-a-re", "al-key", "saved-in", "named-by", "sent-as", "from-the", "Zq7"] {
            assert_lacks(&text, piece);
        }
    }
}

#[test]
fn text_stays_text() {
    let markup = "</pre></title><script>alert(1)</script> ![x](http://a.invalid/b) \x1b[2J";
    let rig =
        Rig::new([Reply::bash("cat page # <img>"), Reply::text(&format!("**Bold** {markup}"))]);
    rig.file("page", format!("```\n{markup}"));
    let id = rig.start(markup);
    rig.session(&format!("export {id} -o out.HTML"));
    let page = rig.read("out.HTML");
    assert_has(&page, "<strong>Bold</strong> &lt;/pre&gt;");
    for part in ["<script", "<img", "href=", "src=", "\x1b"] {
        assert_lacks(&page, part);
    }
    let markdown = rig.session(&format!("export {id}"));
    assert_has(&markdown, "## Assistant\n\n**Bold** \\</pre>\\</title>\\<script>");
    assert_has(&markdown, "````\n```\n</pre>");
}

#[test]
fn an_export_in_jsonl_is_the_log_and_can_be_imported() {
    let (from, to) = (Rig::calling([Reply::bash("echo hi")]), Rig::new([]));
    let id = from.start("go");
    let lines = from.session(&format!("export {id} -f jsonl"));
    assert_eq!(lines, from.read(from.log_path()));
    to.file("got.txt", format!("\u{feff}{}\r\n", lines.replace('\n', "\r\n")))
        .session("import got.txt");
    assert_eq!(to.log(), from.log());
    assert_eq!(to.session(&format!("show {id} --request 2")), from.model.last().raw);
}

#[test]
fn a_pipe_in_place_of_the_env_file_holds_up_no_export() {
    let rig = Rig::calling([]);
    let id = rig.file("other/file", "").start("go");
    assert!(Command::new("mkfifo").arg(rig.workspace.join(".env")).status().unwrap().success());
    assert_has(rig.session(&format!("export {id} --cwd other")), "Done.");
}
