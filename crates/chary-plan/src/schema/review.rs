//! The findings for a whole set of CRDs, and how they are shown.

use std::collections::{BTreeMap, BTreeSet};

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use serde_json::Value;

use super::{Class, Finding, check};
use crate::render::markdown::{COMMENT_LIMIT, code};
use crate::render::{Page, Section, printable};

/// Room for saying what was left out.
const FOOTER_ROOM: usize = 100;

/// The findings of `chary schema check` for a set of CRDs.
#[derive(Debug, Serialize)]
pub struct Review {
    /// The worst first.
    pub findings: Vec<Finding>,
}

impl Review {
    /// Compares two revisions of a set of CRDs, each by its name.
    pub fn between(old: &BTreeMap<String, Value>, new: &BTreeMap<String, Value>) -> Self {
        let mut findings = Vec::new();
        for crd in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let whole = |class, message: &str| {
                vec![Finding {
                    crd: crd.clone(),
                    version: String::new(),
                    path: String::new(),
                    class,
                    message: message.into(),
                }]
            };
            findings.extend(match (old.get(crd), new.get(crd)) {
                (Some(old), Some(new)) => check(old, new),
                (Some(_), None) => {
                    whole(Class::LosesData, "the CRD is removed: deleting it deletes every object")
                }
                (None, _) => whole(Class::Safe, "the CRD is new"),
            });
        }
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.class));
        Self { findings }
    }

    pub fn is_safe(&self) -> bool {
        self.findings.iter().all(|finding| finding.class == Class::Safe)
    }

    /// With colours, which the caller's stream removes where they are not wanted.
    pub fn text(&self) -> String {
        let (bold, mut out) = (Style::new().bold(), String::new());
        for (crd, findings) in self.by_crd() {
            out += &format!("{bold}{}{bold:#}\n", printable(crd));
            for finding in findings {
                let (class, style) = (finding.class, colour(finding.class).on_default());
                out += &format!(
                    "    {style}{class:<13}{style:#}  {}\n",
                    printable(&finding.sentence())
                );
            }
            out.push('\n');
        }
        out + &format!("{bold}{}{bold:#}\n", self.summary())
    }

    /// A table that fits one comment. The most harmless rows are the first to be left out.
    pub fn markdown(&self) -> String {
        let mut out = format!("**{}**\n", self.summary());
        if !self.findings.is_empty() {
            out += "\n| Class | CRD | Change |\n|---|---|---|\n";
        }
        for (shown, finding) in self.findings.iter().enumerate() {
            let row = format!(
                "| {} | {} | {} |\n",
                finding.class,
                code(&finding.crd),
                code(&finding.sentence())
            );
            if out.len() + row.len() > COMMENT_LIMIT - FOOTER_ROOM {
                return out
                    + &format!(
                        "\n{} more were left out to fit one comment.\n",
                        self.findings.len() - shown
                    );
            }
            out += &row;
        }
        out
    }

    pub fn html(&self) -> String {
        let sections =
            self.by_crd().iter().map(|(crd, it)| Section::of_findings(crd, it)).collect();
        Page {
            heading: "chary schema check",
            summary: self.summary(),
            remarks: Vec::new(),
            sections,
        }
        .html()
    }

    fn by_crd(&self) -> BTreeMap<&str, Vec<&Finding>> {
        let mut by_crd = BTreeMap::<_, Vec<_>>::new();
        self.findings.iter().for_each(|it| by_crd.entry(&*it.crd).or_default().push(it));
        by_crd
    }

    fn summary(&self) -> String {
        let groups = self.findings.chunk_by(|a, b| a.class == b.class);
        let counts: Vec<_> =
            groups.map(|group| format!("{} {}", group.len(), group[0].class)).collect();
        if counts.is_empty() {
            "No changes.".into()
        } else {
            format!("Changes: {}.", counts.join(", "))
        }
    }
}

fn colour(class: Class) -> AnsiColor {
    match class {
        Class::Safe => AnsiColor::Green,
        Class::RejectsWrites => AnsiColor::Yellow,
        Class::Unknown => AnsiColor::Magenta,
        Class::LosesData => AnsiColor::Red,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markdown_fits_one_comment_and_keeps_the_worst() {
        let crds = |prefix: &str, count| {
            (0..count).map(|n| (format!("{prefix}{n}.example.com"), Value::Null)).collect()
        };
        let markdown = Review::between(&crds("zold", 1), &crds("new", 2000)).markdown();
        assert!(markdown.len() <= COMMENT_LIMIT);
        assert!(markdown.starts_with("**Changes: 1 losesData, 2000 safe.**"));
        assert!(markdown.contains("| losesData | <code>zold0.example.com</code> |"));
        assert!(markdown.ends_with("more were left out to fit one comment.\n"));
    }
}
