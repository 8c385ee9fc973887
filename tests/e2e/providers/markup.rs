//! The habits of open models and of the relays in front of them.

use serde_json::json;

use super::{ask, retried};
use crate::harness::{Reply, Rig, assert_has, assert_lacks};

#[test]
fn reasoning_in_tags_is_kept_from_the_answer_and_goes_back_in_them() {
    for opening in ["<think>", ""] {
        let thinking = Reply::stream().says(&format!("{opening}Look first.\n</think>\n\n"));
        let looking = thinking.calls("glob", json!({"pattern": "*"})).finish("tool_calls");
        let rig = Rig::new([looking, Reply::text(&format!("{opening}41?\n</think>\n\n42"))]);
        assert_eq!(ask(&rig).succeeded().stdout, "42\n");
        assert_eq!(rig.model.last().contents("assistant"), ["<think>Look first.\n</think>\n\n"]);
        let logged = &rig.logged("assistant/message")[1]["message"]["content"];
        assert_eq!(logged[0], json!({"type": "reasoning", "text": "41?\n"}));
    }
}

#[test]
fn a_call_in_qwens_xml_is_run_and_goes_back_as_a_call() {
    let xml = "I will write it.\n\n<function=write>\n<parameter=file_path>\na.py\n</parameter>\n\
        <parameter=content>\n  x = \"<b>\"\n\n</parameter>\n</function>\n</tool_call>";
    let rig = Rig::new([Reply::text(xml), Reply::text("Done.")]);
    assert_eq!(ask(&rig).succeeded().stdout, "Done.\n");
    assert_eq!(rig.read("a.py"), "  x = \"<b>\"\n");
    assert!(retried(&rig).is_empty());
    let sent = rig.model.last();
    sent.assert_sendable();
    assert_has(&sent.raw, "I will write it.");
    assert_lacks(&sent.raw, "<function=");
}

#[test]
fn a_character_that_a_relay_cut_in_two_is_whole_in_text_and_in_a_call() {
    let event = |delta: String| format!("data: {{\"choices\":[{{\"delta\":{delta}}}]}}\n\n");
    let text = |piece: &str| event(format!(r#"{{"content":"{piece}"}}"#));
    let arguments = |piece: &str| {
        event(format!(r#"{{"tool_calls":[{{"index":0,"function":{{"arguments":"{piece}"}}}}]}}"#))
    };
    let call = Reply::stream().calls_raw("a", "write", r#"{"file_path":"a","content":""#);
    let call = call.raw(arguments(r"\ud83d")).raw(arguments(r#"\ude80\"}"#));
    let answer = Reply::stream().raw(text(r"ok \ud83d")).raw(text(r"\ude80"));
    let rig = Rig::new([call.finish("tool_calls"), answer.finish("stop")]);
    assert_eq!(ask(&rig).succeeded().stdout, "ok 🚀\n");
    assert_eq!(rig.read("a"), "🚀");
}

#[test]
fn markup_from_a_model_that_never_writes_it_is_a_quotation() {
    let call = "The README says:\n\n<function=write><parameter=file_path>a</parameter>\
        <parameter=content>b</parameter></function>";
    let tag = "The log had:\n</think>\nAll tests pass.";
    for (model, answer) in [("claude-x", call), ("deepseek-x", call), ("openai/gpt-x", tag)] {
        let rig = Rig::new([Reply::text(answer)]);
        let run = rig.run(&["run", "--model", &format!("mock/{model}"), "hi"]);
        assert_eq!(run.succeeded().stdout.trim_end(), answer);
        assert!(!rig.workspace.join("a").exists());
    }
}

#[test]
fn a_closing_tag_that_is_quoted_or_ends_the_reply_costs_no_text() {
    for answer in ["So:\n> a.</think>\nb.", "So:\n~~~\n</think>\n~~~\nb.", "It drops:\n</think>"] {
        let rig = Rig::new([Reply::text(answer)]);
        assert_eq!(ask(&rig).succeeded().stdout.trim_end(), answer);
    }
}
