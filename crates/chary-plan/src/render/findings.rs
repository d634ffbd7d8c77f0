//! A CRD's findings as lines: each consequence once, with its places below it.

use std::cmp::Reverse;

use indexmap::IndexMap;

use super::{Line, Sign, counted};
use crate::schema::Finding;

/// A line for each group of `findings` that read alike, the most dangerous first. Each begins with `prefix`.
pub(super) fn grouped<'a>(findings: impl Iterator<Item = &'a Finding>, prefix: &str) -> Vec<Line> {
    let mut alike = IndexMap::<_, Vec<_>>::new();
    for finding in findings {
        alike
            .entry((Reverse(finding.danger()), finding.class, finding.consequence()))
            .or_default()
            .push(finding);
    }
    alike.sort_by_cached_key(|(danger, ..), _| *danger);
    let mut lines = Vec::new();
    for ((_, class, message), findings) in alike {
        if let [finding] = findings[..] {
            lines.push(Line::new(Sign::Warning, &format!("{prefix}{finding}")));
            continue;
        }
        let places: Vec<_> = findings.iter().map(|it| it.location()).collect();
        let count = counted(places.len(), "place");
        lines.push(Line::new(Sign::Warning, &format!("{prefix}{class}: {count}: {message}")));
        lines.extend(Line::list(Sign::Warning, 1, &places));
    }
    lines
}
