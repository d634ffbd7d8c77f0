//! A report as one page that loads nothing. Its script only filters: without it, all can be read.

use std::collections::{BTreeMap, HashMap};

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use super::section::Rank;
use super::{Line, Report, Section, Sign, counted, printable};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

/// The filters of the page, in their order. A page shows only those for which one of its sections has a value.
const FACETS: [&str; 5] = ["action", "kind", "namespace", "effect", "class"];

/// This many of a resource's alerts are expanded when the page loads. So are the changes of a dangerous resource, if
/// they have no more lines than this.
const OPEN_LINES: usize = 12;

pub(crate) struct Page<'a> {
    pub heading: &'a str,
    pub summary: String,
    pub remarks: Vec<String>,
    pub sections: Vec<Section>,
}

impl Report {
    pub fn html(&self) -> String {
        let (summary, remarks) =
            (self.summary.to_string(), [self.heading.clone(), self.remarks()].concat());
        Page { heading: "chary plan", summary, remarks, sections: self.outline() }.html()
    }
}

impl Page<'_> {
    pub fn html(mut self) -> String {
        self.sections.sort_by_key(|section| section.rank);
        let hash = |source| BASE64_STANDARD.encode(Sha256::digest(source));
        let policy = format!(
            "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'",
            hash(STYLE),
            hash(SCRIPT)
        );
        let mut anchors = Anchors::default();
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(policy);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.heading) ": " (self.summary) }
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    header {
                        p.command { (self.heading) }
                        h1 { (self.summary) }
                        @for remark in &self.remarks { p { (printable(remark)) } }
                    }
                    (self.filters())
                    main {
                        @for group in self.sections.chunk_by(|a, b| heading(a.rank) == heading(b.rank)) {
                            section {
                                h2 { (heading(group[0].rank)) }
                                @for section in group { (resource(section, &anchors.next(&section.title))) }
                            }
                        }
                    }
                    script { (PreEscaped(SCRIPT)) }
                }
            }
        };
        page.into_string() + "\n"
    }

    fn filters(&self) -> Markup {
        let mut counts = HashMap::<_, BTreeMap<_, usize>>::new();
        for (facet, value) in self.sections.iter().flat_map(|section| &section.facets) {
            *counts.entry(*facet).or_default().entry(printable(value)).or_default() += 1;
        }
        html! {
            form #filters role="search" hidden {
                label.search { "search" input type="search" name="search" placeholder="Press / to search names and changes"; }
                @for (facet, values) in FACETS.iter().filter_map(|it| Some((it, counts.get(it)?))) {
                    label {
                        (facet)
                        select name=(facet) {
                            option value="" { "all" }
                            @for (value, count) in values { option value=(value) { (value) " (" (count) ")" } }
                        }
                    }
                }
                output aria-live="polite" {}
            }
        }
    }
}

fn heading(rank: Rank) -> &'static str {
    match rank {
        Rank::Images => "Images",
        Rank::Shared | Rank::Ordinary => "Other changes",
        _ => "Needs attention",
    }
}

fn resource(section: &Section, anchor: &str) -> Markup {
    let facets =
        section.facets.iter().map(|(facet, value)| format!("{facet}={}\n", printable(value)));
    let lines: Vec<_> = section.changes.iter().flatten().collect();
    let is_open = section.rank.is_dangerous() && lines.len() <= OPEN_LINES;
    let alerts: Vec<_> = section.alerts.iter().collect();
    let open = if section.rank == Rank::Images { alerts.len() } else { OPEN_LINES };
    let (alerts, more) = alerts.split_at(open.min(alerts.len()));
    html! {
        article id=(anchor) class=(class(section.sign)) data-facets=(facets.collect::<String>()) {
            h3 { a href={ "#" (anchor) } { (section.title) } " " small { (section.remark) } }
            @if !alerts.is_empty() { (listing(alerts)) }
            @if !more.is_empty() { details { summary { (counted(more.len(), "more warning")) } (listing(more)) } }
            @if !lines.is_empty() {
                details open[is_open] { summary { (counted(section.changes.len(), "change")) } (listing(&lines)) }
            }
        }
    }
}

/// Neighbouring lines with the same sign share one HTML element, which keeps a plan of 20,000 lines quick in the
/// browser.
fn listing(lines: &[&Line]) -> Markup {
    html! {
        pre {
            @for run in lines.chunk_by(|a, b| a.sign == b.sign) {
                span class=(class(run[0].sign)) {
                    @for line in run { ("    ".repeat(line.depth)) (line.sign.symbol()) " " (line.text) "\n" }
                }
            }
        }
    }
}

fn class(sign: Sign) -> &'static str {
    match sign {
        Sign::Add => "add",
        Sign::Remove => "remove",
        Sign::Replace => "replace",
        Sign::Blocked => "blocked",
        Sign::Warning => "warning",
        Sign::Context => "context",
        Sign::Remark => "remark",
    }
}

/// Makes the ids of HTML elements from their titles, so that a link into one plan also works in the next.
#[derive(Default)]
struct Anchors(HashMap<String, usize>);

impl Anchors {
    fn next(&mut self, title: &str) -> String {
        let is_kept = |c: char| c.is_ascii_alphanumeric() || "-./:".contains(c);
        let id: String = title.chars().map(|c| if is_kept(c) { c } else { '/' }).collect();
        match *self.0.entry(id.clone()).and_modify(|uses| *uses += 1).or_insert(1) {
            1 => id,
            nth => format!("{id}~{nth}"),
        }
    }
}
