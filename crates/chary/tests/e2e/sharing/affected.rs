//! A schema change, held against the objects that are stored.

use super::fixture::*;
use crate::apply::pause::{Pause, Point};
use crate::plan::assert_mentions;
use crate::support::*;

/// The CRD of `kind` without `spec.engine`, and with a least size of 5.
fn narrowed(kind: &Kind) -> Value {
    let mut crd = kind.definition();
    *crd.pointer_mut(SPEC_FIELDS).unwrap() = json!({"size": {"type": "integer", "minimum": 5}});
    crd
}

fn affected(findings: &Value) -> Vec<&Value> {
    items(findings).iter().map(|it| &it["affected"]).collect()
}

#[tokio::test]
async fn a_check_and_a_plan_count_the_stored_objects_or_say_that_they_could_not() {
    let (t, kind) = (Scenario::bare().await, Kind::new());
    install(&t, kind.definition()).await;
    t.file("old.json", kind.definition());
    t.file("new.json", narrowed(&kind));
    t.create(kind.object("plain", json!({"size": 7}))).await;
    for command in ["schema check", "plan"] {
        let said = t.chary(&format!("{command} -f new.json")).await.expect(1).stdout;
        assert_mentions(&said, &["2 changes that are not safe touch none of 1 stored object"]);
        assert!(!said.contains("deletesData") && !said.contains("is removed"), "{said}");
    }
    t.file("plan.json", t.chary("plan -f new.json -o json").await.expect(1).stdout);

    let harmed = kind.object("harmed", json!({"size": 1, "engine": t.canary()}));
    t.create(&harmed).await;
    let one = json!({"count": 1, "total": 2, "names": [format!("{}/harmed", t.ns)]});
    let checked = t.chary("schema check -f new.json -o json").await.expect(1).json();
    assert_eq!(affected(&checked["findings"]), [&one, &one]);
    let plan = t.chary("plan -f new.json").await.expect(1).stdout;
    assert_mentions(
        &plan,
        &["deletesData", "spec.engine", "it touches 1 of 2 stored objects", "/harmed"],
    );
    assert!(!plan.contains(text(&harmed["spec"]["engine"])));
    t.chary("apply -f new.json --plan plan.json").await.expect(3);

    t.file("objects/harmed.json", harmed);
    let offline =
        t.chary("schema check old.json new.json --objects objects -o json").await.expect(1).json();
    assert_eq!(
        *affected(&offline["findings"])[0],
        json!({"count": 1, "total": 1, "names": ["harmed"]})
    );

    let user = format!("{}-blind", t.ns);
    t.kubectl(&format!(
        "create clusterrole {user} --verb=get --resource=customresourcedefinitions"
    ))
    .await
    .expect(0);
    t.kubectl(&format!("create clusterrolebinding {user} --clusterrole={user} --user={user}"))
        .await
        .expect(0);
    let check = async || {
        Some(t.as_user(&user).chary("schema check -f new.json -o json").await)
            .filter(|it| !it.stdout.is_empty())
    };
    let blind = eventually("the role is in force", check).await.json();
    assert_eq!(affected(&blind["findings"]), [&Value::Null; 2]);
    assert_mentions(&blind["findings"][0]["unchecked"], &["cannot list"]);
    t.delete(kind.crd()).await;
    t.finish().await;
}

#[tokio::test]
async fn apply_looks_again_just_before_it_narrows_a_schema() {
    let (t, kind) = (Scenario::bare().await, Kind::new());
    install(&t, kind.definition()).await;
    let input = crate::plan::list(&[namespace(&format!("{}-first", t.ns)), narrowed(&kind)]);
    let pause = Pause::at(&t, Point::Reply, "-first", 0).await;
    let harm = async {
        pause.reached().await;
        t.create(kind.object("late", json!({"engine": "pg"}))).await;
        pause.resume();
    };
    let (output, ()) =
        tokio::join!(pause.cluster.chary("apply -f - --yes").stdin(input).into_future(), harm);
    assert_mentions(output.stdout + &output.stderr, &["more would be lost than was shown"]);
    assert!(has_field(&t.get(kind.crd()).await, "engine"));
    t.delete(kind.crd()).await;
    t.finish().await;
}

#[tokio::test]
async fn a_binding_lets_through_what_touches_nothing_and_a_grant_names_no_object() {
    let (pair, kind) = (Pair::start().await, Kind::new());
    let (provider, consumer) = (&pair.provider, &pair.consumer);
    pair.offer_pinned(kind.definition()).await;
    pair.bind(json!({"autoApprove": ["safe", "unaffected"]})).await;
    pair.synced(0).await;
    consumer.apply(kind.object("orders", json!({"size": 1, "engine": "pg"}))).await;
    pair.synced(1).await;

    provider.apply(narrowed(&kind)).await;
    let grant = provider.wait(&pair.grant, "UpToDate=False").await;
    let findings = &grant["status"]["plan"]["resources"][0]["findings"];
    assert_eq!(affected(findings), [&Value::Null, &json!({"count": 1, "total": 1, "names": []})]);
    assert!(message(&grant, "UpToDate").starts_with("! losesData: v1 spec.engine: "), "{grant:#}");
    assert_mentions(message(&grant, "UpToDate"), &["could not be checked"]);
    provider.approve(&pair.grant).await;

    let held = consumer.wait(&pair.binding, "Stalled=True/ApprovalRequired").await;
    assert_mentions(
        message(&held, "UpToDate"),
        &["spec.engine", "1 of 1 stored object", "/orders"],
    );
    assert_mentions(
        consumer.chary(&format!("diff {}", pair.binding)).await.stdout,
        &["1 of 1 stored object"],
    );
    consumer.apply(kind.object("orders", json!({"size": 5}))).await;
    consumer.settle(&pair.binding).await;
    consumer.wait_until(kind.crd(), |crd| !has_field(crd, "engine")).await;
    pair.finish().await;
}
