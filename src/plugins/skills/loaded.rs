//! Remembers which skills have been loaded, and gives them to the model again after a summary.

use super::tool::text_of;
use crate::core::agent::Agent;
use crate::seams::compaction::CarryOver;
use crate::seams::definitions::SkillsLoaded;
use crate::support::markdown_file::FoundFiles;

pub fn remember(agent: &Agent, name: &str) {
    let mut loaded: SkillsLoaded = agent.session().latest().unwrap_or_default();
    loaded.names.retain(|earlier| earlier != name);
    loaded.names.push(name.to_owned());
    agent.session().append(&loaded);
}

/// The newest come whole while there is room. Of any other, the model is told where to read it.
pub fn carry_over(event: &CarryOver, skills: &FoundFiles) {
    let loaded: SkillsLoaded = event.agent.session().latest().unwrap_or_default();
    // At four bytes to a token, this is a twelfth of the window.
    let mut room = event.window / 3;
    let mut entries = Vec::new();
    for name in loaded.names.iter().rev() {
        let Some(skill) = skills.markdown_files.get(name) else { continue };
        let text = text_of(skill);
        if event.prompts.iter().any(|prompt| prompt.contains(&text)) {
            continue;
        }
        if text.len() <= room {
            room -= text.len();
            entries.push(format!("<skill name={name:?}>\n{text}\n</skill>"));
        } else {
            let path = skill.path.display();
            entries.push(format!("`{name}` is too long to repeat. If it applies, read {path}"));
        }
    }
    if !entries.is_empty() {
        let heading = "These skills were loaded. Keep to them where they apply:";
        event.add("skills", format!("{heading}\n{}", entries.join("\n")));
    }
}
