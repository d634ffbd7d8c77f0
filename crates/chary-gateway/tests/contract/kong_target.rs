//! Kong's vaults as a target, against the stand-in: these need its switches.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use chary_gateway::{
    Owner, View,
    http::{Access, Credentials, Http, Limits, unobserved},
    kong::{Content, Gateway, Vaults},
};
use chary_plan::{
    Desired, Failure, InventoryState, Live, Mark, Memo, Reason, Record, Step, Target, Written,
};
use serde_json::{Value, json};
use testbed::{
    faults::{Fault, Requests},
    kong::{Database, Edition, Kong, Options},
};

use crate::http::assert_fails;

const CANARY: &str = "canary 7f3a";

fn http(url: &str) -> Http {
    Http::new(url.parse().unwrap(), Access::default(), Limits::default(), unobserved()).unwrap()
}

fn vaults(kong: &Kong) -> Vaults {
    vaults_of(Gateway::new(http(kong.url()), None))
}

fn vaults_of(gateway: Gateway) -> Vaults {
    let view = View {
        gateway: Arc::new(gateway),
        place: "kong".into(),
        owner: Owner::new("prod"),
        adoption_hold: Some("it is a stranger's".into()),
        max_age: Duration::from_secs(3600),
        edited_at: None,
    };
    Vaults::new(view, "a")
}

async fn enterprise() -> Kong {
    let edition = Edition::Enterprise { workspaces: vec!["blue".into()] };
    Kong::start_with(Options { edition, ..Options::default() }).await.unwrap()
}

fn content(backend: &str, config: Value) -> Content {
    let config = serde_json::from_value(config).unwrap();
    Content { prefix: "team-a".into(), backend: backend.into(), config, ..Content::default() }
}

fn desired(config: Value) -> Desired {
    content("env", config).desired(&BTreeMap::new())
}

fn record_of(live: &Live) -> Option<Record> {
    Some(Record {
        at: desired(json!({})).at,
        id: Some(live.id.clone()),
        state: InventoryState::Created,
        place: None,
        memo: Memo::new(),
        applied: None,
    })
}

async fn plan(target: &Vaults, desired: Desired, record: Option<Record>) -> Step {
    let live = target.observe(&desired.at, Some(&desired), record.as_ref()).await.unwrap();
    let prediction = target.predict(&desired, live.as_ref(), record.as_ref()).await.unwrap();
    Step { desired, live, record, prediction }
}

async fn apply(target: &Vaults, desired: Desired) -> Live {
    let Written::Done(result) =
        target.write(&plan(target, desired, None).await, crate::permit()).await.unwrap()
    else {
        panic!("it moved")
    };
    result.live
}

fn changes(step: &Step) -> Vec<Value> {
    step.plan()
        .changes
        .iter()
        .map(|change| json!([change.path, change.before, change.after]))
        .collect()
}

fn refusal(step: Step) -> Result<(), Failure> {
    step.prediction.refusal.map_or(Ok(()), Err)
}

#[tokio::test]
async fn defaults_and_nulls_are_no_diff_but_a_dropped_key_is() {
    let kong = enterprise().await;
    let target = vaults(&kong);
    let hcv = |config| content("hcv", config).desired(&BTreeMap::new());
    apply(&target, hcv(json!({"host": "vault", "mount": "kv"}))).await;
    assert_eq!(kong.vault("team-a").unwrap()["config"]["protocol"], "http");

    kong.clear_log();
    let same = plan(&target, hcv(json!({"host": "vault", "mount": "kv"})), None).await;
    assert!(changes(&same).is_empty() && !same.prediction.rewrite);
    assert_eq!(kong.requests().len(), 0, "an unchanged vault costs no request");

    let dropped = plan(&target, hcv(json!({})), None).await;
    assert_eq!(
        changes(&dropped),
        [json!(["config.host", "vault", null]), json!(["config.mount", "kv", "secret"])]
    );
}

