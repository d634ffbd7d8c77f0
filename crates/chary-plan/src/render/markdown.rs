//! A report for a pull request: one comment, with each resource folded.

use super::fit::{self, Folded};
use super::section::Rank;
use super::text::HOW_TO_UNFOLD;
use super::{Detail, Line, Report, Sign, printable, truncate};

/// The most bytes in a brief Markdown report. A GitHub comment takes 65,536 characters, which leaves room for a heading
/// of the caller's.
pub const COMMENT_LIMIT: usize = 64_000;

/// A longer line is cut, so that one value cannot take the whole comment.
const LINE_LIMIT: usize = 1000;

/// Room for saying what was left out.
const FOOTER_ROOM: usize = 300;

impl Report {
    /// The report as Markdown. A brief report is at most [`COMMENT_LIMIT`] long: changes are folded first, and only
    /// then are resources left out, from the end, where the least dangerous stand.
    pub fn markdown(&self) -> String {
        let (room, width) = match self.detail {
            Detail::Brief => (COMMENT_LIMIT - FOOTER_ROOM, LINE_LIMIT),
            Detail::Page | Detail::Full => (usize::MAX, usize::MAX),
        };
        let mut out = format!("**{}**\n", self.summary);
        let remarks: String = self
            .headings()
            .iter()
            .chain(&self.remarks())
            .map(|note| format!("\n{}\n", plain(&truncate(note, width))))
            .collect();
        out += &truncate(&remarks, room / 2);
        let sections = self.outline();
        let size = |it: &Folded| details(it, width).len();
        let sections = fit::fold(&sections, room - out.len(), size);
        // If even the alerts do not fit, each resource gets the same number of lines, so that one resource's alerts do
        // not crowd out those of the next.
        let lines = fit::allowance(fit::MOST_LINES, |lines| {
            let urgent = sections.iter().filter(|it| it.section.rank <= Rank::Images);
            fit::add_up_to(room - out.len(), urgent.map(|it| size(&with_lines(it.clone(), lines))))
        });

        let (mut is_partial, mut left_out) = (false, 0);
        for folded in sections.into_iter().map(|it| with_lines(it, lines)) {
            let shown = details(&folded, width);
            is_partial |= folded.is_partial;
            if left_out == 0 && out.len() + shown.len() <= room {
                out += &shown;
            } else {
                left_out += 1;
            }
        }
        if is_partial || left_out > 0 {
            out += &format!("\n{}\n", plain(HOW_TO_UNFOLD));
        }
        if left_out > 0 {
            out += &format!("\n{left_out} more entries were left out to fit one comment.\n");
        }
        out
    }
}

fn with_lines(mut folded: Folded, limit: usize) -> Folded {
    if let rest @ 1.. = folded.lines.len().saturating_sub(limit) {
        folded.lines.truncate(limit);
        let cut = format!("and {rest} more lines, cut to fit one comment");
        folded.lines.push(Line::new(Sign::Remark, &cut));
        folded.is_partial = true;
    }
    folded
}

fn details(Folded { section, remark, lines, .. }: &Folded, width: usize) -> String {
    let open = if section.rank.is_dangerous() { " open" } else { "" };
    let (symbol, title) = (section.sign.symbol(), code(&truncate(&section.title, width)));
    let remark = html(&truncate(remark, width));
    let body: String = lines.iter().map(|line| diff_line(line, width)).collect();
    let body = if body.is_empty() { body } else { format!("\n{}\n", fenced("diff", &body)) };
    format!("\n<details{open}><summary>{symbol} {title} ({remark})</summary>\n{body}</details>\n")
}

/// `line` with its sign in the first column, which is what GitHub colours a `diff` block by.
fn diff_line(line: &Line, width: usize) -> String {
    let symbol = if line.sign == Sign::Replace { '!' } else { line.sign.symbol() };
    format!("{symbol} {}{}\n", "    ".repeat(line.depth), truncate(&line.text, width))
}

/// `body` in a fence that nothing in it can close.
pub fn fenced(language: &str, body: &str) -> String {
    let longest_run = body.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n", body.trim_end_matches('\n'))
}

/// `text` as inline code, which is inert in Markdown, in HTML and in a table's cell.
pub fn code(text: &str) -> String {
    format!("<code>{}</code>", html(&printable(text)))
}

fn plain(text: &str) -> String {
    html(&printable(text))
}

fn html(text: &str) -> String {
    let is_active = |c| "&<>`|*_[]\\~@".contains(c);
    text.chars()
        .map(|c| if is_active(c) { format!("&#{};", u32::from(c)) } else { c.into() })
        .collect()
}
