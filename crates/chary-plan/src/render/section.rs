//! One resource, or a group of them, as lines.

use indexmap::IndexMap;

use super::{Detail, Line, Sign, change, counted, printable, truncate};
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
    /// At most so many lines of `changes` are shown.
    pub(super) allowance: usize,
    /// How many changes are left out, and shown only as a count.
    pub(super) folded: usize,
    /// What a page filters by, as in `("kind", "Secret")`.
    pub(super) facets: Vec<(&'static str, String)>,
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

    pub(super) fn of(resource: &ResourcePlan, detail: Detail) -> Option<Self> {
        let mut section = Self::heading(resource, detail)?;
        let mut changes: Vec<_> = resource.changes.iter().collect();
        if detail == Detail::Brief && kubernetes::is_crd(&resource.at) {
            section.folded = changes.extract_if(.., |it| is_of_schema(it)).count();
        }
        let is_new = resource.action == Action::Create
            || (resource.action == Action::Run && changes.iter().all(|it| it.op == Op::Add));
        section.changes = if detail == Detail::Brief && runs_containers(resource) {
            section.folded = changes.len();
            Vec::new()
        } else if detail == Detail::Brief && is_new {
            changes.sort_by_key(|it| it.path.starts_with(&Path::of(["metadata"])));
            section.allowance = NEW_RESOURCE_LINES;
            changes.into_iter().map(change::in_short).collect()
        } else {
            changes.into_iter().map(|it| change::lines(it, detail)).collect()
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
        section.alerts.extend(
            Finding::folded(findings.iter().copied()).map(|it| Line::new(Sign::Context, &it)),
        );
        for finding in findings {
            section.facets.push(("class", finding.class.to_string()));
            match finding.danger() {
                Class::Safe => {
                    section.changes.push(vec![Line::new(Sign::Add, &finding.to_string())])
                }
                _ => section.alerts.push(Line::new(Sign::Warning, &finding.to_string())),
            }
        }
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

/// Whether `resource` is a hook's Job or Pod, which a brief report sums up by its images and commands.
fn runs_containers(resource: &ResourcePlan) -> bool {
    resource.hook.as_ref().is_some_and(|hook| !hook.containers.is_empty())
}

fn container_lines(HookContainer { image, command }: &HookContainer, detail: Detail) -> Vec<Line> {
    let limit = if detail == Detail::Full { usize::MAX } else { COMMAND_BYTES };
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

    let containers = resource.hook.iter().flat_map(|hook| &hook.containers);
    lines.extend(containers.flat_map(|it| container_lines(it, detail)));
    let mut alike = IndexMap::<_, Vec<_>>::new();
    for (index, finding) in resource.findings.iter().enumerate() {
        let apart = (detail == Detail::Full).then_some(index);
        if apart.is_some() || !finding.touches_nothing() {
            alike.entry((finding.class, finding.consequence(), apart)).or_default().push(finding);
        }
    }
    for ((class, message, _), findings) in alike {
        if let [finding] = findings[..] {
            lines.push(warning(format!("schema: {finding}")));
            continue;
        }
        let places: Vec<_> = findings.iter().map(|it| it.location()).collect();
        lines.push(warning(format!(
            "schema: {class}: {}: {message}",
            counted(places.len(), "place")
        )));
        lines.extend(Line::list(Sign::Warning, 1, &places));
    }
    let folded = Finding::folded(&resource.findings).filter(|_| detail == Detail::Brief);
    lines.extend(folded.map(|line| Line::new(Sign::Context, &format!("schema: {line}"))));
    lines
}
