//! Real Helm as the oracle: a seeded chart goes through an install, an upgrade, a rollback and a deletion, once under
//! Helm and once as a Bundle. `CHARY_ORACLE_SEEDS=100..200` tries other charts.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;

const EVENTS: [&str; 8] = [
    "pre-install",
    "post-install",
    "pre-upgrade",
    "post-upgrade",
    "pre-rollback",
    "post-rollback",
    "pre-delete",
    "post-delete",
];
const KINDS: [&str; 4] = ["Job", "ConfigMap", "Secret", "ServiceAccount"];

/// What one step has done.
#[derive(Debug, PartialEq)]
struct Outcome {
    /// The hooks that were created, in order.
    hooks: Vec<String>,
    /// What exists afterwards: for a Secret whether it has kept its value, and for a ConfigMap its content.
    left: BTreeMap<String, Value>,
}

/// A hook of a random kind. Each is deleted before its next run, since Helm 4 passes over a Job that is still there.
fn random_hook(rng: &mut Rng, index: usize, version: u32) -> String {
    let name = format!("hook-{}-{index}", rng.choice(['a', 'b', 'c']).unwrap());
    let mut manifest = match rng.choice(KINDS).unwrap() {
        "Job" => job(&name, "a:1"),
        "ConfigMap" => at(version, &name),
        "Secret" => {
            crate::plan::secret(&name, "stringData", json!({"key": "{{ randAlphaNum 12 }}"}))
        }
        kind => json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}}),
    };
    let count = rng.usize(1..5);
    let events = rng.choose_multiple(EVENTS, count).join(",");
    let policies = [
        "",
        "hook-succeeded",
        "before-hook-creation",
        "before-hook-creation,hook-succeeded",
        "Hook-Failed,before-hook-creation",
    ];
    for (key, value) in [
        ("helm.sh/hook", if rng.bool() { events.to_uppercase() } else { events }.as_str()),
        ("helm.sh/hook-weight", rng.choice(["", "-5", "0", "3", "10", "heavy"]).unwrap()),
        ("helm.sh/hook-delete-policy", rng.choice(policies).unwrap()),
    ] {
        if !value.is_empty() {
            manifest = annotated(manifest, key, value);
        }
    }
    manifest.to_string()
}

/// The templates of one version of the chart of `seed`. Each part is in one version, or in both.
fn templates(seed: u64, version: u32) -> Vec<String> {
    let mut rng = Rng::with_seed(seed);
    let kept = r#"{{ $old := lookup "v1" "Secret" .Release.Namespace "login" }}
{apiVersion: v1, kind: Secret, metadata: {name: login}, data: {key: "{{ if $old }}{{ $old.data.key }}{{ else }}{{ randAlphaNum 9 | b64enc }}{{ end }}"}}"#;
    let mut parts: Vec<_> = (0..8).map(|index| random_hook(&mut rng, index, version)).collect();
    parts.extend(["one", "two", "three"].map(|name| at(version, name).to_string()));
    parts.push(annotated(at(version, "kept"), "helm.sh/resource-policy", "keep").to_string());
    parts.retain(|_| rng.u32(1..6) != version);
    [parts, vec![kept.into(), at(version, "settings").to_string()]].concat()
}

/// Runs `step` while it plays the Job controller, and tells what has come of it.
async fn observe(t: &Cluster, step: impl Future<Output = ()>) -> Outcome {
    let hooks = async || created(t, |it| it.name.starts_with("hook-")).await;
    let contents = async || {
        let mut all = BTreeMap::new();
        for kind in KINDS {
            let found = t.list(kind).await.into_iter().map(|it| {
                (format!("{kind}/{}", text(&it["metadata"]["name"])), it["data"].clone())
            });
            all.extend(found.filter(|(name, _)| {
                !["chary", "sh.helm", "default", "kube-root"].iter().any(|it| name.contains(it))
            }));
        }
        all
    };
    let (earlier_hooks, before) = (hooks().await.len(), contents().await);
    let controller = async {
        loop {
            for job in t.list("Job").await.iter().filter(|it| it["status"]["startTime"].is_null()) {
                end_job(t, text(&job["metadata"]["name"]), "Complete").await;
            }
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
    };
    tokio::select! {
        () = step => {}
        () = controller => {}
    }
    let mut left = contents().await;
    for (name, data) in left.iter_mut().filter(|(name, _)| name.starts_with("Secret/")) {
        *data = json!({"isKept": before.get(name) == Some(data)});
    }
    Outcome { hooks: hooks().await.split_off(earlier_hooks), left }
}

async fn compare(seed: u64) {
    let t = scenario().await;
    let by_helm = t.new_namespace("helm").await;
    for (version, of_helm, of_chary) in [
        (1, "install shop chart", "push shop --chart chart"),
        (2, "upgrade shop chart", "push shop --chart chart"),
        (2, "rollback shop", "rollback shop"),
        (2, "uninstall shop", "delete shop --yes"),
    ] {
        chart(&t, &templates(seed, version));
        let helm = async {
            by_helm.helm(of_helm).await.expect(0);
        };
        let chary = async {
            with_helm(&t, &format!("bundle {of_chary}")).await.expect(0);
            if of_chary.starts_with("delete") {
                return;
            }
            let is_waiting = |it: &Value| has_condition(it, "Stalled=True/ApprovalRequired");
            let bundle =
                t.wait_until(SHOP, |it| is_waiting(it) || has_condition(it, "Ready=True")).await;
            if is_waiting(&bundle) {
                // Only a random value that replaces another may need a person.
                assert_mentions(message(&bundle, "Ready"), &["another value in each rendering"]);
                t.approve(SHOP).await;
                t.wait(SHOP, "Ready=True").await;
            }
        };
        let (helms, ours) = tokio::join!(observe(&by_helm, helm), observe(&t, chary));
        assert_eq!(ours, helms, "seed {seed}, {of_helm}: {:#?}", templates(seed, version));
    }
    t.finish().await;
}

#[tokio::test]
async fn seeded_charts_end_each_step_as_under_helm() {
    let seeds = std::env::var("CHARY_ORACLE_SEEDS").unwrap_or("0..8".into());
    let (first, end) = seeds.split_once("..").unwrap();
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        compare(seed).await;
    }
}
