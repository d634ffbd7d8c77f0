//! What a person should know about the input.

use std::fmt;

use indexmap::{IndexMap, IndexSet};

/// Remarks on resources. One that applies to many is said once.
#[derive(Debug, Default)]
pub struct Notes(IndexMap<String, IndexSet<String>>);

impl Notes {
    pub fn add(&mut self, subject: impl fmt::Display, text: impl Into<String>) {
        self.0.entry(text.into()).or_default().insert(subject.to_string());
    }

    pub fn append(&mut self, other: Self) {
        for (text, subjects) in other.0 {
            self.0.entry(text).or_default().extend(subjects);
        }
    }
}

impl fmt::Display for Notes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(text, subjects)| {
            writeln!(
                f,
                "note: {}: {text}",
                Vec::from_iter(subjects.iter().map(String::as_str)).join(", ")
            )
        })
    }
}
