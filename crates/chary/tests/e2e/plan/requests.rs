//! What a plan costs the API server.

use super::*;

const MANY: usize = 30;

fn many(changed: usize) -> Value {
    let one = |n| config_map(&format!("c{n}"), json!({"a": (n < changed).to_string()}));
    list(&(0..MANY).map(one).collect::<Vec<_>>())
}

async fn install_many(t: &Scenario) {
    for manifest in items(&many(0)["items"]) {
        t.apply_as("kubectl", manifest.clone()).await;
    }
}

/// How often `user` did each of get, list and patch. Every patch must be a dry run.
async fn requests(t: &Scenario, user: &str) -> [usize; 3] {
    let mut sent = t.audit().await;
    sent.retain(|request| request.acting_as == user && request.resource == "configmaps");
    assert!(
        sent.iter().all(|request| request.dry_run || ["get", "list"].contains(&&*request.verb))
    );
    ["get", "list", "patch"].map(|verb| sent.iter().filter(|request| request.verb == verb).count())
}

#[tokio::test]
async fn many_of_a_kind_take_one_list_and_a_dry_run_each() {
    let t = Scenario::bare().await;
    install_many(&t).await;
    let user = user_who_may(&t, &["get", "list", "patch"]).await;
    assert_eq!(plan(&t, &format!("--as {user}"), many(2), 1).await["summary"]["update"], 2);
    assert_eq!(requests(&t, &user).await, [0, 1, MANY]);
}

#[tokio::test]
async fn a_forbidden_list_gives_way_to_gets() {
    let t = Scenario::bare().await;
    install_many(&t).await;
    let user = user_who_may(&t, &["get", "patch"]).await;
    assert_eq!(plan(&t, &format!("--as {user}"), many(2), 1).await["summary"]["update"], 2);
    assert_eq!(requests(&t, &user).await, [MANY, 1, MANY]);
}

#[tokio::test]
async fn one_among_many_takes_no_list() {
    let t = Scenario::bare().await;
    install_many(&t).await;
    let user = user_who_may(&t, &["get", "list", "patch"]).await;
    plan(&t, &format!("--as {user}"), &many(0)["items"][0], 0).await;
    assert_eq!(requests(&t, &user).await, [1, 0, 1]);
}

#[tokio::test]
async fn quick_dry_runs_only_what_may_change_and_says_so() {
    let t = Scenario::bare().await;
    install_many(&t).await;
    let user = user_who_may(&t, &["get", "list", "patch"]).await;
    let planned = plan(&t, &format!("--quick --as {user}"), many(2), 1).await;
    assert_eq!((&planned["summary"]["update"], &planned["skipped"]), (&json!(2), &json!(MANY - 2)));
    assert_eq!(requests(&t, &user).await, [0, 1, 2]);

    let shown = t.chary("plan --quick -f -").stdin(many(0).to_string()).await.expect(0);
    assert_mentions(&shown.stdout, &["skipped 30", "admission"]);
}
