//! A plan as a file. docs/guides/plan.md describes the format.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Difference;
use super::preconditions::short_digest;
use crate::{Action, Doc, Failure, Loss, Plan, Ref, ResourcePlan, TargetSet, kubernetes};

const FORMAT_VERSION: u64 = 1;
const CHECKSUM: &str = "checksum";
const WAY_OUT: &str = "make it again with `chary plan -o json`";

/// Where a plan was made. `server` and `context` are not compared: people reach one cluster in many ways.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterInfo {
    pub server: String,
    pub context: Option<String>,
    /// The cluster's identity, which anybody may read. On a server without API priority and fairness, it is a digest of
    /// the URL.
    pub id: String,
    /// The uid of the namespace `kube-system`, if the user may read it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kube_system_uid: Option<String>,
}

/// The cluster that a plan is for, as a person knows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ClusterName {
    pub server: String,
    /// The kubeconfig's context, if there is one.
    pub context: Option<String>,
}

impl std::fmt::Display for ClusterName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.context {
            Some(context) => write!(f, "{context} ({})", self.server),
            None => f.write_str(&self.server),
        }
    }
}

impl ClusterInfo {
    pub fn name(&self) -> ClusterName {
        ClusterName { server: self.server.clone(), context: self.context.clone() }
    }

    fn is_same(&self, other: &Self) -> bool {
        match (&self.kube_system_uid, &other.kube_system_uid) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => self.id == other.id,
        }
    }
}

/// A plan as `chary plan -o json` writes it to a file, with the cluster and the field manager that it was made for.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedPlan {
    format_version: u64,
    pub id: String,
    pub cluster: ClusterInfo,
    pub field_manager: String,
    #[serde(flatten)]
    pub plan: Plan,
}

impl SavedPlan {
    pub fn new(cluster: ClusterInfo, field_manager: String, plan: Plan) -> Self {
        let covered = |it: &ResourcePlan| {
            let changes = it.changes.iter().map(|it| json!([it.path, it.op, it.before, it.after]));
            let (changes, is_blocked) = (changes.collect::<Value>(), it.blocked.is_some());
            let lost = Loss::ids(it.loss.as_ref());
            json!([it.at, it.via, it.action, is_blocked, it.preconditions, changes, lost])
        };
        let resources: Value = plan.resources.iter().map(covered).collect();
        let id = short_digest(&json!([FORMAT_VERSION, cluster.id, field_manager, resources]));
        Self { format_version: FORMAT_VERSION, id, cluster, field_manager, plan }
    }

