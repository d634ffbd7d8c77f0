//! From a BoundSchema, which is not to be trusted, to the consumer's CRD, and from that to what is synced.

use std::collections::BTreeSet;

use chary_api::sharing::{BoundSchemaSpec, ChangeClass, SharedCrd};
use chary_plan::schema::{self, Class, Finding};
use chary_plan::{Failure, Health, Reason, Unhealthy};
use serde_json::{Value, json};

use super::{CRD, crd_ref, digest, source};
use crate::{BoundApi, Review, StatusWrites};

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";

/// Whether the provider may install `shared` under the name `name`.
pub(super) fn admit(name: &str, shared: &SharedCrd, groups: &[String]) -> Result<(), Failure> {
    let SharedCrd { group, names, .. } = shared;
    if name != format!("{}.{group}", names["plural"].as_str().unwrap_or_default()) {
        return Err(Failure::invalid(format!(
            "the provider's BoundSchema {name} describes a CRD of another name"
        )));
    }
    if !groups.contains(group) {
        let message = format!(
            "the provider offers the CRD {name}, whose group is not accepted; add {group} to spec.groups if you want it"
        );
        return Err(Failure::new(Reason::Forbidden, message).labelled("GroupNotAccepted"));
    }
    Ok(())
}

/// The CRD to install. [`SharedCrd`] has no field for `conversion` or metadata, so the provider can set nothing there
/// but one annotation.
pub(super) fn manifest(name: &str, schema: &BoundSchemaSpec, live: Option<&Value>) -> Value {
    let shared = &schema.crd;
    let mut spec = shared.clone();
    // A version that the provider has dropped stays in the CRD while objects are stored in it, because the API server
    // needs it to read them.
    let stored = live.into_iter().flat_map(|live| {
        versions(live).filter(|version| {
            live["status"]["storedVersions"]
                .as_array()
                .is_some_and(|stored| stored.contains(&version["name"]))
        })
    });
    for version in stored
        .filter(|version| shared.versions.iter().all(|offered| offered["name"] != version["name"]))
    {
        let mut retired = version.clone();
        retired["served"] = false.into();
        retired["storage"] = false.into();
        spec.versions.push(retired);
    }
    let mut metadata = json!({"name": name});
    if let Some(approval) = &schema.api_approval {
        metadata["annotations"][source::API_APPROVAL] = approval.as_str().into();
    }
    json!({"apiVersion": crd_ref(name).api_version, "kind": CRD, "metadata": metadata, "spec": spec})
}

pub(super) fn review(findings: &[Finding], auto_approve: &[ChangeClass]) -> Review {
    let is_approved = |class: Class| {
        auto_approve.contains(&match class {
            Class::Safe => ChangeClass::Safe,
            Class::RejectsWrites => ChangeClass::RejectsWrites,
            Class::Unknown => ChangeClass::Unknown,
            Class::LosesData => ChangeClass::LosesData,
        })
    };
    let passes_unaffected = auto_approve.contains(&ChangeClass::Unaffected);
    let hold = findings
        .iter()
        .find(|it| !(is_approved(it.class) || passes_unaffected && it.touches_nothing()));
    Review {
        hold: hold.map(|finding| {
            format!("spec.autoApprove does not cover a change to {} ({finding})", finding.crd)
        }),
        ..Review::default()
    }
}

fn versions(crd: &Value) -> impl Iterator<Item = &Value> {
    crd["spec"]["versions"].as_array().into_iter().flatten()
}

pub(super) fn established(crd: &Value) -> Health {
    let name = crd["metadata"]["name"].as_str().unwrap_or_default();
    let conditions = crd["status"]["conditions"].as_array().into_iter().flatten();
    let with = |type_: &str, status: &str| {
        conditions.clone().find(|found| found["type"] == type_ && found["status"] == status)
    };
    match (with("Established", "True"), with("NamesAccepted", "False")) {
        (Some(_), _) => Ok(()),
        (None, Some(refusal)) => {
            let why = refusal["message"].as_str().unwrap_or_default();
            Err(Failure::new(Reason::Conflict, format!("the CRD {name} is not served: {why}"))
                .labelled("NamesNotAccepted")
                .into())
        }
        (None, None) => {
            Err(Unhealthy::progressing(format!("waiting for the CRD {name} to be established")))
        }
    }
}

