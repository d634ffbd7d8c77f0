//! Vault, and connections to Kong.

mod admission;
mod connections;
mod ingress_controller;
mod lifecycle;
mod preview;
mod quirks;
mod uniqueness;
mod ways_out;
mod webhook;

use testbed::kong::{Kong, Options};

use crate::support::*;

const CLASS: &str = "kubernetes.io/ingress.class";

/// A Kong of the test's own, and a GatewayConnection to it. Names start with the scenario's namespace.
struct Fixture {
    kong: Kong,
    connection: String,
}

impl Fixture {
    async fn new(t: &Scenario) -> Self {
        Self::with(t, "kong", Options::default(), json!({})).await
    }

    async fn with(t: &Scenario, name: &str, options: Options, spec: Value) -> Self {
        let kong = Kong::start_with(options).await.unwrap();
        let fixture = Self { kong, connection: format!("{}-{name}", t.ns) };
        t.apply(connection(&fixture.connection, fixture.kong.url(), spec)).await;
        fixture
    }

    fn at(&self) -> String {
        format!("GatewayConnection/{}", self.connection)
    }

    fn vault(&self, name: &str, spec: Value) -> Value {
        vault(&format!("{}-{name}", self.connection), &self.connection, spec)
    }

    /// Applies a Vault with the prefix `name`, and returns its address.
    async fn add(&self, t: &Scenario, name: &str, spec: Value) -> String {
        address(&t.apply(self.vault(name, merged(json!({"prefix": name}), spec))).await)
    }

    fn lists(&self) -> usize {
        self.kong.requests().iter().filter(|request| request.path == "/vaults").count()
    }
}

fn connection(name: &str, url: &str, spec: Value) -> Value {
    let spec = merged(json!({"type": "Kong", "url": url, "ownerId": "prod"}), spec);
    resource("GatewayConnection", name, spec)
}

fn vault(name: &str, connection: &str, spec: Value) -> Value {
    let usual = json!({"connectionRef": {"name": connection}, "backend": "env", "interval": "1h"});
    resource("Vault", name, merged(usual, spec))
}

fn resource(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "chary.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// As somebody else would write it.
fn kong_vault(name: &str, class: &str, prefix: &str) -> Value {
    json!({
        "apiVersion": "configuration.konghq.com/v1alpha1",
        "kind": "KongVault",
        "metadata": {"name": name, "annotations": {CLASS: class}},
        "spec": {"backend": "env", "prefix": prefix},
    })
}

fn kong_vault_at(name: &str) -> String {
    format!("KongVault.configuration.konghq.com/{name}")
}

fn secret(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})
}

fn merged(mut fields: Value, more: Value) -> Value {
    fields.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    fields
}

/// How a loser is told of the Vault at `address`.
fn held_by(address: &str) -> String {
    format!("held by Vault {}", address.rsplit('/').next().unwrap())
}

#[track_caller]
fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
