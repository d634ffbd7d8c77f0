//! The two admission policies.

use crate::support::*;

const WEB: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: web}]}
";

#[tokio::test]
async fn the_observer_makes_dry_runs_and_cannot_write() {
    let t = Scenario::exclusive().await;
    t.accounts().await;
    t.apply(WEB).await;
    let kubeconfig = t.file("observer", t.account_kubeconfig("chary-observer").await);
    let observer = |arguments| t.kubectl(arguments).env("KUBECONFIG", &kubeconfig);
    let changed = WEB.replace("replicas: 0", "replicas: 2");

    let apply = "apply --server-side --force-conflicts -f -";
    let dry_run = observer(apply).arg("--dry-run=server").arg("-ojson").stdin(&changed).await;
    assert_eq!(dry_run.expect(0).json()["spec"]["replicas"], 2);

    for refused in [
        observer(apply).stdin(&changed),
        observer("create configmap new"),
        observer("scale deployment/web --replicas=2"),
        observer("create --raw")
            .arg(format!(
                "/api/v1/namespaces/{}/serviceaccounts/chary-manager/token?dryRun=All",
                t.ns
            ))
            .arg("-f-")
            .stdin(json!({"spec": {}})),
    ] {
        let stderr = refused.await.expect(1).stderr;
        assert!(stderr.contains("may only make dry runs"), "{stderr}");
    }
    let impersonated = t.as_account("chary-observer").try_apply(&changed).await.unwrap_err();
    assert_eq!((impersonated.code, impersonated.reason.as_str()), (403, "Forbidden"));
    assert_eq!(t.get("Deployment/web").await["spec"]["replicas"], 0);

    t.as_account("chary-manager").apply(&changed).await;
    assert_eq!(t.run_pods("Deployment/web").await["status"]["availableReplicas"], 2);

    let path = t.api().path("Deployment/web").await.unwrap();
    let mut audit = t.audit().await;
    audit.retain(|request| request.is_for(&path) && request.verb == "patch");
    audit.retain(|request| request.acting_as == t.account_user("chary-observer"));
    let seen: Vec<_> = audit.iter().map(|request| (request.dry_run, request.code)).collect();
    assert_eq!(seen, [(true, 200), (false, 403), (false, 403), (false, 403)]);
    t.finish().await;
}
