//! Whether anything answers behind a Service, by its EndpointSlices. A Gateway accepts a route to a Service without
//! ready endpoints, and answers each request with 503.

use chary_client::{Collection, Detail, Indexed};
use chary_plan::Failure;
use chary_plan::json::{items, text};
use serde_json::Value;

use super::backend::Backend;
use crate::Context;

const SERVICE_LABEL: &str = "kubernetes.io/service-name";
const CONTROLLER: &str = "endpointslice-controller.k8s.io";

/// What the cluster says of the endpoints of a Service's port.
#[derive(Clone, Copy)]
pub enum Availability {
    Ready,
    NoneReady,
    /// The cluster runs no EndpointSlice controller, like some control planes without nodes.
    Unpublished,
}

impl Availability {
    /// `None` for a Service that is missing or lacks the port, and for an ExternalName, which has no endpoints.
    pub async fn read(
        backend: &Backend,
        namespace: &str,
        context: &dyn Context,
    ) -> Option<Result<Self, Failure>> {
        let port = backend.port_name().ok().filter(|_| !backend.is_external_name())?;
        Some(Self::of_port(service_key(namespace, backend.name()), port, context).await)
    }

    async fn of_port(
        service: String,
        port: Option<&str>,
        context: &dyn Context,
    ) -> Result<Self, Failure> {
        let index = context.index::<Slice>();
        let slices = index.find(&[service]).await?;
        let mut ready_ports = slices.iter().flat_map(|it| &it.ready_ports);
        Ok(if ready_ports.any(|it| it == port.unwrap_or_default()) {
            Self::Ready
        } else if slices.is_empty() && index.find(&[CONTROLLER.into()]).await?.is_empty() {
            Self::Unpublished
        } else {
            Self::NoneReady
        })
    }
}

/// An EndpointSlice without its addresses, so that Pods which come and go wake nobody while one of them is ready.
#[derive(PartialEq)]
struct Slice {
    service: String,
    /// The names of the slice's ports, if any of its endpoints is ready.
    ready_ports: Vec<String>,
    /// Whether the slice shows that the EndpointSlice controller runs. Only slices in `kube-system` count, where
    /// the cluster's DNS has a slice, so that few changes wake an Exposure that looks for this proof.
    proves_controller: bool,
}

impl Indexed for Slice {
    const COLLECTION: Collection = Collection {
        api_version: "discovery.k8s.io/v1",
        kind: "EndpointSlice",
        labels: SERVICE_LABEL,
        detail: Detail::Whole,
    };

    fn read(slice: &Value) -> Option<Self> {
        let (namespace, labels) =
            (text(&slice["metadata"]["namespace"]), &slice["metadata"]["labels"]);
        // By the API's rule, an endpoint without the condition `ready` is ready.
        let is_ready =
            items(&slice["endpoints"]).iter().any(|it| it["conditions"]["ready"] != false);
        let ports = items(&slice["ports"]).iter().filter(|_| is_ready);
        Some(Self {
            service: service_key(namespace, labels[SERVICE_LABEL].as_str()?),
            ready_ports: ports.map(|it| text(&it["name"]).into()).collect(),
            proves_controller: namespace == "kube-system"
                && labels["endpointslice.kubernetes.io/managed-by"] == CONTROLLER,
        })
    }

    fn keys(&self) -> Vec<String> {
        let proof = self.proves_controller.then(|| CONTROLLER.into());
        [self.service.clone()].into_iter().chain(proof).collect()
    }

    fn size(&self) -> usize {
        let ports = self.ready_ports.iter().map(|it| size_of::<String>() + it.len());
        size_of::<Self>() + self.service.len() + ports.sum::<usize>()
    }
}

fn service_key(namespace: &str, name: &str) -> String {
    format!("{namespace}/{name}")
}
