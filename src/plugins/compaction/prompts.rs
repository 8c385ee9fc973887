//! Fits what the user has said into the room that it gets after a summary.

use std::collections::HashSet;

use super::pruner::ends;

/// A prompt is never cut to less than this. Most steering is shorter, and so stays whole.
const LEAST_BYTES: usize = 400;

/// The prompts, oldest first, in about `room` bytes.
///
/// Nothing says which of them are still part of the task, so as many as possible stay whole: the
/// newest, then the first, then the others from the newest back. One that is too long for what is
/// left loses its middle, and so cannot crowd out a shorter one.
pub fn fit(prompts: Vec<String>, room: usize) -> Vec<String> {
    let prompts = without_repeats(prompts);
    let mut allowances = vec![0; prompts.len()];
    let mut left = room;

    let mut kept = Vec::new();
    for index in by_importance(prompts.len()) {
        let least = prompts[index].len().min(LEAST_BYTES);
        // Half of the room is held back for long prompts. The newest and the first always stay.
        if kept.len() >= 2 && left.saturating_sub(least) < room / 2 {
            break;
        }
        allowances[index] = least;
        left = left.saturating_sub(least);
        kept.push(index);
    }
    for &index in &kept {
        let missing = prompts[index].len() - allowances[index];
        if missing <= left {
            allowances[index] += missing;
            left -= missing;
        }
    }
    for &index in &kept {
        let more = (prompts[index].len() - allowances[index]).min(left);
        allowances[index] += more;
        left -= more;
    }

    kept.sort_unstable();
    kept.into_iter().map(|index| cut(&prompts[index], allowances[index])).collect()
}

/// Of several "go on", only the last stays.
fn without_repeats(mut prompts: Vec<String>) -> Vec<String> {
    let mut seen = HashSet::new();
    prompts.reverse();
    prompts.retain(|prompt| !prompt.trim().is_empty() && seen.insert(prompt.clone()));
    prompts.reverse();
    prompts
}

fn by_importance(count: usize) -> Vec<usize> {
    let mut order: Vec<usize> = (0..count).rev().collect();
    if count > 2 {
        order[1..].rotate_right(1);
    }
    order
}

fn cut(prompt: &str, bytes: usize) -> String {
    let chars = prompt[..prompt.floor_char_boundary(bytes)].chars().count();
    let tail = chars / 4;
    ends(prompt, chars - tail, tail)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fitted(prompts: &[&str], room: usize) -> Vec<String> {
        fit(prompts.iter().map(|prompt| (*prompt).to_owned()).collect(), room)
    }

    #[test]
    fn a_repeated_prompt_stays_once_in_its_last_place() {
        assert_eq!(
            fitted(&["task", "go on", "tabs", " ", "go on"], 999),
            ["task", "tabs", "go on"]
        );
        assert!(fitted(&[], 999).is_empty());
    }

    #[test]
    fn a_huge_paste_loses_its_middle_and_the_task_stays_whole() {
        let task = "任务".repeat(500);
        let paste = format!("start {} end", "log ".repeat(9000));
        let kept = fitted(&["hi", &task, &paste], 8000);
        assert_eq!(kept[..2], ["hi", &task]);
        assert!(kept[2].starts_with("start") && kept[2].ends_with("end"));
        assert!(kept[2].contains("characters left out") && kept.concat().len() < 8100);
    }

    #[test]
    fn of_too_many_prompts_the_first_and_the_newest_stay() {
        let prompts = (100..900).map(|number| format!("prompt {number}")).collect();
        assert_eq!(fit(prompts, 80), ["prompt 100", "prompt 897", "prompt 898", "prompt 899"]);
    }
}
