//! The webhook of `notify.secretName`.

use std::sync::{Arc, Mutex};

use axum::http::HeaderMap;
use hmac::{Hmac, KeyInit, Mac};
use testbed::faults::{Fault, Requests, Server, Transport};

use super::*;
use crate::bundle::{SHOP, at, broken, push};
use crate::plan::secret;

#[tokio::test]
async fn the_webhook_hears_of_each_turn_signed_and_as_plain_text_and_holds_nothing_up() {
    let t = Scenario::exclusive().await;
    t.accounts().await;
    let heard = Arc::new(Mutex::new(Vec::new()));
    let hear = {
        let heard = heard.clone();
        async move |headers: HeaderMap, body: String| heard.lock().unwrap().push((headers, body))
    };
    let webhook =
        Server::start(axum::Router::new().fallback(hear), Transport::Plain).await.unwrap();
    let (key, password) = (t.canary(), t.canary());
    let settings = json!({"url": format!("{}/{}\n", webhook.url(), t.canary()), "signingKey": key});
    t.in_namespace(OPERATOR_NAMESPACE).apply(secret("chat", "stringData", settings)).await;
    t.install_chart("--set notify.secretName=chat").await;
    let _operator = t.operator("--controllers object --notify-secret chat").await;
    let next = async || {
        let (headers, body) =
            eventually("a notification", async || heard.lock().unwrap().pop()).await;
        let mac = Hmac::<sha2::Sha256>::new_from_slice(key.as_bytes()).unwrap().chain_update(&body);
        assert_eq!(
            headers["x-chary-signature"],
            format!("sha256={}", hex::encode(mac.finalize().into_bytes()))
        );
        assert!(!body.contains(&password));
        serde_json::from_str::<Value>(&body).unwrap()
    };

    webhook.inject(Fault::Status(503).on(Requests::all()).times(2));
    push(&t, "--wait", &[secret("s", "stringData", json!({"k": "old"}))], 0).await;
    assert_eq!((next().await["event"].take(), webhook.requests().len()), (json!("Applied"), 3));

    let input = secret("s", "stringData", json!({"k": password}));
    t.chary("bundle push shop -f - --approval Required -m")
        .arg("<!channel> @everyone [a](b)")
        .stdin(input)
        .await
        .expect(0);
    let (id, notice) = (waiting(&t, SHOP).await, next().await);
    let command = format!("chary approve bundle/shop -n {}", t.ns);
    assert_eq!(
        json!([notice["event"], notice["plan"], notice["effects"], notice["command"]]),
        json!(["Waiting", id, ["replacesSecret"], command])
    );
    let said = text(&notice["text"]);
    assert_mentions(
        said,
        &[
            &format!("Bundle {}/shop", t.ns),
            "1 to update",
            "replacesSecret",
            &command,
            "&lt;!channel&gt;",
        ],
    );
    assert!(!said.contains("@everyone") && !said.contains("]("), "{said}");
    t.chary("reject bundle/shop --reason never").await.expect(0);
    assert_mentions(text(&next().await["text"]), &["rejected by admin: never"]);

    t.patch(SHOP, json!({"spec": {"rollout": {"progressDeadline": "1s"}, "approval": "Automatic", "revision": 1}})).await;
    push(&t, "--wait", &[broken(1)], 2).await;
    assert_eq!(next().await["event"], "Failed");

    webhook.inject(Fault::Hang.on(Requests::all()));
    t.patch(SHOP, json!({"spec": {"rollout": null}})).await;
    for version in 1..=6 {
        push(&t, "--wait", &[at(version, "a")], 0).await;
    }
    t.install_chart("").await;
    t.finish().await;
}
