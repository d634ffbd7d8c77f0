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

#[tokio::test]
async fn the_observer_can_plan() {
    let t = Scenario::shared().await;
    t.accounts().await;
    t.apply(WEB).await;
    let kubeconfig = t.file("observer", t.account_kubeconfig("chary-observer").await);
    let changed = WEB.replace("replicas: 0", "replicas: 2");

    let plan = t.chary("plan -f - -o json").env("KUBECONFIG", kubeconfig).stdin(changed).await;
    let change = &plan.expect(1).json()["resources"][0]["changes"][0];
    assert_eq!((text(&change["path"]), &change["after"]), ("spec.replicas", &json!(2)));
    t.finish().await;
}

#[tokio::test]
async fn approving_takes_the_approve_verb() {
    let t = Scenario::shared().await;
    for role in ["editor", "approver"] {
        t.apply(json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": {"name": role},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": format!("chary-{role}")},
            "subjects": [{"kind": "User", "name": role}],
        }))
        .await;
        t.wait_allowed(role, "patch", "objects.chary.dev").await;
    }
    let (editor, approver) = (t.as_user("editor"), t.as_user("approver"));
    let approval = |id: Value| json!({"metadata": {"annotations": {"chary.dev/approve": id}}});
    let mut object = json!({
        "apiVersion": "chary.dev/v1alpha1", "kind": "Object", "metadata": {"name": "web"},
        "spec": {"suspend": true, "manifest": {"apiVersion": "v1", "kind": "ConfigMap"}},
    });
    editor.create(&object).await;

    let refusal = editor.try_patch("Object/web", approval(json!("one"))).await.unwrap_err();
    assert_eq!(refusal.code, 403);
    assert!(
        refusal.message.contains(r#"takes the verb "approve" on objects.chary.dev"#),
        "{refusal}"
    );
    object["metadata"] = json!({"name": "approved", "annotations": {"chary.dev/approve": "one"}});
    assert_eq!(editor.try_create(object).await.unwrap_err().code, 403);

    approver.patch("Object/web", approval(json!("one"))).await;
    editor.patch("Object/web", json!({"spec": {"interval": "1h"}})).await;
    assert_eq!(editor.try_patch("Object/web", approval(json!("two"))).await.unwrap_err().code, 403);
    editor.patch("Object/web", approval(Value::Null)).await;
    assert!(!t.allowed("editor", "patch", "objects.chary.dev/status").await);
    t.finish().await;
}
