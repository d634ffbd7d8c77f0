//! `rbac --by-kind` and `rbac --pipeline`.

use super::*;
use crate::bundle::{SHOP, at, push, version};
use crate::plan::{list, secret};

async fn grant(t: &Cluster, flags: &str, input: &[Value]) -> Output {
    let roles =
        t.chary(&format!("rbac --bundle shop -f - {flags}")).stdin(list(input)).await.expect(0);
    t.apply(&roles.stdout).await;
    roles
}

#[tokio::test]
async fn roles_by_kind_outlast_a_new_name_and_bind_no_other_role() {
    let t = Scenario::shared().await;
    let binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": {"name": "readers"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"},
    });
    let roles = grant(&t, "--by-kind", &[at(1, "settings-1"), binding.clone()]).await;
    assert_mentions(roles.stderr, &["all configmaps", "other applications' too"]);
    let account = t.account_user("chary-manager");
    t.wait_allowed(&account, "patch", "configmaps").await;
    for round in 1..=2 {
        push(&t, "--wait", &[at(round, &format!("settings-{round}")), binding.clone()], 0).await;
    }
    assert_eq!((version(&t, "settings-1").await, version(&t, "settings-2").await), (None, Some(2)));
    assert!(
        !t.allowed(&account, "bind", "clusterroles.rbac.authorization.k8s.io").await
            && !t.allowed(&account, "get", "secrets").await
    );
    t.finish().await;
}

#[tokio::test]
async fn a_pipeline_plans_pushes_and_rolls_back_and_can_write_nothing_else() {
    let t = scenario().await;
    let input = |version, name| [at(version, name), secret("s", "stringData", json!({"k": "v"}))];
    assert_mentions(
        grant(&t, "--pipeline --by-kind", &input(1, "a")).await.stderr,
        &["read every Secret", "cannot approve"],
    );
    let pipeline = t.as_account("chary-pipeline-shop");
    t.wait_allowed(&t.account_user("chary-pipeline-shop"), "list", "approvalpolicies.chary.dev")
        .await;
    eventually("the admission policy", async || {
        let name = format!("probe-{}", fastrand::u32(..));
        pipeline
            .try_create(at(1, &name))
            .await
            .err()
            .filter(|it| it.message.contains("may write only the Bundle"))
    })
    .await;
    for (number, name) in [(1, "a"), (2, "b")] {
        let planned = pipeline
            .chary("plan --bundle shop -f -")
            .stdin(list(&input(number, name)))
            .await
            .expect(1);
        assert!(!format!("{planned:?}").contains("may not"), "{planned:?}");
        push(&pipeline, "--wait", &input(number, name), 0).await;
    }
    pipeline.chary("bundle rollback shop --wait").await.expect(0);
    assert_mentions(
        pipeline.chary("bundle revisions shop").await.expect(0).stdout,
        &["chary-pipeline-shop"],
    );

    let refusals = [
        pipeline.try_patch("ConfigMap/a", json!({"data": {"version": "9"}})).await,
        pipeline.try_delete("Secret/s").await,
        pipeline.try_create(secret("other", "stringData", json!({}))).await,
        pipeline.try_create(crate::bundle::inline("other", &[at(1, "x")], json!({}))).await,
        pipeline.try_patch(SHOP, annotations(json!({"chary.dev/approve": "0"}))).await,
    ];
    assert_eq!(refusals.map(|it| it.unwrap_err().code), [403; 5]);
    t.finish().await;
}