    /// What is printed: the plan, and a checksum of all that a reader of it sees.
    pub fn to_file(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct File<'a> {
            #[serde(flatten)]
            plan: &'a SavedPlan,
            checksum: String,
        }
        File { plan: self, checksum: short_digest(&json!(self)) }
    }

    /// Reads what [`to_file`](Self::to_file) wrote, in whatever layout. No error quotes the file.
    pub fn parse(file: &[u8]) -> Result<Self, Failure> {
        let refused = |cause: &str| Failure::invalid(format!("{cause}; {WAY_OUT}"));
        let mut file: Value = serde_json::from_slice(file).map_err(|error| {
            if error.is_eof() {
                refused("it is empty or cut short")
            } else {
                refused(&format!("it is not a plan: line {} is not JSON", error.line()))
            }
        })?;
        match file["formatVersion"].as_u64() {
            Some(FORMAT_VERSION) => {}
            Some(newer) if newer > FORMAT_VERSION => {
                return Err(Failure::invalid(format!(
                    "it has format version {newer}, and this chary reads {FORMAT_VERSION}; apply it with the release that made it, or {WAY_OUT}"
                )));
            }
            _ => return Err(refused("it is not a saved plan, as it has no formatVersion")),
        }
        let checksum = file.as_object_mut().and_then(|fields| fields.remove(CHECKSUM));
        if checksum.unwrap_or_default() != short_digest(&file) {
            return Err(refused("it has been edited, as its checksum does not match"));
        }
        let mut saved = Self::deserialize(file)
            .map_err(|_| refused("it is not a plan that chary has written"))?;
        saved.plan.resources.iter_mut().for_each(migrate_loss);
        saved.plan.mask_credentials();
        Ok(saved)
    }

    /// Why this plan says nothing about a run on `cluster` under `field_manager`.
    pub fn mismatch(&self, cluster: &ClusterInfo, field_manager: &str) -> Option<String> {
        let (then, manager) = (&self.cluster, &self.field_manager);
        if !then.is_same(cluster) {
            return Some(format!(
                "It was made for {then}, and this is another cluster: {cluster}."
            ));
        }
        (manager != field_manager).then(|| {
            format!("It was made for the field manager {manager}, and this is {field_manager}.")
        })
    }

    /// How `pending`, the plan with which the resource `owner` waits for approval, differs from what this saved plan
    /// showed for `owner`. `is_own` is true if this plan was made for `owner` itself, as by `plan --bundle`, and false
    /// if `owner` was one of its manifests.
    pub fn differences_for(&self, owner: &Ref, is_own: bool, pending: &Plan) -> Vec<Difference> {
        let owner = owner.to_string();
        let shown =
            self.plan.resources.iter().filter(|it| is_own || it.via.as_ref() == Some(&owner));
        let changing = |it: &&ResourcePlan| it.action != Action::Unchanged;
        let mut shown: HashMap<_, _> = shown.map(|it| (it.key(), it)).collect();
        let differs = |now: &ResourcePlan| match shown.remove(&now.key()) {
            Some(shown) => Difference::exactly(shown, now),
            None => Some(Difference::unreviewed(now)),
        };
        let mut differences: Vec<_> = pending.resources.iter().filter_map(differs).collect();
        differences.extend(shown.into_values().filter(changing).map(Difference::dropped));
        differences.sort_by(|a, b| a.at.cmp(&b.at));
        differences
    }

    /// How `now` differs from this plan, or from what is left of it. `dropped` is what the base has and
    /// the input lacks, and `live` gives a target's content.
    pub fn differences<'a>(
        &self,
        now: &Plan,
        dropped: &TargetSet,
        live: impl Fn(&Ref) -> Option<&'a Doc>,
    ) -> Vec<Difference> {
        // The targets of an Object that this run does not write are not compared. The operator works on those by
        // itself.
        let written = now.resources.iter().filter(|it| it.action != Action::Unchanged);
        let written: HashSet<_> = written.map(|it| it.at.to_string()).collect();
        let counts = |it: &&ResourcePlan| it.via.as_ref().is_none_or(|via| written.contains(via));
        let key = |it: &ResourcePlan| (it.key(), it.via.clone());
        let reviewed = self.plan.resources.iter().filter(counts);
        let mut unmatched: HashMap<_, _> = reviewed.clone().map(|it| (key(it), it)).collect();

        let differs = |now: &ResourcePlan| match unmatched.remove(&key(now)) {
            Some(shown) => {
                Difference::between(shown, now, live(&now.at).filter(|_| now.via.is_none()))
            }
            // An Object's target could not be planned in the reviewed plan, because its namespace or a source was
            // missing. The reviewer saw the Object itself.
            None if now.via.is_some() && now.action == Action::Create => None,
            None => Some(Difference::unreviewed(now)),
        };
        let mut differences: Vec<_> =
            now.resources.iter().filter(counts).filter_map(differs).collect();
        let is_gone = |it: &ResourcePlan| {
            matches!(it.action, Action::Delete | Action::Release) && dropped.contains(&it.at)
        };
        let missing = reviewed.filter(|it| unmatched.contains_key(&key(it)) && !is_gone(it));
        differences.extend(missing.map(Difference::dropped));
        differences
    }
}

/// Before 0.2.0 a plan did not look into a Namespace or under a CRD, and said that all of that would be lost.
fn migrate_loss(resource: &mut ResourcePlan) {
    if kubernetes::is_container(&resource.at) && !resource.effects.data_losses().is_empty() {
        resource.loss.get_or_insert_with(Loss::of_anything);
    }
}

impl std::fmt::Display for ClusterInfo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { server, context, id, .. } = self;
        match context {
            Some(context) => write!(f, "{server} (context {context}, {id})"),
            None => write!(f, "{server} ({id})"),
        }
    }
}
