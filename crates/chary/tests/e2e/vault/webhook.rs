//! The webhook, through the real API server.
//!
//! Services have loopback addresses here, so an operator that listens on the chart's Service is called as a Pod would be.

use base64::prelude::{BASE64_STANDARD, Engine};
use testbed::faults::Identity;
use testbed::{OPERATOR_NAMESPACE, PATIENCE, Port, poll};

use super::*;

const CONFIGURATION: &str = "ValidatingWebhookConfiguration/chary";
const HOST: &str = "chary-webhook.chary-system.svc";

/// The chart with its webhook, failing closed so that no answer goes missing unseen.
struct Installation {
    t: Scenario,
    address: String,
    _port: Port,
}

impl Installation {
    async fn new(values: Value) -> Self {
        let (t, port) = (Scenario::fresh().await, Port::reserve().unwrap());
        let values = t.file("values.json", json!({"webhook": merged(json!({"port": port.number(), "failurePolicy": "Fail"}), values)}));
        t.install_chart(&format!("--set webhook.enabled=true --values {}", values.display())).await;
        let service = t.get(format!("Service/{OPERATOR_NAMESPACE}/chary-webhook")).await;
        Self {
            address: format!("{}:{}", text(&service["spec"]["clusterIP"]), port.number()),
            t,
            _port: port,
        }
    }

    /// Waits until the API server reaches a webhook that admits `vault`, and it holds its prefix.
    async fn establish(&self, vault: Value) -> String {
        let created =
            poll(PATIENCE, async || Ok(self.t.try_apply(vault.clone()).await?)).await.unwrap();
        address(&self.t.wait(address(&created), "Ready=True").await)
    }

    /// Waits until the API server reaches a webhook that refuses `vault`.
    async fn refusal(&self, vault: &Value) -> String {
        eventually("the webhook's refusal", async || {
            let error =
                self.t.try_create(vault.clone()).await.expect_err("a duplicate was admitted");
            error.message.contains("denied the request").then_some(error.message)
        })
        .await
    }

    async fn bundle(&self) -> String {
        decoded(&self.t.get(CONFIGURATION).await["webhooks"][0]["clientConfig"]["caBundle"])
    }
}

fn decoded(base64: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(text(base64)).unwrap()).unwrap()
}

/// Waits until the server at `address` shows a certificate that `ca` vouches for.
async fn wait_serving(address: &str, ca: &str) {
    let address: std::net::SocketAddr = address.parse().unwrap();
    let roots = reqwest::Certificate::from_pem_bundle(ca.as_bytes()).unwrap();
    let client = reqwest::Client::builder()
        .no_proxy()
        .resolve(HOST, address)
        .tls_certs_only(roots)
        .build()
        .unwrap();
    let url = format!("https://{HOST}:{}/", address.port());
    eventually("the certificate", async || client.get(&url).send().await.ok()).await;
}

