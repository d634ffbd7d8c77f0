//! A kind to share, and two clusters to share it between.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::*;

/// Where a CRD's first version keeps the fields of `spec`, for JSON patches.
pub const SPEC_FIELDS: &str = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";

pub const SHARE: &str = "chary.dev/share";

/// A kind that no other test has.
#[derive(Clone)]
pub struct Kind {
    pub name: String,
    pub plural: String,
    pub group: &'static str,
}

impl Kind {
    pub fn new() -> Self {
        let letters: String = std::iter::repeat_with(fastrand::lowercase).take(8).collect();
        Self { name: format!("Db{letters}"), plural: format!("db{letters}s"), group: "example.com" }
    }

    pub fn crd_name(&self) -> String {
        format!("{}.{}", self.plural, self.group)
    }

    pub fn crd(&self) -> String {
        format!("CustomResourceDefinition/{}", self.crd_name())
    }

    pub fn at(&self, name: &str) -> String {
        format!("{}.{}/{name}", self.name, self.group)
    }

    pub fn definition(&self) -> Value {
        let object = |properties: Value| json!({"type": "object", "properties": properties});
        let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
        let schema = object(json!({
            "spec": object(json!({"size": number, "engine": text})),
            "notes": text,
            "status": object(json!({"observedGeneration": number, "phase": text, "secretName": text, "configName": text})),
        }));
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": self.crd_name()},
            "spec": {
                "group": self.group,
                "names": {"kind": self.name, "plural": self.plural},
                "scope": "Namespaced",
                "versions": [{
                    "name": "v1", "served": true, "storage": true,
                    "subresources": {"status": {}},
                    "schema": {"openAPIV3Schema": schema},
                }],
            },
        })
    }

    pub fn cluster_scoped(&self) -> Value {
        let mut crd = self.definition();
        crd["spec"]["scope"] = "Cluster".into();
        crd
    }

    pub fn object(&self, name: &str, spec: Value) -> Value {
        json!({"apiVersion": format!("{}/v1", self.group), "kind": self.name, "metadata": {"name": name}, "spec": spec})
    }

    pub async fn add_field(&self, cluster: &Cluster, name: &str, schema: Value) {
        cluster
            .patch(
                self.crd(),
                json!([{"op": "add", "path": format!("{SPEC_FIELDS}/{name}"), "value": schema}]),
            )
            .await;
    }

    pub async fn remove_field(&self, cluster: &Cluster, name: &str) {
        cluster
            .patch(self.crd(), json!([{"op": "remove", "path": format!("{SPEC_FIELDS}/{name}")}]))
            .await;
    }
}

pub fn has_field(crd: &Value, name: &str) -> bool {
    crd.pointer(&format!("{SPEC_FIELDS}/{name}")).is_some()
}

pub async fn install(cluster: &Cluster, crd: Value) {
    let crd = cluster.apply(crd).await;
    cluster
        .wait_until(address(&crd), |crd| condition(crd, "Established")["status"] == "True")
        .await;
}

pub fn resource(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "chary.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub fn secret(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})
}

pub fn label(key: &str, value: impl Into<Value>) -> Value {
    json!({"metadata": {"labels": {key: value.into()}}})
}

/// `object`, with the label that lets it go up through that binding.
pub fn shared_with(binding: &str, mut object: Value) -> Value {
    object["metadata"]["labels"][SHARE] = binding.into();
    object
}

pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

/// An Event as an operator would post it. One about a cluster-scoped object goes to `default`.
pub fn event(about: &Value, reason: &str, note: &str) -> Value {
    let metadata = &about["metadata"];
    json!({
        "apiVersion": "v1", "kind": "Event", "type": "Warning", "reason": reason, "message": note,
        "metadata": {"generateName": "event-", "namespace": metadata["namespace"].as_str().unwrap_or("default")},
        "involvedObject": {
            "apiVersion": about["apiVersion"], "kind": about["kind"],
            "namespace": metadata["namespace"], "name": metadata["name"], "uid": metadata["uid"],
        },
    })
}

pub fn annotate(key: &str, value: impl Into<Value>) -> Value {
    json!({"metadata": {"annotations": {key: value.into()}}})
}

pub fn decoded(secret: &Value, key: &str) -> String {
    String::from_utf8(BASE64_STANDARD.decode(text(&secret["data"][key])).unwrap()).unwrap()
}

/// The Secret and the APIBinding that `chary bind` prints.
pub async fn bind_output(provider: &Cluster, arguments: &str) -> [Value; 2] {
    let printed = provider.chary(&format!("bind {arguments}")).await.expect(0).stdout;
    printed.documents("").unwrap().try_into().unwrap()
}

/// The provider, as whoever holds the Secret that `chary bind` printed.
pub fn as_consumer(provider: &Cluster, secret: &Value) -> Cluster {
    let kubeconfig: Value = serde_json::from_str(&decoded(secret, "kubeconfig")).unwrap();
    let namespace = text(&kubeconfig["contexts"][0]["context"]["namespace"]);
    let mut access = provider.access().in_namespace(namespace);
    access.token = text(&kubeconfig["users"][0]["user"]["token"]).into();
    provider.with_access(&access)
}

/// Two real clusters with an operator each. The export, the grant and the binding are all called `name`.
pub struct Pair {
    pub provider: Scenario,
    pub consumer: Scenario,
    pub provider_operator: Operator,
    pub consumer_operator: Operator,
    pub name: String,
    pub export: String,
    pub grant: String,
    pub binding: String,
}

