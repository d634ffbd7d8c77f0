//! `restartsPods`: running Pods are replaced, or their containers started again.

use super::{Change, items};
use crate::kubernetes::{is_custom, pods};
use crate::{Action, FieldChange, Segment};

pub(super) fn cause(change: &Change) -> Option<&'static str> {
    let (before, after) = (&change.before["spec"], &change.after["spec"]);
    let is_idle = before["replicas"] == 0 || after["replicas"] == 0;
    match (change.plan.action, change.kind()) {
        (Action::Replace, ("", "Pod")) => Some("it is deleted and created again"),
        (Action::Replace, _) if pods::is_workload(&change.plan.at) && !is_idle => {
            Some("it is deleted and created again, with its Pods")
        }
        (Action::Update, ("", "Pod")) => {
            let pairs = items(&before["containers"]).iter().zip(items(&after["containers"]));
            (change.touches(&["spec", "containers"])
                && pairs.into_iter().any(|(old, new)| old["image"] != new["image"]))
            .then_some("a container's image changes")
        }
        (Action::Update, ("apps", "Deployment" | "StatefulSet" | "DaemonSet")) => {
            let strategy = &after["updateStrategy"];
            let partition = strategy["rollingUpdate"]["partition"].as_i64().unwrap_or_default();
            let is_held_back = after["paused"] == true
                || strategy["type"] == "OnDelete"
                || partition >= after["replicas"].as_i64().unwrap_or(1);
            (change.touches(&["spec", "template"]) && !is_idle && !is_held_back)
                .then_some("its Pod template changes")
        }
        // What the target of one of Chary's own kinds does is planned by itself.
        (Action::Update, (group, _))
            if is_custom(&change.plan.at) && group != "chary.dev" && !is_idle =>
        {
            change.plan.changes.iter().any(is_of_pods).then_some(
                "its image or Pod template changes, so its controller will probably restart Pods",
            )
        }
        _ => None,
    }
}

/// Whether a changed field of a custom resource has a name that controllers use for their Pods' image or template.
fn is_of_pods(change: &FieldChange) -> bool {
    let fields = change.path.segments().iter().filter_map(|it| {
        if let Segment::Field(name) = it { Some(name.to_lowercase()) } else { None }
    });
    let fields: Vec<_> = fields.collect();
    let is_it = |name: &String| {
        name.ends_with("image")
            || name.ends_with("containers")
            || ["imagename", "podtemplate", "podspec", "podmetadata"].contains(&&**name)
    };
    fields.first().is_some_and(|it| it == "spec")
        && (fields.iter().any(is_it)
            || fields
                .windows(2)
                .any(|it| it[0] == "template" && ["spec", "pod"].contains(&&*it[1])))
}
