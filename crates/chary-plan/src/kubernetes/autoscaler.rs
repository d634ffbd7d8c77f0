//! The workloads whose number of replicas an autoscaler sets.

use serde_json::Value;

use crate::{Path, Ref};

/// The field that an autoscaler writes.
pub fn replicas() -> Path {
    Path::of(["spec", "replicas"])
}

/// The workload that `object` scales, without its API version, if `object` is a HorizontalPodAutoscaler or KEDA's
/// ScaledObject. `at` names `object`, with its namespace.
pub fn scale_target(at: &Ref, object: &Value) -> Option<Ref> {
    let kind = (at.group(), at.kind.as_str());
    if !matches!(kind, ("autoscaling", "HorizontalPodAutoscaler") | ("keda.sh", "ScaledObject")) {
        return None;
    }
    let field = |name| object["spec"]["scaleTargetRef"][name].as_str().filter(|it| !it.is_empty());
    // These are KEDA's defaults.
    let api_version = field("apiVersion").unwrap_or("apps/v1");
    let kind = field("kind").unwrap_or("Deployment");
    Some(Ref::new(api_version, kind, at.namespace.as_deref(), field("name")?).unversioned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_an_autoscaler_has_a_scale_target() {
        let target = |api_version, kind, reference: Value| {
            let at = Ref::new(api_version, kind, Some("shop"), "scaler");
            scale_target(&at, &json!({"spec": {"scaleTargetRef": reference}}))
        };
        let workload = |kind| Some(Ref::new("apps/v1", kind, Some("shop"), "web").unversioned());
        let set = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "web"});
        assert_eq!(
            target("autoscaling/v1", "HorizontalPodAutoscaler", set.clone()),
            workload("StatefulSet")
        );
        assert_eq!(
            target("keda.sh/v1alpha1", "ScaledObject", json!({"name": "web"})),
            workload("Deployment")
        );
        assert_eq!(target("example.com/v1", "ScaledObject", set), None);
        assert_eq!(target("autoscaling/v2", "HorizontalPodAutoscaler", json!(7)), None);
    }
}
