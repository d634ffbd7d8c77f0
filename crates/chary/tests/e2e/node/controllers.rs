//! Each controller's main job, from inside its Pod. `rollouts` has the Objects'.

use testbed::kong::Kong;
use testbed::traefik::Traefik;
use testbed::wso2::{Release, StandIn};
use testbed::{PATIENCE, poll};

use super::*;

fn example(file: &str) -> String {
    std::fs::read_to_string(repo("examples").join(file)).unwrap()
}

#[tokio::test]
#[ignore = "needs root, for a real node: .ci/node"]
async fn a_vault_reaches_kong_and_the_webhook_answers_through_its_service() {
    let Some(t) = Scenario::on_node().await else { return };
    let kong = Kong::start().await.unwrap();
    let url = t.node().admit(kong.url()).unwrap();
    t.apply(example("vault.yaml").replace("http://kong-admin.kong.svc:8001", &url)).await;
    t.wait("Vault/team-a", "Ready=True").await;
    assert!(kong.vault("team-a").is_some());

    t.file("rival.yaml", example("vault-conflict.yaml"));
    // It fails open, as it may while a Pod is being replaced.
    let refusal = eventually("the webhook's refusal", async || {
        let output = t.kubectl("create --dry-run=server -f rival.yaml").await;
        (output.code != 0).then_some(output.stderr)
    });
    assert_mentions(refusal.await, &["\"vaults.chary.dev\" denied the request", "team-a"]);
    t.finish().await;
}

#[tokio::test]
#[ignore = "needs root, for a real node: .ci/node"]
async fn a_subscription_reaches_its_gateway() {
    let Some(t) = Scenario::on_node().await else { return };
    let gateway = StandIn::start(Release::Newer).await.unwrap();
    gateway.admin.create_api("orders", &[]).await.unwrap();
    t.watch_for("first-example-token");
    let manifests = example("subscription.yaml")
        .replace("http://127.0.0.1:9090", &t.node().admit(gateway.url()).unwrap())
        .replace("change-me", &gateway.login.password);
    t.apply(manifests.replace("demo", &t.ns)).await;
    t.wait("Subscription/shop", "Ready=True").await;
    assert!(gateway.admits("orders", "first-example-token"));
    t.finish().await;
}

#[tokio::test]
#[ignore = "needs root, for a real node: .ci/node"]
async fn an_exposure_routes_to_a_pod_and_its_health_check_reaches_it() {
    let Some(t) = Scenario::on_node().await else { return };
    let traefik = Traefik::start_on(t.node()).await.unwrap();
    t.apply(vec![traefik.certificate_secret(), traefik.gateway("edge"), web("web", 1)]).await;
    t.apply(
        "
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 8080}]}}
---
apiVersion: chary.dev/v1alpha1
kind: Exposure
metadata: {name: web}
spec:
  service: {name: web, port: 8080}
  basePath: /hostname
  gateway: {parentRef: {name: edge, sectionName: https}, hostname: web.example.com}
  healthCheck: {interval: 1s}
",
    )
    .await;
    let exposure = t.wait("Exposure/web", "Ready=True").await;
    let (url, client) = (text(&exposure["status"]["endpoint"]), traefik.client().unwrap());
    let ask = async || Ok(client.get(url).send().await?.error_for_status()?.text().await?);
    let answer = poll(PATIENCE, ask).await.unwrap();
    assert_eq!(t.list("Pod").await[0]["metadata"]["name"], answer.trim());

    // Only the Pod can have answered this.
    t.patch("Exposure/web", json!({"spec": {"healthCheck": {"path": "/absent"}}})).await;
    let unhealthy = t.wait("Exposure/web", "Ready=False/Unhealthy").await;
    assert_mentions(message(&unhealthy, "Ready"), &["404"]);

    t.patch("Exposure/web", json!({"spec": {"healthCheck": null}})).await;
    t.wait("Exposure/web", "Ready=True").await;
    t.patch("Deployment/web", json!({"spec": {"replicas": 0}})).await;
    t.wait("Exposure/web", "Ready=False/NoReadyEndpoints").await;
    t.finish().await;
}

#[tokio::test]
#[ignore = "needs root, for a real node: .ci/node"]
async fn a_kind_is_shared_from_the_node_and_another_to_it() {
    let Some(t) = Scenario::on_node().await else { return };
    let outside = Scenario::exclusive().await;
    let _operator = outside.operator("--controllers provider,binding").await;
    let from_pods = format!("--server {}", t.node().admit(&outside.access().server).unwrap());
    for (provider, consumer, kind, flags) in
        [(&t, &outside, "Database", ""), (&outside, &t, "Queue", from_pods.as_str())]
    {
        let name = kind.to_lowercase();
        let adapted = |file| {
            let of_kind = example(file).replace("Database", kind).replace("database", &name);
            of_kind.replace("demo", &consumer.ns).replace("name: shop", &format!("name: {name}"))
        };
        provider.apply(adapted("sharing.yaml")).await;
        let grant = provider.wait(format!("APIGrant/{name}"), "Ready=True").await;
        consumer
            .apply(provider.chary(&format!("bind {name} {flags}")).await.expect(0).stdout)
            .await;
        consumer
            .wait_until(format!("CustomResourceDefinition/{name}s.example.com"), |_| true)
            .await;
        consumer.apply(adapted("sharing/database.yaml")).await;

        let at = format!("{kind}.example.com/orders");
        let copies = provider.in_namespace(text(&grant["status"]["namespaces"][&consumer.ns]));
        copies.wait_until(&at, |copy| copy["spec"]["size"] == 10).await;
        copies.patch_status(&at, json!({"status": {"phase": "Ready"}})).await;
        consumer.wait_until(&at, |it| it["status"]["phase"] == "Ready").await;
    }
    tokio::join!(t.finish(), outside.finish());
}