#[tokio::test]
async fn it_refuses_a_held_prefix_on_every_replica_and_renews_its_own_certificate() {
    let installation = Installation::new(json!({})).await;
    let t = &installation.t;
    let fixture = Fixture::new(t).await;
    // The leader listens aside, so every answer below comes from a replica that only stands by.
    let aside = Port::reserve().unwrap();
    let _leader =
        t.operator(&format!("--leader-elect --webhook-address {}", aside.address())).await;
    t.wait(fixture.at(), "Ready=True").await;
    let standby =
        t.operator(&format!("--leader-elect --webhook-address {}", installation.address)).await;

    let shared = |name, spec| fixture.vault(name, merged(json!({"prefix": "shared"}), spec));
    let holder = installation.establish(shared("holder", json!({}))).await;
    // Each replica has its own watch. Once this one has refused a dry run, it has seen the claim.
    let duplicate = shared("rival", json!({}));
    let dry_run =
        async || t.kubectl("create --dry-run=server -f -").stdin(duplicate.to_string()).await;
    eventually("the claim", async || (dry_run().await.code != 0).then_some(())).await;
    assert_says(&installation.refusal(&duplicate).await, &held_by(&holder));

    let observer = address(&t.create(shared("observer", json!({"mode": "Observe"}))).await);
    let refused = t.try_patch(&observer, json!({"spec": {"mode": "Manage"}})).await.unwrap_err();
    assert_says(&refused.message, "vault prefix shared is held by");
    t.create(fixture.vault("free", json!({}))).await;
    let elsewhere = Fixture::with(t, "other", Options::default(), json!({})).await;
    t.wait(elsewhere.at(), "Ready=True").await;
    elsewhere.add(t, "shared", json!({})).await;

    let certificates = format!("Secret/{OPERATOR_NAMESPACE}/chary-webhook-certificate");
    let next = decoded(&t.get(&certificates).await["data"]["next.crt"]);
    assert_says(&installation.bundle().await, &next);
    let due = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(100 * 24);
    t.patch(&certificates, json!({"stringData": {"renewedAt": due.to_string()}})).await;
    for replica in [&installation.address, &aside.address().to_string()] {
        wait_serving(replica, &next).await;
    }
    installation.refusal(&duplicate).await;

    // As `helm upgrade --force-replace` would.
    t.patch(CONFIGURATION, json!([{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]))
        .await;
    eventually("the bundle", async || installation.bundle().await.contains(&next).then_some(()))
        .await;

    // While it is down, `Fail` blocks new claims and nothing else.
    standby.kill();
    assert_says(
        &t.try_create(fixture.vault("late", json!({}))).await.unwrap_err().message,
        "failed calling webhook",
    );
    t.patch(&holder, json!({"spec": {"description": "still editable"}})).await;
    t.delete(&holder).await;
    t.gone(&holder).await;
    t.finish().await;
}

#[tokio::test]
async fn it_serves_a_mounted_certificate_and_its_successor() {
    let (first, second) =
        (Identity::for_names([HOST]).unwrap(), Identity::for_names([HOST]).unwrap());
    let installation =
        Installation::new(json!({"certificateSecret": "mounted", "caBundle": first.ca})).await;
    let t = &installation.t;
    let flags = format!(
        "--webhook-address {} --webhook-cert-dir {}",
        installation.address,
        t.dir().display()
    );
    let missing = t.chary(&format!("run {flags}")).await;
    assert_ne!(missing.code, 0);
    assert_says(&missing.stderr, "must hold tls.crt and tls.key");

    let mount = |identity: &Identity| {
        [t.file("tls.crt", &identity.certificate), t.file("tls.key", &identity.key)]
    };
    mount(&first);
    let _operator = t.operator(&flags).await;
    let fixture = Fixture::new(t).await;
    installation.establish(fixture.vault("holder", json!({"prefix": "shared"}))).await;
    installation.refusal(&fixture.vault("rival", json!({"prefix": "shared"}))).await;

    mount(&second);
    wait_serving(&installation.address, &second.ca).await;
    assert_eq!(installation.bundle().await, first.ca);
    t.finish().await;
}

#[tokio::test]
async fn it_refuses_a_kong_vault_whose_prefix_is_taken_in_its_class() {
    let installation = Installation::new(json!({})).await;
    let t = &installation.t;
    let deployment = t.get(format!("Deployment/{OPERATOR_NAMESPACE}/chary")).await;
    assert_says(&deployment["spec"]["template"].to_string(), "--report-kong-vaults");
    testbed::kong::install_kong_vault(t.api()).await.unwrap();

    // As two that are created at the same moment, these pass unchecked.
    let policy =
        |policy| json!([{"op": "replace", "path": "/webhooks/1/failurePolicy", "value": policy}]);
    t.patch(CONFIGURATION, policy("Ignore")).await;
    for name in ["first", "second"] {
        eventually(name, async || t.try_create(kong_vault(name, "kong", "shared")).await.ok())
            .await;
    }
    t.patch(CONFIGURATION, policy("Fail")).await;
    let _operator = t
        .operator(&format!("--report-kong-vaults --webhook-address {}", installation.address))
        .await;
    let (first, second, inner) =
        (kong_vault_at("first"), kong_vault_at("second"), kong_vault_at("inner"));
    let holder = "held by KongVault first in ingress class kong";
    assert_says(text(&t.wait_event(&second, "DuplicatePrefix").await["message"]), holder);
    assert!(t.events(&first).await.is_empty());

    let duplicate = kong_vault("third", "kong", "shared");
    let dry_run =
        async || t.kubectl("create --dry-run=server -f -").stdin(duplicate.to_string()).await;
    eventually("the webhook", async || dry_run().await.stderr.contains(holder).then_some(())).await;
    let lists = async || {
        let audit = t.audit().await;
        audit
            .iter()
            .filter(|it| {
                it.user == OPERATOR_USER && it.verb == "list" && it.resource == "kongvaults"
            })
            .count()
    };
    let before = lists().await;
    assert_says(&installation.refusal(&duplicate).await, holder);
    t.create(kong_vault("free", "kong", "free")).await;
    t.create(kong_vault("inner", "inner", "shared")).await;
    let mut of_konnect = kong_vault("konnect", "kong", "shared");
    of_konnect["spec"]["controlPlaneRef"] = json!({"type": "konnectNamespacedRef", "konnectNamespacedRef": {"name": "main", "namespace": "default"}});
    t.create(of_konnect).await;
    let moved = |class| json!({"metadata": {"annotations": {CLASS: class}}});
    assert_says(&t.try_patch(&inner, moved("kong")).await.unwrap_err().message, holder);
    assert_eq!(lists().await, before);

    t.patch(&second, json!({"spec": {"description": "still editable"}})).await;
    t.delete(&first).await;
    t.patch(&second, moved("outer")).await;
    t.patch(&inner, moved("kong")).await;
    t.finish().await;
}

#[tokio::test]
async fn by_default_it_is_on_fails_open_and_sees_only_vaults_and_kong_vaults() {
    let t = Scenario::bare().await;
    let rendered = t
        .helm("template --show-only templates/webhook.yaml")
        .arg(repo("charts/chary"))
        .await
        .expect(0);
    let documents = testbed::Manifest::documents(&rendered.stdout, &t.ns).unwrap();
    let configuration =
        documents.iter().find(|it| it["kind"] == "ValidatingWebhookConfiguration").unwrap();
    let scope = |webhook: &Value| {
        json!([
            webhook["failurePolicy"],
            items(&webhook["rules"]).iter().map(|it| it["resources"].clone()).collect::<Value>()
        ])
    };
    let scopes: Value = items(&configuration["webhooks"]).iter().map(scope).collect();
    assert_eq!(scopes, json!([["Ignore", [["vaults"]]], ["Ignore", [["kongvaults"]]]]));
}
