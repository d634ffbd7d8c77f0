//! A plan as a status holds it: `status.plan`, and the diff in a condition's message.

use std::collections::BTreeMap;

use chary_api::status::{Blocked, PendingChange, PendingFinding, PendingPlan, PendingResource};
use chary_plan::render::{cut_mark, truncate};
use chary_plan::schema::{Class, Finding};
use chary_plan::{Action, FieldChange, Op, ResourcePlan};
use serde_json::Value;

pub(super) const MAX_MESSAGE_BYTES: usize = 4096;
const MAX_VALUE_CHARS: usize = 120;
const MAX_CHANGES: usize = 100;
const MAX_FINDINGS: usize = 50;
const MAX_WARNINGS: usize = 10;
const MAX_RESOURCES: usize = 150;

pub(super) fn status_plan(id: String, plans: &[&ResourcePlan]) -> PendingPlan {
    let dangerous =
        plans.iter().map(|it| dangerous_findings(it).count()).sum::<usize>().min(MAX_FINDINGS);
    let mut room = StatusQuota {
        changes: MAX_CHANGES,
        dangerous,
        findings: MAX_FINDINGS - dangerous,
        omitted: 0,
        shortened: 0,
    };
    let mut plans = plans.to_vec();
    // Blocked resources and deletes are sorted first, so that they are the last to be cut for size.
    plans.sort_by_key(|it| {
        (it.blocked.is_none(), !matches!(it.action, Action::Delete | Action::Replace))
    });
    let mut omitted_resources = BTreeMap::new();
    for plan in plans.drain(MAX_RESOURCES.min(plans.len())..) {
        let action = if plan.blocked.is_some() { "blocked" } else { plan.action.as_str() };
        *omitted_resources.entry(action.into()).or_default() += 1;
        room.omitted += plan.changes.len() + plan.findings.len();
    }
    let resources = plans.iter().map(|plan| room.resource(plan)).collect();
    let count = |count| i64::try_from(count).ok().filter(|count| *count > 0);
    let (omitted, shortened) = (count(room.omitted), count(room.shortened));
    PendingPlan { id, resources, omitted, shortened, omitted_resources, ..PendingPlan::default() }
}

fn dangerous_findings(plan: &ResourcePlan) -> impl Iterator<Item = &Finding> {
    plan.findings.iter().filter(|it| it.danger() != Class::Safe)
}

/// How many more changes and findings `status.plan` has room for, and how many were left out or shortened.
struct StatusQuota {
    changes: usize,
    /// The room that is kept for dangerous findings, so that the harmless ones of another CRD cannot take it.
    dangerous: usize,
    findings: usize,
    omitted: usize,
    shortened: usize,
}

impl StatusQuota {
    fn resource(&mut self, plan: &ResourcePlan) -> PendingResource {
        let changes = plan.changes.len().min(self.changes);
        let dangerous = dangerous_findings(plan).count().min(self.dangerous);
        let others = (plan.findings.len() - dangerous).min(self.findings);
        self.changes -= changes;
        self.dangerous -= dangerous;
        self.findings -= others;
        let findings = dangerous + others;
        self.omitted += plan.changes.len() - changes + plan.findings.len() - findings;

        let warnings = plan.warnings.iter().take(MAX_WARNINGS);
        let mut warnings: Vec<_> = warnings.map(|warning| self.text(warning, 512)).collect();
        if let rest @ 1.. = plan.warnings.len() - warnings.len() {
            warnings.push(format!("{rest} more warnings were cut for size"));
        }
        PendingResource {
            target: plan.at.clone().into(),
            action: plan.action,
            hook: plan.hook.clone().map(|mut hook| {
                hook.containers.iter_mut().for_each(|it| it.command = self.text(&it.command, 512));
                hook
            }),
            changes: plan.changes.iter().take(changes).map(|it| self.change(it)).collect(),
            effects: plan.effects.iter().collect(),
            adopt: plan.adopt,
            blocked: plan.blocked.as_ref().map(|it| Blocked {
                reason: it.reason.clone(),
                message: self.text(&it.message, 1024),
            }),
            warnings,
            findings: plan.findings.iter().take(findings).map(|it| self.finding(it)).collect(),
        }
    }

    fn text(&mut self, text: &str, limit: usize) -> String {
        self.shortened += usize::from(text.len() > limit);
        truncate(text, limit)
    }

    fn change(&mut self, change: &FieldChange) -> PendingChange {
        let whole = texts(change, str::to_owned);
        let [before, after] = shorten(&whole);
        self.shortened += usize::from(before != whole[0]) + usize::from(after != whole[1]);
        PendingChange {
            path: change.path.to_string(),
            op: change.op,
            before,
            after,
            owners: change.owners.clone(),
            sensitive: change.sensitive,
        }
    }

    fn finding(&mut self, finding: &Finding) -> PendingFinding {
        let Finding { crd, version, path, class, message, affected, unchecked } = finding.clone();
        let unchecked = unchecked.map(|why| self.text(&why, 512));
        PendingFinding {
            crd,
            version,
            path,
            class,
            message: self.text(&message, 512),
            affected,
            unchecked,
        }
    }
}

