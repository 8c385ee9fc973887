//! The list of skills that the model is given, held to a budget, and the search for the rest.

use std::cmp::Reverse;

use crate::support::markdown_file::MarkdownFile;

/// The lengths of description that are tried, in characters. The last still says what a skill is for.
const ABOUT_CHARS: [usize; 5] = [500, 350, 240, 160, 100];
const MOST_MATCHES: usize = 20;

const PREFACE: &str = "Skills. When one fits the task, load it first: \
    tool {\"name\": \"skill\", \"arguments\": {\"name\": NAME}}";

pub struct SkillListing {
    pub text: String,
    /// What had to go, for the user.
    pub loss: Option<String>,
}

/// Two percent of the window at four bytes to a token. A small window still gets a few skills, and
/// a huge one does not pay for hundreds in every request.
pub fn default_budget(window: u64) -> usize {
    (window / 50).clamp(500, 8000) as usize * 4
}

/// Descriptions are shortened first. Then the last skills are left out, as the project's come first.
pub fn within(skills: &[&MarkdownFile], budget: usize) -> SkillListing {
    let mut lines = Vec::new();
    for (attempt, about_chars) in ABOUT_CHARS.into_iter().enumerate() {
        lines = skills.iter().map(|skill| line(skill, about_chars)).collect();
        if lines.iter().map(String::len).sum::<usize>() <= budget {
            let loss = format!("their descriptions are cut to {about_chars} characters");
            let text = format!("{PREFACE}{}", lines.concat());
            return SkillListing { text, loss: (attempt > 0).then_some(loss) };
        }
    }
    let mut bytes = 0;
    let fitting = lines.iter().take_while(|line| {
        bytes += line.len();
        bytes <= budget
    });
    let listed = fitting.count();
    let text = format!(
        "{PREFACE}{}\n{} more are not listed. To search them all, give {{\"query\": WORDS}} as the \
        arguments.",
        lines[..listed].concat(),
        lines.len() - listed
    );
    let loss = format!("the model is told of {listed}, and must search for the rest");
    SkillListing { text, loss: Some(loss) }
}

/// The skills whose name or description has the most of the words. A word in the name counts double.
pub fn search(skills: &[&MarkdownFile], query: &str) -> String {
    let query = query.to_lowercase();
    let words: Vec<_> =
        query.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut matches = Vec::new();
    for skill in skills {
        let name = skill.name.to_lowercase();
        let about = skill.about(usize::MAX).to_lowercase();
        let in_name = words.iter().filter(|word| name.contains(**word)).count();
        let in_about = words.iter().filter(|word| about.contains(**word)).count();
        // Descriptions often name what a skill is not for, but they dwell on what it is for.
        let mentions: usize = words.iter().map(|word| about.matches(*word).count()).sum();
        if in_name + in_about > 0 || words.is_empty() {
            matches.push(((2 * in_name + in_about, mentions), skill));
        }
    }
    if matches.is_empty() {
        return format!("None of the {} skills has any of those words.", skills.len());
    }
    matches.sort_by_key(|(score, _)| Reverse(*score));
    let mut text = "Load one by giving its `name`:".to_owned();
    for (_, skill) in matches.iter().take(MOST_MATCHES) {
        text += &line(skill, ABOUT_CHARS[0]);
    }
    if matches.len() > MOST_MATCHES {
        text +=
            &format!("\n{} more match no better; try other words.", matches.len() - MOST_MATCHES);
    }
    text
}

fn line(skill: &MarkdownFile, about_chars: usize) -> String {
    format!("\n- {}: {}", skill.name, skill.about(about_chars))
}
