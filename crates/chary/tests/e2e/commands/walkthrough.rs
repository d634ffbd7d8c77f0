//! docs/guides/adopt.md, run as it is written.

use std::path::Path;

use super::*;

#[tokio::test]
async fn a_helm_release_moves_under_chary_unchanged() {
    let t = Scenario::shared().await;
    install_shop(&t, "", &t.canary()).await;
    assert_eq!(follow_the_manual(&t, "shop", "shop").await, 10);
    t.finish().await;
}

#[tokio::test]
#[ignore = "needs ingress-nginx-1.15.1.yaml in the folder CHARY_UPGRADES"]
async fn ingress_nginx_moves_under_chary_unchanged() {
    let folder = std::env::var_os("CHARY_UPGRADES").expect("CHARY_UPGRADES");
    let release =
        std::fs::read_to_string(Path::new(&folder).join("ingress-nginx-1.15.1.yaml")).unwrap();
    let t = Scenario::exclusive().await;
    let _operator = t.operator("").await;
    t.file("chart/Chart.yaml", "{apiVersion: v2, name: ingress-nginx, version: 1.15.1}");
    t.file("chart/templates/all.yaml", &release);
    t.helm("install ingress-nginx ./chart").await.expect(0);
    let adopted = follow_the_manual(&t, "ingress-nginx", "ingress-nginx-controller").await;
    assert_eq!(adopted, documents(&release).len());
    t.finish().await;
}

/// Returns how many resources were adopted.
async fn follow_the_manual(t: &Scenario, release: &str, deployment: &str) -> usize {
    let for_this_release = |block: String| {
        let block = block.replace("deployment-shop", &format!("deployment-{deployment}"));
        block.replace("release shop", &format!("release {release}"))
    };
    let blocks = code_blocks(&repo("docs/guides/adopt.md"), "sh").into_iter().map(for_this_release);
    let blocks: Vec<_> = blocks.collect();
    let [print, observe, manage, drop_a_label, retire] = &blocks[..] else {
        panic!("the manual has {} steps", blocks.len());
    };

    shell(t, print).await;
    let objects = documents(&std::fs::read_to_string(t.dir().join("objects.yaml")).unwrap());
    let targets = async || {
        let mut targets = Vec::new();
        for object in &objects {
            targets.push(without_bookkeeping(t.get(address(&object["spec"]["manifest"])).await));
        }
        targets
    };
    let web = objects.iter().find(|it| it["spec"]["manifest"]["kind"] == "Deployment").unwrap();
    let (web_object, web) = (address(web), address(&web["spec"]["manifest"]));
    // The deployment controller adds this when it gets round to it.
    t.wait_until(&web, |it| {
        it["metadata"]["annotations"]["deployment.kubernetes.io/revision"] == "1"
    })
    .await;
    let before = targets().await;

    shell(t, observe).await;
    for object in &objects {
        let observed = t.wait(address(object), "UpToDate=True/ObserveMatched").await;
        assert_eq!(condition(&observed, "PreviousOwner")["reason"], "Helm");
    }

    shell(t, manage).await;
    for object in &objects {
        let managing = t.wait(address(object), "UpToDate=True/ObserveMatched").await;
        assert_eq!(managing["status"]["inventory"][0]["state"], "Adopted", "{managing:#}");
    }
    assert_eq!(targets().await, before);

    let version =
        |deployment: &Value| deployment["metadata"]["labels"]["app.kubernetes.io/version"].clone();
    assert!(version(&t.get(&web).await).is_string());
    shell(t, drop_a_label).await;
    t.wait_until(&web, |it| version(it).is_null()).await;

    shell(t, retire).await;
    assert_mentions(t.helm(&format!("uninstall {release}")).await.expect(1).stderr, &["not found"]);
    assert_eq!(targets().await.len(), before.len());
    t.wait_until(&web_object, |it| condition(it, "PreviousOwner").is_null()).await;
    objects.len()
}

/// The generation and the uid stay in.
fn without_bookkeeping(mut resource: Value) -> Value {
    for pointer in ["/status", "/metadata/managedFields", "/metadata/resourceVersion"] {
        resource.pointer_mut(pointer).map(Value::take);
    }
    resource
}
