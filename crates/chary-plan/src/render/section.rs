//! One resource, or a group of them, as lines.

use super::{Detail, Line, Sign, change, findings, printable, truncate};
use crate::kubernetes::pods;
use crate::schema::{Class, Finding};
use crate::{
    Action, Effect, FieldChange, HookContainer, Op, Path, ResourcePlan, Segment, kubernetes,
};

/// In a brief report, a new resource shows this many lines.
const NEW_RESOURCE_LINES: usize = 4;
/// In a brief report, a hook's command is cut at this length, since it is often a whole script.
const COMMAND_BYTES: usize = 200;

/// One changed field: its own line, and then those of its value.
pub(super) type Block = Vec<Line>;

/// The part of a report that is about one resource, or one group of resources that change alike.
#[derive(Clone, Debug)]
pub struct Section {
    pub(super) sign: Sign,
    pub(super) title: String,
    pub(super) remark: String,
    pub(super) rank: Rank,
    /// The lines that need a reviewer's attention, such as warnings and effects. Of these, only a finding's list of
    /// places is ever folded.
    pub(super) alerts: Vec<Line>,
    pub(super) changes: Vec<Block>,
    /// What a page lists under a name of its own, and closed, such as a schema's descriptions.
    pub(super) apart: Vec<(&'static str, Vec<Block>)>,
    /// At most so many lines of `changes` are shown.
    pub(super) allowance: usize,
    /// How many changes are left out, and shown only as a count.
    pub(super) folded: usize,
    /// What a page filters by, as in `("kind", "Secret")`.
    pub(super) facets: Vec<(&'static str, String)>,
}

/// Whether a brief report has to save lines.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Room {
    Ample,
    Tight,
}

/// How urgently a reader must see a section. Sections are sorted by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Rank {
    Blocked,
    Deletes,
    Effect(Effect),
    /// A section with schema findings comes after those with effects, since a large CRD can have pages of findings.
    Schema,
    Warned,
    Hooks,
    Images,
    Shared,
    Ordinary,
}

impl Rank {
    fn of(resource: &ResourcePlan) -> Self {
        match resource.effects.iter().min() {
            _ if resource.blocked.is_some() => Self::Blocked,
            _ if matches!(resource.action, Action::Delete | Action::Replace) => Self::Deletes,
            Some(Effect::DeletesData | Effect::ReplacesSecret) => Self::Deletes,
            _ if resource.findings.iter().any(|it| it.danger() == Class::LosesData) => {
                Self::Deletes
            }
            Some(effect) => Self::Effect(effect),
            None if resource.findings.iter().any(|it| it.danger() != Class::Safe) => Self::Schema,
            None if !resource.warnings.is_empty() => Self::Warned,
            None if resource.action == Action::Run => Self::Hooks,
            None => Self::Ordinary,
        }
    }

    pub(super) fn is_dangerous(self) -> bool {
        self < Self::Warned
    }
}

impl Section {
    pub(super) fn titled(sign: Sign, rank: Rank, title: &str, remark: &str) -> Self {
        Self {
            sign,
            rank,
            title: printable(title).into_owned(),
            remark: printable(remark).into_owned(),
            alerts: Vec::new(),
            changes: Vec::new(),
            apart: Vec::new(),
            allowance: usize::MAX,
            folded: 0,
            facets: Vec::new(),
        }
    }

    /// The section for `resource`, with `lines` in place of its own changes. `None` if it has nothing to say.
    pub fn with_lines(resource: &ResourcePlan, lines: Vec<Line>, detail: Detail) -> Option<Self> {
        let changes = lines.into_iter().map(|line| vec![line]).collect();
        Some(Self { changes, ..Self::heading(resource, detail)? })
    }

    pub(super) fn of(resource: &ResourcePlan, detail: Detail, room: Room) -> Option<Self> {
        let mut section = Self::heading(resource, detail)?;
        let is_counted = |it: &&FieldChange| pods::is_counted_by_server(&resource.at, &it.path);
        let mut changes: Vec<_> = resource.changes.iter().filter(|it| !is_counted(it)).collect();
        let lines =
            |changes: Vec<_>| changes.into_iter().map(|it| change::lines(it, detail)).collect();
        let mut of_schema = || {
            changes
                .extract_if(.., |it| kubernetes::is_crd(&resource.at) && is_of_schema(it))
                .collect::<Vec<_>>()
        };
        if detail == Detail::Page {
            let (descriptions, others) = of_schema().into_iter().partition(|it| is_description(it));
            section
                .apart
                .extend([("schema change", lines(others)), ("description", lines(descriptions))]);
        } else if room == Room::Tight {
            section.folded = of_schema().len();
        }
        let is_new = resource.action == Action::Create
            || (resource.action == Action::Run && changes.iter().all(|it| it.op == Op::Add));
        section.changes = match room {
            Room::Tight if !containers(resource).is_empty() => {
                section.folded = changes.len();
                Vec::new()
            }
            Room::Tight if is_new => {
                changes.sort_by_key(|it| it.path.starts_with(&Path::of(["metadata"])));
                section.allowance = NEW_RESOURCE_LINES;
                changes.into_iter().map(change::in_short).collect()
            }
            _ => lines(changes),
        };
        Some(section)
    }

