//! How many requests the operator's work takes. Times belong to `cargo xtask bench`.

use super::*;

const COUNT: usize = 12;

/// The operator's requests in the scenario's namespace, but for its accounts, since the `from`th of all, as `verb resource`.
pub(crate) async fn work(t: &Scenario, from: usize) -> Vec<String> {
    let is_work = |request: &Request| {
        request.by_operator()
            && request.namespace == t.ns
            && request.verb != "watch"
            && request.resource != "serviceaccounts"
    };
    let line = |request: Request| {
        let verb = if request.dry_run { "dry-run" } else { &request.verb };
        format!("{verb} {}", request.resource)
    };
    t.audit().await.into_iter().skip(from).filter(is_work).map(line).collect()
}

fn count(requests: &[String], line: &str) -> usize {
    requests.iter().filter(|request| *request == line).count()
}

pub(super) async fn reconciles(operator: &Operator, count: usize) {
    let line = format!(r#"chary_reconciles_total{{kind="Object",result="ready"}} {count}"#);
    wait_for_metric(operator, &line).await;
}

#[tokio::test]
async fn creating_repairing_and_restarting_stay_within_their_requests() {
    let t = scenario().await;
    for index in 0..COUNT {
        t.apply(managed(&format!("item-{index}"), "1")).await;
    }
    let operator = t.operator(OBJECTS_ONLY).await;
    reconciles(&operator, COUNT).await;
    let created = work(&t, 0).await;
    assert!(created.len() <= 8 * COUNT, "{created:?}");

    let from = t.audit().await.len();
    t.patch("ConfigMap/item-0", json!({"data": {"k": "drift"}})).await;
    reconciles(&operator, COUNT + 1).await;
    let repair = ["get configmaps", "dry-run configmaps", "patch configmaps", "create events"];
    assert_eq!(work(&t, from).await, repair);

    // What changed or went while the operator was down is not hidden by the list.
    operator.terminate().await;
    t.patch("ConfigMap/item-1", json!({"data": {"k": "drift"}})).await;
    t.delete("ConfigMap/item-2").await;
    let from = t.audit().await.len();
    let operator = t.operator(OBJECTS_ONLY).await;
    reconciles(&operator, COUNT).await;
    let restart = work(&t, from).await;
    let counts = ["get", "list", "dry-run", "patch"]
        .map(|verb| count(&restart, &format!("{verb} configmaps")));
    assert_eq!(counts, [1, 2, 2, 2], "{restart:?}");
    for name in ["item-1", "item-2"] {
        assert_eq!(t.get(format!("ConfigMap/{name}")).await["data"]["k"], "1");
    }

    // Among many others, the list would not pay.
    operator.terminate().await;
    for index in 0..2 * COUNT {
        t.apply(config_map(&format!("other-{index}"), json!({}))).await;
    }
    let from = t.audit().await.len();
    reconciles(&t.operator(OBJECTS_ONLY).await, COUNT).await;
    assert_eq!(count(&work(&t, from).await, "get configmaps"), COUNT);
    t.finish().await;
}

#[tokio::test]
async fn a_link_of_a_chain_is_woken_by_its_neighbour_alone() {
    const LENGTH: usize = 40;
    let t = scenario().await;
    for index in 0..LENGTH {
        let mut link = managed(&format!("link-{index}"), "1");
        if let Some(earlier) = index.checked_sub(1) {
            link["spec"]["dependsOn"] =
                json!([{"kind": "Object", "name": format!("link-{earlier}")}]);
        }
        t.apply(link).await;
    }
    let operator = t.operator(OBJECTS_ONLY).await;
    t.wait(format!("Object/link-{}", LENGTH - 1), "Ready").await;
    let metrics = operator.metrics().await.unwrap();
    let counters = metrics.lines().filter(|line| line.starts_with("chary_reconciles_total"));
    let all: usize =
        counters.map(|it| it.rsplit(' ').next().unwrap().parse::<usize>().unwrap()).sum();
    // Its own first, and one for each of its neighbour's four writes.
    assert!((LENGTH..=5 * LENGTH).contains(&all), "{all}");
    // A link costs what a new Object does, and one more status, which says that it waits.
    let requests = work(&t, 0).await;
    assert!(requests.len() <= 8 * LENGTH + 4, "{requests:?}");
    t.finish().await;
}
