//! A report for the terminal.

use anstyle::{AnsiColor, Style};

use super::fit::{self, Folded};
use super::{Detail, Report, Sign, printable};

/// The length to which a brief report is folded. It is longer only if its alerts, or one line for each resource, need
/// more.
const MAX_LINES: usize = 300;

pub(super) const HOW_TO_UNFOLD: &str = "--full or -o html shows what is folded.";

impl Report {
    /// With colours, which the caller's stream removes where they are not wanted.
    pub fn text(&self) -> String {
        let (heading, sections, mut remarks) = (self.headings(), self.outline(), self.remarks());
        let room = match self.detail {
            Detail::Brief => MAX_LINES.saturating_sub(heading.len() + remarks.len() + 4),
            Detail::Page | Detail::Full => usize::MAX,
        };
        let height = |it: &Folded| 1 + it.lines.len() + usize::from(!it.lines.is_empty());
        let sections = fit::fold(&sections, room, height);
        remarks.extend(sections.iter().any(|it| it.is_partial).then(|| HOW_TO_UNFOLD.into()));

        let mut out: String = heading.iter().map(|line| format!("{}\n", printable(line))).collect();
        if !out.is_empty() && !sections.is_empty() {
            out.push('\n');
        }
        for (index, Folded { section, remark, lines, .. }) in sections.iter().enumerate() {
            let (symbol, style) = (section.sign.symbol(), style(section.sign).bold());
            out += &format!("{style}{symbol} {}{style:#} ({remark})\n", section.title);
            for line in lines {
                let (symbol, style) = (line.sign.symbol(), self::style(line.sign));
                let indent = "    ".repeat(line.depth + 1);
                out += &format!("{indent}{style}{symbol} {}{style:#}\n", line.text);
            }
            if !lines.is_empty() || index + 1 == sections.len() {
                out.push('\n');
            }
        }
        let bold = Style::new().bold();
        out += &format!("{bold}{}{bold:#}\n", self.summary);
        out.extend(remarks.iter().map(|note| format!("{}\n", printable(note))));
        out
    }
}

fn style(sign: Sign) -> Style {
    match sign {
        Sign::Add => AnsiColor::Green.on_default(),
        Sign::Remove => AnsiColor::Red.on_default(),
        Sign::Replace => AnsiColor::Yellow.on_default(),
        Sign::Blocked => AnsiColor::Red.on_default().bold(),
        Sign::Warning => AnsiColor::Magenta.on_default(),
        Sign::Context => Style::new(),
        Sign::Remark => Style::new().dimmed(),
    }
}