/// What to sync of an installed CRD, which may be older than the offer. Nothing related travels yet.
///
/// It stays at the version `synced` while it can: another's schema may refuse the objects that exist.
pub(super) fn bound_api(
    crd: &Value,
    offered: Option<&BoundSchemaSpec>,
    synced: Option<&str>,
) -> Option<BoundApi> {
    let is_offered = |version: &Value| {
        offered
            .iter()
            .flat_map(|offered| &offered.crd.versions)
            .any(|theirs| theirs["name"] == version["name"] && theirs["served"] == true)
    };
    let served = versions(crd).filter(|version| version["served"] == true);
    let version = served.min_by_key(|version| {
        (!is_offered(version), version["name"].as_str() != synced, version["storage"] != true)
    })?;
    let schema = &version["schema"]["openAPIV3Schema"];
    let undeclared = (schema[PRESERVE] == true).then(|| json!({PRESERVE: true}));
    let has_subresource = version["subresources"]["status"].is_object();
    Some(BoundApi {
        crd: crd["metadata"]["name"].as_str()?.into(),
        resource: chary_cluster::resource_of(crd, version)?,
        status_writes: if has_subresource {
            StatusWrites::Subresource
        } else {
            StatusWrites::WithObject
        },
        status_schema: schema["properties"]
            .get("status")
            .cloned()
            .or(undeclared)
            .unwrap_or_default(),
        schema_digest: digest(schema),
        defaults: schema::defaults(schema),
        asked_for: BTreeSet::new(),
        not_sent: BTreeSet::new(),
        related: Vec::new(),
        metadata: offered.map(|it| it.metadata.clone()).unwrap_or_default(),
        is_offered: offered.is_some_and(BoundSchemaSpec::shares_objects),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAME: &str = "databases.example.com";

    fn version(name: &str, served: bool, storage: bool) -> Value {
        json!({"name": name, "served": served, "storage": storage})
    }

    fn shared(versions: &[Value]) -> BoundSchemaSpec {
        let names = json!({"kind": "Database", "plural": "databases"});
        BoundSchemaSpec::of(SharedCrd {
            group: "example.com".into(),
            names,
            scope: "Namespaced".into(),
            versions: versions.into(),
        })
    }

    #[test]
    fn an_accepted_group_cannot_be_used_to_reach_another_crd() {
        let admitted = |name, group: &str| {
            admit(name, &shared(&[]).crd, &[group.into()])
                .map_err(|failure| failure.label().to_owned())
        };
        assert_eq!(admitted(NAME, "example.com"), Ok(()));
        assert_eq!(admitted(NAME, "example.org"), Err("GroupNotAccepted".into()));
        assert_eq!(admitted("objects.chary.dev", "example.com"), Err("Invalid".into()));
    }

    #[test]
    fn a_stored_version_is_retired_rather_than_dropped() {
        let mut live =
            manifest(NAME, &shared(&[version("v0", true, false), version("v1", true, true)]), None);
        live["status"] = json!({"storedVersions": ["v1"]});
        let next = manifest(NAME, &shared(&[version("v2", true, true)]), Some(&live));
        assert_eq!(
            next["spec"]["versions"],
            json!([version("v2", true, true), version("v1", false, false)])
        );
    }

    #[test]
    fn the_synced_version_is_one_that_both_serve_and_at_best_the_stored_one() {
        let crd =
            manifest(NAME, &shared(&[version("v1", true, false), version("v2", true, true)]), None);
        let synced = |theirs: &[Value]| {
            let offered = shared(theirs);
            bound_api(&crd, Some(&offered), None).unwrap().resource.api_version
        };
        assert_eq!(
            synced(&[version("v1", true, true), version("v2", true, false)]),
            "example.com/v2"
        );
        assert_eq!(
            synced(&[version("v1", true, true), version("v2", false, false)]),
            "example.com/v1"
        );
    }

    #[test]
    fn each_class_is_approved_on_its_own() {
        let with = |served| manifest(NAME, &shared(&[version("v1", served, true)]), None);
        let is_held = |before, after, classes: &[ChangeClass]| {
            review(&chary_plan::schema::check(&with(before), &with(after)), classes).hold.is_some()
        };
        assert!(!is_held(false, true, &[ChangeClass::Safe]));
        assert!(is_held(false, true, &[]));
        assert!(is_held(true, false, &[ChangeClass::Safe, ChangeClass::LosesData]));
        assert!(!is_held(true, false, &[ChangeClass::RejectsWrites]));
    }
}
