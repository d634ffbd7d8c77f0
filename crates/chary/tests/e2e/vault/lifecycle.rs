//! One Vault, in every mode.

use testbed::faults::{Fault, Requests};
use testbed::kong::Database;

use super::*;

fn by_hand(prefix: &str, config: Value) -> Value {
    json!({"name": "env", "prefix": prefix, "config": config})
}

#[tokio::test]
async fn a_vault_is_created_changed_and_deleted_by_its_id() {
    let t = Scenario::shared().await;
    let fixture = Fixture::new(&t).await;
    let spec = json!({"config": {"prefix": "A_"}, "description": "Team A", "tags": ["b", "a"]});
    let at = address(&t.apply(vault(&t.ns, &fixture.connection, spec)).await);
    let status = t.wait(&at, "Ready=True").await["status"].take();
    let stored = fixture.kong.vault(&t.ns).expect("the prefix defaults to the name");
    assert_eq!((&status["id"], &status["prefix"]), (&stored["id"], &json!(t.ns)));
    assert_eq!(
        (&stored["config"]["prefix"], &stored["description"]),
        (&json!("A_"), &json!("Team A"))
    );
    assert_eq!(
        stored["tags"],
        json!(["a", "b", "chary:owner=prod", format!("chary:vault={}", t.ns)])
    );

    t.apply(vault(&t.ns, &fixture.connection, json!({"config": {}}))).await;
    t.wait(&at, "UpToDate=True").await;
    assert_eq!(fixture.kong.vault(&t.ns).unwrap()["config"], json!({"prefix": null}));
    assert!(has_condition(&t.settle(&at).await, "UpToDate=True/ObserveMatched"));

    t.delete(&at).await;
    t.gone(&at).await;
    let writes: Vec<_> =
        fixture.kong.writes().iter().map(|it| format!("{} {}", it.method, it.path)).collect();
    assert_eq!(
        writes,
        ["PUT", "PATCH", "DELETE"].map(|verb| format!("{verb} /vaults/{}", text(&stored["id"])))
    );
    t.finish().await;
}

#[tokio::test]
async fn an_edit_or_a_deletion_just_before_the_write_is_planned_anew() {
    let t = Scenario::shared().await;
    let fixture = Fixture::new(&t).await;
    let at = fixture.add(&t, "team-a", json!({"config": {"prefix": "A_"}})).await;
    t.wait(&at, "Ready=True").await;
    let approve_and_hold = async || {
        let waiting = t.wait(&at, "Stalled=True/ApprovalRequired").await;
        let id = waiting["status"]["plan"]["id"].clone();
        fixture.kong.clear_log();
        fixture.kong.inject(Fault::Hang.on(Requests::method(reqwest::Method::PATCH)));
        t.patch(&at, json!({"metadata": {"annotations": {"chary.dev/approve": id}}})).await;
        fixture.kong.wait_until(|all| all.iter().any(|it| it.method == "PATCH")).await.unwrap();
        id
    };
    let next_plan = async |approved: Value| {
        fixture.kong.heal();
        let is_new = |it: &Value| {
            has_condition(it, "Stalled=True/ApprovalRequired")
                && it["status"]["plan"]["id"] != approved
        };
        t.wait_until(&at, is_new).await["status"]["plan"]["resources"][0].take()
    };

    fixture.add(&t, "team-a", json!({"approval": "Required", "config": {"prefix": "B_"}})).await;
    let approved = approve_and_hold().await;
    let mut edited = fixture.kong.vault("team-a").unwrap();
    edited["description"] = json!("by hand");
    fixture.kong.put(edited).unwrap();
    assert_eq!(next_plan(approved).await["changes"][0]["path"], "description");
    let stored = fixture.kong.vault("team-a").unwrap();
    assert_eq!([&stored["description"], &stored["config"]["prefix"]], ["by hand", "B_"]);

    let approved = approve_and_hold().await;
    fixture.kong.delete("team-a");
    assert_eq!(next_plan(approved).await["action"], "create");
    assert_eq!(fixture.kong.vault("team-a"), None);
    t.finish().await;
}

#[tokio::test]
async fn an_observer_shows_the_diff_and_adoption_waits_for_approval() {
    let t = Scenario::shared().await;
    let fixture = Fixture::new(&t).await;
    let theirs = fixture.kong.put(by_hand("team-a", json!({"prefix": "OLD_"}))).unwrap();
    let at =
        fixture.add(&t, "team-a", json!({"mode": "Observe", "config": {"prefix": "NEW_"}})).await;
    let observer = t.wait(&at, "UpToDate=False/UpdateRestricted").await;
    assert!(has_condition(&observer, "Ready=True"));
    assert_eq!(observer["status"]["id"], theirs["id"]);
    let changes = items(&observer["status"]["plan"]["resources"][0]["changes"]);
    assert_eq!(changes.iter().map(|change| &change["path"]).collect::<Vec<_>>(), ["config.prefix"]);

    fixture.add(&t, "team-a", json!({"config": {"prefix": "OLD_"}})).await;
    let waiting = t.wait(&at, "Stalled=True/ApprovalRequired").await;
    assert_eq!(fixture.kong.writes().len(), 0);
    t.patch(&at, json!({"metadata": {"annotations": {"chary.dev/approve": waiting["status"]["plan"]["id"]}}})).await;
    let adopted = t.wait(&at, "Ready=True").await;
    assert_eq!(adopted["status"]["inventory"][0]["state"], "Adopted");
    assert_eq!(fixture.kong.vault("team-a").unwrap()["id"], theirs["id"]);

    t.delete(&at).await;
    t.gone(&at).await;
    assert!(fixture.kong.vault("team-a").is_some(), "by default, what was adopted stays");
    t.finish().await;
}

