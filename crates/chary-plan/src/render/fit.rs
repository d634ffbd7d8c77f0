//! Folding changes until a report fits. Sections get the same allowance, so the longest give first.

use std::borrow::Cow;

use super::{Line, Section, Sign, counted};

/// The most lines that a section keeps once it has to be folded.
pub(super) const MOST_LINES: usize = 2000;
/// A dangerous section may keep this many times as many lines as another.
const DANGER_WEIGHT: usize = 3;

/// A section after some of its lines may have been left out to save room.
#[derive(Clone)]
pub(super) struct Folded<'a> {
    pub section: &'a Section,
    pub remark: Cow<'a, str>,
    pub lines: Vec<Line>,
    /// Whether anything is left out.
    pub is_partial: bool,
}

/// `sections`, folded until their sizes add up to `room` at most, or until nothing is left to fold.
pub(super) fn fold<'a>(
    sections: &'a [Section],
    room: usize,
    size: impl Fn(&Folded) -> usize,
) -> Vec<Folded<'a>> {
    // The lists of places under findings are limited first, so that a finding in hundreds of places leaves room for the
    // other changes.
    let places = allowance(MOST_LINES, |places| {
        let urgent = sections.iter().filter(|it| it.rank.is_dangerous());
        add_up_to(room / 3 * 2, urgent.map(|it| size(&it.folded_to(0, places))))
    });
    let changes = allowance(MOST_LINES, |changes| {
        add_up_to(room, sections.iter().map(|it| size(&it.folded_to(changes, places))))
    });
    sections.iter().map(|it| it.folded_to(changes, places)).collect()
}

pub(super) fn add_up_to(room: usize, mut sizes: impl Iterator<Item = usize>) -> bool {
    sizes.try_fold(room, usize::checked_sub).is_some()
}

/// The greatest number of lines, up to `most`, for which `fits` is true. Zero if it is true for none.
pub(super) fn allowance(most: usize, fits: impl Fn(usize) -> bool) -> usize {
    if fits(usize::MAX) {
        return usize::MAX;
    }
    (1..=most).collect::<Vec<_>>().partition_point(|&lines| fits(lines))
}

impl Section {
    /// This section with at most `allowance` lines of its changes: first each field's own line, then an equal share of
    /// each value. A finding keeps its own line and `places` more, or at least one.
    fn folded_to(&self, allowance: usize, places: usize) -> Folded<'_> {
        let weight = if self.rank.is_dangerous() { DANGER_WEIGHT } else { 1 };
        let allowance = allowance.saturating_mul(weight).min(self.allowance);
        let (shown, rest) = self.changes.split_at(allowance.min(self.changes.len()));
        let longest = shown.iter().map(Vec::len).max().unwrap_or_default();
        let share = self::allowance(longest, |share| {
            shown.iter().map(|block| block.len().min(share)).sum::<usize>() <= allowance
        });
        let alerts = self.alerts.chunk_by(|_, next| next.depth > 0);
        let mut lines: Vec<_> =
            alerts.flat_map(|it| shortened(it, places.max(1).saturating_add(1))).collect();
        let has_all_alerts = lines.len() == self.alerts.len();
        lines.extend(shown.iter().flat_map(|block| shortened(block, share)));

        let mut remark = Cow::from(&self.remark);
        match self.folded + rest.len() {
            0 => {}
            count if shown.is_empty() => {
                remark = format!("{remark}; {} folded", counted(count, "change")).into()
            }
            count => lines.push(Line::new(
                Sign::Remark,
                &format!("and {} folded", counted(count, "more change")),
            )),
        }
        Folded {
            section: self,
            remark,
            lines,
            is_partial: self.folded + rest.len() > 0 || share < longest || !has_all_alerts,
        }
    }
}

/// `block` cut to `limit` lines. Unchanged context lines are dropped first.
fn shortened(block: &[Line], limit: usize) -> Vec<Line> {
    let Some((head, value)) = block.split_first().filter(|_| block.len() > limit) else {
        return block.to_vec();
    };
    let is_change = |line: &&Line| matches!(line.sign, Sign::Add | Sign::Remove);
    let mut kept: Vec<_> = value.iter().filter(is_change).collect();
    if kept.is_empty() {
        kept = value.iter().collect();
    }
    let folded = kept.len().saturating_sub(limit.saturating_sub(1));
    kept.truncate(kept.len() - folded);
    let mut head = head.clone();
    if folded > 0 {
        head.text += &format!(" ({} folded)", counted(folded, "line"));
    }
    [head].into_iter().chain(kept.into_iter().cloned()).collect()
}
