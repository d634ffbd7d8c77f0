//! `approve --plan`: from the pull request to the cluster.

use super::*;

#[tokio::test]
async fn an_objects_plan_is_approved_only_if_it_is_the_reviewed_one() {
    let t = scenario().await;
    t.apply_as("helm", config_map("c", json!({"a": "1", "b": "1"}))).await;
    let reviewed = json!({"a": "2", "b": "2"});
    t.file(
        "plan.json",
        t.chary("plan -f - -o json").stdin(guarded(reviewed.clone())).await.expect(1).stdout,
    );
    for (other, shown) in
        [(json!({"a": "3", "b": "2"}), r#""1" -> "3""#), (json!({"a": "2"}), "data.b")]
    {
        propose(&t, other).await;
        assert_mentions(
            t.chary("approve object/o --plan plan.json").await.expect(3).stdout,
            &[shown],
        );
        assert_eq!(t.get(OWN).await["metadata"]["annotations"], Value::Null);
    }
    propose(&t, reviewed.clone()).await;
    t.chary("approve object/o --plan plan.json").await.expect(0);
    t.wait(OWN, "Ready=True").await;
    assert_eq!(t.get("ConfigMap/c").await["data"], reviewed);
    t.finish().await;
}

#[tokio::test]
async fn so_is_a_bundles() {
    let t = scenario().await;
    let version = |names: &[&str], v: &str| {
        crate::plan::list(
            &names.iter().map(|name| config_map(name, json!({"v": v}))).collect::<Vec<_>>(),
        )
    };
    let push = async |input: Value, flags: &str, code| {
        t.chary(&format!("bundle push shop -f - --wait {flags}")).stdin(input).await.expect(code)
    };
    push(version(&["a", "old"], "1"), "", 0).await;
    let reviewed = version(&["a", "new"], "2");
    t.file(
        "plan.json",
        t.chary("plan --bundle shop -f - -o json").stdin(&reviewed).await.expect(1).stdout,
    );
    push(version(&["a"], "2"), "--approval Required", 1).await;
    assert_mentions(
        t.chary("approve bundle/shop --plan plan.json").await.expect(3).stdout,
        &["/new (it was to be created"],
    );
    push(reviewed, "", 1).await;
    t.chary("approve bundle/shop --plan plan.json").await.expect(0);
    t.wait("Bundle/shop", "Ready=True").await;
    let records = t.chary("history bundle/shop -o json").await.expect(0).json();
    assert_eq!(
        items(&records["records"]).iter().map(|it| &it["state"]).collect::<Vec<_>>(),
        ["Applied", "Superseded", "Applied"]
    );
    t.finish().await;
}

#[tokio::test]
async fn a_review_of_an_estimate_covers_that_manifest_alone() {
    use crate::plan::{free_form, list, widget, widget_crd};

    let t = Scenario::shared().await;
    let version =
        |size| list(&[widget_crd(&t, free_form()), widget(&t, "first", json!({"size": size}))]);
    t.apply(t.chary("rbac --bundle shop -f -").stdin(version(1)).await.expect(0).stdout).await;
    t.file(
        "plan.json",
        t.chary("plan --bundle shop -f - -o json").stdin(version(1)).await.expect(1).stdout,
    );
    for (size, code) in [(2, 3), (1, 0)] {
        t.chary("bundle push shop -f - --approval Required").stdin(version(size)).await.expect(0);
        t.wait("Bundle/shop", "Stalled=True/ApprovalRequired").await;
        t.chary("approve bundle/shop --plan plan.json").await.expect(code);
    }
    t.wait("Bundle/shop", "Ready=True").await;
    t.finish().await;
}
