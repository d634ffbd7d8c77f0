//! What would happen to each resource. A plan holds masked values only, so all of it can be printed.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::kubernetes::{self, ASSIGNED};
use crate::schema::Finding;
use crate::{
    Doc, Effects, Failure, FieldChange, Lookup, Loss, Managers, Op, Path, PathSet, Pattern,
    Preconditions, credentials, diff,
};

/// Names a target. For one outside Kubernetes, `api_version` names the system.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ref {
    pub api_version: String,
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
}

impl Ref {
    pub fn new(api_version: &str, kind: &str, namespace: Option<&str>, name: &str) -> Self {
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            namespace: namespace.map(Into::into),
            name: name.into(),
        }
    }

    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// This reference without the version in its `api_version`, as a key under which all versions of a target are the
    /// same.
    pub fn unversioned(&self) -> Self {
        Self { api_version: self.group().into(), ..self.clone() }
    }

    /// Whether both name one thing, in whichever version.
    pub fn same_target(&self, other: &Self) -> bool {
        (self.group(), &self.kind, &self.namespace, &self.name)
            == (other.group(), &other.kind, &other.namespace, &other.name)
    }
}

impl fmt::Display for Ref {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

/// What a plan does to one resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Update,
    /// Delete, and create again.
    Replace,
    Delete,
    /// The target leaves its owner's inventory, and stays in the cluster.
    Release,
    /// A hook that the rollout runs.
    Run,
    Unchanged,
}

impl Action {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Replace => "replace",
            Self::Delete => "delete",
            Self::Release => "release",
            Self::Run => "run",
            Self::Unchanged => "unchanged",
        }
    }

    /// As in "it was created".
    pub fn participle(self) -> &'static str {
        match self {
            Self::Create => "created",
            Self::Update => "updated",
            Self::Replace => "replaced",
            Self::Delete => "deleted",
            Self::Release => "released",
            Self::Run => "run",
            Self::Unchanged => "unchanged",
        }
    }
}

/// Why a resource's change cannot be made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blocked {
    pub reason: String,
    pub message: String,
}

impl From<&Failure> for Blocked {
    fn from(failure: &Failure) -> Self {
        Self { reason: failure.label().into(), message: failure.message.clone() }
    }
}

// What a plan says of a hook that it runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HookPlan {
    /// The event in the hook's annotation, such as `pre-upgrade`.
    pub event: String,
    /// The containers of a Job or Pod hook.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub containers: Vec<HookContainer>,
    /// True if an existing object with the hook's name is deleted first.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replaces: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HookContainer {
    /// The container's image.
    pub image: String,
    /// The container's command and arguments. Empty if the container runs the image's default command.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub command: String,
}

/// The change to one resource as a person sees it: its action, its changed fields with secrets masked, and its
/// warnings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResourcePlan {
    #[serde(flatten)]
    pub at: Ref,
    pub action: Action,
    /// Set for the action `run`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hook: Option<HookPlan>,
    pub changes: Vec<FieldChange>,
    #[serde(flatten)]
    pub effects: Effects,
    /// For a role that gains rights: who has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holders: Option<crate::Holders>,
    /// What else the change destroys, as found in the cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loss: Option<Loss>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Arc<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Arc<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked: Option<Blocked>,
    /// The target exists, and the change takes it over from whoever made it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopt: bool,
    /// False for an estimate, which the server could not check yet.
    #[serde(default = "yes", skip_serializing_if = "Clone::clone")]
    pub validated: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// For a CRD: what its update does to stored objects.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// Fields that somebody else set, and that the manifest leaves alone.
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    pub unmanaged: Vec<Path>,
    /// The Chary resource that would do this, if the resource is its target and not in the input itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<String>,
    #[serde(default, skip_serializing_if = "Preconditions::is_empty")]
    pub preconditions: Preconditions,
}

fn yes() -> bool {
    true
}

impl ResourcePlan {
    /// A plan with no detail yet.
    pub fn new(at: Ref, action: Action) -> Self {
        Self {
            at,
            action,
            hook: None,
            changes: Vec::new(),
            effects: Effects::default(),
            holders: None,
            loss: None,
            before: None,
            after: None,
            blocked: None,
            adopt: false,
            validated: true,
            warnings: Vec::new(),
            findings: Vec::new(),
            unmanaged: Vec::new(),
            via: None,
            preconditions: Preconditions::default(),
        }
    }

    /// A plan that got no further than `failure`.
    pub fn blocked(at: Ref, action: Action, failure: &Failure) -> Self {
        Self { blocked: Some(failure.into()), ..Self::new(at, action) }
    }

    /// Tells the entries of one plan apart. A hook can run twice, and its resource can be an ordinary one as well.
    pub(crate) fn key(&self) -> (Ref, Option<String>) {
        (self.at.unversioned(), self.hook.as_ref().map(|hook| hook.event.clone()))
    }

    /// Whether the object that exists now is deleted, for good or to be created again.
    pub fn deletes_live(&self) -> bool {
        matches!(self.action, Action::Delete | Action::Replace)
            || self.hook.as_ref().is_some_and(|hook| hook.replaces)
    }

    /// An update without its changes at and below `ignored`. Any other plan stays as it is.
    #[must_use]
    pub fn without(mut self, ignored: &[Pattern]) -> Self {
        if let (Action::Update, Some(before), Some(after)) =
            (self.action, &self.before, &self.after)
            && !self.changes.is_empty()
            && !ignored.is_empty()
        {
            let ignored = kubernetes::as_stored(&self.at, ignored);
            let places: Vec<_> = ignored.iter().flat_map(|it| it.places(before, after)).collect();
            let (ignored, lookup) = (PathSet::from_iter(&places), Lookup::default());
            self.changes.retain(|FieldChange { path, op, .. }| {
                let found = lookup.as_found(path, if *op == Op::Remove { before } else { after });
                !ignored.covers(path) && !found.is_some_and(|it| ignored.covers(&it))
            });
            if self.changes.is_empty() {
                (self.action, self.before, self.after) = (Action::Unchanged, None, None);
            }
            return self.with_effects();
        }
        self
    }

