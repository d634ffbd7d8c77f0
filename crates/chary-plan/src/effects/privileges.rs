//! `widensAccess` for a Pod: it reaches into its node, gains powers, or runs as another ServiceAccount.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Change, items, words};
use crate::json::text;
use crate::kubernetes::{is_custom, pods};

/// Where custom resources usually have a Pod template.
const CUSTOM_TEMPLATES: [&[&str]; 4] = [
    &[],
    &["spec", "template"],
    &["spec", "jobTemplate", "spec", "template"],
    &["spec", "podTemplate"],
];

pub(super) fn gains(change: &Change) -> Vec<String> {
    let at = &change.plan.at;
    let custom = CUSTOM_TEMPLATES.into_iter().filter(|_| is_custom(at));
    let specs = custom.chain(pods::template_path(at)).map(|path| [path, &["spec"]].concat());
    let gains = specs.filter(|place| change.touches(place)).flat_map(|place| {
        let [before, after] =
            [change.before, change.after].map(|it| place.iter().fold(it, |it, field| &it[field]));
        let new: Vec<_> = privileges(after).difference(&privileges(before)).cloned().collect();
        // A new workload's own account is no change, and the bindings tell what that may do.
        let is_other = before.is_object() && after.is_object() && account(before) != account(after);
        let other = is_other.then(|| {
            format!(
                "its Pods run as the ServiceAccount {}, and no longer as {}",
                account(after),
                account(before)
            )
        });
        new.into_iter().chain(other).chain(lifted(before, after))
    });
    gains.collect()
}

fn account(pod: &Value) -> &str {
    [&pod["serviceAccountName"], &pod["serviceAccount"]]
        .map(text)
        .into_iter()
        .find(|it| !it.is_empty())
        .unwrap_or("default")
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    ["initContainers", "containers", "ephemeralContainers"]
        .into_iter()
        .flat_map(|list| items(&pod[list]))
}

fn privileges(pod: &Value) -> BTreeSet<String> {
    let namespaces = [("hostNetwork", "network"), ("hostPID", "processes"), ("hostIPC", "IPC")];
    let mut all: BTreeSet<_> = namespaces
        .iter()
        .filter(|it| pod[it.0] == true)
        .map(|it| format!("its Pods share the host's {}", it.1))
        .collect();
    let paths = items(&pod["volumes"]).iter().filter_map(|it| it["hostPath"]["path"].as_str());
    all.extend(paths.map(|path| format!("its Pods mount {path} of the host")));
    for container in containers(pod) {
        let (name, security) = (text(&container["name"]), &container["securityContext"]);
        let user = security.get("runAsUser").unwrap_or(&pod["securityContext"]["runAsUser"]);
        let flags =
            [(security["privileged"] == true, "is privileged"), (*user == 0, "runs as root")];
        let flags = flags.into_iter().filter(|it| it.0).map(|it| it.1.to_owned());
        let capabilities = words(&security["capabilities"]["add"])
            .into_iter()
            .map(|it| format!("has the capability {it}"));
        let ports = items(&container["ports"])
            .iter()
            .filter_map(|it| it["hostPort"].as_i64().filter(|port| *port > 0));
        let powers = flags
            .chain(capabilities)
            .chain(ports.map(|port| format!("listens on the host's port {port}")));
        all.extend(powers.map(|power| format!("its container {name} {power}")));
    }
    all
}

/// The restrictions that a container had, and has no longer.
fn lifted(before: &Value, after: &Value) -> Vec<String> {
    let restrictions = |pod: &Value, container: &Value| {
        let security = &container["securityContext"];
        [
            (security["allowPrivilegeEscalation"] == false, "may gain privileges"),
            (
                *security.get("runAsNonRoot").unwrap_or(&pod["securityContext"]["runAsNonRoot"])
                    == true,
                "may run as root",
            ),
            (
                words(&security["capabilities"]["drop"]).contains(&"ALL"),
                "keeps the default capabilities",
            ),
        ]
    };
    let pairs = containers(after)
        .filter_map(|new| Some((containers(before).find(|old| old["name"] == new["name"])?, new)));
    let lifted = pairs.flat_map(|(old, new)| {
        let pairs = restrictions(before, old).into_iter().zip(restrictions(after, new));
        pairs
            .filter(|(was, is)| was.0 && !is.0)
            .map(|(_, is)| format!("its container {} now {}", text(&new["name"]), is.1))
    });
    lifted.collect()
}
