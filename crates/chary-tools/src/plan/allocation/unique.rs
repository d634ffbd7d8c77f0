//! What only one resource of a cluster can have.

use std::collections::{BTreeSet, HashMap};

use chary_plan::kubernetes::{self, ASSIGNED};
use chary_plan::{Action, Ref, ResourcePlan, TargetSet};
use serde_json::Value;

use crate::json::{items, text};

/// Each as a warning names it.
fn held_by(at: &Ref, object: &Value) -> BTreeSet<String> {
    let spec = &object["spec"];
    let named = |what: &str, value: &Value| match value {
        Value::Number(number) => (*value != 0).then(|| format!("{what} {number}")),
        Value::String(text) => {
            (![ASSIGNED, "None", ""].contains(&&**text)).then(|| format!("{what} {text}"))
        }
        _ => None,
    };
    match (at.group(), at.kind.as_str()) {
        ("", "Service") => {
            let ports = items(&spec["ports"]).iter().map(|it| &it["nodePort"]);
            let ports =
                ports.chain([&spec["healthCheckNodePort"]]).map(|it| named("the node port", it));
            let addresses = items(&spec["clusterIPs"]).iter().chain([&spec["clusterIP"]]);
            ports.chain(addresses.map(|it| named("the cluster IP", it))).flatten().collect()
        }
        ("", "PersistentVolumeClaim") => {
            named("the volume", &spec["volumeName"]).into_iter().collect()
        }
        ("scheduling.k8s.io", "PriorityClass") if object["globalDefault"] == true => {
            ["globalDefault".into()].into()
        }
        _ if kubernetes::is_crd(at) => {
            let names = &spec["names"];
            let all = ["kind", "plural", "singular"].map(|field| &names[field]);
            let what = format!("a name in {}:", text(&spec["group"]));
            all.into_iter()
                .chain(items(&names["shortNames"]))
                .filter_map(|it| named(&what, it))
                .collect()
        }
        _ => BTreeSet::new(),
    }
}

fn newly_held(plan: &ResourcePlan) -> BTreeSet<String> {
    let of =
        |side: Option<&Value>| side.as_ref().map(|it| held_by(&plan.at, it)).unwrap_or_default();
    &of(plan.after.as_deref()) - &of(plan.before.as_deref())
}

pub(super) fn pins_address(plan: &ResourcePlan) -> bool {
    plan.at.kind == "Service" && !newly_held(plan).is_empty()
}

/// `services` are the live ones.
pub(super) fn warn(resources: &mut [ResourcePlan], services: &[Value]) {
    let mut holders = HashMap::new();
    for service in services {
        let at = Ref {
            api_version: "v1".into(),
            kind: "Service".into(),
            ..kubernetes::identity(service)
        };
        holders.extend(held_by(&at, service).into_iter().map(|it| (it, (at.clone(), "has"))));
    }
    let going: TargetSet =
        resources.iter().filter(|it| it.action == Action::Delete).map(|it| &it.at).collect();
    for resource in resources.iter_mut().filter(|it| it.blocked.is_none()) {
        for wanted in newly_held(resource) {
            let (holder, verb) =
                holders.entry(wanted.clone()).or_insert((resource.at.clone(), "also asks for"));
            let way_out = if going.contains(holder) {
                "deletes come last, so delete that first"
            } else {
                "change one of them"
            };
            if *holder != resource.at {
                resource
                    .warnings
                    .push(format!("{holder} {verb} {wanted}, and only one can have it; {way_out}"));
            }
        }
    }
}
