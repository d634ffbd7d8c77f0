//! Chary's chart, installed as a user would install it.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::{Access, ControlPlane, PATIENCE, address, poll, repo};

pub const OPERATOR_NAMESPACE: &str = "chary-system";
pub const OPERATOR_ACCOUNT: &str = "chary";
pub const OPERATOR_USER: &str = "system:serviceaccount:chary-system:chary";

impl ControlPlane {
    /// Installs or upgrades the chart with more helm `flags`, and waits until it is in force.
    ///
    /// No Pod runs here, so nothing would answer at the webhook's Service: it is off by default.
    pub async fn install_chart(&self, flags: &str) -> Result<()> {
        let arguments = format!(
            "upgrade --install --namespace {OPERATOR_NAMESPACE} --create-namespace
             --set webhook.enabled=false {flags} chary"
        );
        self.helm(&arguments)?.arg(repo("charts/chary")).stdout().await?;

        let api = self.admin().api()?;
        let ours = "CustomResourceDefinition?labelSelector=app.kubernetes.io/name=chary";
        for crd in api.list(ours).await? {
            api.wait(address(&crd), "Established").await?;
        }
        self.restart_controller_manager()?;
        self.await_dry_run_policy().await
    }

    /// The chart's ServiceAccount, with a real token.
    pub async fn operator_access(&self) -> Result<Access> {
        self.admin().in_namespace(OPERATOR_NAMESPACE).api()?.account(OPERATOR_ACCOUNT).await
    }

    /// An admission policy takes a moment to start working.
    async fn await_dry_run_policy(&self) -> Result<()> {
        let api = self.admin().api()?;
        if api.find("ValidatingAdmissionPolicyBinding/chary-dry-run-only").await?.is_none() {
            return Ok(());
        }
        api.in_namespace("kube-public").apply(PROBE).await?;
        let observer =
            self.admin().as_user("system:serviceaccount:kube-public:chary-observer").api()?;
        poll(PATIENCE, async || {
            let write = observer.patch("ConfigMap/kube-public/policy-probe", json!({})).await;
            let denied = write.is_err_and(|error| error.message.contains("chary-dry-run-only"));
            ensure!(denied, "the dry-run-only policy does not stop chary-observer");
            Ok(())
        })
        .await
    }
}

const PROBE: &str = "
apiVersion: v1
kind: ConfigMap
metadata: {name: policy-probe}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: policy-probe}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: ServiceAccount, name: chary-observer, namespace: $NS}]
";