/// With the safety net an hour away, whatever arrives has come by watch.
const PROVIDER_FLAGS: &str = "--controllers provider --schema-sync-interval 1h";
const CONSUMER_FLAGS: &str = "--controllers binding";

impl Pair {
    pub async fn start() -> Self {
        let (provider, consumer) = Scenario::exclusive_pair().await;
        Self::on(provider, consumer).await
    }

    pub async fn on(provider: Scenario, consumer: Scenario) -> Self {
        let (provider_operator, consumer_operator) =
            tokio::join!(provider.operator(PROVIDER_FLAGS), consumer.operator(CONSUMER_FLAGS));
        let name = provider.ns.clone();
        let [export, grant, binding] =
            ["APIExport", "APIGrant", "APIBinding"].map(|kind| format!("{kind}/{name}"));
        Self {
            provider,
            consumer,
            provider_operator,
            consumer_operator,
            name,
            export,
            grant,
            binding,
        }
    }

    /// A pair with one kind bound, and the provider's namespace for the consumer's.
    pub async fn bound() -> (Self, Kind, Cluster) {
        let (pair, kind) = (Self::start().await, Kind::new());
        let theirs = pair.offer(vec![kind.definition()]).await;
        pair.bind(json!({})).await;
        pair.synced(0).await;
        (pair, kind, theirs)
    }

    /// Installs, exports and grants CRDs. Returns the provider's namespace for the consumer's.
    pub async fn offer(&self, crds: Vec<Value>) -> Cluster {
        let related = json!([{"kind": "Secret", "namePath": "status.secretName"}, {"kind": "ConfigMap", "namePath": "status.configName"}]);
        self.offer_with(crds, json!({"related": related})).await
    }

    /// The same, on the terms in `export`.
    pub async fn offer_with(&self, crds: Vec<Value>, mut export: Value) -> Cluster {
        export["crds"] = crds.iter().map(|crd| crd["metadata"]["name"].clone()).collect();
        for crd in crds {
            install(&self.provider, crd).await;
        }
        self.export_and_grant(export).await
    }

    /// The same for one CRD, with each update waiting for the provider's approval.
    pub async fn offer_pinned(&self, crd: Value) -> Cluster {
        self.offer_with(vec![crd], json!({"schemaUpdatePolicy": "Never"})).await
    }

    /// Updates follow by themselves, unless `export` says otherwise.
    pub async fn export_and_grant(&self, mut export: Value) -> Cluster {
        export.as_object_mut().unwrap().entry("schemaUpdatePolicy").or_insert("Always".into());
        self.provider.apply(resource("APIExport", &self.name, export)).await;
        let grant = json!({"exportRef": {"name": self.name}, "namespaces": [self.consumer.ns]});
        self.provider.apply(resource("APIGrant", &self.name, grant)).await;
        let grant = self.provider.wait(&self.grant, "Ready=True").await;
        self.provider.in_namespace(text(&grant["status"]["namespaces"][&self.consumer.ns]))
    }

    /// Applies what `chary bind` prints, with `spec` merged into the binding's.
    pub async fn bind(&self, spec: Value) -> [Value; 2] {
        let [secret, mut binding] =
            bind_output(&self.provider, &format!("{} -n {}", self.name, self.consumer.ns)).await;
        self.consumer.watch_for(&as_consumer(&self.provider, &secret).access().token);
        binding["spec"]["interval"] = "1h".into();
        binding["spec"].as_object_mut().unwrap().extend(spec.as_object().unwrap().clone());
        self.consumer.apply(secret.clone()).await;
        self.consumer.apply(binding.clone()).await;
        [secret, binding]
    }

    /// Waits until the binding counts that many objects in one state.
    pub async fn counts(&self, state: &str, count: usize) -> Value {
        self.consumer
            .wait_until(&self.binding, |binding| binding["status"]["objects"][state] == count)
            .await
    }

    /// Waits until there are that many objects, and all are synced.
    pub async fn synced(&self, count: usize) -> Value {
        let done = |binding: &Value| {
            has_condition(binding, "ObjectsSynced=True")
                && binding["status"]["objects"]["synced"] == count
        };
        self.consumer.wait_until(&self.binding, done).await
    }

    pub async fn restart_provider_operator(&mut self) {
        self.provider_operator.kill();
        self.provider_operator = self.provider.operator(PROVIDER_FLAGS).await;
    }

    pub async fn restart_consumer_operator(&mut self) {
        self.consumer_operator.kill();
        self.consumer_operator = self.consumer.operator(CONSUMER_FLAGS).await;
    }

    /// Also removes what the next test on these control planes could trip over.
    pub async fn finish(self) {
        self.provider_operator.kill();
        self.consumer_operator.kill();
        for cluster in [&self.provider, &self.consumer] {
            cluster.finish().await;
            for crd in cluster.list("CustomResourceDefinition").await {
                if text(&crd["spec"]["group"]).starts_with("example.") {
                    cluster.api().purge(address(&crd)).await.unwrap();
                }
            }
        }
    }
}

pub async fn wait_size(cluster: &Cluster, at: &str, size: i64) -> Value {
    cluster.wait_until(at, |object| object["spec"]["size"] == size).await
}

pub fn is_terminating(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

/// What a consumer's credential has asked to write to objects of a kind.
pub async fn writes_up(provider: &Cluster, kind: &Kind) -> Vec<Request> {
    let mut requests = provider.audit().await;
    requests.retain(|request| {
        request.user.ends_with(":chary-consumer")
            && request.resource == kind.plural
            && request.is_write()
    });
    requests
}
