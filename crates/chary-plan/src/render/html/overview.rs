//! The top of a page: links to what is blocked, what is lost, what restarts, who gains access, and the new images.

use maud::{Markup, html};

use crate::Effect;
use crate::render::Section;
use crate::render::section::Rank;

/// So many resources are named for each topic. One more link leads to the next of them.
const MOST_NAMED: usize = 3;

type Topic = (&'static str, fn(&Section) -> bool);

const TOPICS: [Topic; 4] = [
    ("Blocked", |it| it.rank == Rank::Blocked),
    ("Lost", |it| it.rank == Rank::Deletes),
    ("Restarts", |it| has(it, Effect::RestartsPods)),
    ("Access", |it| has(it, Effect::WidensAccess)),
];

fn has(section: &Section, effect: Effect) -> bool {
    section.facets.iter().any(|(facet, value)| *facet == "effect" && value == effect.as_str())
}

/// The CSS class of a section that must stand out from routine changes.
pub(super) fn tone(section: &Section) -> Option<&'static str> {
    let is_grave = has(section, Effect::DeletesData) || has(section, Effect::ReplacesSecret);
    is_grave.then_some("grave").or(has(section, Effect::WidensAccess).then_some("access"))
}

/// `sections` come with their anchors.
pub(super) fn overview(sections: &[(&Section, String)]) -> Markup {
    let topics = TOPICS
        .iter()
        .map(|(name, fits)| (name, sections.iter().filter(|it| fits(it.0)).collect::<Vec<_>>()));
    html! {
        nav aria-label="Overview" {
            @for (name, found) in topics.filter(|(_, found)| !found.is_empty()) {
                p {
                    b { (name) } " "
                    @for (section, anchor) in found.iter().take(MOST_NAMED) {
                        a href={ "#" (anchor) } { (section.title) } " "
                    }
                    @if let Some((_, anchor)) = found.get(MOST_NAMED) {
                        a href={ "#" (anchor) } { "and " (found.len() - MOST_NAMED) " more" }
                    }
                }
            }
            @for (section, anchor) in sections.iter().filter(|it| it.0.rank == Rank::Images) {
                p { b { "Images" } " " a href={ "#" (anchor) } { (section.remark) " new" } }
            }
        }
    }
}
