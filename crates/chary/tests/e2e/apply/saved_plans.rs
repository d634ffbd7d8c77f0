//! `--plan`: the reviewed plan, or nothing.

use super::*;

const REVIEWED: &str = "--plan plan.json";

fn settings(theme: &str) -> Value {
    config_map("settings", json!({"theme": theme, "language": "en"}))
}

#[tokio::test]
async fn what_does_not_alter_the_plan_is_no_obstacle() {
    let t = Scenario::bare().await;
    apply(&t, "--yes", &[deployment("web"), settings("light")], 0).await;
    revised(&t, "web").await;
    let mut next = [with_image(deployment("web"), "web:2"), settings("dark")];
    let plan = save_plan(&t, "", &next).await;
    assert_eq!(plan["formatVersion"], 1);
    assert_mentions(&plan["cluster"], &[&t.access().server, "\"context\":\"", "\"id\":\"cluster-"]);

    t.kubectl("scale deployment/web --replicas 7").await.expect(0);
    t.patch_status("Deployment/web", json!({"status": {"collisionCount": 3}})).await;
    t.patch("ConfigMap/settings", json!({"data": {"theirs": "1"}})).await;
    t.apply(config_map("unrelated", json!({}))).await;
    next.reverse();
    let report = apply(&t, REVIEWED, &next, 0).await;
    assert_eq!(results(&report), ["done update settings", "done update web"]);
    assert_eq!((&report["id"], &report["result"]), (&plan["id"], &json!("applied")));
    assert_eq!(named(&report, "settings")["changes"][0]["after"], "dark");
    assert_eq!(t.get("Deployment/web").await["spec"]["replicas"], 7);
    assert_eq!(t.get("ConfigMap/settings").await["data"]["theirs"], "1");
    apply(&t, REVIEWED, &next, 0).await;
}

#[tokio::test]
async fn another_input_is_another_plan() {
    let t = Scenario::bare().await;
    let (kept, new) = (config_map("kept", json!({"a": "1"})), config_map("new", json!({})));
    apply(&t, "--yes", &[settings("light"), kept.clone(), config_map("old", json!({}))], 0).await;
    t.file("base.json", config_map("old", json!({})));
    let reviewed = vec![settings("dark"), kept.clone(), new.clone()];
    save_plan(&t, "--base base.json", &reviewed).await;
    let (before, base) = (stored(&t).await, "--base base.json");

    for (input, flags, said) in [
        (vec![settings("blue"), kept.clone(), new.clone()], base, "its manifest has changed"),
        // Its plan is a part of the reviewed one, but the rest is not done.
        (vec![settings("light"), kept.clone(), new.clone()], base, "its manifest has changed"),
        (vec![settings("dark"), kept.clone()], base, "was to be created, and is not in the plan"),
        (vec![settings("dark"), new.clone()], base, "kept (it was to be unchanged"),
        ([reviewed.clone(), vec![config_map("more", json!({}))]].concat(), base, "not in the plan"),
        (reviewed.clone(), "", "old (it was to be deleted"),
        (reviewed.clone(), "--base base.json --field-manager other", "the field manager kubectl"),
    ] {
        let output =
            t.chary(&format!("apply -f - {REVIEWED} {flags}")).stdin(list(&input)).await.expect(3);
        assert_mentions(output.stdout + &output.stderr, &[said, "nothing was written"]);
        assert_eq!(stored(&t).await, before);
    }
    apply(&t, &format!("{REVIEWED} {base}"), &reviewed, 0).await;
}

#[tokio::test]
async fn a_cluster_that_has_moved_under_the_plan_is_shown_and_left_alone() {
    let t = Scenario::bare().await;
    let next =
        [config_map("settings", json!({"theme": "dark"})), config_map("new", json!({"a": "1"}))];
    for (edit, said) in [
        ("patch configmap settings -p {\"data\":{\"theme\":\"blue\"}}", "\"blue\" -> \"dark\""),
        // The field that was to go is another manager's now, and would stay.
        ("patch configmap settings -p {\"data\":{\"language\":\"de\"}}", "- data.language: \"en\""),
        ("delete configmap settings", "it was to be updated, and now would be created"),
        (
            "create configmap new --from-literal a=2",
            "it was to be created, and now would be updated",
        ),
        ("replace --force -f old.json --field-manager kubectl", "deleted and created again"),
    ] {
        t.kubectl("delete configmap settings new --ignore-not-found").await.expect(0);
        t.file("old.json", settings("light"));
        apply(&t, "--yes", &[settings("light")], 0).await;
        save_plan(&t, "", &next).await;
        t.kubectl(edit).await.expect(0);
        let before = stored(&t).await;

        let shown = t.chary(&format!("apply -f - {REVIEWED}")).stdin(list(&next)).await.expect(3);
        assert_mentions(shown.stdout, &[said]);
        let report = apply(&t, REVIEWED, &next, 3).await;
        assert_eq!((&report["result"], items(&report["differences"]).len()), (&json!("stale"), 1));
        assert_eq!(stored(&t).await, before);
    }
}

