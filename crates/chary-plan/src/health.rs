//! Whether something works yet. A rollout that takes its time has not failed.

use std::fmt;

use crate::{Failure, Reason, Scrubber};

pub type Health = Result<(), Unhealthy>;

/// Why something is not ready: it is still on its way, or it has failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unhealthy {
    /// Nothing is wrong, and it is not done yet.
    Progressing {
        /// The condition's reason.
        label: String,
        message: String,
    },
    Failed(Failure),
}

impl Unhealthy {
    pub fn progressing(message: impl Into<String>) -> Self {
        Self::Progressing { label: "Progressing".into(), message: message.into() }
    }

    /// Shows `label` as the condition's reason.
    #[must_use]
    pub fn labelled(self, label: impl Into<String>) -> Self {
        match self {
            Self::Progressing { message, .. } => Self::Progressing { label: label.into(), message },
            Self::Failed(failure) => failure.labelled(label).into(),
        }
    }

    pub fn label(&self) -> &str {
        match self {
            Self::Progressing { label, .. } => label,
            Self::Failed(failure) => failure.label(),
        }
    }

    pub fn message(&self) -> &str {
        let (Self::Progressing { message, .. } | Self::Failed(Failure { message, .. })) = self;
        message
    }

    /// The failure's reason, or `None` while it is only progressing. A greater reason is a graver one.
    pub fn reason(&self) -> Option<Reason> {
        if let Self::Failed(failure) = self { Some(failure.reason) } else { None }
    }

    pub fn needs_a_person(&self) -> bool {
        self.reason().is_some_and(Reason::needs_a_person)
    }

    /// The problem with the gravest reason. Of several with that reason, it is the first.
    pub fn gravest(all: impl IntoIterator<Item = Self>) -> Option<Self> {
        all.into_iter().min_by_key(|it| std::cmp::Reverse(it.reason()))
    }

    /// Puts `context`, such as a target's name, ahead of the message.
    #[must_use]
    pub fn context(self, context: impl fmt::Display) -> Self {
        self.map_message(|message| format!("{context}: {message}"))
    }

    #[must_use]
    pub fn scrubbed(self, scrubber: &Scrubber) -> Self {
        self.map_message(|message| scrubber.scrub(message))
    }

    #[must_use]
    pub fn map_message(mut self, change: impl FnOnce(&str) -> String) -> Self {
        let (Self::Progressing { message, .. } | Self::Failed(Failure { message, .. })) = &mut self;
        *message = change(message);
        self
    }
}

impl From<Failure> for Unhealthy {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl fmt::Display for Unhealthy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for Unhealthy {}
