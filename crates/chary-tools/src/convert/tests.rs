use chary_api::object::{ClusterObject, Object};
use serde_json::{Value, json};

use super::convert;
use crate::{Generated, manifest};

const LOCAL: &str = "---\n{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig, metadata: {name: default},
    spec: {credentials: {source: InjectedIdentity}}}\n";

fn run(yaml: &str) -> Generated {
    convert(&manifest::parse("old.yaml", yaml.as_bytes()).unwrap(), None)
}

fn object(name: &str, spec: &str) -> String {
    format!(
        "---\n{{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {{name: {name}}}, spec: {{
         forProvider: {{manifest: {{apiVersion: v1, kind: Secret, metadata: {{namespace: shop}}}}}}, {spec}}}}}\n"
    )
}

#[track_caller]
fn assert_notes(generated: &Generated, expected: &[&str]) {
    let notes = generated.notes.to_string();
    for part in expected {
        assert!(notes.contains(part), "`{part}` is not in:\n{notes}");
    }
}

#[test]
fn policies_become_an_observer_that_remembers_them() {
    for (old, deletion, mode) in [
        ("", "Delete", Some("Manage")),
        ("deletionPolicy: Orphan", "Retain", Some("Manage")),
        (
            "deletionPolicy: Orphan, managementPolicies: [Observe, Create, Delete]",
            "Delete",
            Some("CreateOnly"),
        ),
        ("managementPolicies: [Observe, Update, LateInitialize]", "Retain", Some("UpdateOnly")),
        ("managementPolicies: [Observe]", "Retain", None),
        ("managementPolicy: ObserveCreateUpdate", "Retain", Some("Manage")),
    ] {
        let generated = run(&object("a", old));
        let spec = &generated.resources[0]["spec"];
        assert_eq!(
            (&spec["mode"], &spec["deletionPolicy"]),
            (&json!("Observe"), &json!(deletion)),
            "{old}"
        );
        let notes = generated.notes.to_string();
        let advised = notes.lines().find_map(|line| Some(line.split_once("from Observe to ")?.1));
        assert_eq!(advised, mode, "{old}");
    }
    assert_eq!(run(&object("a", "managementPolicies: []")).resources[0]["spec"]["suspend"], true);
}

