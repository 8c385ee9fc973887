//! Which answers are really calls or reasoning, wherever their deltas end.

use serde_json::json;

use super::think_tags::ThinkTags;
use super::*;
use crate::support::fuzz::{each_seed, soup, spoil_text};

fn is_call(answer: &str) -> bool {
    let bash =
        ToolSchema { name: "bash".into(), description: String::new(), parameters: json!({}) };
    is_stray_call(answer, &[Arc::new(bash)])
}

#[test]
fn markup_in_any_spelling_is_a_call() {
    for answer in [
        "Looking.\n\n<｜DSML｜tool_calls>\n<｜DSML｜invoke name=\"bash\">\n</｜DSML｜tool_calls>",
        "<｜｜DSML｜｜function_calls>",
        "<|DSML|invoke name=\"gone\">",
        "< | DSML | tool_calls>",
        "<‖DSML‖tool_calls>",
        "ls</｜DSML｜parameter>",
        "Unlike `<｜DSML｜x>`, this is real: <｜DSML｜invoke name=\"bash\">```",
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>bash",
        "Sure.\n<tool_call>\n{\"name\": \"bash\", \"arguments\": {}}\n</tool_call>\n",
        "<tool_call>{\"arguments\": {\"command\": \"echo \"a\"}, \"name\": \"bash\"</tool_call>",
        "<tool_call>{\"name\": \"bash\", \"arguments\": {}}",
        "<tool_call>\n<function=bash>\n</function>\n</tool_call>",
        "Here is the call:\n\n{\"name\": \"bash\", \"arguments\": {\"command\": \"ls\"}}\n",
        "<tool_call>bash\n<arg_key>command</arg_key></tool_call>",
    ] {
        assert!(is_call(answer), "{answer}");
    }
}

#[test]
fn talk_about_markup_is_an_answer() {
    for answer in [
        "DSML is DeepSeek's markup, and 1 < 2.",
        "{\"name\": \"bash\", \"version\": 5}",
        "Send {\"name\": \"bash\", \"arguments\": {}}",
        "<DSML> is an XML root element.",
        "It starts with `<｜DSML｜tool_calls>`.",
        "Like so:\n\n```xml\n<｜DSML｜invoke name=\"bash\">\n```",
        "Like so:\n\n    <tool_call>{\"name\": \"bash\"}</tool_call>",
        "Like so:\n\n```\n<tool_call>{\"name\": \"bash\"}</tool_call>",
        "<tool_call>{\"name\": \"bash\"}</tool_call> is how Qwen writes one.",
        "<tool_call>{\"name\": \"weather\", \"arguments\": {\"in\": \"bash\"}}</tool_call>",
    ] {
        assert!(!is_call(answer), "{answer}");
    }
}

/// The text in deltas of `size` characters, and its end.
fn streamed(text: &str, size: usize) -> Vec<Chunk> {
    let characters: Vec<char> = text.chars().collect();
    let deltas = characters.chunks(size).map(|it| Chunk::TextDelta { text: String::from_iter(it) });
    deltas.chain([Chunk::Finish { reason: FinishReason::Stop, replay_state: None }]).collect()
}

/// The reasoning, the answer, and the arguments of the calls.
fn gathered(chunks: impl Iterator<Item = Chunk>) -> [String; 3] {
    let mut reasoning = String::new();
    let mut answer = String::new();
    let mut arguments = String::new();
    for chunk in chunks {
        match chunk {
            Chunk::ReasoningDelta { text } => reasoning += &text,
            Chunk::TextDelta { text } => answer += &text,
            Chunk::TextWasReasoning => reasoning += &std::mem::take(&mut answer),
            Chunk::ToolCallDelta { call, .. } => arguments += &call.arguments,
            Chunk::Usage { .. } | Chunk::Finish { .. } => {}
        }
    }
    [reasoning, answer, arguments]
}

#[test]
fn think_tags_mark_reasoning_only_at_the_start() {
    let unchanged = |text| (text, "", text);
    for (text, reasoning, answer) in [
        ("\n<think>1 < 2, 是</think>\n\nYes </think>", "1 < 2, 是", "Yes </think>"),
        ("<think>Never closed </thi", "Never closed </thi", ""),
        ("Opened by the template.\n</think>\nYes", "Opened by the template.\n", "Yes"),
        unchanged("<thin"),
        unchanged("The log had:\n> done.</think>\nAll pass."),
        unchanged("It is:\n~~~\n</think>\n~~~\nDone."),
        unchanged("It drops this:\n</think>\n"),
        unchanged("  <thinker>"),
        unchanged("Strip the </think> tag."),
        unchanged("It writes <think>this</think> first."),
        unchanged("```\n</think>\n```"),
    ] {
        for size in [1, 3, 100] {
            let mut reader = ThinkTags::new("open");
            let chunks = streamed(text, size).into_iter().flat_map(|chunk| reader.push(chunk));
            assert_eq!(gathered(chunks), [reasoning, answer, ""], "{text}");
        }
    }
}

