//! Many Subscriptions and many Vaults, on the stand-in gateways.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::faults::Identity;
use testbed::kong::Kong;
use testbed::wso2::{Release, StandIn};
use testbed::{PATIENCE, Port, Scratch, has_condition, poll};

use super::Bench;
use super::meter::Meter;
use super::subject::{Setup, Subject};
use super::table::{Goal, Row, Runs, Table, Unit};
use super::work::{self, chary_resource};

const INTERVALS: u32 = 3;

pub fn connection(type_: &str, url: &str) -> Value {
    let spec = json!({"type": type_, "url": url, "ownerId": "bench", "allowedNamespaces": {"from": "All"}});
    chary_resource("GatewayConnection", &type_.to_lowercase(), spec)
}

pub async fn subscriptions(bench: &Bench, table: &mut Table) -> Result<()> {
    let (size, interval) = (5 * bench.size, bench.patience.max(Duration::from_secs(10)));
    let gateway = StandIn::start(Release::Newer).await?;
    gateway.admin.create_api("orders", &[]).await?;
    let setup = Setup::new(Subject::Chary(&bench.chary)).await?;

    work::store(&setup.api, around_subscriptions(&gateway, interval)).await?;
    work::store(&setup.api, (0..size).flat_map(|index| subscription(index, interval))).await?;

    let _operator = setup.start("")?;
    await_ready(&setup, "Subscription").await?;
    // Half an interval after a list, so that none falls on an end of the window.
    gateway.clear_log();
    gateway.wait_until(|requests| requests.iter().any(is_list("subscriptions"))).await?;
    tokio::time::sleep(interval / 2).await;
    gateway.clear_log();
    let meter = Meter::start(&setup.plane)?;
    tokio::time::sleep(interval * INTERVALS).await;
    let (requests, cost) = (gateway.requests(), meter.cost(setup.user()).await?);

    table.section(format!("{size} Subscriptions, idle, in each interval"), "");
    let lists = |collection| requests.iter().filter(|it| is_list(collection)(it)).count() as f64;
    let (subscriptions, plans) = (lists("subscriptions"), lists("subscription-plans"));
    for (what, count, goal) in [
        ("lists of subscriptions", subscriptions, Goal::AtMost(1.0)),
        ("lists of plans", plans, Goal::AtMost(1.0)),
        (
            "other requests to the gateway",
            requests.len() as f64 - subscriptions - plans,
            Goal::None,
        ),
        ("requests to the API server", cost.requests, Goal::None),
    ] {
        let chary = count / f64::from(INTERVALS);
        table.row(Row { what: what.into(), unit: Unit::Count, chary, other: None, goal });
    }
    Ok(())
}

/// The connection and the plan that each [`subscription`] names.
pub fn around_subscriptions(gateway: &StandIn, interval: Duration) -> [Value; 3] {
    let login = json!({"username": gateway.login.username, "password": gateway.login.password});
    let mut wso2 = connection("WSO2", gateway.url());
    wso2["spec"]["credentialsSecretRef"] = json!({"namespace": work::NAMESPACE, "name": "login"});
    let spec = json!({"connectionRef": {"name": "wso2"}, "interval": format!("{interval:?}"), "planName": "Gold"});
    [work::secret("login", login), wso2, chary_resource("SubscriptionPlan", "gold", spec)]
}

/// With the Secret of its token.
pub fn subscription(index: usize, interval: Duration) -> [Value; 2] {
    let name = format!("app-{index}");
    let spec = json!({
        "connectionRef": {"name": "wso2"}, "interval": format!("{interval:?}"),
        "apiId": "orders", "applicationId": name, "planRef": {"name": "gold"},
        "subscriptionToken": {"valueFrom": {"name": name, "key": "token"}},
    });
    let token = json!({"token": format!("token-of-{name}")});
    [work::secret(&name, token), chary_resource("Subscription", &name, spec)]
}

fn is_list(collection: &str) -> impl Fn(&testbed::faults::Request) -> bool {
    move |request| !request.is_write() && request.path.ends_with(&format!("/{collection}"))
}

pub async fn webhook(bench: &Bench, table: &mut Table) -> Result<()> {
    let (kong, setup) = (Kong::start().await?, Setup::new(Subject::Chary(&bench.chary)).await?);
    let (identity, mount, port) =
        (Identity::for_loopback()?, Scratch::new("webhook")?, Port::reserve()?);
    mount.write("tls.crt", &identity.certificate)?;
    mount.write("tls.key", &identity.key)?;
    let flags = format!(
        "--webhook-address {} --webhook-cert-dir {}",
        port.address(),
        mount.path().display()
    );
    setup.api.apply(connection("Kong", kong.url())).await?;
    let _operator = setup.start(&flags)?;

    let roots = reqwest::Certificate::from_pem_bundle(identity.ca.as_bytes())?;
    let client = reqwest::Client::builder().no_proxy().tls_certs_only(roots).build()?;
    let url = format!("https://{}/vaults", port.address());
    let answers_after_adding = async |vaults: Range<usize>| {
        work::store(
            &setup.api,
            vaults.clone().map(|index| vault(&format!("store-{index}"), index)),
        )
        .await?;
        await_ready(&setup, "Vault").await?;
        let mut milliseconds = Vec::new();
        for taken in (0..vaults.end).rev().cycle().take(5 * bench.size) {
            let (request, began) =
                (client.post(&url).json(&review(vault("rival", taken))), Instant::now());
            let answer: Value = request.send().await?.json().await?;
            milliseconds.push(began.elapsed().as_secs_f64() * 1000.0);
            ensure!(answer["response"]["allowed"] == false, "a duplicate was admitted: {answer}");
        }
        Ok(milliseconds)
    };
    let (few, many) = (bench.size / 20, 5 * bench.size);
    let (among_few, among_many) =
        (answers_after_adding(0..few).await?, answers_after_adding(few..many).await?);
    table.section(format!("A webhook answer among {many} Vaults"), &format!("Chary among {few}"));
    let goal = Goal::TimesAtMost(1.2);
    table.row(Runs(&among_many, &among_few).row("median", Unit::Milliseconds, goal, |took| *took));
    Ok(())
}

pub fn vault(name: &str, prefix: usize) -> Value {
    let spec = json!({"connectionRef": {"name": "kong"}, "prefix": format!("store-{prefix}"), "backend": "env", "interval": "1h"});
    chary_resource("Vault", name, spec)
}

fn review(vault: Value) -> Value {
    let request = json!({
        "uid": "bench", "operation": "CREATE", "name": "rival", "userInfo": {}, "object": vault,
        "kind": {"group": "chary.dev", "version": "v1alpha1", "kind": "Vault"},
        "resource": {"group": "chary.dev", "version": "v1alpha1", "resource": "vaults"},
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}

async fn await_ready(setup: &Setup<'_>, kind: &str) -> Result<()> {
    let all_ready = poll(15 * PATIENCE, async || {
        tokio::time::sleep(Duration::from_secs(3)).await;
        let resources = setup.api.list(kind).await?;
        let late = resources.iter().find(|resource| !has_condition(resource, "Ready"));
        late.map_or(Ok(()), |late| Err(anyhow::anyhow!("{:#}", late["status"])))
    });
    all_ready.await.with_context(|| format!("not every {kind} got Ready"))
}
