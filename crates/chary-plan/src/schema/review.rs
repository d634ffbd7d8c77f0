//! The findings for a whole set of CRDs, and how they are shown.

use std::collections::{BTreeMap, BTreeSet};

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use serde_json::Value;

use super::{Class, Finding, Impact};
use crate::render::markdown::{COMMENT_LIMIT, code};
use crate::render::{Page, Section, printable};

/// Room for saying what was left out.
const FOOTER_ROOM: usize = 100;
/// Stands in the place of a class, for the findings that touch no stored object.
const UNAFFECTED: &str = "unaffected";

/// The findings of `chary schema check` for a set of CRDs.
#[derive(Debug, Serialize)]
pub struct Review {
    /// The worst first.
    pub findings: Vec<Finding>,
}

impl Review {
    /// Compares two revisions of a set of CRDs, each by its name. Each change comes with the old CRD, whose objects it
    /// can be held against.
    pub fn changes<'a>(
        old: &'a BTreeMap<String, Value>,
        new: &'a BTreeMap<String, Value>,
    ) -> impl Iterator<Item = (&'a Value, Impact)> {
        old.keys().chain(new.keys()).collect::<BTreeSet<_>>().into_iter().map(|crd| {
            match (old.get(crd), new.get(crd)) {
                (Some(old), Some(new)) => (old, Impact::of(old, new)),
                (Some(old), None) => (
                    old,
                    Impact::of_whole(
                        crd,
                        old,
                        Class::LosesData,
                        "the CRD is removed: deleting it deletes every object",
                    ),
                ),
                (None, _) => (
                    &Value::Null,
                    Impact::of_whole(crd, &Value::Null, Class::Safe, "the CRD is new"),
                ),
            }
        })
    }

    pub fn new(mut findings: Vec<Finding>) -> Self {
        Finding::sort(&mut findings);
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
            let (first_untouched, folded) = (
                findings.iter().position(|it| it.touches_nothing()),
                Finding::folded(findings.iter().copied()),
            );
            for (position, finding) in findings.into_iter().enumerate() {
                if finding.touches_nothing() {
                    out.extend(
                        folded
                            .iter()
                            .filter(|_| Some(position) == first_untouched)
                            .map(|line| format!("    {UNAFFECTED:<13}  {line}\n")),
                    );
                    continue;
                }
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
        let row = |class: &str, crd: &str, change: &str| {
            format!("| {class} | {} | {} |\n", code(crd), code(change))
        };
        let of_finding = |it: &Finding| row(it.class.as_str(), &it.crd, &it.sentence());
        let folded = self
            .by_crd()
            .into_iter()
            .filter_map(|(crd, all)| Some(row(UNAFFECTED, crd, &Finding::folded(all)?)));
        let dangerous =
            self.findings.iter().filter(|it| it.danger() != Class::Safe).map(of_finding);
        let safe = self.findings.iter().filter(|it| it.class == Class::Safe).map(of_finding);
        let rows: Vec<_> = dangerous.chain(folded).chain(safe).collect();
        for (shown, row) in rows.iter().enumerate() {
            if out.len() + row.len() > COMMENT_LIMIT - FOOTER_ROOM {
                return out
                    + &format!(
                        "\n{} more were left out to fit one comment.\n",
                        rows.len() - shown
                    );
            }
            out += row;
        }
        out
    }

    pub fn html(&self) -> String {
        let sections =
            self.by_crd().iter().map(|(crd, it)| Section::of_findings(crd, it)).collect();
        Page {
            heading: "chary schema check".into(),
            unchanged: &[],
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
        let label =
            |it: &Finding| if it.touches_nothing() { UNAFFECTED } else { it.class.as_str() };
        let groups = self.findings.chunk_by(|a, b| label(a) == label(b));
        let counts: Vec<_> =
            groups.map(|group| format!("{} {}", group.len(), label(&group[0]))).collect();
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
        let (old, new) = (crds("zold", 1), crds("new", 2000));
        let markdown =
            Review::new(Review::changes(&old, &new).flat_map(|(_, it)| it.findings()).collect())
                .markdown();
        assert!(markdown.len() <= COMMENT_LIMIT);
        assert!(markdown.starts_with("**Changes: 1 losesData, 2000 safe.**"));
        assert!(markdown.contains("| losesData | <code>zold0.example.com</code> |"));
        assert!(markdown.ends_with("more were left out to fit one comment.\n"));
    }
}
