//! The tour of Exposure.

use std::net::SocketAddr;

use anyhow::Result;
use testbed::traefik::{Backend, Traefik};
use testbed::{PATIENCE, Port, poll, text};

use super::{Sandbox, heading};

pub async fn tour(sandbox: &mut Sandbox) -> Result<()> {
    heading("An Exposure publishes a Service through Traefik");
    let traefik = Traefik::start(sandbox.plane.admin()).await?;
    let infra = sandbox.api.in_namespace("openstack-infra");
    infra.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}").await?;
    infra.apply(vec![traefik.certificate_secret(), traefik.gateway("openstack-gateway")]).await?;
    infra.apply(Traefik::proxy("openstack-gateway")).await?;

    let port = Port::reserve()?;
    let free_port = format!("port: {}", port.number());
    sandbox.apply_example("exposure.yaml", &[("port: 5000", &free_port)]).await?;
    let service = sandbox.api.get("Service/keystone-api").await?;
    let address = SocketAddr::new(text(&service["spec"]["clusterIP"]).parse()?, port.number());
    Backend::start(address, "an echo server, in place of Keystone").await?;

    let exposure = sandbox.api.wait("Exposure/keystone", "Ready").await?;
    let (url, client) = (text(&exposure["status"]["endpoint"]), traefik.client()?);
    let ask = async || Ok(client.get(url).send().await?.error_for_status()?.text().await?);
    let answer = poll(PATIENCE, ask).await?;
    let curl = format!(
        "curl --noproxy '*' --cacert '{}' --resolve keystone.example.com:{}:127.0.0.1 {url}",
        traefik.certificate_path().display(),
        traefik.https_port(),
    );
    println!("{url} answers {answer}\nTo ask it yourself:\n{curl}");

    sandbox.suggest("Reach the Service through the gateway", &curl);
    sandbox.suggest(
        "Point the Exposure at a listener that does not exist, and see why it is not ready",
        r#"kubectl patch exposure/keystone -n demo --type=merge -p '{"spec": {"gateway": {"parentRef": {"sectionName": "typo"}}}}'
kubectl get exposure/keystone -n demo"#,
    );
    sandbox.keep((traefik, port));
    Ok(())
}
