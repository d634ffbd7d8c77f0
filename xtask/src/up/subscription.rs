//! The tour of Subscription.

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::wso2::{Release, StandIn};
use testbed::{PATIENCE, poll, text};

use super::{Sandbox, heading};

pub async fn tour(sandbox: &mut Sandbox) -> Result<()> {
    heading("A Subscription on a stand-in for WSO2's gateway keeps its id while its token rotates");
    let gateway = StandIn::start(Release::Newer).await?;
    gateway.admin.create_api("orders", &[]).await?;
    let replacements =
        [("http://127.0.0.1:9090", gateway.url()), ("change-me", &gateway.login.password)];
    sandbox.apply_example("subscription.yaml", &replacements).await?;
    sandbox.api.wait("Subscription/shop", "Ready=True").await?;

    let rotation = json!({"stringData": {"token": "second-example-token"}});
    println!("$ kubectl patch secret/shop -n demo -p '{rotation}'");
    sandbox.api.patch("Secret/shop", rotation).await?;
    let rotated = poll(PATIENCE, async || {
        ensure!(
            gateway.admits("orders", "second-example-token"),
            "the gateway does not take the new token"
        );
        Ok(())
    });
    rotated.await?;
    ensure!(
        !gateway.admits("orders", "first-example-token"),
        "the gateway still takes the old token"
    );
    for row in gateway.admin.subscriptions("orders").await? {
        println!(
            "The gateway's subscription {} takes the new token, and not the old one.",
            text(&row["id"])
        );
    }

    let login = format!("{}:{}", gateway.login.username, gateway.login.password);
    sandbox.suggest(
        "Revoke the subscription, and ask the gateway",
        &format!(
            "kubectl patch chsub/shop -n demo --type=merge -p '{{\"spec\": {{\"status\": \"REVOKED\"}}}}'\n\
             curl -u {login} {}/api/management/v1/subscriptions",
            gateway.url()
        ),
    );
    sandbox.keep(gateway);
    Ok(())
}
