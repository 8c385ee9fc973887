//! `dsh doctor`

mod advice;
mod guards;
mod machine;
mod probe;
mod route;

use async_trait::async_trait;
use serde::Serialize;

use super::{Command, Invocation};
use crate::seams::launch::Exit;
use crate::support::text::printable;
use crate::support::words::counted;

/// Check the configuration, the key, the model, the sandbox and the terminal
#[derive(clap::Args)]
pub struct Doctor {
    /// Send nothing; otherwise the model gets up to five short requests
    #[arg(long)]
    offline: bool,
}

#[async_trait]
impl Command for Doctor {
    const WORD: &str = "doctor";

    async fn run(self, with: &Invocation) -> anyhow::Result<Exit> {
        let mut report = DoctorReport { with, findings: Vec::new() };
        report.add(machine::configuration(with)).await?;
        report.add(guards::examine(with).await).await?;
        route::examine(&mut report, self.offline).await?;
        report.add(machine::sandbox(with).await).await?;
        report.add([machine::terminal(&with.launch.env)]).await?;
        report.conclude().await
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum CheckStatus {
    Ok,
    /// It works, with less than it might.
    Warn,
    Fail,
    Skip,
}

#[derive(Serialize)]
struct CheckResult {
    check: &'static str,
    status: CheckStatus,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    fix: Option<String>,
}

impl CheckStatus {
    fn of(self, check: &'static str, detail: impl Into<String>) -> CheckResult {
        CheckResult { check, status: self, detail: detail.into(), fix: None }
    }
}

impl CheckResult {
    fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    fn text(&self) -> String {
        let status = match self.status {
            CheckStatus::Ok => "ok",
            CheckStatus::Warn => "warn",
            CheckStatus::Fail => "FAIL",
            CheckStatus::Skip => "skip",
        };
        let fix = self.fix.iter().map(|fix| format!("\nFix: {fix}"));
        let words = self.detail.clone() + &fix.collect::<String>();
        let words = printable(&words).replace('\n', &format!("\n{:21}", ""));
        format!("{status:<6}{:<15}{words}\n", self.check)
    }
}

/// Prints each finding as it is made, since a model may take minutes over the next.
struct DoctorReport<'a> {
    with: &'a Invocation,
    findings: Vec<CheckResult>,
}

impl DoctorReport<'_> {
    async fn add(&mut self, findings: impl Into<Vec<CheckResult>>) -> anyhow::Result<()> {
        let findings = findings.into();
        if !self.with.launch.flags.json {
            self.with.print(findings.iter().map(CheckResult::text).collect::<String>()).await?;
        }
        self.findings.extend(findings);
        Ok(())
    }

    async fn conclude(self) -> anyhow::Result<Exit> {
        let failed = self.findings.iter().filter(|it| it.status == CheckStatus::Fail).count();
        let last = match failed {
            _ if self.with.launch.flags.json => serde_json::to_string(&self.findings)? + "\n",
            0 => "\nNo problem found.\n".to_owned(),
            _ => format!("\n{} found.\n", counted(failed, ["problem", "problems"])),
        };
        self.with.print(last).await?;
        Ok(if failed == 0 { Exit::Success } else { Exit::Failure })
    }
}
