//! Chary, Flux and Argo CD, each given the same applications.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use testbed::{
    Api, ControlPlane, GitRepository, Manifest, OPERATOR_USER, Operator, Port, Process, address,
    has_condition,
};

use super::work::{bundle, files, name};
use crate::bench::subject::{ACCOUNT, ACCOUNT_USER};
use crate::bench::work;

#[derive(Clone, Copy)]
pub enum Controller<'a> {
    Chary(&'a Path),
    /// A folder with `source-controller`, `kustomize-controller` and `crds.yaml`.
    Flux(&'a Path),
    /// A folder with `argocd`, `redis-server` and `core-install.yaml`.
    ArgoCd(&'a Path),
}

/// A cluster on which a controller is installed, with a controller manager that writes the Deployments' status.
pub struct Installed<'a> {
    controller: Controller<'a>,
    /// Where a peer reads the manifests: the branch `v0`, and then `v1`.
    repository: Option<GitRepository>,
    count: usize,
    pub api: Api,
    pub plane: ControlPlane,
}

/// A controller's processes.
pub enum Running {
    Chary(Operator),
    Peer(Vec<Process>),
}

impl Running {
    pub fn processes(&self) -> Vec<&Process> {
        match self {
            Self::Chary(operator) => vec![operator],
            Self::Peer(processes) => processes.iter().collect(),
        }
    }
}

impl<'a> Installed<'a> {
    /// The applications are declared, and the controller does not run yet.
    pub async fn new(controller: Controller<'a>, count: usize) -> Result<Self> {
        let (plane, api) = work::cluster().await?;
        api.apply(ACCOUNT).await?;
        super::work::create_namespaces(&api, count).await?;
        let mut installed = Self { controller, repository: None, count, api, plane };
        match controller {
            Controller::Chary(_) => installed.plane.install_chart("").await?,
            Controller::Flux(folder) => installed.install_peer(&folder.join("crds.yaml")).await?,
            Controller::ArgoCd(folder) => {
                installed.install_peer(&folder.join("core-install.yaml")).await?;
                installed.api.apply(ARGO_CD_SETTINGS).await?;
            }
        }
        installed.declare(0).await?;
        Ok(installed)
    }

    async fn install_peer(&mut self, manifests: &Path) -> Result<()> {
        let text = fs::read_to_string(manifests)
            .with_context(|| format!("cannot read {}", manifests.display()))?;
        for manifest in text.documents("")? {
            if manifest["kind"] == "CustomResourceDefinition" {
                self.api.wait(address(&self.api.apply(manifest).await?), "Established").await?;
            } else if manifest["kind"] == "ConfigMap" {
                self.api.apply(manifest).await?;
            }
        }
        self.api.account("chary-manager").await?.write(self.kubeconfig())?;
        let repository = self.repository.insert(GitRepository::start().await?);
        for revision in [0, 1] {
            repository.commit(&format!("v{revision}"), &files(self.count, |_| revision)?).await?;
        }
        self.plane.restart_controller_manager()
    }

    fn kubeconfig(&self) -> PathBuf {
        self.plane.dir().join("peer.kubeconfig")
    }

    /// The kind that stands for one application.
    pub fn kind(&self) -> &'static str {
        match self.controller {
            Controller::Chary(_) => "Bundle",
            Controller::Flux(_) => "Kustomization.kustomize.toolkit.fluxcd.io",
            Controller::ArgoCd(_) => "Application.argoproj.io",
        }
    }

    pub fn user(&self) -> &'static str {
        if self.repository.is_some() { ACCOUNT_USER } else { OPERATOR_USER }
    }

    /// Asks for `revision` of every application.
    pub async fn declare(&self, revision: u32) -> Result<()> {
        let (url, branch) = (self.repository.as_ref().map(|it| &it.url), format!("v{revision}"));
        let each = 0..self.count;
        match self.controller {
            Controller::Chary(_) => {
                work::store(&self.api, each.map(|index| bundle(index, revision))).await
            }
            Controller::Flux(_) => {
                let source = json!({
                    "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": {"name": "all"},
                    "spec": {"url": url, "ref": {"branch": branch}, "interval": "1h"},
                });
                let kustomization = |index| {
                    json!({
                        "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": {"name": name(index)},
                        "spec": {
                            "sourceRef": {"kind": "GitRepository", "name": "all"}, "path": name(index), "interval": "1h", "prune": true,
                        },
                    })
                };
                work::store(
                    &self.api,
                    each.filter(|_| revision == 0).map(kustomization).chain([source]),
                )
                .await
            }
            Controller::ArgoCd(_) => {
                let application = |index| {
                    json!({
                        "apiVersion": "argoproj.io/v1alpha1", "kind": "Application",
                        "metadata": {"name": name(index), "finalizers": ["resources-finalizer.argocd.argoproj.io/background"]},
                        "spec": {
                            "project": "default",
                            "source": {"repoURL": url, "path": name(index), "targetRevision": branch},
                            "destination": {"server": "https://kubernetes.default.svc", "namespace": name(index)},
                            "syncPolicy": {"automated": {"selfHeal": true, "prune": true}, "syncOptions": ["ServerSideApply=true", "Validate=false"]},
                        },
                    })
                };
                work::store(&self.api, each.map(application)).await
            }
        }
    }

    /// Whether `application` says that `revision` is rolled out.
    pub fn is_at(&self, revision: u32, application: &Value) -> bool {
        let (status, branch) = (&application["status"], format!("v{revision}"));
        match self.controller {
            Controller::Chary(_) => has_condition(application, "Ready"),
            Controller::Flux(_) => {
                has_condition(application, "Ready")
                    && testbed::text(&status["lastAppliedRevision"]).starts_with(&branch)
            }
            Controller::ArgoCd(_) => {
                status["sync"]["comparedTo"]["source"]["targetRevision"] == branch
                    && status["sync"]["status"] == "Synced"
                    && status["health"]["status"] == "Healthy"
            }
        }
    }

    pub async fn start(&self) -> Result<Running> {
        let log = self.plane.dir().join("subject.log");
        let spawn = |program: PathBuf, flags: String, variables: &[(&str, &str)]| {
            let run = self.plane.run(program, &flags).env("KUBECONFIG", self.kubeconfig());
            let mut command =
                run.env("HOME", self.plane.dir()).env("TMPDIR", self.plane.dir()).into_command();
            Process::spawn(
                command.envs(variables.iter().copied()).current_dir(self.plane.dir()),
                &log,
            )
        };
        let port = || anyhow::Ok(Port::reserve()?.number());
        Ok(match self.controller {
            Controller::Chary(binary) => {
                let access = self.plane.operator_access().await?;
                Running::Chary(Operator::spawn(binary, &access, "--memory-limit=536870912", &log)?)
            }
            Controller::Flux(folder) => {
                let (storage, common) =
                    (port()?, "--health-addr=0 --metrics-addr=0 --log-level=error");
                let serving = format!(
                    "{common} --storage-path={} --storage-addr=127.0.0.1:{storage} --storage-adv-addr=127.0.0.1:{storage}",
                    self.plane.dir().display()
                );
                let applying = format!(
                    "{common} --concurrent=20 --kube-api-qps=5000 --kube-api-burst=10000 --requeue-dependency=1s"
                );
                Running::Peer(vec![
                    spawn(folder.join("source-controller"), serving, &[])?,
                    spawn(folder.join("kustomize-controller"), applying, &[])?,
                ])
            }
            Controller::ArgoCd(folder) => {
                let (redis, server) = (port()?, port()?);
                let argocd = |binary: &str, flags: String| {
                    let flags = format!(
                        "--redis=127.0.0.1:{redis} --metrics-port={} --loglevel=error {flags}",
                        port()?
                    );
                    let variables = [
                        ("ARGOCD_BINARY_NAME", binary),
                        ("ARGOCD_FAKE_IN_CLUSTER", "true"),
                        ("ARGOCD_GPG_ENABLED", "false"),
                        ("ARGOCD_K8S_CLIENT_QPS", "5000"),
                        ("ARGOCD_K8S_CLIENT_BURST", "10000"),
                    ];
                    spawn(folder.join("argocd"), flags, &variables)
                };
                let controlling = format!(
                    "--repo-server=127.0.0.1:{server} --namespace={} --status-processors=50 --operation-processors=25",
                    work::NAMESPACE
                );
                Running::Peer(vec![
                    spawn(
                        folder.join("redis-server"),
                        format!("--bind 127.0.0.1 --port {redis}"),
                        &[],
                    )?,
                    argocd("argocd-repo-server", format!("--port={server}"))?,
                    argocd("argocd-application-controller", controlling)?,
                ])
            }
        })
    }
}

const ARGO_CD_SETTINGS: &str = "
apiVersion: v1
kind: Secret
metadata: {name: argocd-secret, labels: {app.kubernetes.io/part-of: argocd}}
stringData: {server.secretkey: for-the-benchmark}
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: default}
spec: {sourceRepos: ['*'], destinations: [{server: '*', namespace: '*'}]}
";
