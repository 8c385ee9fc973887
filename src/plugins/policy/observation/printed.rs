//! Finds out whether the model has seen a file by other means than `read`, such as `cat`.

use std::collections::HashSet;
use std::path::Path;

use crate::core::agent::Agent;
use crate::log::{History, Seq};
use crate::seams::fs::Opened;

/// No tool result is longer than this, so a larger file cannot have been printed whole.
const MOST_BYTES: usize = 256 << 10;

/// Whether the model has read a result that holds all that the file has now, of a call that it made
/// from event `since` on. The call must name the file, or a short one would be found by chance.
pub fn was_printed_whole(agent: &Agent, file: &Opened, since: Seq) -> bool {
    let Some(name) = Path::new(&file.path).file_name().and_then(|name| name.to_str()) else {
        return false;
    };
    if file.content.len() > MOST_BYTES {
        return false;
    }
    let Ok(content) = str::from_utf8(&file.content) else { return false };
    let lines = as_whole_lines(content);
    agent.session().history(|history| is_in_a_result(history, name, &lines, since))
}

fn is_in_a_result(history: &History, name: &str, lines: &str, since: Seq) -> bool {
    let json = serde_json::Value::from(lines).to_string();
    let lines_in_json = &json[1..json.len() - 1];
    let mut naming_calls = HashSet::new();
    let mut is_found = false;
    for (_, message) in history.placed().filter(|(seq, _)| *seq >= since) {
        // The model has read a result only once it has replied to it.
        if is_found && message.calls().next().is_some() {
            return true;
        }
        for call in message.calls().filter(|call| call.arguments.contains(name)) {
            naming_calls.insert(&call.id);
            // The model has written it itself, as in a here-document.
            is_found |= call.arguments.contains(lines_in_json);
        }
        if let Some(result) = message.result()
            && naming_calls.contains(&result.tool_call_id)
        {
            let text = as_whole_lines(&result.text());
            is_found |= text.contains(lines) || without_line_numbers(&text).contains(lines);
        }
    }
    false
}

/// Puts a newline at each end, so that only whole lines match.
fn as_whole_lines(text: &str) -> String {
    format!("\n{}\n", text.replace("\r\n", "\n").trim_end_matches('\n'))
}

/// Removes the numbers that `cat -n` and `nl` put in front of lines.
fn without_line_numbers(text: &str) -> String {
    let is_number = |start: &str| start.trim().bytes().all(|byte| byte.is_ascii_digit());
    let lines = text.split_inclusive('\n').map(|line| match line.split_once('\t') {
        Some((start, rest)) if is_number(start) => rest,
        _ => line,
    });
    lines.collect()
}
