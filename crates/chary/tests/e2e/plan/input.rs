//! The ways to give `plan` its input, and to take its output.

use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use chary_tools::plan::{Input, Namespace, Options};

use super::*;

fn yaml(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  a: '1'\n")
}

fn names(plan: &Value) -> Vec<&str> {
    items(&plan["resources"]).iter().map(|resource| text(&resource["name"])).collect()
}

#[tokio::test]
async fn files_folders_and_kustomizations_are_read_in_a_stable_order() {
    let t = Scenario::bare().await;
    t.file("app/1.yaml", yaml("b"));
    t.file("app/2.json", config_map("a", json!({})).to_string());
    t.file("app/sub/3.yml", yaml("c"));
    t.file("overlay/kustomization.yaml", "namePrefix: k-\nresources: [map.yaml]\n");
    t.file("overlay/map.yaml", yaml("d"));

    let plan = async |flags: &str| t.chary(&format!("plan -o json {flags}")).await.expect(1).json();
    assert_eq!(names(&plan("-f app").await), ["a", "b"]);
    assert_eq!(names(&plan("-f app -R").await), ["a", "b", "c"]);
    assert_eq!(names(&plan("-f app/sub -f app/1.yaml").await), ["b", "c"]);

    let kubectl = testbed::Tool::Kubectl.path().unwrap();
    let built = t.chary("plan -o json -k overlay").env("PATH", kubectl.parent().unwrap()).await;
    assert_eq!(names(&built.expect(1).json()), ["k-d"]);
    let without = t.chary("plan -k overlay").env("PATH", t.dir()).await.expect(2);
    assert_mentions(&without.stderr, &["neither kubectl nor kustomize"]);
    assert_mentions(
        &t.chary("plan -f overlay").await.expect(2).stderr,
        &["kustomization.yaml", "-k"],
    );
}

#[tokio::test]
async fn an_error_of_kustomize_keeps_its_cause_and_loses_its_values() {
    let t = Scenario::bare().await;
    let kubectl = testbed::Tool::Kubectl.path().unwrap();
    t.file("app/map.yaml", yaml("a"));
    t.file("app/again.yaml", yaml("a"));
    let patch = |text: &str| json!({"resources": ["map.yaml"], "patches": [{"patch": text}]});
    for (kustomization, cause) in [
        (json!({"resource": ["map.yaml"]}), "unknown field 'resource'"),
        (json!({"resources": ["gone.yaml"]}), "gone.yaml: no such file"),
        (json!({"resources": ["map.yaml", "again.yaml"]}), "already registered id: ConfigMap.v1/a"),
        (
            json!({"secretGenerator": [{"name": "s", "literals": ["hunter2"]}]}),
            "expected key=value",
        ),
        (patch("[{op: add, value: hunter2}"), "unable to parse SM or JSON patch"),
        (
            patch("{apiVersion: v1, kind: Secret, metadata: {name: b}, stringData: {a: hunter2}}"),
            "no matches for Id Secret.v1/b",
        ),
    ] {
        t.file("app/kustomization.yaml", kustomization);
        let said =
            t.chary("plan -k app").env("PATH", kubectl.parent().unwrap()).await.expect(2).stderr;
        assert!(said.contains(cause) && !said.contains("hunter2"), "{said}");
    }
}

#[tokio::test]
async fn the_output_of_kubectl_get_plans_like_a_clean_file() {
    let t = Scenario::bare().await;
    t.apply(deployment("web")).await;
    apply_client_side(&t, yaml("c")).await;
    let dump =
        t.kubectl("get -o yaml --show-managed-fields deployment/web configmap/c").await.expect(0);
    assert_eq!(plan(&t, "", &dump.stdout, 0).await["summary"]["unchanged"], 2);

    // By now the dump's resourceVersion is stale, and its uid belongs to nothing.
    t.patch("ConfigMap/c", json!({"data": {"a": "2"}})).await;
    t.delete("Deployment/web").await;
    let output = t.chary("plan -f - -o json").stdin(&dump.stdout).await.expect(1);
    assert_eq!(changes(named(&output.json(), "c")), ["replace data.a"]);
    assert_eq!(named(&output.json(), "web")["action"], "create");
    assert_mentions(
        &output.stderr,
        &["metadata.uid", "metadata.resourceVersion", "kubectl refuses"],
    );
}

#[tokio::test]
async fn resources_missing_since_the_base_are_deletes() {
    let t = Scenario::bare().await;
    t.apply_as("kubectl", format!("{}---\n{}", yaml("kept"), yaml("dropped"))).await;
    t.file("old/all.yaml", [yaml("kept"), yaml("dropped"), yaml("never-applied")].join("---\n"));

    let planned = plan(&t, "--base old", yaml("kept"), 1).await;
    assert_eq!(names(&planned), ["dropped", "kept"]);
    assert_eq!(named(&planned, "dropped")["action"], "delete");
    assert_eq!(plan(&t, "--base old", "", 1).await["summary"]["delete"], 2);
}

