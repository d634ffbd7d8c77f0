//! Saying once what many resources have in common.

use indexmap::IndexMap;

use super::section::{Block, Rank};
use super::{Line, Section, Sign, counted};

/// A change that at least this many resources have in common is shown once for all of them.
const MANY: usize = 3;

/// `sections` with each change that many share moved to a section of its own. Sections that then read alike are merged.
pub(super) fn grouped(sections: &[Section]) -> Vec<Section> {
    let mut holders = IndexMap::<&Block, Vec<usize>>::new();
    // Only updates are grouped. A new resource shows few of its fields anyway, and the labels that it shares with
    // others should not crowd out a real change.
    for (index, section) in sections.iter().enumerate().filter(|(_, it)| it.sign != Sign::Add) {
        section.changes.iter().for_each(|block| holders.entry(block).or_default().push(index));
    }
    holders.values_mut().for_each(Vec::dedup);
    holders.retain(|_, holders| holders.len() >= MANY);

    let mut by_holders = IndexMap::<&[usize], Vec<Block>>::new();
    for (block, holders) in &holders {
        by_holders.entry(holders).or_default().push((*block).clone());
    }
    let shared = by_holders.into_iter().map(|(holders, mut changes)| {
        let title = format!("Shared by {}", counted(holders.len(), "resource"));
        let heading = Section::titled(Sign::Replace, Rank::Shared, &title, "update");
        let names: Vec<_> = holders.iter().map(|&index| &sections[index].title).collect();
        changes.push(Line::list(Sign::Remark, 0, &names));
        Section { changes, ..heading }
    });

    let own = sections.iter().filter_map(|section| {
        let mut own = section.clone();
        own.changes.retain(|block| section.sign == Sign::Add || !holders.contains_key(block));
        let taken = section.changes.len() - own.changes.len();
        if taken == 0 {
            return Some(own);
        }
        let is_plain = own.remark == "update" && own.alerts.is_empty() && own.folded == 0;
        own.remark += &format!("; {}", counted(taken, "shared change"));
        (!is_plain || !own.changes.is_empty()).then_some(own)
    });
    merged(own).into_iter().chain(shared).collect()
}

fn merged(sections: impl Iterator<Item = Section>) -> Vec<Section> {
    let mut alike = IndexMap::<_, Vec<_>>::new();
    for it in sections {
        let look = (it.rank, it.remark.clone(), it.alerts.clone(), it.changes.clone(), it.folded);
        alike.entry(look).or_default().push(it);
    }
    let merge = |mut group: Vec<Section>| {
        if group.len() < MANY {
            return group;
        }
        let names: Vec<_> = group.iter().map(|it| it.title.clone()).collect();
        let mut first = group.swap_remove(0);
        first.title = counted(names.len(), "resource");
        if first.rank.is_dangerous() {
            first.alerts.splice(..0, Line::list(Sign::Context, 0, &names));
        } else {
            first.changes.push(Line::list(Sign::Remark, 0, &names));
            first.allowance = first.allowance.saturating_add(names.len());
        }
        vec![first]
    };
    alike.into_values().flat_map(merge).collect()
}
