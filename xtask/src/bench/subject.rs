//! The two operators, each installed on a cluster of its own.

use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::faults::Identity;
use testbed::{
    Access, Api, ControlPlane, OPERATOR_USER, Operator, Port, Process, ThreadTimes, address, text,
};

use super::meter::{LONGEST_WORK, megabytes};
use super::work;

const PEER_GROUP: &str = "kubernetes.m.crossplane.io";

/// Crossplane's provider-kubernetes.
pub struct Peer {
    binary: PathBuf,
    crds: Vec<PathBuf>,
}

impl Peer {
    pub fn new(binary: &Path, folder: &Path) -> Result<Self> {
        ensure_loopback_alone("provider-kubernetes")?;
        let unreadable = |path: &Path| format!("cannot read {}", path.display());
        let mut crds = Vec::new();
        for entry in fs::read_dir(folder).with_context(|| unreadable(folder))? {
            let entry = entry?;
            // Those of its cluster-scoped Object need a conversion webhook.
            if entry.file_name().to_string_lossy().starts_with(PEER_GROUP) {
                crds.push(entry.path());
            }
        }
        ensure!(!crds.is_empty(), "{} has no file named {PEER_GROUP}*", folder.display());
        Ok(Self { binary: binary.canonicalize().with_context(|| unreadable(binary))?, crds })
    }
}

/// Fails outside a network namespace that has loopback alone.
pub fn ensure_loopback_alone(peer: &str) -> Result<()> {
    // Below the heading, each line is a way out of this machine.
    ensure!(
        fs::read_to_string("/proc/net/route")?.lines().count() <= 1,
        "{peer} listens on every interface, so run this with loopback alone: \
         unshare --map-root-user --net sh -c 'ip link set lo up && cargo xtask bench …'"
    );
    Ok(())
}

#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Chary(&'a Path),
    Peer(&'a Peer),
}

/// A cluster on which a subject is installed, but does not run yet.
pub struct Setup<'a> {
    subject: Subject<'a>,
    /// The subject's. It is made beforehand, so that no start is charged for it.
    access: Access,
    pub api: Api,
    pub plane: ControlPlane,
}

pub enum Running {
    Chary(Operator),
    Peer(Process),
}

impl Deref for Running {
    type Target = Process;

    fn deref(&self) -> &Process {
        match self {
            Self::Chary(operator) => operator,
            Self::Peer(process) => process,
        }
    }
}

impl Running {
    /// Waits until Chary has found so many resources of a kind to be Ready, which may take it no request.
    pub async fn until_found_ready(&self, kind: &str, count: usize, pause: Duration) -> Result<()> {
        let Self::Chary(operator) = self else { return Ok(()) };
        // That is cheap to ask for, while the metrics would take time from the start.
        let began = Instant::now();
        while operator.get("/readyz").await.is_err() && self.is_at_work(began) {
            tokio::time::sleep(pause).await;
        }
        let counter = format!(r#"chary_reconciles_total{{kind="{kind}",result="ready"}} "#);
        let lull = async || {
            while self.is_at_work(began) && self.is_busy_for(pause).await {}
        };
        self.until_metric(operator, &counter, count, lull).await
    }

    /// Whether it uses most of a core during the next `pause`.
    async fn is_busy_for(&self, pause: Duration) -> bool {
        let before = ThreadTimes::of(self.pid());
        tokio::time::sleep(pause).await;
        matches!((before, ThreadTimes::of(self.pid())), (Ok(before), Ok(now)) if now.since(&before) > pause / 2)
    }

    fn is_at_work(&self, since: Instant) -> bool {
        self.status().is_none() && since.elapsed() < LONGEST_WORK
    }

    async fn until_metric(
        &self,
        operator: &Operator,
        name: &str,
        least: usize,
        pause: impl AsyncFn(),
    ) -> Result<()> {
        let began = Instant::now();
        loop {
            let metrics = operator.metrics().await.unwrap_or_default();
            let value =
                metrics.lines().find_map(|line| line.strip_prefix(name)?.parse::<usize>().ok());
            if value >= Some(least) {
                return Ok(());
            }
            ensure!(
                self.is_at_work(began),
                "{name}got no further than {value:?}: {}",
                self.last_words()
            );
            pause().await;
        }
    }

    /// Waits until the status of so many Objects says Ready, without asking the API server.
    pub async fn until_objects_are_ready(&self, count: usize, pause: Duration) -> Result<()> {
        let Self::Chary(operator) = self else { return Ok(()) };
        let gauge =
            r#"chary_resources{kind="Object",condition="Ready",status="True",reason="Ready"} "#;
        self.until_metric(operator, gauge, count, async || tokio::time::sleep(pause).await).await
    }

    pub fn peak_megabytes(&self) -> Result<f64> {
        Ok(megabytes(self.usage()?.peak_resident_kib))
    }
}

impl<'a> Setup<'a> {
    pub async fn new(subject: Subject<'a>) -> Result<Self> {
        Self::on(work::cluster().await?, subject).await
    }