/// The diff, a line a field, between `opening` and `closing`. It is cut at a line's end, with a count of the rest.
pub(super) fn message(
    opening: Option<&str>,
    plans: &[&ResourcePlan],
    closing: &str,
    limit: usize,
) -> String {
    let line_of = |finding: &Finding| match plans.len() {
        1 => format!("! {finding}"),
        _ => format!("! {}: {finding}", finding.crd),
    };
    // The dangerous findings of all CRDs come first, since the message is cut at its end.
    let mut dangerous: Vec<_> =
        plans.iter().flat_map(|it| dangerous_findings(it)).cloned().collect();
    Finding::sort(&mut dangerous);
    let mut lines: Vec<_> = dangerous.iter().map(line_of).collect();
    for plan in plans {
        if plans.len() > 1 || plan.action != Action::Update {
            let action = if plan.action == Action::Unchanged && plan.adopt {
                "adopt"
            } else {
                plan.action.as_str()
            };
            lines.push(format!("{action} {}", plan.at));
        }
        lines.extend(Finding::folded(&plan.findings).map(|line| format!("! {line}")));
        lines.extend(plan.findings.iter().filter(|it| it.class == Class::Safe).map(line_of));
        lines.extend(plan.changes.iter().map(line));
    }
    let (opening, closing) =
        (opening.map(|text| truncate(text, limit / 2)), truncate(closing, limit / 4));
    // 32 bytes of the limit are kept for the line that counts what was cut.
    let mut room =
        limit.saturating_sub(opening.as_ref().map_or(0, String::len) + closing.len() + 32);
    let fitting = lines
        .iter()
        .take_while(|line| room.checked_sub(line.len() + 1).map(|rest| room = rest).is_some())
        .count();
    let rest = (fitting < lines.len()).then(|| format!("... and {} more", lines.len() - fitting));
    lines.truncate(fitting);
    let closing = Some(closing).filter(|text| !text.is_empty());
    opening.into_iter().chain(lines).chain(rest).chain(closing).collect::<Vec<_>>().join("\n")
}

fn line(change: &FieldChange) -> String {
    let [before, after] = shorten(&texts(change, |text| Value::from(text).to_string()));
    let (before, after, path) =
        (before.unwrap_or_default(), after.unwrap_or_default(), &change.path);
    let owners = if change.owners.is_empty() {
        String::new()
    } else {
        format!(" (owned by {})", change.owners.join(", "))
    };
    match change.op {
        Op::Add => format!("+ {path}: {after}"),
        Op::Remove => format!("- {path}: {before}{owners}"),
        Op::Replace => format!("~ {path}: {before} -> {after}{owners}"),
    }
}

/// A change's values, before and after.
type Texts = [Option<String>; 2];

fn texts(change: &FieldChange, spell_string: impl Fn(&str) -> String) -> Texts {
    let text = |value: &Value| match value.as_str() {
        Some(mask) if chary_plan::is_mask(mask) => mask.into(),
        Some(string) => spell_string(string),
        None => value.to_string(),
    };
    [&change.before, &change.after].map(|value| value.as_ref().map(text))
}

/// Long values are shown from just before where they first differ.
fn shorten([before, after]: &Texts) -> Texts {
    let pairs = before.iter().zip(after).flat_map(|(old, new)| old.chars().zip(new.chars()));
    let common = pairs.take_while(|(old, new)| old == new).count();
    let skipped = if common > MAX_VALUE_CHARS * 3 / 4 { common - MAX_VALUE_CHARS / 4 } else { 0 };
    let excerpt = |text: &String| {
        let mut shown: String = text.chars().skip(skipped).take(MAX_VALUE_CHARS).collect();
        if skipped > 0 {
            shown = format!("{}...{shown}", cut_mark(skipped));
        }
        match text.chars().count().saturating_sub(skipped + MAX_VALUE_CHARS) {
            0 => shown,
            rest => format!("{shown}...{}", cut_mark(rest)),
        }
    };
    [before, after].map(|text| text.as_ref().map(excerpt))
}

#[cfg(test)]
mod tests {
    use chary_plan::{Doc, Managers, Ref};
    use serde_json::json;

    use super::*;

    fn plan(before: Value, after: Value) -> ResourcePlan {
        let owners = Managers::default();
        ResourcePlan::between(
            Ref::default(),
            Some((&Doc::new(before), &owners)),
            Some((&Doc::new(after), &owners)),
        )
    }

    #[test]
    fn a_huge_diff_is_cut_at_a_line_and_counted() {
        let plan = plan(
            json!({}),
            (0..1000).map(|n| (format!("key{n:04}"), json!("é".repeat(10)))).collect(),
        );
        let text = message(None, &[&plan], "Go on so.", MAX_MESSAGE_BYTES);
        let shown =
            text.lines().filter(|line| line.starts_with("+ key") && line.ends_with("é\"")).count();
        assert!(text.len() <= MAX_MESSAGE_BYTES && shown > 100);
        assert!(text.ends_with(&format!("\n... and {} more\nGo on so.", 1000 - shown)));
        assert_eq!(status_plan(String::new(), &[&plan]).omitted, Some(900));
    }

    #[test]
    fn a_long_value_shows_where_it_differs() {
        let long = |middle: &str| json!({"a": format!("{0}{middle}{0}", "x".repeat(500))});
        let mut short = status_plan(String::new(), &[&plan(long("old"), long("new"))]);
        let change = short.resources.remove(0).changes.remove(0);
        let (head, tail) = ("x".repeat(30), "x".repeat(87));
        let expected =
            |it| format!("[470 characters cut]...{head}{it}{tail}...[413 characters cut]");
        assert_eq!((change.before, change.after), (Some(expected("old")), Some(expected("new"))));
        assert_eq!(short.shortened, Some(2));
    }
}
