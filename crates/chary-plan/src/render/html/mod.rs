//! A report as one page that loads nothing. Its script only filters: without it, all can be read.

mod overview;

use std::collections::{BTreeMap, HashMap};

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use self::overview::{overview, tone};
use super::section::{Block, Rank};
use super::{Line, Report, Section, Sign, counted, printable};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

/// The filters of the page, in their order. A page shows only those for which one of its sections has a value.
const FACETS: [&str; 5] = ["action", "kind", "namespace", "effect", "class"];

/// The changes of a dangerous resource are open when the page loads, if they have no more lines than this.
const OPEN_LINES: usize = 12;

pub(crate) struct Page<'a> {
    pub heading: String,
    pub summary: String,
    pub remarks: Vec<String>,
    pub sections: Vec<Section>,
    /// The names of the resources that have no section.
    pub unchanged: &'a [String],
}

impl Report {
    pub fn html(&self) -> String {
        let cluster = self.cluster.iter().map(|it| format!(" for {it}"));
        Page {
            heading: printable(&format!("chary plan{}", cluster.collect::<String>())).into_owned(),
            summary: self.summary.to_string(),
            remarks: [self.heading.clone(), self.remarks()].concat(),
            sections: self.outline(),
            unchanged: &self.unchanged,
        }
        .html()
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
        let sections: Vec<_> =
            self.sections.iter().map(|it| (it, anchors.next(&it.title))).collect();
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
                        (overview(&sections))
                    }
                    (self.filters())
                    main {
                        p #notice role="status" hidden { span {} " " button type="button" { "Show everything" } }
                        @for group in sections.chunk_by(|(a, _), (b, _)| heading(a.rank) == heading(b.rank)) {
                            section {
                                h2 { (heading(group[0].0.rank)) }
                                @for (section, anchor) in group { (resource(section, anchor)) }
                            }
                        }
                        @if !self.unchanged.is_empty() {
                            details #unchanged {
                                summary { (counted(self.unchanged.len(), "unchanged resource")) }
                                ul { @for name in self.unchanged { li id=(anchors.next(name)) { (printable(name)) " " small { "unchanged" } } } }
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
                label.search { "search" input type="search" name="search" placeholder="Names and changes; press /"; }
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
    let height: usize = section.changes.iter().map(Vec::len).sum();
    let is_open = section.rank.is_dangerous() && height <= OPEN_LINES;
    // A finding's places are nested below it, and can be hundreds. Each run of alerts ends with one such list at most.
    let alerts = section.alerts.chunk_by(|line, next| line.depth == 0 || next.depth > 0);
    let alerts = alerts.map(|run| run.iter().partition::<Vec<_>, _>(|line| line.depth == 0));
    html! {
        article id=(anchor) class=(tone(section).unwrap_or(class(section.sign))) data-facets=(facets.collect::<String>()) {
            h3 { a href={ "#" (anchor) } { (section.title) } " " small { (section.remark) } }
            @for (alerts, places) in alerts {
                (listing(&alerts))
                @if !places.is_empty() { details { summary { "places" } (listing(&places)) } }
            }
            (folder("change", &section.changes, is_open))
            @for (noun, blocks) in &section.apart { (folder(noun, blocks, false)) }
        }
    }
}

/// `blocks` under their count, which opens and closes them.
fn folder(noun: &str, blocks: &[Block], is_open: bool) -> Markup {
    let lines: Vec<_> = blocks.iter().flatten().collect();
    html! {
        @if !blocks.is_empty() {
            details .changes[noun == "change"] open[is_open] { summary { (counted(blocks.len(), noun)) } (listing(&lines)) }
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
