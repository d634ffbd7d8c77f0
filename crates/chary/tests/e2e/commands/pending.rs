//! `status`, `diff` and `approve`.

use super::*;

/// An Object `o` that waits for approval to take the ConfigMap `c` over from Helm.
async fn waiting_for_approval(t: &Scenario, before: Value, after: Value) -> String {
    t.accounts().await;
    t.apply_as("helm", config_map("c", before)).await;
    t.apply(object("o", json!({"manifest": config_map("c", after)}))).await;
    let waiting = t.wait("Object/o", "UpToDate=False/UpdateRestricted").await;
    text(&waiting["status"]["plan"]["id"]).into()
}

fn row<'a>(table: &'a str, namespace: &str, name: &str) -> Vec<&'a str> {
    let mut rows = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let row = rows.find(|row| row[..2] == [namespace, name]);
    row.unwrap_or_else(|| panic!("no {name} in:\n{table}")).split_off(2)
}

#[tokio::test]
async fn a_plan_is_shown_asked_about_and_approved() {
    let t = Scenario::shared().await;
    let id = waiting_for_approval(&t, json!({"a": "1"}), json!({"a": "2"})).await;

    let line = "data.a: 1 -> 2 (owned by helm)";
    assert_mentions(t.chary("diff object/o").await.expect(1).stdout, &[line, "adopt", &id]);
    assert_mentions(
        t.chary("diff chobj/o -o markdown").await.expect(1).stdout,
        &[line, "<details>"],
    );
    let json = t.chary("diff Objects.chary.dev/o -o json").await.expect(1).json();
    assert_eq!((&json["id"], &json["summary"]["update"]), (&json!(id), &json!(1)));
    assert_eq!(json["resources"][0]["changes"][0]["path"], "data.a");

    for answer in ["", "no\n"] {
        let declined = t.chary("approve object/o").stdin(answer).await.expect(1);
        assert_mentions(declined.stdout + &declined.stderr, &[line, "[y/N]", "Not approved"]);
    }
    assert_mentions(
        t.chary("approve object/o --id stale").await.expect(2).stderr,
        &[&id, "chary diff"],
    );
    assert_eq!(t.settle("Object/o").await["status"]["plan"]["id"], id);

    t.chary("approve object/o").stdin("y\n").await.expect(0);
    t.wait("Object/o", "UpToDate=True").await;
    assert_eq!(t.get("ConfigMap/c").await["data"]["a"], "2");
    assert_mentions(t.chary("diff object/o").await.expect(0).stdout, &["No changes"]);
    assert_mentions(t.chary("approve object/o").await.expect(2).stderr, &["no pending plan"]);
    t.finish().await;
}

#[tokio::test]
async fn an_id_skips_the_question_but_not_the_warning_of_a_cut() {
    let t = Scenario::shared().await;
    let many = (0..500).map(|n| (format!("key{n}"), "x")).collect();
    let id = waiting_for_approval(&t, json!({}), many).await;
    assert_eq!(row(&t.chary("status").await.expect(0).stdout, &t.ns, "object/o")[2], "1");

    let approved = t.chary(&format!("approve object/o --id {id}")).await.expect(0);
    assert_mentions(&approved.stderr, &["changes were cut"]);
    t.wait("Object/o", "UpToDate=True").await;
    t.finish().await;
}

#[tokio::test]
async fn what_is_not_known_is_never_no_changes() {
    let t = Scenario::shared().await;
    t.apply(object("o", json!({"manifest": config_map("c", json!({}))}))).await;
    t.wait("Object/o", "UpToDate=Unknown").await;
    for (resource, parts) in [
        ("object/o", ["ObserveFailed", "chary-manager"]),
        ("object/absent", ["absent", "does not exist"]),
        ("deployment/o", ["no kind deployment", "ClusterObject"]),
    ] {
        assert_mentions(t.chary(&format!("diff {resource}")).await.expect(2).stderr, &parts);
    }
    t.finish().await;
}

