//! The answer to a call.

use std::borrow::Cow;
use std::fmt;

use urlward_core::ledger::Request;
use urlward_core::policy::{Clearance, Code, Rule, Stop};

/// What to do with a tool call.
#[derive(Debug)]
#[must_use]
pub enum Verdict<'a> {
    /// Run the tool, with the arguments given here and not the model's.
    Allow(Allowed<'a>),
    /// A person must decide. If nobody can be asked, treat it as `Refuse`: its sentence says how to approve.
    Ask(Refusal),
    /// Do not run the tool. Give the model the refusal as the tool's result.
    Refuse(Refusal),
}

/// A call that may go out.
pub struct Allowed<'a> {
    pub(crate) arguments: Cow<'a, str>,
    pub(crate) clearances: Vec<Clearance>,
}

impl Allowed<'_> {
    /// The JSON to send. It may hold restored URLs, so keep it out of logs and transcripts.
    pub fn arguments(&self) -> &str {
        &self.arguments
    }

    #[doc(hidden)]
    pub fn into_clearances(self) -> Vec<Clearance> {
        self.clearances
    }
}

impl fmt::Debug for Allowed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Allowed").finish_non_exhaustive()
    }
}

/// Why a call was stopped. It displays as `code: message`, the text for the model.
#[derive(Clone)]
pub struct Refusal(Box<Stop>);

impl Refusal {
    /// The reason, in terms that stay the same between releases.
    pub fn code(&self) -> Code {
        self.0.code()
    }

    /// The precise reason, for people and logs. It may change between releases.
    pub fn rule(&self) -> &str {
        self.0.rule.name()
    }

    /// One sentence that the model can act on. It never repeats the URL.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    #[doc(hidden)]
    pub fn request(&self) -> Option<&Request> {
        self.0.request.as_ref()
    }

    /// What to put to the person, if they can approve it.
    #[doc(hidden)]
    pub fn question(&self) -> Option<&Request> {
        self.request().filter(|request| !request.needs.is_empty())
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code(), self.message())
    }
}

impl fmt::Debug for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Refusal").field("code", &self.code()).field("rule", &self.rule()).finish_non_exhaustive()
    }
}

impl Verdict<'_> {
    pub(crate) fn stopped(stop: Box<Stop>) -> Self {
        if stop.rule.asks() { Self::Ask(Refusal(stop)) } else { Self::Refuse(Refusal(stop)) }
    }

    pub(crate) fn fault(cause: impl fmt::Display) -> Self {
        let message = format!("{}, so tell the user that {cause}.", Rule::Fault.reason());
        Self::stopped(Box::new(Stop { message, ..Stop::refusal(Rule::Fault) }))
    }

    pub(crate) fn decision(&self) -> &'static str {
        match self {
            Self::Allow(_) => "allow",
            Self::Ask(_) => "ask",
            Self::Refuse(_) => "refuse",
        }
    }

    pub(crate) fn refusal(&self) -> Option<&Refusal> {
        match self {
            Self::Allow(_) => None,
            Self::Ask(refusal) | Self::Refuse(refusal) => Some(refusal),
        }
    }
}