#[tokio::test]
async fn a_new_backend_gets_none_of_the_old_config_and_keeps_the_id_and_age() {
    let kong = enterprise().await;
    let target = vaults(&kong);
    apply(&target, content("hcv", json!({"host": "vault"})).desired(&BTreeMap::new())).await;
    let old = kong.vault("team-a").unwrap();
    apply(&target, desired(json!({"prefix": "TEAM_"}))).await;
    let new = kong.vault("team-a").unwrap();
    assert_eq!((&new["name"], &new["config"]["prefix"]), (&json!("env"), &json!("TEAM_")));
    assert_eq!(new["config"].get("host"), None);
    assert_eq!((&new["id"], &new["created_at"]), (&old["id"], &old["created_at"]));
}

#[tokio::test]
async fn adoption_is_held_and_keeps_the_id_and_age() {
    let kong = Kong::start().await.unwrap();
    let theirs = kong.put(json!({"name": "env", "prefix": "team-a", "created_at": 1000})).unwrap();
    let target = vaults(&kong);
    let step = plan(&target, desired(json!({})), None).await;
    assert!(changes(&step).is_empty() && step.prediction.hold.is_some());
    assert_eq!(step.live.unwrap().mark, Mark::Missing);

    assert_eq!(apply(&target, desired(json!({}))).await.mark, Mark::Ours);
    let ours = kong.vault("team-a").unwrap();
    assert_eq!((&ours["id"], &ours["created_at"]), (&theirs["id"], &json!(1000)));
    assert_eq!(ours["tags"], json!(["chary:owner=prod", "chary:vault=a"]));
}

#[tokio::test]
async fn a_vault_that_another_has_tagged_is_neither_written_nor_deleted() {
    for (tags, holder) in [
        (["chary:owner=test", "chary:vault=a"], "ownerId test"),
        (["chary:owner=prod", "chary:vault=b"], "Vault b"),
    ] {
        let kong = Kong::start().await.unwrap();
        let record = record_of(&apply(&vaults(&kong), desired(json!({}))).await);
        kong.put(json!({"name": "env", "prefix": "team-a", "tags": tags})).unwrap();

        let target = vaults(&kong);
        assert!(
            target.observe(&desired(json!({})).at, None, record.as_ref()).await.unwrap().is_none()
        );
        assert_fails(
            refusal(plan(&target, desired(json!({})), record).await),
            Reason::Conflict,
            holder,
        );
    }
}

#[tokio::test]
async fn what_moved_since_the_plan_is_planned_again() {
    let kong = Kong::start().await.unwrap();
    let target = vaults(&kong);
    for description in ["created meanwhile", "changed meanwhile"] {
        let step = plan(&target, desired(json!({})), None).await;
        let theirs = kong
            .put(json!({"name": "env", "prefix": "team-a", "description": description}))
            .unwrap();
        assert!(matches!(target.write(&step, crate::permit()).await, Ok(Written::Moved)));
        assert_eq!(kong.vaults(), [theirs]);
        assert_eq!(
            changes(&plan(&target, desired(json!({})), None).await),
            [json!(["description", description, null])]
        );
    }
}

#[tokio::test]
async fn a_create_whose_reply_was_lost_is_found_as_ours() {
    let kong = Kong::start().await.unwrap();
    let target = vaults(&kong);
    kong.inject(Fault::LoseReply.on(Requests::writes()).times(1));
    assert_fails(
        target.write(&plan(&target, desired(json!({})), None).await, crate::permit()).await,
        Reason::Unreachable,
        "cannot reach",
    );
    assert_eq!(plan(&target, desired(json!({})), None).await.live.unwrap().mark, Mark::Ours);
}

#[tokio::test]
async fn lost_marks_are_written_again() {
    let kong = Kong::start().await.unwrap();
    apply(&vaults(&kong), desired(json!({}))).await;
    kong.put(json!({"name": "env", "prefix": "team-a"})).unwrap();
    let step = plan(&vaults(&kong), desired(json!({})), None).await;
    assert!(step.prediction.rewrite && step.prediction.hold.is_none());
}

#[tokio::test]
async fn a_new_vault_of_the_same_name_leaves_a_retained_one_alone() {
    let kong = Kong::start().await.unwrap();
    let target = vaults(&kong);
    apply(&target, desired(json!({}))).await;
    apply(
        &target,
        Content { prefix: "team-b".into(), ..content("env", json!({})) }.desired(&BTreeMap::new()),
    )
    .await;
    assert!(kong.vault("team-a").is_some() && kong.vault("team-b").is_some());
}

