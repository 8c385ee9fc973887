//! What the agent may do, and asking the user when it may not.

mod approval;
mod broken_guards;
mod denial;
mod egress;
mod escalation;
mod observation;
mod permission;
mod rules;
mod sandbox;
mod spill;

use crate::kernel::Definition;

pub static PLUGINS: &[Definition] = &[
    Definition::of::<approval::UserApproval>(),
    Definition::of::<broken_guards::BrokenGuards>(),
    Definition::of::<egress::Gate>(),
    Definition::of::<escalation::Escalation>(),
    Definition::of::<observation::Observations>(),
    Definition::of::<permission::PermissionPresets>(),
    Definition::of::<rules::ApprovalRules>(),
    Definition::of::<sandbox::LoggedPolicy>(),
    Definition::of::<spill::SpillPolicy>(),
];