#[test]
fn every_feature_of_an_object_carries_over() {
    let config = "---\n{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig, metadata: {name: prod},
        spec: {credentials: {source: Secret, secretRef: {namespace: ops, name: prod, key: config}}}}\n";
    let full = object(
        "app",
        "providerConfigRef: {name: prod}, watch: true,
         readiness: {policy: DeriveFromCelQuery, celQuery: has(object.data)},
         references: [
           {dependsOn: {name: db}},
           {patchesFrom: {name: db, fieldPath: 'status.atProvider.manifest.data[tls.crt]'}, toFieldPath: data.crt},
           {patchesFrom: {apiVersion: v1, kind: ConfigMap, namespace: ops, name: c, fieldPath: metadata.labels.a}}],
         connectionDetails: [{apiVersion: v1, kind: Secret, namespace: shop, name: app, fieldPath: data.crt,
           toConnectionSecretKey: crt}],
         writeConnectionSecretToRef: {namespace: ops, name: out}",
    );
    let generated = run(&[config, &full, &object("db", ""), LOCAL].concat());
    let source = |kind, namespace, name, path| json!({"apiVersion": "v1", "kind": kind, "namespace": namespace, "name": name, "path": path});
    let expected = json!({
        "mode": "Observe",
        "deletionPolicy": "Delete",
        "homeNamespace": "ops",
        "manifest": {"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "shop"}},
        "kubeconfigSecretRef": {"name": "prod", "key": "config"},
        "readiness": {"cel": "has(object.data)"},
        "dependsOn": [{"kind": "ClusterObject", "name": "db"}],
        "valuesFrom": [
            {"source": source("Secret", "shop", "db", r#"data["tls.crt"]"#), "to": "data.crt"},
            {"source": source("ConfigMap", "ops", "c", "metadata.labels.a"), "to": "metadata.labels.a"},
        ],
        "outputs": {"secretName": "out", "values": {"crt": "data.crt"}},
    });
    assert_eq!(generated.resources[0]["spec"], expected);
    serde_json::from_value::<ClusterObject>(generated.resources[0].clone()).unwrap();
    assert!(!generated.notes.to_string().contains("left out"), "{}", generated.notes);
    let steps = generated.retirements.to_string();
    assert!(steps.contains("kubectl patch object.kubernetes.crossplane.io/app object.kubernetes.crossplane.io/db --type"), "{steps}");
}

#[test]
fn a_namespaced_object_from_kubectl_get_loses_its_bookkeeping() {
    let generated = run("
apiVersion: v1
kind: List
items:
- apiVersion: kubernetes.m.crossplane.io/v1alpha1
  kind: Object
  metadata:
    name: a
    namespace: shop
    uid: '1'
    finalizers: [finalizer.managedresource.crossplane.io]
    labels: {team: shop, crossplane.io/composite: x}
    annotations: {crossplane.io/paused: 'true', kubectl.kubernetes.io/last-applied-configuration: '{}'}
    ownerReferences: [{kind: XApp, name: x}]
  spec:
    forProvider: {manifest: {apiVersion: v1, kind: ConfigMap}, deletionPropagationPolicy: Foreground}
  status: {atProvider: {}}
");
    let object = &generated.resources[0];
    assert_eq!(
        object["metadata"],
        json!({"name": "a", "namespace": "shop", "labels": {"team": "shop"}})
    );
    let spec = serde_json::from_value::<Object>(object.clone()).unwrap().spec;
    assert!(spec.common.suspend && object["spec"]["propagationPolicy"] == "Foreground");
    assert_notes(
        &generated,
        &["belongs to XApp/x", "ClusterProviderConfig default is not in the input"],
    );
}

#[test]
fn what_has_no_equivalent_is_named() {
    let odd = object(
        "a",
        "publishConnectionDetailsTo: {name: x},
         references: [{dependsOn: {apiVersion: v1, kind: Service, name: db}},
           {patchesFrom: {name: absent, fieldPath: status.atProvider.manifest.data.a}}],
         connectionDetails: [{apiVersion: v1, kind: Service, name: other, fieldPath: spec.clusterIP}],
         writeConnectionSecretToRef: {name: out}",
    );
    let rest = "---\n{apiVersion: v1, kind: Pod, metadata: {name: p}}
---\n{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {name: b}, spec: 3}";
    let generated = run(&(odd + rest));
    assert_eq!(generated.resources.len(), 1);
    assert_notes(
        &generated,
        &[
            "Object/a: spec.publishConnectionDetailsTo has no equivalent",
            "spec.references[0].dependsOn has no equivalent",
            "spec.references[1].patchesFrom was left out: the Object absent is not in the input",
            "spec.connectionDetails[0] was left out",
            "Pod/p: not converted",
            "Object/b: not converted: spec.forProvider.manifest is missing",
        ],
    );
}

#[test]
fn a_kong_vault_becomes_a_vault() {
    let generated = run("{apiVersion: configuration.konghq.com/v1alpha1, kind: KongVault,
        metadata: {name: env, annotations: {kubernetes.io/ingress.class: internal, konghq.com/tags: 'b, a'}},
        spec: {backend: env, prefix: team-a, config: {prefix: A_}, tags: [a], controlPlaneRef: {type: kic}}}");
    let spec = json!({
        "mode": "Observe", "connectionRef": {"name": "internal"},
        "backend": "env", "prefix": "team-a", "config": {"prefix": "A_"}, "tags": ["a", "b"],
    });
    let vault = json!({"apiVersion": "chary.dev/v1alpha1", "kind": "Vault", "metadata": {"name": "env"}, "spec": spec});
    assert_eq!(generated.resources, [vault]);
    assert_notes(
        &generated,
        &["spec.controlPlaneRef has no equivalent", "GatewayConnection named internal"],
    );
    let steps = generated.retirements.to_string();
    assert!(steps.contains("of type KongIngressController"), "{steps}");
    assert!(!steps.contains("kubectl delete") && !steps.contains("Scale"), "{steps}");
}

#[test]
fn a_subscription_keeps_its_id_and_finds_its_plan() {
    const ID: &str = "0b5f6d1e-5a0c-4d55-9a4e-3f1d2c7b8a90";
    let wso2 = |kind, name, rest: &str| {
        format!(
            "---\n{{apiVersion: gateway.api-platform.wso2.com/v1, kind: {kind}, metadata: {{name: {name}}}, {rest}}}\n"
        )
    };
    let token = "subscriptionToken: {valueFrom: {name: shop, key: token}}";
    let generated = run(&[
        wso2("SubscriptionPlan", "gold", "spec: {planName: Gold, stopOnQuotaReach: false}"),
        wso2(
            "Subscription",
            "a",
            &format!("spec: {{apiId: o, subscriptionPlanId: gold, {token}}}, status: {{id: {ID}}}"),
        ),
        wso2("Subscription", "b", &format!("spec: {{apiId: o, subscriptionPlanId: {ID}}}")),
    ]
    .concat());
    let field = |index: usize, name: &str| -> &Value { &generated.resources[index]["spec"][name] };
    assert_eq!(field(0, "stopOnQuotaReach"), false);
    assert_eq!(
        (field(1, "externalRefId"), field(1, "planRef")),
        (&json!(ID), &json!({"name": "gold"}))
    );
    assert_eq!(
        field(1, "subscriptionToken"),
        &json!({"valueFrom": {"name": "shop", "key": "token"}})
    );
    assert_eq!((field(2, "subscriptionPlanId"), field(2, "planRef")), (&json!(ID), &Value::Null));
    assert_notes(&generated, &["Subscription/b: has no status.id"]);
    assert!(generated.retirements.to_string().contains(r#""finalizers":null"#));
}

#[test]
fn objects_with_one_target_get_a_note() {
    let object = |name: &str, target: &str| {
        object(name, "")
            .replace("{namespace: shop}", &format!("{{namespace: shop, name: {target}}}"))
    };
    let generated =
        run(&[object("a", "login"), object("b", "other"), object("c", "login")].concat());
    let note = "ClusterObject/c: it has the same target as ClusterObject/a, Secret shop/login";
    assert_notes(&generated, &[note, "merge their manifests"]);
    assert_eq!(generated.notes.to_string().matches("same target").count(), 1);
}

#[test]
fn objects_of_two_namespaces_share_a_target_only_if_that_has_none() {
    for (kind, is_shared) in [("Namespace", true), ("ConfigMap", false)] {
        let object = |namespace| {
            let manifest = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "shop"}});
            json!({
                "apiVersion": "kubernetes.m.crossplane.io/v1alpha1", "kind": "Object",
                "metadata": {"name": "o", "namespace": namespace}, "spec": {"forProvider": {"manifest": manifest}},
            })
        };
        let notes = run(&format!("{}\n{}", object("a"), object("b"))).notes.to_string();
        assert_eq!(notes.contains("same target"), is_shared, "{notes}");
    }
}

#[test]
fn a_value_of_another_cluster_goes_through_the_status_and_a_secret_of_one_is_left_out() {
    let remote = LOCAL
        .replace("name: default", "name: far")
        .replace("InjectedIdentity", "Secret, secretRef: {namespace: ops, name: far}");
    let facts = object("facts", "providerConfigRef: {name: far}")
        .replace("kind: Secret", "kind: ConfigMap");
    let reader = object(
        "reader",
        "references: [
           {patchesFrom: {name: facts, fieldPath: status.atProvider.manifest.data.zone}, toFieldPath: stringData.a},
           {patchesFrom: {name: facts, fieldPath: status.atProvider.manifest.metadata.labels.zone}, toFieldPath: stringData.b},
           {patchesFrom: {name: login, fieldPath: status.atProvider.manifest.data.password}}]",
    );
    let generated =
        run(&[LOCAL, &remote, &reader, &facts, &object("login", "providerConfigRef: {name: far}")]
            .concat());
    let from = |key: &str, to| json!({"source": {"apiVersion": "chary.dev/v1alpha1", "kind": "ClusterObject", "name": "facts", "path": format!("status.values.{key}")}, "to": to});
    assert_eq!(
        generated.resources[0]["spec"]["valuesFrom"],
        json!([from("zone", "stringData.a"), from("zone2", "stringData.b")])
    );
    assert_eq!(
        generated.resources[1]["spec"]["statusValues"],
        json!({"zone": "data.zone", "zone2": "metadata.labels.zone"})
    );
    assert_notes(
        &generated,
        &[
            "spec.references[2].patchesFrom was left out: it reads a Secret that may be in another cluster",
        ],
    );
}

#[test]
fn base64_stays_as_crossplane_copied_it_and_what_the_operator_would_refuse_is_said() {
    let from_secret = |to: &str| {
        format!(
            "references: [{{patchesFrom: {{apiVersion: v1, kind: Secret, name: ca, fieldPath: data.crt}}, toFieldPath: {to}}}]"
        )
    };
    let generated = run(&[
        object("a", &from_secret("stringData.crt")),
        object("b", &from_secret("metadata.namespace")),
        object("c", "readiness: {policy: DeriveFromCelQuery, celQuery: 'object.status ==='}"),
    ]
    .concat());
    assert_eq!(generated.resources[0]["spec"]["valuesFrom"][0]["as"], "Base64");
    let refused = "Chary will refuse it until you correct this";
    assert_notes(
        &generated,
        &[
            &format!(
                "ClusterObject/b: {refused}: spec.valuesFrom[0]: metadata.namespace names the target"
            ),
            &format!("ClusterObject/c: {refused}: spec.readiness.cel"),
        ],
    );
    assert_eq!(generated.notes.to_string().matches(refused).count(), 2);
}

#[test]
fn a_compositions_objects_are_converted_with_the_paths_into_them() {
    let resources = "patchSets: [{name: place, patches: [{fromFieldPath: spec.team, toFieldPath: spec.forProvider.manifest.metadata.name}]}],
      resources: [{name: bucket, base: {apiVersion: example.com/v1, kind: Bucket}, patches: [{type: PatchSet, patchSetName: place}]},
        {name: db, base: {apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, spec: {forProvider: {manifest: {apiVersion: v1, kind: Service}}}},
         patches: [{type: PatchSet, patchSetName: place}, {fromFieldPath: spec.cluster, toFieldPath: spec.providerConfigRef.name},
           {type: CombineToComposite, toFieldPath: status.url, combine: {variables: [{fromFieldPath: 'status.atProvider.manifest.spec.ports[0].port'}]}}],
         readinessChecks: [{type: NonEmpty, fieldPath: status.atProvider.manifest.spec.clusterIP}],
         connectionDetails: [{name: host, fromFieldPath: status.atProvider.manifest.spec.clusterIP}]}]";
    let template = "{step: more, input: {inline: 'apiVersion: kubernetes.crossplane.io/v1alpha2'}}";
    for (spec, place) in [
        (resources.into(), "/spec"),
        (
            format!("pipeline: [{{step: all, input: {{{resources}}}}}, {template}]"),
            "/spec/pipeline/0/input",
        ),
    ] {
        let generated = run(&format!(
            "{{apiVersion: apiextensions.crossplane.io/v1, kind: Composition, metadata: {{name: app}}, spec: {{{spec}}}}}\n{LOCAL}"
        ));
        let resources = &generated.resources[0].pointer(place).unwrap()["resources"];
        assert_eq!(resources[0]["patches"], json!([{"type": "PatchSet", "patchSetName": "place"}]));
        let values = json!({"port": "spec.ports[0].port", "clusterIP": "spec.clusterIP"});
        let base = json!({"mode": "Manage", "deletionPolicy": "Delete", "manifest": {"apiVersion": "v1", "kind": "Service"}, "statusValues": values});
        let expected = json!({
            "name": "db-chary",
            "base": {"apiVersion": "chary.dev/v1alpha1", "kind": "ClusterObject", "spec": base},
            "patches": [
                {"fromFieldPath": "spec.team", "toFieldPath": "spec.manifest.metadata.name"},
                {"type": "CombineToComposite", "toFieldPath": "status.url", "combine": {"variables": [{"fromFieldPath": "status.values.port"}]}},
            ],
            "readinessChecks": [{"type": "NonEmpty", "fieldPath": "status.values.clusterIP"}],
            "connectionDetails": [{"name": "host", "fromFieldPath": "status.values.clusterIP"}],
        });
        assert_eq!(resources[2], expected);
        assert_eq!(resources[1]["name"], "db");
        assert_notes(
            &generated,
            &[
                "the patch to spec.providerConfigRef.name was left out: patch spec.kubeconfigSecretRef.name",
            ],
        );
        assert_eq!(
            generated.notes.to_string().contains("the step more still makes"),
            place != "/spec"
        );
        assert!(!generated.notes.to_string().contains("the step all still makes"));
    }
}

#[test]
fn no_object_that_deletes_its_target_leaves_a_composition() {
    let policy = "{fromFieldPath: spec.deletionPolicy}";
    let (observe, legacy) =
        (("managementPolicies", json!(["Observe"])), ("managementPolicy", json!("Observe")));
    for (version, spec, patch, kept) in [
        ("v1alpha2", "", "", Some(&observe)),
        ("v1alpha1", "", "", Some(&legacy)),
        ("v1alpha2", "deletionPolicy: Orphan,", policy, Some(&observe)),
        ("v1alpha2", "deletionPolicy: Orphan,", "", None),
    ] {
        let generated = run(&format!(
            "{{apiVersion: apiextensions.crossplane.io/v1, kind: Composition, metadata: {{name: app}}, spec: {{resources: [
              {{name: db, patches: [{patch}], base: {{apiVersion: kubernetes.crossplane.io/{version}, kind: Object,
                spec: {{{spec} forProvider: {{manifest: {{apiVersion: v1, kind: Service}}}}}}}}}},
              {{name: db-chary, base: {{apiVersion: example.com/v1, kind: Bucket}}}}]}}}}\n{LOCAL}"
        ));
        let resources = &generated.resources[0]["spec"]["resources"];
        let Some((field, value)) = kept else {
            assert_eq!(resources[0]["base"]["kind"], "ClusterObject");
            assert!(resources[2].is_null());
            continue;
        };
        assert_eq!(&resources[0]["base"]["spec"][field], value);
        assert!(resources[0]["patches"].is_null());
        assert_eq!(resources[2]["name"], "db-chary-chary");
        assert_eq!(resources[2]["base"]["kind"], "ClusterObject");
    }
}