    /// The findings for one CRD, outside any plan.
    pub(crate) fn of_findings(crd: &str, findings: &[&Finding]) -> Self {
        let worst = findings.iter().map(|it| it.danger()).max().unwrap_or(Class::Safe);
        let (sign, rank) = match worst {
            Class::Safe => (Sign::Replace, Rank::Ordinary),
            Class::RejectsWrites | Class::Unknown => (Sign::Warning, Rank::Schema),
            Class::LosesData => (Sign::Remove, Rank::Deletes),
        };
        let mut section = Self::titled(sign, rank, crd, worst.as_str());
        let (safe, dangerous): (Vec<&Finding>, _) =
            findings.iter().partition(|it| it.danger() == Class::Safe);
        section.alerts = findings::grouped(dangerous.into_iter(), "");
        section.alerts.extend(
            Finding::folded(findings.iter().copied()).map(|it| Line::new(Sign::Context, &it)),
        );
        section.changes =
            safe.iter().map(|it| vec![Line::new(Sign::Add, &it.to_string())]).collect();
        section.facets = findings.iter().map(|it| ("class", it.class.to_string())).collect();
        section.facets.sort();
        section.facets.dedup();
        section
    }

    fn heading(resource: &ResourcePlan, detail: Detail) -> Option<Self> {
        let verb = if resource.blocked.is_some() { "blocked" } else { resource.action.as_str() };
        let sign = match resource.action {
            _ if resource.blocked.is_some() => Sign::Blocked,
            Action::Create | Action::Run => Sign::Add,
            Action::Update => Sign::Replace,
            Action::Replace | Action::Delete => Sign::Remove,
            Action::Unchanged if resource.warnings.is_empty() && !resource.adopt => return None,
            Action::Release | Action::Unchanged => Sign::Context,
        };
        let effects = || resource.effects.iter().map(|it| it.as_str().to_owned());
        let remark = [
            (verb == Action::Release.as_str())
                .then(|| "stays in the cluster, no longer managed".to_owned()),
            resource.hook.as_ref().map(|hook| hook.event.clone()),
            resource.blocked.as_ref().map(|blocked| blocked.reason.clone()),
            resource.adopt.then(|| "adopt".to_owned()),
            (!resource.validated).then(|| "not validated yet".to_owned()),
            resource.via.as_ref().map(|via| format!("by {via}")),
        ];
        let remark: Vec<_> = [verb.to_owned()]
            .into_iter()
            .chain(effects())
            .chain(remark.into_iter().flatten())
            .collect();

        let at = &resource.at;
        let mut section =
            Self::titled(sign, Rank::of(resource), &at.to_string(), &remark.join(", "));
        section.alerts = alerts(resource, detail);
        let harmless =
            resource.findings.iter().filter(|it| detail == Detail::Page && it.touches_nothing());
        section.apart.push((
            "harmless finding",
            harmless.map(|it| vec![Line::new(Sign::Context, &it.to_string())]).collect(),
        ));
        section.facets = vec![("action", verb.into()), ("kind", at.kind.clone())];
        section.facets.extend(at.namespace.clone().map(|it| ("namespace", it)));
        section.facets.extend(effects().map(|it| ("effect", it)));
        Some(section)
    }
}

/// Whether `change` is inside a CRD's schema. Such a change is not listed, because the findings say what it does. So is
/// a version that is added or removed.
fn is_of_schema(change: &FieldChange) -> bool {
    change.path.starts_with(&Path::of(["spec", "versions"]))
        && change.path.segments().get(3).is_none_or(|it| *it == Segment::Field("schema".into()))
}

fn is_description(change: &FieldChange) -> bool {
    change.path.segments().last() == Some(&Segment::Field("description".into()))
        && change.before.iter().chain(&change.after).all(serde_json::Value::is_string)
}

/// What a hook or a new workload runs. A report that has to save lines sums it up by that.
fn containers(resource: &ResourcePlan) -> Vec<HookContainer> {
    match (&resource.hook, &resource.after) {
        (Some(hook), _) => hook.containers.clone(),
        (None, Some(after)) if resource.action == Action::Create => pods::containers(after),
        _ => Vec::new(),
    }
}

fn container_lines(HookContainer { image, command }: &HookContainer, detail: Detail) -> Vec<Line> {
    let limit = if detail == Detail::Brief { COMMAND_BYTES } else { usize::MAX };
    let command = (!command.is_empty()).then(|| format!("command: {}", truncate(command, limit)));
    [format!("image: {image}")].iter().chain(&command).map(|it| Line::new(Sign::Add, it)).collect()
}

fn alerts(resource: &ResourcePlan, detail: Detail) -> Vec<Line> {
    let obstacle = resource.blocked.iter().flat_map(|blocked| blocked.message.lines());
    let mut lines: Vec<_> = obstacle.map(|line| Line::new(Sign::Blocked, line)).collect();
    let warning = |text: String| Line::new(Sign::Warning, &text);
    let causes = || resource.effects.causes();
    lines.extend(causes().map(|(effect, cause)| warning(format!("{}: {cause}", effect.as_str()))));
    let warnings = resource.warnings.iter().filter(|it| causes().all(|(_, cause)| cause != *it));
    lines.extend(warnings.map(|text| warning(format!("warning: {text}"))));

    lines.extend(containers(resource).iter().flat_map(|it| container_lines(it, detail)));
    if detail == Detail::Full {
        lines.extend(resource.findings.iter().map(|it| warning(format!("schema: {it}"))));
    } else {
        lines.extend(findings::grouped(
            resource.findings.iter().filter(|it| !it.touches_nothing()),
            "schema: ",
        ));
        lines.extend(
            Finding::folded(&resource.findings)
                .map(|line| Line::new(Sign::Context, &format!("schema: {line}"))),
        );
    }
    lines
}
