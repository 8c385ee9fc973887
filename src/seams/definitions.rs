//! Skills, commands and agent definitions, as far as other families need to know of them.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::core::agent::Agent;
use crate::kernel::{Bail, Event, Parallel, Waterfall};
use crate::log::Record;
use crate::support::markdown_file::{FoundFiles, MarkdownFile};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DefinitionKind {
    /// A command that stands for a prompt is one too.
    Skill,
    Agent,
}

/// A definition that has `hooks` in its front matter.
#[derive(Clone, Serialize)]
pub struct HooksDefinition {
    pub name: String,
    pub path: PathBuf,
    pub hooks: Value,
    /// Even if the file lies outside the project.
    #[serde(skip)]
    pub needs_trust: bool,
}

impl HooksDefinition {
    pub fn among(found: &[&FoundFiles]) -> Vec<Self> {
        let with_hooks = |file: &MarkdownFile| {
            let hooks = file.value("hooks")?.clone();
            Some(Self {
                name: file.name.clone(),
                path: file.path.clone(),
                hooks,
                needs_trust: file.hooks_need_trust,
            })
        };
        let files = found.iter().flat_map(|found| found.markdown_files.values());
        files.filter_map(with_hooks).collect()
    }
}

/// The definitions of one kind have been read, and none of them can be used yet.
#[derive(Serialize)]
pub struct DefinitionsFound {
    pub agent: Arc<Agent>,
    pub kind: DefinitionKind,
    pub with_hooks: Vec<HooksDefinition>,
}

impl Event for DefinitionsFound {
    const NAME: &str = "definitions/found";
}

impl Parallel for DefinitionsFound {}

impl DefinitionsFound {
    pub async fn announce(agent: &Arc<Agent>, kind: DefinitionKind, found: &[&FoundFiles]) {
        let with_hooks = HooksDefinition::among(found);
        if let Err(error) =
            agent.ctx().parallel(Self { agent: agent.clone(), kind, with_hooks }).await
        {
            tracing::error!("{error:#}");
        }
    }
}

/// Asks for the skills that come from no folder. Listeners add theirs. A file of the same name wins.
#[derive(Serialize)]
pub struct GatherSkills {
    pub agent: Arc<Agent>,
    #[serde(skip)]
    pub skills: Vec<MarkdownFile>,
}

impl Event for GatherSkills {
    const NAME: &str = "skills/gather";
}

impl Waterfall for GatherSkills {
    type Output = Vec<MarkdownFile>;
}

/// Asks for all the skills that an agent has, as they were last found.
#[derive(Serialize)]
pub struct ListSkills(pub Arc<Agent>);

impl Event for ListSkills {
    const NAME: &str = "skills/list";
}

impl Bail for ListSkills {
    type Answer = Arc<FoundFiles>;
}

#[derive(Default, Serialize, Deserialize)]
pub struct SkillsLoaded {
    /// All of the session's, the most recently loaded last.
    pub names: Vec<String>,
}

impl Record for SkillsLoaded {
    const TYPE: &str = "skill/loaded";
}