#[tokio::test]
async fn secrets_stay_masked_when_refused_dropped_or_a_strangers() {
    let kong = enterprise().await;
    let target = vaults(&kong);
    let with_secret =
        |key: &str| content("hcv", json!({})).desired(&[(key.to_owned(), CANARY.into())].into());
    let refused = plan(&target, with_secret("protocol"), None).await;
    assert_fails(
        target.write(&refused, crate::permit()).await,
        Reason::Invalid,
        "config.protocol: invalid value: (sensitive))",
    );
    assert_fails(refusal(refused), Reason::Invalid, "config.protocol: invalid value: (sensitive))");

    let bare = || content("hcv", json!({})).desired(&BTreeMap::new());
    apply(&target, with_secret("host")).await;
    assert_eq!(
        changes(&plan(&target, bare(), None).await),
        [json!(["config.host", "(sensitive)", null])]
    );

    kong.put(json!({"name": "hcv", "prefix": "team-a", "config": {"token": CANARY}})).unwrap();
    assert_eq!(
        changes(&plan(&vaults(&kong), bare(), None).await),
        [json!(["config.token", "(sensitive)", null])]
    );
}

#[tokio::test]
async fn db_less_kong_validates_but_gets_no_write() {
    let kong =
        Kong::start_with(Options { database: Database::Off, ..Options::default() }).await.unwrap();
    let target = vaults(&kong);
    assert_eq!(Gateway::new(http(kong.url()), None).probe().await.unwrap().limitations.len(), 1);
    assert_fails(
        refusal(plan(&target, desired(json!({"typo": 1})), None).await),
        Reason::Invalid,
        "unknown field",
    );

    let step = plan(&target, desired(json!({})), None).await;
    assert_fails(
        target.write(&step, crate::permit()).await,
        Reason::Unsupported,
        "without a database",
    );
    assert_fails(refusal(step), Reason::Unsupported, "without a database");
    assert_eq!(kong.writes().len(), 0);
}

#[tokio::test]
async fn a_prefix_held_in_another_workspace_is_a_conflict() {
    let kong = enterprise().await;
    let theirs = kong.put(json!({"name": "env", "prefix": "team-a"})).unwrap();
    let target = vaults_of(Gateway::new(http(kong.url()), Some("blue".into())));
    assert_fails(
        target.write(&plan(&target, desired(json!({})), None).await, crate::permit()).await,
        Reason::Conflict,
        "another workspace",
    );
    assert_eq!(kong.vaults(), [theirs]);
    assert!(kong.requests().iter().all(|request| request.path.starts_with("/blue/")));
}

#[tokio::test]
async fn a_wrong_url_or_a_failing_kong_is_no_absence() {
    let kong = Kong::start().await.unwrap();
    let desired = desired(json!({}));
    let astray = vaults_of(Gateway::new(http(&format!("{}/typo", kong.url())), None));
    for purpose in [Some(&desired), None] {
        assert_fails(
            astray.observe(&desired.at, purpose, None).await,
            Reason::NotFound,
            "not Kong's Admin API",
        );
        kong.inject(Fault::Status(500).on(Requests::all()).times(1));
        assert_fails(
            vaults(&kong).observe(&desired.at, purpose, None).await,
            Reason::Unreachable,
            "500",
        );
    }
}

#[tokio::test]
async fn a_token_rotates_in_place() {
    let kong = Kong::start().await.unwrap();
    let http = http(kong.url());
    let gateway = Gateway::new(http.clone(), None);
    let use_token = |token: &str| {
        http.set_access(Access {
            credentials: Credentials::Token(token.into()),
            ..Access::default()
        })
        .unwrap()
    };
    kong.require_token("new");
    use_token("old");
    assert_fails(gateway.probe().await, Reason::Forbidden, "refuses the credentials");
    use_token("new");
    assert_eq!(gateway.probe().await.unwrap().version.unwrap(), "3.10.0");
}
