//! A plan laid out as lines, before it has a format.

use std::collections::BTreeMap;
use std::fmt;

use super::section::{Rank, Room};
use super::{Detail, Line, Section, Sign, change, fit, images, outline};
use crate::{ClusterName, Difference, Path, Plan, ResourcePlan, Summary};

/// This many fields that others have set are named for each resource. More would bury the plan.
const UNMANAGED_SHOWN: usize = 5;

/// A plan whose changes take no more lines than this is shown whole.
const SMALL_PLAN_LINES: usize = 80;

/// A plan laid out in sections, from which the text, Markdown and HTML formats are rendered.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// Lines that say what the plan is. They follow the name of the cluster.
    pub heading: Vec<String>,
    pub summary: Summary,
    /// Remarks on the whole, which follow the summary.
    pub notes: Vec<String>,
    pub(super) detail: Detail,
    /// One for each resource that has something to say.
    pub(super) sections: Vec<Section>,
    pub(super) images: Option<Section>,
    /// The names of the other resources.
    pub(super) unchanged: Vec<String>,
    pub(super) cluster: Option<ClusterName>,
}

impl Report {
    pub fn of(plan: &Plan, detail: Detail) -> Self {
        let lay_out = |room| plan.resources.iter().map(move |it| Section::of(it, detail, room));
        let height =
            |it: Section| 1 + it.alerts.len() + it.changes.iter().map(Vec::len).sum::<usize>();
        let is_small = || {
            fit::add_up_to(SMALL_PLAN_LINES, plan.resources.iter().map(|it| it.changes.len()))
                && fit::add_up_to(SMALL_PLAN_LINES, lay_out(Room::Ample).flatten().map(height))
        };
        let room = if detail != Detail::Brief || is_small() { Room::Ample } else { Room::Tight };
        let (mut sections, mut unchanged) = (Vec::new(), Vec::new());
        for (section, resource) in lay_out(room).zip(&plan.resources) {
            match section {
                Some(section) => sections.push(section),
                None => unchanged.push(resource.at.to_string()),
            }
        }
        let skipped = plan.skipped.map(|skipped| {
            format!("--quick skipped {skipped} dry runs, and cannot see what admission would do to those.")
        });
        Self {
            notes: skipped.into_iter().chain(unmanaged(plan, detail)).collect(),
            images: images::section(plan),
            unchanged,
            ..Self::of_sections(plan.summary(), sections, detail)
        }
    }

    #[must_use]
    pub fn for_cluster(self, cluster: ClusterName) -> Self {
        Self { cluster: Some(cluster), ..self }
    }

    /// Where the plan goes, and what it is.
    pub(super) fn headings(&self) -> Vec<String> {
        self.cluster.iter().map(|it| format!("Cluster: {it}")).chain(self.heading.clone()).collect()
    }

    pub fn of_sections(summary: Summary, sections: Vec<Section>, detail: Detail) -> Self {
        Self { summary, sections, detail, ..Self::default() }
    }

    /// A report of how a plan differs from the one that was reviewed. `summary` is that of the plan as it is now.
    pub fn of_differences(summary: Summary, differences: &[Difference]) -> Self {
        let section = |difference: &Difference| {
            let (title, remark) = (difference.at.to_string(), &difference.message);
            let mut section = Section::titled(Sign::Blocked, Rank::Blocked, &title, remark);
            let sides = [("reviewed", &difference.only_reviewed), ("now", &difference.only_now)];
            for (heading, changes) in sides.into_iter().filter(|(_, it)| !it.is_empty()) {
                section.changes.push(vec![Line::new(Sign::Remark, &format!("{heading}:"))]);
                section.changes.extend(changes.iter().map(|it| change::lines(it, Detail::Full)));
            }
            section
        };
        Self::of_sections(summary, differences.iter().map(section).collect(), Detail::Full)
    }

    /// The sections in the order in which they are shown, with the dangerous ones first.
    pub(super) fn outline(&self) -> Vec<Section> {
        let mut sections = match self.detail {
            Detail::Brief => outline::grouped(&self.sections),
            Detail::Page | Detail::Full => self.sections.clone(),
        };
        sections.extend(self.images.clone());
        sections.sort_by_key(|section| section.rank);
        sections
    }

    /// How many resources have each effect, and then the notes.
    pub(super) fn remarks(&self) -> Vec<String> {
        let mut counts = BTreeMap::<_, usize>::new();
        for (_, effect) in
            self.sections.iter().flat_map(|it| &it.facets).filter(|it| it.0 == "effect")
        {
            *counts.entry(effect).or_default() += 1;
        }
        let counts: Vec<_> =
            counts.iter().map(|(effect, count)| format!("{count} {effect}")).collect();
        let effects = (!counts.is_empty()).then(|| format!("Effects: {}.", counts.join(", ")));
        effects.into_iter().chain(self.notes.iter().cloned()).collect()
    }
}

fn unmanaged(plan: &Plan, detail: Detail) -> Vec<String> {
    let shown = if detail == Detail::Brief { UNMANAGED_SHOWN } else { usize::MAX };
    let note = |resource: &ResourcePlan| {
        let paths = at_most(shown, resource.unmanaged.iter().map(Path::to_string), "more");
        format!("Unmanaged, and left alone, in {}: {}", resource.at, paths.join(", "))
    };
    let notes = plan.resources.iter().filter(|resource| !resource.unmanaged.is_empty()).map(note);
    at_most(shown, notes, "more resources have unmanaged fields: -o json lists them all.")
}

fn at_most(limit: usize, mut items: impl Iterator<Item = String>, more: &str) -> Vec<String> {
    let mut shown: Vec<_> = items.by_ref().take(limit).collect();
    shown.extend(Some(items.count()).filter(|&rest| rest > 0).map(|rest| format!("{rest} {more}")));
    shown
}

impl Summary {
    pub fn has_changes(&self) -> bool {
        self.create + self.update + self.replace + self.delete + self.release + self.run > 0
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { create, update, replace, delete, release, run, unchanged, blocked } = self;
        if !self.has_changes() && *blocked == 0 {
            return write!(f, "No changes: {unchanged} unchanged.");
        }
        write!(f, "Plan: {create} to create, {update} to update, ")?;
        if *replace > 0 {
            write!(f, "{replace} to replace, ")?;
        }
        write!(f, "{delete} to delete, ")?;
        if *release > 0 {
            write!(f, "{release} to release, ")?;
        }
        if *run > 0 {
            write!(f, "{run} to run, ")?;
        }
        write!(f, "{unchanged} unchanged")?;
        if *blocked > 0 { write!(f, ", {blocked} blocked.") } else { f.write_str(".") }
    }
}