#[tokio::test]
async fn bad_input_is_an_error_that_names_its_place() {
    let t = Scenario::bare().await;
    t.file("twice/a.yaml", yaml("c"));
    t.file(
        "twice/b.yaml",
        format!(
            "# again\n{}",
            yaml("c").replace(
                "metadata:",
                &format!("metadata:\n  labels: {{a: b}}\n  namespace: {}", t.ns)
            )
        ),
    );
    t.file("broken.yaml", "apiVersion: v1\nkind: ConfigMap\n data: {}\n");
    t.file("empty.yaml", "# nothing\n---\n");
    t.file("nameless.yaml", yaml("c").replace("name: c", "generateName: c-"));
    t.file("elsewhere.yaml", yaml("c").replace("metadata:", "metadata:\n  namespace: other"));
    for (flags, parts) in [
        ("-f twice", &["twice/a.yaml:1", "twice/b.yaml:2"][..]),
        ("-f broken.yaml", &["broken.yaml:3", "invalid YAML"]),
        ("-f empty.yaml", &["no resources"]),
        ("-f missing.yaml", &["missing.yaml", "No such file"]),
        ("-f nameless.yaml", &["nameless.yaml:1", "metadata.name"]),
        ("-f elsewhere.yaml -n default", &["elsewhere.yaml:1", "other", "default"]),
        ("-f twice/a.yaml --ignore a[", &["not a path"]),
    ] {
        let output = t.chary(&format!("plan {flags}")).await.expect(2);
        assert_mentions(&output.stderr, parts);
        assert_eq!(output.stdout, "");
    }
}

#[tokio::test]
async fn colour_is_for_terminals() {
    let t = Scenario::bare().await;
    t.file("c.yaml", yaml("c"));
    let plan = || t.chary("plan -f c.yaml");
    assert!(!plan().await.expect(1).stdout.contains('\u{1b}'));
    let forced = || plan().env("CLICOLOR_FORCE", "1");
    assert!(forced().env("NO_COLOR", "").await.expect(1).stdout.contains("\u{1b}[32m"));
    assert!(!forced().env("NO_COLOR", "1").await.expect(1).stdout.contains('\u{1b}'));
}

#[tokio::test]
async fn a_closed_pipe_is_no_panic() {
    let t = Scenario::bare().await;
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Command::new(binary())
        .args(["plan", "-f"])
        .arg(t.file("c.yaml", yaml("c")))
        .env_clear()
        .env("KUBECONFIG", t.file("kubeconfig", t.kubeconfig()))
        .stdout(writer)
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    assert_eq!(
        (output.status.code(), String::from_utf8_lossy(&output.stderr)),
        (Some(1), "".into())
    );
}

#[tokio::test]
async fn a_cluster_scoped_resource_may_name_any_namespace() {
    let t = Scenario::bare().await;
    let metadata = json!({"name": t.ns, "namespace": "stray"});
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": metadata});
    assert_eq!(plan(&t, &format!("-n {}", t.ns), &role, 1).await["summary"]["create"], 1);
    t.kubectl(&format!("apply --server-side -n {} -f -", t.ns)).stdin(role).await.expect(0);
}

/// The bar itself is drawn on a terminal only.
#[tokio::test]
async fn progress_counts_every_resource() {
    let t = Scenario::bare().await;
    let input = list(&["a", "b", "c"].map(|name| config_map(name, json!({})))).to_string();
    let input = chary_tools::manifest::parse("input", input.as_bytes()).unwrap();
    let kubeconfig = Some(t.file("kubeconfig", t.kubeconfig()));
    let access = chary_client::Access { kubeconfig, ..Default::default() };
    let cluster = chary_client::Cluster::connect(&access, None).await.unwrap();
    let options = Options {
        purpose: chary_tools::plan::Purpose::Show,
        replace: Vec::new(),
        field_manager: chary_cluster::KUBECTL.into(),
        namespace: Namespace::Default(t.ns.clone()),
        ignore: Vec::new(),
        operator_namespace: OPERATOR_NAMESPACE.into(),
        dry_runs: chary_cluster::DryRuns::Always,
    };
    let ticks = AtomicUsize::new(0);
    let tick = || _ = ticks.fetch_add(1, Ordering::Relaxed);
    chary_tools::plan::plan(
        &cluster,
        Input { manifests: input, base: Vec::new() },
        &options,
        &tick,
    )
    .await
    .unwrap();
    assert_eq!(ticks.into_inner(), 3);
}