#[tokio::test]
async fn a_plan_is_for_one_cluster() {
    let (here, there) = Scenario::exclusive_pair().await;
    let input = [within("default", config_map(&here.ns, json!({})))];
    there.file("plan.json", save_plan(&here, "", &input).await);
    let report = apply(&there, REVIEWED, &input, 3).await;
    assert_mentions(&report["message"], &["another cluster", &here.access().server]);
    assert_eq!(there.find(address(&input[0])).await, None);
    tokio::join!(here.finish(), there.finish());
}

#[tokio::test]
async fn a_plan_holds_no_trace_of_a_secret_and_covers_the_live_ones_version() {
    let t = Scenario::bare().await;
    let values = [t.canary(), t.canary(), t.canary()];
    let login =
        |value: &str| [secret("login", "stringData", json!({"password": value, "user": "web"}))];
    crate::plan::apply_client_side(&t, &login(&values[0])[0]).await;
    let plan = save_plan(&t, "", &login(&values[1])).await;
    assert_eq!(save_plan(&t, "", &login(&values[2])).await, plan);

    t.patch("Secret/login", json!({"stringData": {"password": values[1]}})).await;
    let mut said = plan.to_string();
    for (flags, code) in
        [(REVIEWED, 3), ("--plan plan.json -o json", 3), ("--yes -o json --wait", 0)]
    {
        let output =
            t.chary(&format!("apply -f - {flags}")).stdin(&login(&values[2])[0]).await.expect(code);
        said.extend([output.stdout, output.stderr]);
    }
    for (format, value) in ["text", "markdown"].iter().zip(&values) {
        let output = t
            .chary(&format!("apply -f - --yes -o {format}"))
            .stdin(&login(value)[0])
            .await
            .expect(0);
        said.extend([output.stdout, output.stderr]);
    }
    for value in values {
        let encoded = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, &value);
        assert!(!said.contains(&value) && !said.contains(&encoded), "{said}");
    }
}

#[tokio::test]
async fn a_file_that_is_not_the_plan_as_it_was_printed_is_an_error() {
    let t = Scenario::bare().await;
    let input = [settings("dark")];
    let plan = save_plan(&t, "", &input).await.to_string();
    for (file, said) in [
        (plan[..plan.len() / 2].to_owned(), "cut short"),
        (plan.replace("dark", "blue"), "edited"),
        (plan.replace("\"formatVersion\":1", "\"formatVersion\":2"), "format version 2"),
        (input[0].to_string(), "not a saved plan"),
        ("Plan: 1 to create".into(), "not a plan"),
    ] {
        t.file("plan.json", file);
        let output = t.chary(&format!("apply -f - {REVIEWED}")).stdin(list(&input)).await.expect(2);
        assert_mentions(output.stderr, &["plan.json", said, "chary plan -o json"]);
    }
    assert_eq!(stored(&t).await, [] as [Value; 0]);
}

#[tokio::test]
async fn what_ignore_hides_is_not_done() {
    let t = Scenario::bare().await;
    let version = |theme, pin| {
        [settings(theme), secret("login", "stringData", json!({"pin": pin, "theme": theme}))]
    };
    apply(&t, "--yes", &version("light", "1"), 0).await;
    t.patch("ConfigMap/settings", json!({"data": {"language": "de"}})).await;
    let ignore = "--ignore data.language --ignore data.pin";
    save_plan(&t, ignore, &version("dark", "2")).await;
    apply(&t, &format!("{REVIEWED} {ignore}"), &version("dark", "2"), 0).await;
    assert_eq!(
        t.get("ConfigMap/settings").await["data"],
        json!({"theme": "dark", "language": "de"})
    );
    assert_eq!(t.get("Secret/login").await["data"], json!({"pin": "MQ==", "theme": "ZGFyaw=="}));
}