    pub async fn on((plane, api): (ControlPlane, Api), subject: Subject<'a>) -> Result<Self> {
        api.apply(ACCOUNT).await?;
        let access = match subject {
            Subject::Chary(_) => {
                plane.install_chart("").await?;
                plane.operator_access().await?
            }
            Subject::Peer(peer) => install(peer, &plane, &api).await?,
        };
        plane.stop_controller_manager();
        Ok(Self { subject, access, api, plane })
    }

    /// Whose requests are the subject's.
    pub fn user(&self) -> &'static str {
        match self.subject {
            Subject::Chary(_) => OPERATOR_USER,
            Subject::Peer(_) => ACCOUNT_USER,
        }
    }

    pub fn object_kind(&self) -> String {
        match self.subject {
            Subject::Chary(_) => "Object".into(),
            Subject::Peer(_) => format!("Object.{PEER_GROUP}"),
        }
    }

    /// With no kubelet, a Deployment must count as ready once it exists. That is the peer's default.
    pub fn object(&self, target: Value) -> Value {
        let name = text(&target["metadata"]["name"]);
        match self.subject {
            Subject::Chary(_) => {
                let readiness = (target["kind"] == "Deployment").then(|| json!({"cel": "true"}));
                let mut spec = json!({"manifest": target});
                readiness.into_iter().for_each(|readiness| spec["readiness"] = readiness);
                work::chary_resource("Object", name, spec)
            }
            Subject::Peer(_) => json!({
                "apiVersion": format!("{PEER_GROUP}/v1alpha1"), "kind": "Object", "metadata": {"name": name},
                "spec": {"forProvider": {"manifest": target}, "watch": true},
            }),
        }
    }

    pub fn start(&self, flags: &str) -> Result<Running> {
        let (dir, log) = (self.plane.dir(), self.plane.dir().join("subject.log"));
        match self.subject {
            Subject::Chary(binary) => {
                Ok(Running::Chary(Operator::spawn(binary, &self.access, flags, &log)?))
            }
            Subject::Peer(peer) => {
                let flags = format!(
                    "--enable-watches --metrics-bind-address=0 --health-probe-bind-addr=0
                     --webhook-port={} {flags}",
                    Port::reserve()?.number()
                );
                let run = self.plane.run(&peer.binary, &flags).env("TLS_SERVER_CERTS_DIR", dir);
                let mut command = run.env("KUBECONFIG", dir.join("peer.kubeconfig")).into_command();
                Ok(Running::Peer(Process::spawn(&mut command, log)?))
            }
        }
    }
}

async fn install(peer: &Peer, plane: &ControlPlane, api: &Api) -> Result<Access> {
    for file in &peer.crds {
        let crd = api.apply(fs::read_to_string(file)?).await?;
        api.wait(address(&crd), "Established").await?;
    }
    let access = api.account("chary-manager").await?;
    let (kubeconfig, identity) = (access.kubeconfig(), Identity::for_loopback()?);
    fs::write(plane.dir().join("peer.kubeconfig"), &kubeconfig)?;
    fs::write(plane.dir().join("tls.crt"), identity.certificate)?;
    fs::write(plane.dir().join("tls.key"), identity.key)?;

    // Its injected identity works only in a pod.
    api.apply(work::secret("peer", json!({"kubeconfig": kubeconfig}))).await?;
    let secret = json!({"namespace": work::NAMESPACE, "name": "peer", "key": "kubeconfig"});
    api.apply(json!({
        "apiVersion": format!("{PEER_GROUP}/v1alpha1"), "kind": "ClusterProviderConfig", "metadata": {"name": "default"},
        "spec": {"credentials": {"source": "Secret", "secretRef": secret}},
    }))
    .await?;
    Ok(access)
}

pub const ACCOUNT_USER: &str = "system:serviceaccount:bench:chary-manager";

/// Both write their targets as this account.
pub const ACCOUNT: &str = "
apiVersion: v1
kind: ServiceAccount
metadata: {name: chary-manager}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: $NS}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: chary-manager, namespace: $NS}]
";
