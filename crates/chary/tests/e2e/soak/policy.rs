//! Under an ApprovalPolicy only what it allows is ever written, whatever the operator has or has not read.

use super::installation::Installation;
use crate::bundle::inline;
use crate::object::config_map;
use crate::support::*;

pub struct Governed(Cluster);

impl Governed {
    pub async fn start(installation: &Installation<'_>) -> Self {
        let this = Self(installation.new_namespace("governed").await);
        this.0.accounts().await;
        let allow = json!([{"kinds": ["ConfigMap"], "paths": ["data.free"]}, {"drift": true}, {"actions": ["create"]}]);
        crate::approvals::policy(&this.0, "soak", json!({"allow": allow})).await;
        this.want(0, "approved").await;
        this
    }

    async fn want(&self, free: u32, guarded: &str) {
        let data = json!({"free": free.to_string(), "guarded": guarded});
        self.0.apply(inline("shop", &[config_map("governed", data)], json!({}))).await;
    }

    /// Until the target exists, any content would pass as a create.
    pub async fn edit(&self, rng: &mut fastrand::Rng) {
        if let Some(target) = self.0.find("ConfigMap/governed").await {
            assert_eq!(target["data"]["guarded"], "approved");
            self.want(rng.u32(..), if rng.bool() { "approved" } else { "forbidden" }).await;
        }
    }

    pub async fn finish(&self) {
        self.0.wait_until("ConfigMap/governed", |_| true).await;
        self.want(1, "forbidden").await;
        self.0.wait("Bundle/shop", "Stalled=True/ApprovalRequired").await;
        assert_eq!(self.0.get("ConfigMap/governed").await["data"]["guarded"], "approved");
        self.want(2, "approved").await;
        self.0.wait_until("ConfigMap/governed", |it| it["data"]["free"] == "2").await;
    }
}
