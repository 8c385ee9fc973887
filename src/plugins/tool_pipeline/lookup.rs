//! Finds the tool that a call means, and the arguments as that tool takes them.

use indexmap::IndexSet;
use serde_json::Value;

use super::{Entry, ToolRegistry, UNKNOWN, arguments, gateway, shapes, synonyms};
use crate::kernel::Context;
use crate::seams::tools::{APPLY_PATCH, Parameters, Target, ToolError};
use crate::support::schema::violations;
use crate::support::spelling::{closest, folded};

/// Other harnesses take these for their own bookkeeping, so a call does the same without them.
#[rustfmt::skip]
const INCIDENTAL: &[&str] = &[
    "description", "explanation", "instruction", "instructions", "reason", "title", "justification",
    "sandbox_permissions", "prefix_rule", "login", "tty", "yield_time_ms", "max_output_tokens",
    "timeout", "timeout_ms", "timeoutMs",
];

/// A call as it will really be made.
pub struct Resolved {
    pub name: String,
    pub arguments: Value,
    pub title: String,
    pub target: Target,
    /// What the model is told of arguments that were not taken as written.
    pub about_arguments: IndexSet<String>,
}

impl Resolved {
    pub fn refused(name: &str, arguments: Value, error: ToolError) -> Self {
        Self::answered(name, arguments, Target::Answer(Err(error)))
    }

    pub fn answered(name: &str, arguments: Value, target: Target) -> Self {
        let about_arguments = IndexSet::new();
        Self { name: name.to_owned(), arguments, title: String::new(), target, about_arguments }
    }
}

impl ToolRegistry {
    pub(super) fn find(&self, ctx: &Context, written: &str, given: Value) -> Resolved {
        let mut arguments = given.clone();
        let Some(mut entry) = self.meant(ctx, written, &mut arguments) else {
            return Resolved::refused(written, given, self.no_such_tool(ctx, written));
        };
        let mut about_arguments = IndexSet::new();
        if let Parameters::Closed { .. } = entry.tool.parameters() {
            match self.translate(ctx, &mut entry, &mut arguments) {
                Ok(notes) => about_arguments = notes,
                Err(error) => return self.refusal(ctx, &entry, given, error),
            }
        } else if !entry.tool.takes_null()
            || !violations(&entry.schema.parameters, &arguments, "").is_empty()
        {
            arguments::coerce(&mut arguments, &entry.schema.parameters);
        }
        match entry.tool.title(&arguments) {
            Ok(title) => {
                let name = entry.schema.name.clone();
                Resolved {
                    name,
                    arguments,
                    title,
                    target: Target::Run(entry.tool),
                    about_arguments,
                }
            }
            Err(mut error) => {
                for note in about_arguments {
                    error.message += &format!("; {note}");
                }
                self.refusal(ctx, &entry, arguments, error)
            }
        }
    }

    /// The tool of exactly that name.
    pub(super) fn entry(&self, ctx: &Context, name: &str) -> Option<Entry> {
        let is_allowed = || self.filters.all(ctx).values().all(|passes| passes(name));
        if let Some(entry) = self.tools.get(ctx, name)
            && is_allowed()
        {
            return Some(entry);
        }
        let (front, _) = self.front(ctx)?;
        let entry = Entry::new(front.tool);
        (entry.schema.name == name).then_some(entry)
    }

    /// A tool's own name always wins over a synonym.
    pub(super) fn meant(
        &self,
        ctx: &Context,
        written: &str,
        arguments: &mut Value,
    ) -> Option<Entry> {
        if let Some(entry) = self.entry(ctx, written) {
            return Some(entry);
        }
        let written = written.strip_prefix("functions.").unwrap_or(written);
        let mut tools = self.seen(ctx).into_iter();
        if let Some((_, entry)) = tools.find(|(name, _)| folded(name) == folded(written)) {
            return Some(entry);
        }
        let mut ours = synonyms::tool(written)?;
        // Each mode lacks one of the two kinds of file tool, and `ls` is a step from either.
        for _ in 0..3 {
            if let Some(entry) = self.entry(ctx, ours) {
                return Some(entry);
            }
            ours = shapes::other_file_tool(ours, arguments.as_object_mut()?)?;
        }
        None
    }

    /// Puts the arguments in the tool's own words. The call may turn out to be one of another tool.
    fn translate(
        &self,
        ctx: &Context,
        entry: &mut Entry,
        arguments: &mut Value,
    ) -> Result<IndexSet<String>, ToolError> {
        let mut schema = self.accepted_by(ctx, entry);
        synonyms::rename_parameters(arguments, &schema.parameters);
        if entry.schema.name == "bash"
            && let Some(patch_tool) = self.entry(ctx, APPLY_PATCH)
            && let Some(given) = arguments.as_object_mut()
            && shapes::patch_in_command(given)?
        {
            schema = self.accepted_by(ctx, &patch_tool);
            *entry = patch_tool;
        }
        let name = &schema.name;
        let parameters = &schema.parameters;
        arguments::coerce(arguments, parameters);
        // Rename again, because `coerce` may have unquoted a list whose items need it too.
        synonyms::rename_parameters(arguments, parameters);
        let mut notes = IndexSet::new();
        if let Some(given) = arguments.as_object_mut() {
            notes.extend(shapes::reshape(name, given, parameters));
        }
        let can_do_harm = entry.tool.access_for(arguments).writes() || name == APPLY_PATCH;
        for (unknown, value) in arguments::remove_unknown(arguments, parameters) {
            let declared = parameters["properties"].as_object().into_iter().flatten();
            let guess = closest(&unknown, declared.map(|(name, _)| name.as_str()));
            let guess =
                guess.map(|guess| format!(" (did you mean `{guess}`?)")).unwrap_or_default();
            let is_switched_off = value == false;
            let is_incidental = INCIDENTAL.contains(&unknown.as_str());
            // The unknown parameter may be one like `append` or `dry_run`. Without it, the call
            // would do something other than what the model meant.
            if can_do_harm && !is_switched_off && !is_incidental {
                let message = format!("not run: there is no parameter `{unknown}`{guess}");
                return Err(ToolError::invalid_args(message));
            }
            notes.insert(format!("`{name}` has no `{unknown}`, so that was ignored{guess}"));
        }
        Ok(notes)
    }

    fn refusal(
        &self,
        ctx: &Context,
        entry: &Entry,
        arguments: Value,
        mut error: ToolError,
    ) -> Resolved {
        let name = &entry.schema.name;
        // The model has never seen the description of a tool that is not sent.
        let usage = if self.is_sent(entry) {
            format!(". `{name}` takes {}", entry.signature())
        } else {
            format!("\n\n{}", gateway::describe(&self.schema_of(ctx, entry)))
        };
        error.message += &usage;
        Resolved::refused(name, arguments, error)
    }

    pub(super) fn no_such_tool(&self, ctx: &Context, written: &str) -> ToolError {
        let mut tools = self.offered(ctx);
        tools.sort_keys();
        let names = || tools.keys().map(String::as_str);
        let advice = match closest(written, names()).and_then(|name| tools.get(name)) {
            Some(near) => {
                format!("did you mean `{}`? Call it as {}", near.schema.name, self.call_form(near))
            }
            None => format!("the tools are: {}", names().collect::<Vec<_>>().join(", ")),
        };
        ToolError::new(UNKNOWN, format!("there is no tool `{written}`; {advice}"))
    }
}