#[tokio::test]
async fn automatic_adoption_takes_only_what_matches_and_has_no_owner() {
    let t = Scenario::shared().await;
    let fixture =
        Fixture::with(&t, "kong", Options::default(), json!({"adoption": "Automatic"})).await;
    fixture.kong.put(by_hand("same", json!({}))).unwrap();
    let differs = fixture.kong.put(by_hand("differs", json!({"prefix": "X_"}))).unwrap();
    let foreign = fixture
        .kong
        .put(merged(by_hand("foreign", json!({})), json!({"tags": ["chary:owner=staging"]})))
        .unwrap();

    let delete = || json!({"deletionPolicy": "Delete"});
    let all = [
        fixture.add(&t, "same", delete()).await,
        fixture.add(&t, "differs", delete()).await,
        fixture.add(&t, "foreign", delete()).await,
    ];
    t.wait(&all[0], "Ready=True").await;
    t.wait(&all[1], "Stalled=True/ApprovalRequired").await;
    assert_says(
        message(&t.wait(&all[2], "Stalled=True/Conflict").await, "Ready"),
        "ownerId staging",
    );
    t.approve(&all[2]).await;
    assert!(has_condition(&t.settle(&all[2]).await, "Stalled=True/Conflict"));

    for at in &all {
        t.delete(at).await;
        t.gone(at).await;
    }
    assert_eq!(
        ["same", "differs", "foreign"].map(|it| fixture.kong.vault(it)),
        [None, Some(differs), Some(foreign)]
    );
    t.finish().await;
}

#[tokio::test]
async fn create_only_and_update_only_keep_to_their_half() {
    let t = Scenario::shared().await;
    let fixture =
        Fixture::with(&t, "kong", Options::default(), json!({"adoption": "Automatic"})).await;
    let creator = fixture.add(&t, "creator", json!({"mode": "CreateOnly"})).await;
    t.wait(&creator, "Ready=True").await;
    t.patch(&creator, json!({"spec": {"description": "new"}})).await;
    t.wait(&creator, "UpToDate=False/UpdateRestricted").await;

    let updater = fixture.add(&t, "updater", json!({"mode": "UpdateOnly"})).await;
    t.wait(&updater, "UpToDate=False/UpdateRestricted").await;
    assert_eq!(fixture.kong.writes().len(), 1);
    fixture.kong.put(by_hand("updater", json!({}))).unwrap();
    assert!(has_condition(&t.settle(&updater).await, "Ready=True"));
    t.patch(&updater, json!({"spec": {"description": "new"}})).await;
    t.wait(&updater, "UpToDate=True").await;
    assert_eq!(fixture.kong.vault("updater").unwrap()["description"], "new");
    t.finish().await;
}

#[tokio::test]
async fn drift_in_kong_is_repaired_from_one_list() {
    let t = Scenario::shared().await;
    let fixture = Fixture::new(&t).await;
    let started = std::time::Instant::now();
    let names = ["changed", "deleted", "quiet-1", "quiet-2", "quiet-3", "quiet-4"];
    for name in names {
        t.wait(fixture.add(&t, name, json!({"interval": "10s"})).await, "Ready=True").await;
    }
    let before = fixture.kong.vault("deleted").unwrap();
    fixture
        .kong
        .put(merged(fixture.kong.vault("changed").unwrap(), json!({"description": "by hand"})))
        .unwrap();
    fixture.kong.delete("deleted");

    let repaired = async || {
        fixture
            .kong
            .vault("deleted")
            .filter(|_| fixture.kong.vault("changed").unwrap()["description"].is_null())
    };
    assert_eq!(eventually("the repair", repaired).await["id"], before["id"]);
    // However slow the machine, each list after the first takes an interval of its own.
    assert!(
        fixture.lists() as u64 <= 1 + started.elapsed().as_secs() / 10,
        "{:#?}",
        fixture.kong.requests()
    );
    assert_eq!(fixture.kong.writes().len(), names.len() + 2);
    t.finish().await;
}

