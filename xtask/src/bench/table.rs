//! The results, as a Markdown table.

use std::fmt;

#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    Milliseconds,
    Megabytes,
    Count,
}

/// What a row must reach.
#[derive(Clone, Copy)]
pub enum Goal {
    None,
    /// The other figure is at least this many times Chary's.
    TimesBetter(f64),
    /// Chary's figure is at most this many times the other.
    TimesAtMost(f64),
    /// Chary's figure is less than this much above the other.
    AboveByUnder(f64),
    AtMost(f64),
}

pub struct Row {
    pub what: String,
    pub unit: Unit,
    pub chary: f64,
    pub other: Option<f64>,
    pub goal: Goal,
}

#[derive(Default)]
pub struct Table(Vec<String>);

impl Table {
    pub fn section(&mut self, work: impl fmt::Display, other: &str) {
        self.push(format!("| **{work}** | | {other} | | |"));
    }

    pub fn row(&mut self, Row { what, unit, chary, other, goal }: Row) {
        let shown = other.map_or_else(String::new, |other| unit.show(other));
        let (goal, result) = goal.judge(unit, chary, other);
        self.push(format!("| {what} | {} | {shown} | {goal} | {result} |", unit.show(chary)));
    }

    /// Also as progress, since a whole run takes long.
    fn push(&mut self, line: String) {
        eprintln!("{line}");
        self.0.push(line);
    }
}

impl Extend<Self> for Table {
    fn extend<I: IntoIterator<Item = Self>>(&mut self, tables: I) {
        self.0.extend(tables.into_iter().flat_map(|table| table.0));
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "| Work | Chary | Compared with | Goal | Result |\n|---|---|---|---|---|")?;
        self.0.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}

impl Unit {
    fn show(self, value: f64) -> String {
        let digits = if value < 10.0 { 2 } else { 1 };
        match self {
            Self::Seconds if value < 1.0 => format!("{value:.3} s"),
            Self::Seconds => format!("{value:.digits$} s"),
            Self::Milliseconds => format!("{value:.digits$} ms"),
            Self::Megabytes => format!("{value:.1} MB"),
            Self::Count => format!("{}", (value * 100.0).round() / 100.0),
        }
    }
}

impl Goal {
    /// The goal in words, and how the figures stand to it.
    fn judge(self, unit: Unit, chary: f64, other: Option<f64>) -> (String, String) {
        let (words, outcome) = match self {
            Self::None => (String::new(), None),
            Self::TimesBetter(least) => (
                format!("{least}× better"),
                other.map(|other| (format!("{:.2}×, ", other / chary), other >= least * chary)),
            ),
            Self::TimesAtMost(most) => (
                format!("at most {most}×"),
                other.map(|other| (format!("{:.2}×, ", chary / other), chary <= most * other)),
            ),
            Self::AboveByUnder(margin) => (
                format!("under {} more", unit.show(margin)),
                other.map(|other| (format!("{:+.1}, ", chary - other), chary < other + margin)),
            ),
            Self::AtMost(most) => {
                (format!("at most {}", unit.show(most)), Some((String::new(), chary <= most)))
            }
        };
        let result = |(figure, is_met)| figure + if is_met { "met" } else { "**missed**" };
        (words, outcome.map_or_else(String::new, result))
    }
}

/// The value that this share of `values` does not exceed.
pub fn percentile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    let rank = (values.len() as f64 * share).ceil() as usize;
    values.get(rank.saturating_sub(1)).copied().unwrap_or(f64::NAN)
}

/// The median of one figure of several runs. `None` if there were none.
pub fn median<T>(runs: &[T], figure: impl Fn(&T) -> f64) -> Option<f64> {
    (!runs.is_empty()).then(|| percentile(runs.iter().map(figure), 0.5))
}

/// Chary's runs and those that they are compared with, of which there may be none.
pub struct Runs<'a, T>(pub &'a [T], pub &'a [T]);

impl<T> Runs<'_, T> {
    pub fn row(&self, what: &str, unit: Unit, goal: Goal, figure: fn(&T) -> f64) -> Row {
        let chary = median(self.0, figure).unwrap_or(f64::NAN);
        Row { what: what.into(), unit, chary, other: median(self.1, figure), goal }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_goal_is_met_missed_or_without_a_peer_left_open() {
        let result = |goal: Goal, chary, other| goal.judge(Unit::Count, chary, other).1;
        assert_eq!(result(Goal::TimesBetter(2.5), 10.0, Some(30.0)), "3.00×, met");
        assert_eq!(result(Goal::TimesBetter(2.5), 10.0, Some(20.0)), "2.00×, **missed**");
        assert_eq!(result(Goal::TimesBetter(2.5), 10.0, None), "");
        assert_eq!(result(Goal::TimesAtMost(11.0), 24.0, Some(2.0)), "12.00×, **missed**");
        assert_eq!(result(Goal::AboveByUnder(10.0), 30.0, Some(20.0)), "+10.0, **missed**");
        assert_eq!(result(Goal::AtMost(0.0), 0.0, None), "met");
    }

    #[test]
    fn percentiles_are_by_nearest_rank() {
        assert_eq!(percentile((1..=100).rev().map(f64::from), 0.99), 99.0);
        assert_eq!(median(&[3.0, 1.0, 2.0], |run| *run), Some(2.0));
    }
}
