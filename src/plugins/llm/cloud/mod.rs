//! The credentials that a cloud's own tools leave on a machine, for routes that have no key.
//!
//! Variables are read from the process alone. A `.env` file in a cloned folder could otherwise name
//! a program to run or a host to send a token to.

mod aws;
mod google;
mod sigv4;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use tokio::process::Command;
use tokio::sync::Mutex;

pub use self::aws::Aws;
pub use self::google::Google;
use super::transport::{Endpoint, Http};
use crate::log::{Failure, FailureCode};
use crate::support::{child, file};

/// Both clouds serve an instance's credentials here.
const METADATA_HOST: &str = "169.254.169.254";
const METADATA_TIMEOUT: Duration = Duration::from_secs(5);
const EXCHANGE_TIMEOUT: Duration = Duration::from_secs(30);
const PROGRAM_TIMEOUT: Duration = Duration::from_mins(2);
/// A request signed this close to the end may arrive after it.
const MARGIN: Duration = Duration::from_mins(5);

/// Something that lapses, and is fetched again shortly before.
struct Lease<T>(Mutex<Option<(T, SystemTime)>>);

impl<T: Clone> Lease<T> {
    fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// With no end given, it is fetched each time.
    async fn get(
        &self,
        fetch: impl Future<Output = Result<(T, Option<SystemTime>), Failure>>,
    ) -> Result<T, Failure> {
        let mut held = self.0.lock().await;
        if let Some((value, _)) = held.as_ref().filter(|(_, end)| SystemTime::now() + MARGIN < *end)
        {
            return Ok(value.clone());
        }
        let (value, end) = fetch.await?;
        *held = end.map(|end| (value.clone(), end));
        Ok(value)
    }
}

/// A region goes into a host's name, so it must not be able to end it.
pub fn region<'a>(source: &str, text: &'a str) -> Result<&'a str, Failure> {
    let region = text.trim();
    if region.is_empty() || !region.chars().all(|it| it.is_ascii_alphanumeric() || it == '-') {
        let message = format!("{source} holds {region:?}, which is not the name of a region");
        return Err(Failure::new(FailureCode::InvalidConfig, message));
    }
    Ok(region)
}

/// Whether the firmware names this maker. No other machine is asked for instance credentials.
fn runs_on(maker: &str) -> bool {
    ["sys_vendor", "product_name", "bios_version"].iter().any(|fact| {
        let text = std::fs::read_to_string(Path::new("/sys/class/dmi/id").join(fact));
        text.is_ok_and(|text| text.to_lowercase().contains(maker))
    })
}

fn invalid(problem: impl Into<String>) -> Failure {
    Failure::new(FailureCode::InvalidCredential, problem)
}

fn read(path: &Path) -> Result<Option<String>, Failure> {
    let text = file::read(path).map_err(|fault| invalid(fault.to_string()))?;
    Ok(text.map(|text| file::without_bom(&text).trim().to_owned()))
}

fn read_named(variable: &str, path: &str) -> Result<String, Failure> {
    read(Path::new(path))?
        .ok_or_else(|| invalid(format!("{variable} names {path}, which is not there")))
}

/// The parser's own words may quote a secret.
fn parse<T: DeserializeOwned>(source: &str, text: &str) -> Result<T, Failure> {
    serde_json::from_str(text).map_err(|error| {
        invalid(format!("{source} does not hold credentials as JSON (line {})", error.line()))
    })
}

fn at(http: &Arc<Http>, url: &str, headers: &[(&str, &str)]) -> Result<Endpoint, Failure> {
    let headers = headers.iter().map(|&(name, value)| (name.to_owned(), value.to_owned()));
    Endpoint::exactly(http.clone(), url)?.headers(&BTreeMap::from_iter(headers))
}

/// A refusal to give credentials is no fault of the request that needed them.
fn refused(source: &str, failure: Failure) -> Failure {
    let code =
        if matches!(failure.status, Some(400..500)) { FailureCode::Auth } else { failure.code };
    Failure::new(code, format!("{source} gave no credentials: {}", failure.message))
}

/// What a program prints. `advice` is for when it fails.
async fn output(argv: &[&str], advice: &str) -> Result<String, Failure> {
    let printed = child::output(Command::new(argv[0]).args(&argv[1..]), PROGRAM_TIMEOUT).await;
    let printed = printed.map_err(|problem| invalid(format!("{advice} ({problem})")))?;
    Ok(printed.trim().to_owned())
}
