//! The files and command lines of a control plane's three servers.

use std::sync::Arc;

use anyhow::Result;
use rcgen::KeyPair;
use uuid::Uuid;

use super::audit;
use crate::faults::Identity;
use crate::node::{self, Namespaces};
use crate::run::isolated;
use crate::{Access, Port, Process, Relay, Scratch, Tool};

/// Only those that tests rely on: each costs start-up time and watches.
const CONTROLLERS: [&str; 8] = [
    "clusterrole-aggregation-controller",
    "deployment-controller",
    "garbage-collector-controller",
    "namespace-controller",
    "replicaset-controller",
    "root-ca-certificate-publisher-controller",
    "serviceaccount-controller",
    "serviceaccount-token-controller",
];

/// How a control plane differs from the usual one.
#[derive(Debug, Default)]
pub struct PlaneOptions {
    /// The serving certificate and its CA. By default each cluster has its own, as real ones do.
    pub identity: Option<Identity>,
    /// More flags for the API server, which win over the usual ones.
    pub api_server_flags: &'static str,
}

#[derive(Debug)]
pub(super) struct Servers {
    pub admin: Access,
    pub dir: Scratch,
    api: Port,
    etcd: Port,
    etcd_peer: Port,
    api_server_flags: &'static str,
    /// Those of a node, if the servers run beside one.
    namespaces: Option<Arc<Namespaces>>,
    _relays: Vec<Relay>,
}

impl Servers {
    pub fn prepare(options: PlaneOptions, namespaces: Option<Arc<Namespaces>>) -> Result<Self> {
        let names = ["127.0.0.1", "localhost", "10.96.0.1", &node::ADDRESS.to_string()];
        let identity = options.identity.map_or_else(|| Identity::for_names(names), Ok)?;
        let (dir, api) = (Scratch::new("cluster")?, Port::reserve()?);
        let admin = Access {
            server: format!("https://{}", api.address()),
            ca: write_keys(&dir, identity)?,
            token: format!("token-{}", Uuid::new_v4()),
            namespace: "default".into(),
            acting_as: None,
            kinds: Default::default(),
        };
        let manager = Access { token: format!("token-{}", Uuid::new_v4()), ..admin.clone() };
        let user =
            |access: &Access, name| format!("{},{name},{name},system:masters\n", access.token);
        dir.write(
            "tokens.csv",
            user(&admin, "admin") + &user(&manager, "system:kube-controller-manager"),
        )?;
        dir.write("kubeconfig", admin.kubeconfig())?;
        dir.write("manager.kubeconfig", manager.kubeconfig())?;
        dir.write("audit-policy.yaml", audit::POLICY)?;
        let (etcd, etcd_peer) = (Port::reserve()?, Port::reserve()?);
        let relays = namespaces
            .iter()
            .flat_map(|inside| [&api, &etcd].map(|it| inside.publish(it.address())));
        let (_relays, api_server_flags) =
            (relays.collect::<Result<_>>()?, options.api_server_flags);
        Ok(Self { admin, dir, api, etcd, etcd_peer, api_server_flags, namespaces, _relays })
    }

    pub fn etcd(&self) -> Result<Process> {
        let (client, peer) = (self.etcd.address(), self.etcd_peer.address());
        let flags = format!(
            "--data-dir=etcd --unsafe-no-fsync --logger=zap --log-level=warn
             --quota-backend-bytes=8589934592
             --listen-client-urls=http://{client} --advertise-client-urls=http://{client}
             --listen-peer-urls=http://{peer} --initial-advertise-peer-urls=http://{peer}
             --initial-cluster=default=http://{peer}"
        );
        self.spawn(Tool::Etcd, &flags)
    }

    pub fn etcd_url(&self) -> String {
        format!("http://{}", self.etcd.address())
    }

    pub fn api_server(&self) -> Result<Process> {
        let network = match self.namespaces {
            Some(_) => format!(
                "--advertise-address={} --service-cluster-ip-range=10.96.0.0/16",
                node::ADDRESS
            ),
            // Every ClusterIP is a loopback address, so that a test can serve it.
            None => "--bind-address=127.0.0.1 --advertise-address=127.0.0.1
                     --endpoint-reconciler-type=none --service-cluster-ip-range=127.96.0.0/16"
                .into(),
        };
        let flags = format!(
            "--etcd-servers={} --secure-port={} {network}
             --tls-cert-file=server.crt --tls-private-key-file=server.key
             --token-auth-file=tokens.csv --authorization-mode=RBAC
             --service-account-issuer=testbed --service-account-key-file=accounts.pub
             --service-account-signing-key-file=accounts.key
             --enable-admission-plugins=OwnerReferencesPermissionEnforcement --allow-privileged
             --audit-policy-file=audit-policy.yaml --audit-log-path=audit.log
             --audit-log-maxsize=100000 --enable-priority-and-fairness=false --profiling=false {}",
            self.etcd_url(),
            self.api.number(),
            self.api_server_flags,
        );
        self.spawn(Tool::ApiServer, &flags)
    }

    pub fn controller_manager(&self) -> Result<Process> {
        let flags = format!(
            "--kubeconfig=manager.kubeconfig --controllers={} --leader-elect=false --secure-port=0
             --root-ca-file=ca.crt --service-account-private-key-file=accounts.key
             --kube-api-qps=200 --kube-api-burst=400",
            if self.namespaces.is_some() { "*".into() } else { CONTROLLERS.join(",") },
        );
        self.spawn(Tool::ControllerManager, &flags)
    }

    fn spawn(&self, tool: Tool, flags: &str) -> Result<Process> {
        let mut command = match &self.namespaces {
            Some(namespaces) => namespaces.command(tool.path()?, self.dir.path()),
            None => isolated(tool.path()?),
        };
        // Collecting garbage less often trades memory for CPU, of which tests have less.
        command.args(flags.split_whitespace()).env("GOGC", "200").current_dir(self.dir.path());
        Process::spawn(&mut command, self.dir.path().join(format!("{}.log", tool.name())))
    }
}

/// Returns the certificate authority.
fn write_keys(dir: &Scratch, identity: Identity) -> Result<String> {
    dir.write("ca.crt", &identity.ca)?;
    dir.write("server.crt", identity.certificate)?;
    dir.write("server.key", identity.key)?;

    let accounts = KeyPair::generate()?;
    dir.write("accounts.key", accounts.serialize_pem())?;
    dir.write("accounts.pub", accounts.public_key_pem())?;
    Ok(identity.ca)
}
