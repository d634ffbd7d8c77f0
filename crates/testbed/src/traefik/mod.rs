//! Traefik as a Gateway API controller, with real traffic on loopback.
//!
//! It sends requests to a Service's cluster address, which is a loopback address here.

mod backend;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use serde_json::{Value, json};

pub use self::backend::Backend;
use crate::Relay;
pub use crate::crds::install_gateway_api;
use crate::node::{Namespaces, Node};
use crate::run::isolated;
use crate::{Access, PATIENCE, Port, Process, Scratch, Tool, has_condition};

/// The hostnames that the HTTPS listener has a certificate for.
const CERTIFIED: [&str; 2] = ["*.example.com", "*.example.test"];

#[derive(Debug)]
pub struct Traefik {
    _process: Process,
    _relays: Vec<Relay>,
    http: Port,
    https: Port,
    certificate: String,
    key: String,
    dir: Scratch,
}

impl Traefik {
    /// Installs the Gateway API and the GatewayClass `traefik`, and waits until that is accepted.
    pub async fn start(cluster: &Access) -> Result<Self> {
        Self::launch(cluster, None).await
    }

    /// Where it reaches the node's Services. Its ports answer on the machine's loopback as ever.
    pub async fn start_on(node: &Node) -> Result<Self> {
        Self::launch(node.plane().admin(), Some(&node.namespaces)).await
    }

    async fn launch(cluster: &Access, namespaces: Option<&Namespaces>) -> Result<Self> {
        let api = cluster.api()?;
        install_gateway_api(&api).await?;
        crate::crds::install_traefiks_own(&api).await?;
        api.apply(json!({
            "apiVersion": "gateway.networking.k8s.io/v1",
            "kind": "GatewayClass",
            "metadata": {"name": "traefik"},
            "spec": {"controllerName": "traefik.io/gateway-controller"},
        }))
        .await?;

        let (dir, http, https) = (Scratch::new("traefik")?, Port::reserve()?, Port::reserve()?);
        let signed = rcgen::generate_simple_self_signed(CERTIFIED.map(String::from))?;
        let (certificate, key) = (signed.cert.pem(), signed.signing_key.serialize_pem());
        dir.write("tls.crt", &certificate)?;

        let flags = format!(
            "--global.checknewversion=false --global.sendanonymoususage=false
             --entrypoints.http.address={} --entrypoints.https.address={}
             --providers.kubernetesgateway=true --providers.providersthrottleduration=10ms
             --providers.kubernetesgateway.nativelbbydefault=true
             --providers.kubernetesgateway.statusaddress.ip=127.0.0.1
             --providers.kubernetescrd=true
             --log.level=INFO --log.nocolor",
            http.address(),
            https.address(),
        );
        let relays = namespaces
            .iter()
            .flat_map(|inside| [&http, &https].map(|it| inside.publish(it.address())));
        let relays = relays.collect::<Result<_>>()?;
        let mut command = match namespaces {
            Some(namespaces) => namespaces.command(Tool::Traefik.path()?, dir.path()),
            None => isolated(Tool::Traefik.path()?),
        };
        command.args(flags.split_whitespace()).current_dir(dir.path());
        command.env("KUBECONFIG", dir.write("kubeconfig", cluster.kubeconfig())?);
        let process = Process::spawn(&mut command, dir.path().join("traefik.log"))?;
        let accepted = process.ready(async || {
            let class = api.get("GatewayClass/traefik").await?;
            ensure!(has_condition(&class, "Accepted"), "the GatewayClass is not accepted");
            Ok(())
        });
        accepted.await?;
        Ok(Self { _process: process, _relays: relays, http, https, certificate, key, dir })
    }

    pub fn http_port(&self) -> u16 {
        self.http.number()
    }

    pub fn https_port(&self) -> u16 {
        self.https.number()
    }

    /// The certificate that clients must trust, as a PEM file.
    pub fn certificate_path(&self) -> PathBuf {
        self.dir.path().join("tls.crt")
    }

    /// The Secret that the HTTPS listener of [`Traefik::gateway`] refers to.
    pub fn certificate_secret(&self) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": "gateway-tls"},
            "type": "kubernetes.io/tls",
            "stringData": {"tls.crt": self.certificate, "tls.key": self.key},
        })
    }

    /// A Pod that stands for this Traefik as the proxy of the Gateway `name`, since Traefik runs outside the cluster.
    pub fn proxy(name: &str) -> Vec<Value> {
        proxy_pod(json!({"gateway.networking.k8s.io/gateway-name": name}))
    }

    /// A Gateway with the listeners `http` and `https`, in that order, open to all namespaces.
    pub fn gateway(&self, name: &str) -> Value {
        let everyone = json!({"namespaces": {"from": "All"}});
        json!({
            "apiVersion": "gateway.networking.k8s.io/v1",
            "kind": "Gateway",
            "metadata": {"name": name},
            "spec": {
                "gatewayClassName": "traefik",
                "listeners": [
                    {
                        "name": "http",
                        "protocol": "HTTP",
                        "port": self.http_port(),
                        "allowedRoutes": everyone,
                    },
                    {
                        "name": "https",
                        "protocol": "HTTPS",
                        "port": self.https_port(),
                        "allowedRoutes": everyone,
                        "tls": {
                            "mode": "Terminate",
                            "certificateRefs": [{"group": "", "kind": "Secret", "name": "gateway-tls"}],
                        },
                    },
                ],
            },
        })
    }

    /// A client that finds every hostname on loopback, and trusts this Traefik alone.
    pub fn client(&self) -> Result<reqwest::Client> {
        let builder = reqwest::Client::builder()
            .no_proxy()
            .dns_resolver(Loopback)
            .redirect(reqwest::redirect::Policy::none())
            .tls_certs_only([reqwest::Certificate::from_pem(self.certificate.as_bytes())?])
            .timeout(PATIENCE);
        Ok(builder.build()?)
    }
}

struct Loopback;

impl Resolve for Loopback {
    fn resolve(&self, _: Name) -> Resolving {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        Box::pin(std::future::ready(Ok(Box::new(std::iter::once(address)) as Addrs)))
    }
}

/// A Pod named `proxy`, which no node runs, and its ServiceAccount.
pub fn proxy_pod(labels: Value) -> Vec<Value> {
    let spec =
        json!({"serviceAccountName": "proxy", "containers": [{"name": "proxy", "image": "proxy"}]});
    vec![
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "proxy"}}),
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "proxy", "labels": labels}, "spec": spec}),
    ]
}
