//! The files and command lines of a control plane's three servers.

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use uuid::Uuid;

use super::audit;
use crate::run::isolated;
use crate::{Access, Port, Process, Scratch, Tool};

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

#[derive(Debug)]
pub(super) struct Servers {
    pub admin: Access,
    pub dir: Scratch,
    api: Port,
    etcd: Port,
    etcd_peer: Port,
}

impl Servers {
    pub fn prepare() -> Result<Self> {
        let (dir, api) = (Scratch::new("cluster")?, Port::reserve()?);
        let admin = Access {
            server: format!("https://{}", api.address()),
            ca: write_keys(&dir)?,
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
        Ok(Self { admin, dir, api, etcd: Port::reserve()?, etcd_peer: Port::reserve()? })
    }

    pub fn etcd(&self) -> Result<Process> {
        let (client, peer) = (self.etcd.address(), self.etcd_peer.address());
        let flags = format!(
            "--data-dir=etcd --unsafe-no-fsync --logger=zap --log-level=warn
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
        // Every ClusterIP is a loopback address, so that a test can serve it.
        let flags = format!(
            "--etcd-servers={} --secure-port={}
             --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
             --service-cluster-ip-range=127.96.0.0/16
             --tls-cert-file=server.crt --tls-private-key-file=server.key
             --token-auth-file=tokens.csv --authorization-mode=RBAC
             --service-account-issuer=testbed --service-account-key-file=accounts.pub
             --service-account-signing-key-file=accounts.key
             --enable-admission-plugins=OwnerReferencesPermissionEnforcement --allow-privileged
             --audit-policy-file=audit-policy.yaml --audit-log-path=audit.log
             --audit-log-maxsize=100000 --enable-priority-and-fairness=false --profiling=false",
            self.etcd_url(),
            self.api.number(),
        );
        self.spawn(Tool::ApiServer, &flags)
    }

    pub fn controller_manager(&self) -> Result<Process> {
        let flags = format!(
            "--kubeconfig=manager.kubeconfig --controllers={} --leader-elect=false --secure-port=0
             --root-ca-file=ca.crt --service-account-private-key-file=accounts.key
             --kube-api-qps=200 --kube-api-burst=400",
            CONTROLLERS.join(","),
        );
        self.spawn(Tool::ControllerManager, &flags)
    }

    fn spawn(&self, tool: Tool, flags: &str) -> Result<Process> {
        let mut command = isolated(tool.path()?);
        // Collecting garbage less often trades memory for CPU, of which tests have less.
        command.args(flags.split_whitespace()).env("GOGC", "200").current_dir(self.dir.path());
        Process::spawn(&mut command, self.dir.path().join(format!("{}.log", tool.name())))
    }
}

/// Returns the certificate authority. Each cluster has its own, as real ones do.
fn write_keys(dir: &Scratch) -> Result<String> {
    let mut authority = CertificateParams::default();
    authority.distinguished_name.push(DnType::CommonName, "testbed");
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    dir.write("ca.crt", authority.pem())?;

    let key = KeyPair::generate()?;
    let names = CertificateParams::new(["127.0.0.1".to_owned(), "localhost".to_owned()])?;
    dir.write("server.crt", names.signed_by(&key, &authority)?.pem())?;
    dir.write("server.key", key.serialize_pem())?;

    let accounts = KeyPair::generate()?;
    dir.write("accounts.key", accounts.serialize_pem())?;
    dir.write("accounts.pub", accounts.public_key_pem())?;
    Ok(authority.pem())
}