fn read_calls(text: &str, size: usize) -> Result<[String; 3], Failure> {
    let parameters = json!({"properties": {"text": {"type": "string"}, "n": {"type": "integer"}}});
    let tool = ToolSchema { name: "f".into(), description: String::new(), parameters };
    let mut reader = CallsInText::new(vec![Arc::new(tool)], "open");
    let chunks = streamed(text, size).into_iter().map(|chunk| reader.push(chunk));
    Ok(gathered(chunks.collect::<Result<Vec<_>, _>>()?.into_iter().flatten()))
}

#[test]
fn whole_xml_calls_become_calls_and_their_values_stay_exact() {
    let unchanged = |text| (text, text, "");
    for (text, answer, arguments) in [
        (
            "So.\n<function=f>\n<parameter=text>\n  a </parameter> b\n\n</parameter>\n</function>\n\
            </tool_call>",
            "So.\n",
            r#"{"text":"  a </parameter> b\n"}"#,
        ),
        (
            "<tool_call>\n<function=f><parameter=text>1</parameter><parameter=n>1</parameter>\
            </function></tool_call>\n<tool_call><function=f></function></tool_call>\n",
            "",
            r#"{"text":"1","n":1}{}"#,
        ),
        unchanged("```\n<function=f>\n</function>\n```"),
        unchanged("Like so:\n\n    <function=f></function>"),
        unchanged("<function=other>\n</function>"),
        unchanged("1 <func"),
        unchanged("It opens with <function=f> and goes on."),
        unchanged("It says:\n> <function=f></function>"),
    ] {
        for size in [1, 3, 1000] {
            assert_eq!(read_calls(text, size).unwrap(), ["", answer, arguments], "{text}");
        }
    }
}

#[test]
fn a_broken_xml_call_is_not_guessed_at() {
    for text in [
        "<function=f>\n<parameter=text>\nhalf",
        "<function=f>\n<parameter=text>\na\n<parameter=n>\n1\n</parameter>\n</function>",
        "<function=f>\n</function>\nAnd then I will go on.",
    ] {
        assert_eq!(read_calls(text, 3).unwrap_err().code, FailureCode::MalformedResponse, "{text}");
    }
}

#[test]
fn fuzz_a_value_in_an_xml_call_arrives_exactly() {
    let pieces =
        ["a", "你", " ", "\n", "<", ">", "\"", "`", "```", "</parameter> b", "<tool_call>"];
    each_seed(500, |rng| {
        let value = soup(rng, &pieces, 10);
        let text = format!("<function=f>\n<parameter=text>\n{value}\n</parameter>\n</function>");
        let wanted = json!({"text": value}).to_string();
        assert_eq!(read_calls(&text, rng.usize(1..9)).unwrap(), ["", "", &wanted], "{text:?}");
    });
}

#[test]
fn fuzz_a_spoilt_call_means_the_same_wherever_its_deltas_end_and_loses_no_text() {
    let good = "So, `你`.\n<tool_call>\n<function=f>\n<parameter=n>\n1\n</parameter>\n</function>\n\
        </tool_call>";
    each_seed(1000, |rng| {
        let text = spoil_text(rng, good);
        let [whole, cut] = [1000, rng.usize(1..9)].map(|size| read_calls(&text, size).ok());
        assert_eq!(cut, whole, "{text:?}");
        if let Some([_, answer, arguments]) = whole {
            let is_kept =
                if arguments.is_empty() { text == answer } else { text.starts_with(&answer) };
            assert!(is_kept, "{text:?}");
        }
    });
}

#[test]
fn fuzz_think_tags_mean_the_same_wherever_the_deltas_end_and_lose_no_word() {
    let pieces = ["<think>", "</think>", "</thi", "<", "\n", " ", "`", "```\n", "> ", "好", "好."];
    each_seed(1000, |rng| {
        let text = soup(rng, &pieces, 10);
        let [whole, cut] = [1000, rng.usize(1..9)].map(|size| {
            let mut reader = ThinkTags::new("open");
            gathered(streamed(&text, size).into_iter().flat_map(|chunk| reader.push(chunk)))
        });
        assert_eq!(cut, whole, "{text:?}");
        assert_eq!(whole.concat().matches('好').count(), text.matches('好').count(), "{text:?}");
    });
}
