//! `PlanRecord`: one whole plan, who approved it, and how it ended.

use std::io::{self, BufWriter, Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use chary_plan::{Failure, Plan, Provenance, Reason};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub(crate) fn crds() -> Vec<CustomResourceDefinition> {
    vec![PlanRecord::crd()]
}

pub const KIND: &str = "PlanRecord";
/// The uid of the resource whose plan it is.
pub const OWNER_LABEL: &str = "chary.dev/owner";
pub const PLAN_LABEL: &str = "chary.dev/plan";
/// On the first part alone.
pub const STATE_LABEL: &str = "chary.dev/state";

const FORMAT_VERSION: i64 = 1;
/// In base64, that is under 1 MiB.
const PART_BYTES: usize = 700 << 10;
/// Each value of a Bundle at its limit, before and after.
const MAX_UNPACKED_BYTES: u64 = 512 << 20;

/// The plan and its outcome.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "chary.dev", version = "v1alpha1", kind = "PlanRecord", namespaced)]
#[kube(
    shortname = "chrecord",
    doc = "The full plan of a rollout or of a change that needed approval, with secrets masked. Chary writes it."
)]
#[kube(printcolumn = r#"{"name": "Resource", "type": "string", "jsonPath": ".spec.resource"}"#)]
#[kube(printcolumn = r#"{"name": "State", "type": "string", "jsonPath": ".spec.state"}"#)]
#[kube(printcolumn = r#"{"name": "Approver", "type": "string", "jsonPath": ".spec.approvedBy"}"#)]
#[kube(
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct PlanRecordSpec {
    /// The format version of `content`.
    pub format_version: i64,
    /// The Chary resource that the plan is for.
    pub resource: String,
    /// The plan's id.
    pub id: String,
    /// Which part of the plan this record holds, starting at 0. Only part 0 has the optional fields.
    pub part: i64,
    /// This part of the plan: JSON, gzipped, in base64.
    pub content: String,
    /// The SHA-256 checksum of the plan's id and all its parts.
    pub sha256: String,
    /// A one-line summary of the plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// The plan's title. It names a revision with its origin and pusher, a rollback, a drift repair or a deletion.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub heading: Option<String>,
    #[serde(flatten)]
    pub provenance: Provenance,
    /// The plan's state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
    /// When the plan entered its current state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<String>,
    /// When Chary saw the approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved_at: Option<String>,
    /// The approvers' user names, verified by the API server and separated by commas. If only `approvedAt` is set, the
    /// approver is unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved_by: Option<String>,
    /// The user who rejected the plan, verified by the API server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rejected_by: Option<String>,
    /// Why the plan failed or was rejected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum State {
    Pending,
    Approved,
    Applying,
    Applied,
    Failed,
    Superseded,
    Rejected,
}

impl State {
    /// Whether the plan has been let through, by a person or without one.
    pub fn has_begun(self) -> bool {
        matches!(self, Self::Approved | Self::Applying | Self::Applied | Self::Failed)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OpenRecord {
    /// The plan's id.
    pub id: String,
    /// The `sha256` that the PlanRecord must have.
    pub sha256: String,
    /// When the record was opened or the plan was approved.
    pub since: String,
    /// This resource's generation at the time in `since`.
    pub generation: i64,
    /// The plan's state: `Pending`, `Rejected`, `Approved`, `Applying` (no approval was needed) or `Failed` (being
    /// retried).
    pub state: State,
    /// The number of the rollout whose result will be recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollout: Option<i64>,
    /// The revision that the plan rolls out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<i64>,
    /// The plan's title, used in notifications.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub heading: Option<String>,
    /// A one-line summary of the plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// The plan's side effects, such as `restartsPods`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub effects: Vec<String>,
}

/// The parts of `plan`, of which there is at least one.
pub fn pack(resource: &str, id: &str, plan: &Plan) -> Result<Vec<PlanRecordSpec>, Failure> {
    // The text is compressed as it is made, since that of a large plan would take more memory than the plan.
    let mut encoder = BufWriter::new(GzEncoder::new(Vec::new(), Compression::default()));
    let written = serde_json::to_writer(&mut encoder, plan).map_err(io::Error::from);
    let packed = written.and_then(|()| encoder.into_inner()?.finish());
    let packed = packed.map_err(|error| Failure::new(Reason::Internal, error.to_string()))?;
    let sha256 = checksum(id, &packed);
    let part = |(part, content)| PlanRecordSpec {
        format_version: FORMAT_VERSION,
        resource: resource.into(),
        id: id.into(),
        part,
        content: BASE64_STANDARD.encode(content),
        sha256: sha256.clone(),
        summary: (part == 0).then(|| plan.summary().to_string()),
        ..PlanRecordSpec::default()
    };
    Ok((0..).zip(packed.chunks(PART_BYTES)).map(part).collect())
}

/// The plan `id`, if `parts` are all of it and have the checksum `sha256`.
pub fn unpack(id: &str, sha256: &str, mut parts: Vec<PlanRecordSpec>) -> Result<Plan, Failure> {
    if let Some(newer) = parts.iter().find(|it| it.format_version != FORMAT_VERSION) {
        return Err(Failure::new(
            Reason::Unsupported,
            format!(
                "the record of plan {id} has format version {}, and this chary reads {FORMAT_VERSION}; upgrade it",
                newer.format_version
            ),
        ));
    }
    // A plan that came back under its id may have left a part of its earlier text behind.
    parts.retain(|it| it.sha256 == sha256);
    parts.sort_by_key(|it| it.part);
    let decoded: Option<Vec<_>> =
        parts.iter().map(|it| BASE64_STANDARD.decode(&it.content).ok()).collect();
    let plan =
        decoded.map(|it| it.concat()).filter(|it| checksum(id, it) == sha256).and_then(|packed| {
            let mut json = Vec::new();
            GzDecoder::new(&packed[..]).take(MAX_UNPACKED_BYTES).read_to_end(&mut json).ok()?;
            let mut plan: Plan = serde_json::from_slice(&json).ok()?;
            plan.mask_credentials();
            Some(plan)
        });
    plan.ok_or_else(|| {
        Failure::invalid(format!(
            "the record of plan {id} does not match that id, so it is not shown"
        ))
    })
}

fn checksum(id: &str, packed: &[u8]) -> String {
    hex::encode(Sha256::new().chain_update(id).chain_update(packed).finalize())
}