    /// The digests of the changes, to which an approval is bound. A value that admission sets anew on each write is
    /// left out, since a timestamp shows as a change only once the clock has moved on.
    pub(crate) fn digests(&self) -> impl Iterator<Item = &[u8]> {
        let is_renewed = |it: &FieldChange| {
            it.op == Op::Replace && it.after.as_ref().is_some_and(|it| it == ASSIGNED)
        };
        self.changes.iter().filter(move |it| !is_renewed(it)).map(FieldChange::digest)
    }

    /// This plan with the effects that follow from its action, changes and findings.
    #[must_use]
    pub(crate) fn with_effects(self) -> Self {
        Self { effects: Effects::of(&self), ..self }
    }

    /// Compares two revisions, each with its field managers. `None` is absence.
    pub fn between(
        at: Ref,
        before: Option<(&Doc, &Managers)>,
        after: Option<(&Doc, &Managers)>,
    ) -> Self {
        // One revision's annotation can hold a secret that only the other has as a value.
        let with_copies = |doc: &Doc, other: Option<(&Doc, &Managers)>| {
            doc.clone()
                .masking(other.map(|(other, _)| kubernetes::copies(doc, other)).unwrap_or_default())
        };
        let [old, new] = [(before, after), (after, before)]
            .map(|(side, other)| Some((with_copies(side?.0, other), side?.1)));
        let [before, after] =
            [&old, &new].map(|it| it.as_ref().map(|(doc, managers)| (doc, *managers)));
        let (action, changes) = match (before, after) {
            (Some((before, owners)), Some((after, next_owners))) => {
                let changes = diff(before, after, owners, next_owners);
                (if changes.is_empty() { Action::Unchanged } else { Action::Update }, changes)
            }
            (None, Some((after, next_owners))) => (
                Action::Create,
                diff(&identity_of(after), after, &Managers::default(), next_owners),
            ),
            (Some(_), None) => (Action::Delete, Vec::new()),
            (None, None) => (Action::Unchanged, Vec::new()),
        };
        let shown = |side: Option<(&Doc, &Managers)>, other: Option<(&Doc, &Managers)>| {
            let (doc, _) = side.filter(|_| action != Action::Unchanged)?;
            Some(doc.shared_shown_with(other.map_or(&[], |(other, _)| other.sensitive())))
        };
        Self {
            changes,
            before: shown(before, after),
            after: shown(after, before),
            ..Self::new(at, action)
        }
    }
}

/// The fields that a resource's heading already gives, so that a create does not list them.
fn identity_of(doc: &Doc) -> Doc {
    let mut identity = Value::Object(Map::new());
    for fields in
        [&["apiVersion"][..], &["kind"], &["metadata", "name"], &["metadata", "namespace"]]
    {
        let path = Path::of(fields.iter().copied());
        if let Some(value) = path.get(doc.expose()) {
            // This cannot fail, since the same path was just read from a document of this shape.
            let _ = path.set(&mut identity, value.clone());
        }
    }
    Doc::new(identity)
}

/// How many resources get each action. A blocked resource is counted as blocked, and under no action.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Summary {
    pub create: usize,
    pub update: usize,
    /// It is left out of the JSON if it is zero, like `release`.
    #[serde(skip_serializing_if = "is_zero")]
    pub replace: usize,
    pub delete: usize,
    /// How many resources stay in the cluster and are no longer managed.
    #[serde(skip_serializing_if = "is_zero")]
    pub release: usize,
    /// How many hooks run.
    #[serde(skip_serializing_if = "is_zero")]
    pub run: usize,
    pub unchanged: usize,
    pub blocked: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// The plans of many resources, as a command shows them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Plan {
    pub resources: Vec<ResourcePlan>,
    /// In a quick plan: how many resources were taken to be unchanged without a dry run.
    pub skipped: Option<usize>,
}

impl Serialize for Plan {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut plan = serializer.serialize_map(None)?;
        plan.serialize_entry("summary", &self.summary())?;
        if let Some(skipped) = &self.skipped {
            plan.serialize_entry("skipped", skipped)?;
        }
        plan.serialize_entry("resources", &self.resources)?;
        plan.end()
    }
}

impl Plan {
    /// Masks the credentials that a plan from before 0.2.0 shows, so that it reads and compares as a new plan does.
    pub fn mask_credentials(&mut self) {
        for resource in &mut self.resources {
            for document in resource.before.iter_mut().chain(&mut resource.after) {
                if let Cow::Owned(masked) = credentials::masked(Cow::Borrowed(document)) {
                    *document = masked.into();
                }
            }
            let clear = resource.changes.iter_mut().filter(|it| !it.sensitive);
            clear.for_each(FieldChange::mask_credentials);
        }
    }

    pub fn summary(&self) -> Summary {
        let mut summary = Summary::default();
        for resource in &self.resources {
            match resource.blocked {
                Some(_) => summary.blocked += 1,
                None => summary.add(resource.action, 1),
            }
        }
        summary
    }
}

impl Summary {
    pub fn add(&mut self, action: Action, count: usize) {
        *match action {
            Action::Create => &mut self.create,
            Action::Update => &mut self.update,
            Action::Replace => &mut self.replace,
            Action::Delete => &mut self.delete,
            Action::Release => &mut self.release,
            Action::Run => &mut self.run,
            Action::Unchanged => &mut self.unchanged,
        } += count;
    }
}
