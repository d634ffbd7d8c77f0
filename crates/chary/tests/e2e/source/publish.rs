//! `chary bundle publish`, with no cluster.

use super::*;
use crate::plan::secret;

#[tokio::test]
async fn the_same_content_has_the_same_digest_and_no_secret_value_is_published() {
    let Some(registry) = registry().await else { return };
    let digest = publish(&registry, "a", &[at(1, "a"), at(1, "b")]).await;
    assert_eq!(publish(&registry, "b", &[at(1, "b"), at(1, "a")]).await, digest);
    assert_ne!(
        publish(&registry, "c", &[at(2, "a"), secret("empty", "stringData", json!({"k": ""}))])
            .await,
        digest
    );

    let command = || chary(&format!("bundle publish {}:d -f -", registry.url("shop")));
    let inline =
        crate::object::object("o", secret("s", "data", json!({"k": "aHVudGVyMg=="})), json!({}));
    for input in [secret("s", "stringData", json!({"k": "hunter2"})), inline] {
        let refusal = registry.logged_in(command()).stdin(input).await.expect(2).stderr;
        assert_mentions(&refusal, &["has secret values", "ExternalSecret", "bundle push"]);
        assert!(!refusal.contains("hunter2"));
    }
    let anonymous = registry.logged_in(command()).env("DOCKER_CONFIG", "/nonexistent");
    assert_mentions(anonymous.stdin(at(1, "a")).await.expect(2).stderr, &["docker login"]);
    assert!(!registry.process.log().contains("/manifests/d"));
    assert_mentions(
        chary("bundle publish oci://shop:1 -f -").stdin(at(1, "a")).await.expect(2).stderr,
        &["has no host"],
    );
}

#[tokio::test]
async fn a_chart_is_rendered_in_the_pipeline_and_keeps_its_name_and_its_hooks() {
    let (t, Some(registry)) = (scenario().await, registry().await) else { return };
    t.file("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.2.3}");
    let hook = crate::bundle::hook("pre-install", at(1, "hook"));
    t.file(
        "chart/templates/hook.yaml",
        format!("{{{{/* no lookup here */}}}}\n{}", serde_saphyr::to_string(&hook).unwrap()),
    );
    let publish = async |flags: &str, value: &str, code| {
        t.file(
            "chart/templates/a.yaml",
            format!(
                "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  version: {value}\n"
            ),
        );
        let command =
            chary(&format!("bundle publish {}:prod --chart ./chart {flags}", registry.url("shop")));
        let helm = testbed::Tool::Helm.path().unwrap();
        registry
            .logged_in(command)
            .dir(t.dir())
            .env("PATH", helm.parent().unwrap())
            .await
            .expect(code)
    };
    assert_mentions(publish("", "x", 2).await.stderr, &["give that with -n"]);
    let flags = format!("-n {} --set v=7", t.ns);
    for (value, warning) in [
        (
            r#"{{ lookup "v1" "Secret" "a" "b" | len | quote }}"#,
            "needs the cluster to render, as it uses lookup",
        ),
        ("{{ .Capabilities.KubeVersion.Minor | quote }}", "uses .Capabilities"),
        ("{{ randAlpha 20 }}", "renders differently each time"),
    ] {
        assert_mentions(publish(&flags, value, 0).await.stderr, &[warning]);
    }
    let published = publish(&flags, "{{ .Values.v | quote }}", 0).await;
    assert!(!published.stderr.contains("note:"), "{published:?}");

    t.apply(vec![registry.pull_secret(PASSWORD), following("shop", oci(&registry, "tag", "prod"))])
        .await;
    ready_at(&t, SHOP, published.stdout.trim()).await;
    assert_eq!((version(&t, "a").await, version(&t, "hook").await), (Some(7), Some(1)));
    assert_mentions(
        t.chary("history bundle/shop").await.expect(0).stdout,
        &["1 to run", "(the chart shop 1.2.3)"],
    );
    t.finish().await;
}
