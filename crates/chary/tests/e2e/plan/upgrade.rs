//! A real upgrade, from files that are not ours to distribute.

use std::path::Path;

use super::{oracle::plan_then_apply, *};

#[tokio::test]
#[ignore = "needs ingress-nginx-1.12.8.yaml and ingress-nginx-1.15.1.yaml in the folder CHARY_UPGRADES"]
async fn ingress_nginx_plans_exactly_against_its_predecessor() {
    let folder = std::env::var_os("CHARY_UPGRADES").expect("CHARY_UPGRADES");
    let file = |version| Path::new(&folder).join(format!("ingress-nginx-{version}.yaml"));
    let t = Scenario::fresh().await;

    let first = t.chary("plan -o json -f").arg(file("1.12.8")).await.expect(1).json();
    assert_eq!(first["summary"]["create"], items(&first["resources"]).len());
    t.kubectl("apply -f").arg(file("1.12.8")).await.expect(0);
    println!("{}", t.chary("plan -f").arg(file("1.15.1")).await.expect(2).stdout);

    let next = std::fs::read_to_string(file("1.15.1")).unwrap();
    let next: Vec<Value> = serde_saphyr::from_str_multiple(&next).unwrap();
    let planned = plan_then_apply(&t, "kubectl", &next).await;
    // A Job's template is immutable.
    assert_eq!(
        (&planned["summary"]["blocked"], &planned["summary"]["update"]),
        (&json!(2), &json!(next.len() - 3))
    );
    t.finish().await;
}
