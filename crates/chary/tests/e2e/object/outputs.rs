//! With whose rights `outputs` is written, as docs/design/security.md states it.

use super::*;

#[tokio::test]
async fn an_output_is_written_as_the_operator_and_only_from_what_the_account_may_read() {
    let t = Scenario::shared().await;
    t.apply(config_map("source", json!({"k": "1"}))).await;
    let theirs = t.apply(secret("theirs", json!({"k": t.canary()}))).await;
    let copying = |name: &str, kind: &str, source: &str, output: &str| {
        let manifest = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": source}});
        let outputs = json!({"secretName": output, "values": {"k": "data.k"}});
        object(name, manifest, json!({"mode": "Observe", "outputs": outputs}))
    };
    let allowed = copying("allowed", "ConfigMap", "source", "copy");
    t.apply(t.chary("rbac -f -").stdin(&allowed).await.expect(0).stdout).await;
    t.apply(allowed).await;
    t.wait("Object/allowed", "Ready=True").await;
    assert!(!t.allowed(&t.account_user("chary-manager"), "create", "secrets").await);
    assert_eq!(t.get("Secret/copy").await["data"], json!({"k": "MQ=="}));
    let writes = t.writes("Secret/copy").await;
    assert_eq!(Vec::from_iter(writes.iter().map(|it| &it.acting_as)), [OPERATOR_USER]);

    t.apply(copying("reader", "Secret", "theirs", "leak")).await;
    t.wait("Object/reader", "Stalled=True/Forbidden").await;
    t.apply(copying("writer", "ConfigMap", "source", "theirs")).await;
    t.wait("Object/writer", "Stalled=True/Conflict").await;
    assert_eq!((t.find("Secret/leak").await, t.get("Secret/theirs").await), (None, theirs));
    t.finish().await;
}