#[tokio::test]
async fn config_from_follows_its_secret_and_stays_masked() {
    let t = Scenario::shared().await;
    let fixture = Fixture::new(&t).await;
    let (first, second, refused) = (t.canary(), t.canary(), t.canary());
    let from = json!([{"secretRef": {"namespace": t.ns, "name": "store", "key": "value"}, "to": "prefix"}]);
    let at = fixture.add(&t, "team-a", json!({"configFrom": from})).await;
    t.wait(&at, "Reconciling=True/NotFound").await;

    for value in [&first, &second] {
        t.apply(secret("store", json!({"value": value}))).await;
        eventually("the value", async || {
            fixture.kong.vault("team-a").filter(|it| it["config"]["prefix"] == **value)
        })
        .await;
    }
    t.apply(secret("store", json!({"value": format!("not legal: {refused}")}))).await;
    let invalid = t.wait(&at, "Stalled=True/Invalid").await;
    assert_says(message(&invalid, "Ready"), "config.prefix: invalid value: (sensitive)");
    assert!(!invalid["status"].to_string().contains("canary"), "{invalid:#}");

    t.patch(&at, json!({"spec": {"config": {"prefix": "A_"}}})).await;
    assert_says(message(&t.wait(&at, "Stalled=True/Invalid").await, "Ready"), "both set prefix");

    // The value in Kong is no less secret once the spec no longer says where it came from.
    fixture.add(&t, "team-a", json!({"approval": "Required"})).await;
    t.patch(&at, json!({"spec": {"config": null}})).await;
    assert_says(
        message(&t.wait(&at, "Stalled=True/ApprovalRequired").await, "UpToDate"),
        "config.prefix: (sensitive)",
    );
    t.finish().await;
}

#[tokio::test]
async fn db_less_kong_is_observed_and_validated_only() {
    let t = Scenario::shared().await;
    let fixture = Fixture::with(
        &t,
        "kong",
        Options { database: Database::Off, ..Options::default() },
        json!({}),
    )
    .await;
    fixture.kong.put(by_hand("declared", json!({}))).unwrap();
    let connection = t.wait(fixture.at(), "Ready=True").await;
    assert_says(message(&connection, "Ready"), "without a database");
    assert_says(text(&connection["status"]["limitations"][0]), "without a database");

    let observer = fixture.add(&t, "declared", json!({"mode": "Observe"})).await;
    assert!(has_condition(&t.wait(&observer, "UpToDate=True").await, "Ready=True"));
    t.patch(&observer, json!({"spec": {"config": {"typo": "x"}}})).await;
    assert_says(
        message(&t.wait(&observer, "UpToDate=False/UpdateFailed").await, "UpToDate"),
        "config.typo: unknown field",
    );

    let manager = fixture.add(&t, "wanted", json!({})).await;
    assert_says(
        message(&t.wait(&manager, "Stalled=True/Unsupported").await, "Ready"),
        "without a database",
    );
    t.delete(&manager).await;
    t.gone(&manager).await;
    assert_eq!(fixture.kong.writes().len(), 0);
    t.finish().await;
}

#[tokio::test]
async fn an_invalid_vault_stalls_alone() {
    let t = Scenario::shared().await;
    let fixture = Fixture::new(&t).await;
    let invalid = fixture.add(&t, "invalid", json!({"backend": "aws"})).await;
    assert_says(
        message(&t.wait(&invalid, "Stalled=True/Invalid").await, "Ready"),
        "vault 'aws' is not installed",
    );
    t.wait(fixture.add(&t, "valid", json!({})).await, "Ready=True").await;
    assert_eq!(fixture.kong.writes().len(), 1);

    t.patch(&invalid, json!({"spec": {"backend": "env"}})).await;
    t.wait(&invalid, "Ready=True").await;
    t.finish().await;
}

#[tokio::test]
async fn errors_and_lost_replies_strand_and_double_nothing() {
    let t = Scenario::shared().await;
    let fixture = Fixture::new(&t).await;
    let inject_faults = || {
        fixture.kong.inject(Fault::Status(503).on(Requests::writes()).times(1));
        fixture.kong.inject(Fault::LoseReply.on(Requests::writes()).times(1));
    };
    inject_faults();
    let at = fixture.add(&t, "team-a", json!({})).await;
    let ready = t.wait(&at, "Ready=True").await;
    assert_eq!(ready["status"]["inventory"][0]["state"], "Created");
    assert_eq!((fixture.kong.writes().len(), fixture.kong.vaults().len()), (2, 1));

    fixture.kong.inject(Fault::Status(500).on(Requests::all()));
    let unread = t.settle(&at).await;
    assert!(has_condition(&unread, "UpToDate=Unknown/ObserveFailed"));
    assert_eq!(unread["status"]["id"], ready["status"]["id"]);
    t.delete(&at).await;
    t.wait_until(&at, |it| message(it, "Ready").contains("Retain")).await;

    fixture.kong.heal();
    t.gone(&at).await;
    assert_eq!(fixture.kong.vaults().len(), 0);
    t.finish().await;
}