#[tokio::test]
async fn status_is_one_table() {
    let t = Scenario::shared().await;
    let other = t.new_namespace("other").await;
    t.accounts().await;
    let with =
        |mode, value| json!({"mode": mode, "manifest": config_map("c", json!({"a": value}))});
    t.apply(object("holder", with("Manage", "1"))).await;
    t.wait("Object/holder", "Ready=True").await;
    t.apply(object("loser", with("Manage", "1"))).await;
    other.apply(object("far", with("Observe", "2"))).await;
    t.wait("Object/loser", "Conflict=True").await;

    let here = t.chary("status").await.expect(0).stdout;
    assert_eq!(row(&here, &t.ns, "object/holder")[..4], ["Manage", "True", "-", "-"]);
    assert_eq!(row(&here, &t.ns, "object/loser")[3..], ["yes", "Conflict"]);
    assert!(!here.contains("object/far"), "{here}");
    assert_eq!(
        row(&t.chary("status -A").await.expect(0).stdout, &other.ns, "object/far")[0],
        "Observe"
    );
    assert_mentions(
        t.chary("status --as nobody").await.expect(2).stderr,
        &["nobody", "cannot list"],
    );
    t.finish().await;
}

#[tokio::test]
async fn a_kind_from_a_later_version_works_too() {
    let t = Scenario::fresh().await;
    assert_mentions(t.chary("status").await.expect(2).stderr, &["not installed"]);
    t.apply(
        "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: futures.chary.dev}, spec: {
           group: chary.dev, scope: Cluster, names: {kind: Future, plural: futures},
           versions: [{name: v1alpha1, served: true, storage: true, subresources: {status: {}},
             schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}",
    )
    .await;
    t.apply("{apiVersion: chary.dev/v1alpha1, kind: Future, metadata: {name: f}, spec: {mode: Observe}}").await;
    assert_mentions(t.chary("diff future/f").await.expect(2).stderr, &["has not reported"]);

    let resource =
        json!({"apiVersion": "elsewhere", "kind": "Thing", "name": "t", "action": "delete"});
    let ready = json!({"type": "Ready", "status": "True", "reason": "Fine", "message": "", "lastTransitionTime": "2030-01-01T00:00:00Z"});
    let status = json!({"observedGeneration": 1, "conditions": [ready], "plan": {"id": "p1", "resources": [resource]}});
    t.patch_status("Future/f", json!({"status": status})).await;
    assert_eq!(
        row(&t.chary("status").await.expect(0).stdout, "-", "future/f"),
        ["Observe", "True", "1", "-", "Fine"]
    );
    assert_mentions(t.chary("diff future/f").await.expect(1).stdout, &["- Thing t (delete)"]);
    assert_mentions(
        t.chary("approve future/f --id p1").await.expect(0).stderr,
        &["in mode Observe"],
    );
    assert_eq!(
        t.find("Future/f").await.unwrap()["metadata"]["annotations"]["chary.dev/approve"],
        "p1"
    );

    t.delete("Future/f").await;
    t.finish().await;
}

#[tokio::test]
async fn a_value_that_is_shown_in_part_says_so_everywhere() {
    let t = Scenario::shared().await;
    let rules =
        |first, last| json!({"rules": format!("{first}\n{}{last}", "# filler\n".repeat(50))});
    waiting_for_approval(&t, rules("v1", "refuse"), rules("v2", "admit")).await;
    let waiting = t.get("Object/o").await;
    assert_eq!(waiting["status"]["plan"]["shortened"], 2);
    assert_mentions(message(&waiting, "UpToDate"), &["characters cut]"]);
    let shown = async |part: &str| {
        for format in ["text", "markdown", "json"] {
            assert_mentions(
                t.chary(&format!("diff object/o -o {format}")).await.expect(1).stdout,
                &[part],
            );
        }
    };
    shown("admit").await;

    // An observer's plan has no record.
    t.patch("Object/o", json!({"spec": {"mode": "Observe"}})).await;
    t.wait("Object/o", "Ready=True").await;
    t.kubectl("delete planrecords --all").await.expect(0);
    shown("characters cut]").await;
    let asked = t.chary("approve object/o").await.expect(1);
    assert_mentions(asked.stderr, &["2 long values were cut", "covers all of it"]);
    assert_mentions(t.chary("diff object/o --full").await.expect(1).stdout, &["admit"]);
    t.finish().await;
}
