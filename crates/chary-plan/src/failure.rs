//! Why something could not be done, in terms that a condition can carry.

use crate::Scrubber;

/// The class of a failure. It becomes the reason of a condition, and decides how the failure is retried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// The target changed while it was being worked on. Trying again at once is likely to work.
    Stale,
    /// Chary itself failed, as when a thread does not start.
    Internal,
    DependencyNotReady,
    NotFound,
    Unreachable,
    ApprovalRequired,
    Unsupported,
    Invalid,
    Forbidden,
    Conflict,
    RolloutFailed,
}

impl Reason {
    /// Whether a person must act (`Stalled`), or time may mend it (`Reconciling`).
    pub fn needs_a_person(self) -> bool {
        self >= Self::ApprovalRequired
    }

    /// The condition's reason.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Stale | Self::Internal => "Progressing",
            Self::DependencyNotReady => "DependencyNotReady",
            Self::NotFound => "NotFound",
            Self::Unreachable => "Unreachable",
            Self::ApprovalRequired => "ApprovalRequired",
            Self::Unsupported => "Unsupported",
            Self::Invalid => "Invalid",
            Self::Forbidden => "Forbidden",
            Self::Conflict => "Conflict",
            Self::RolloutFailed => "RolloutFailed",
        }
    }
}

/// Why something could not be done: a [`Reason`], and a message that names the way out. The message holds no secret:
/// the client scrubs an API server's answers, and the executor those of any Target.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub reason: Reason,
    pub message: String,
    /// A more precise word than `reason` for the condition, such as a Gateway's own.
    label: Option<String>,
}

impl Failure {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), label: None }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Reason::Invalid, message)
    }

    pub fn stale(at: &crate::Ref) -> Self {
        Self::new(Reason::Stale, format!("{at} keeps changing while it is being planned"))
    }

    /// Shows `label` as the condition's reason. `reason` still decides how it is retried.
    #[must_use]
    pub fn labelled(self, label: impl Into<String>) -> Self {
        Self { label: Some(label.into()), ..self }
    }

    pub fn label(&self) -> &str {
        self.label.as_deref().unwrap_or(self.reason.as_str())
    }

    /// Says what was being done: `context: message`.
    #[must_use]
    pub fn context(self, context: impl std::fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    #[must_use]
    pub fn scrubbed(self, scrubber: &Scrubber) -> Self {
        Self { message: scrubber.scrub(&self.message), ..self }
    }
}

impl From<crate::PathError> for Failure {
    fn from(error: crate::PathError) -> Self {
        Self::invalid(error.to_string())
    }
}
