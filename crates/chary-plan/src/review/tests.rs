use serde_json::{Value, json};

use super::*;
use crate::{Action, Doc, Managers, Path, Plan, Ref, ResourcePlan, TargetSet, render};

fn at() -> Ref {
    Ref::new("v1", "ConfigMap", Some("shop"), "settings")
}

fn doc(content: &Value) -> Option<Doc> {
    (!content.is_null()).then(|| Doc::new(content.clone()).masking([Path::of(["pin"])]))
}

/// Null is absence.
fn change(before: &Value, after: &Value) -> ResourcePlan {
    let (before, after, nobody) = (doc(before), doc(after), Managers::default());
    let [before, after] = [&before, &after].map(|it| it.as_ref().map(|doc| (doc, &nobody)));
    ResourcePlan::between(at(), before, after)
}

fn verdict(shown: &ResourcePlan, live: &Value, after: &Value) -> Option<String> {
    Difference::between(shown, &change(live, after), doc(live).as_ref()).map(|it| it.message)
}

fn cluster(id: &str) -> ClusterInfo {
    ClusterInfo {
        server: "https://a.example.com".into(),
        context: None,
        id: id.into(),
        kube_system_uid: None,
    }
}

fn saved(resources: Vec<ResourcePlan>) -> SavedPlan {
    SavedPlan::new(cluster("one"), "kubectl".into(), Plan { resources, skipped: None })
}

#[test]
fn what_is_left_of_an_update_is_the_same_plan_only_if_the_rest_is_done() {
    let shown = change(&json!({"a": 1, "b": 1, "c": 1}), &json!({"a": 2, "c": 1}));
    let others = Some("its changes differ from the reviewed ones");
    for (live, after, expected) in [
        (json!({"a": 1, "b": 1, "c": 1}), json!({"a": 2, "c": 1}), None),
        (json!({"a": 1, "b": 1, "c": 9}), json!({"a": 2, "c": 9}), None),
        (json!({"a": 2, "b": 1, "c": 1}), json!({"a": 2, "c": 1}), None),
        (json!({"a": 2, "c": 1}), json!({"a": 2, "c": 1}), None),
        (json!({"a": 5, "b": 1, "c": 1}), json!({"a": 2, "c": 1}), others),
        (json!({"a": 1, "b": 1, "c": 9}), json!({"a": 2, "c": 1}), others),
        // Another manager holds `b` now, so it would stay.
        (json!({"a": 2, "b": 1, "c": 1}), json!({"a": 2, "b": 1, "c": 1}), others),
        (json!(null), json!({"a": 2}), Some("it was to be updated, and now would be created")),
    ] {
        assert_eq!(verdict(&shown, &live, &after).as_deref(), expected, "{live} -> {after}");
    }
}

#[test]
fn a_replacement_may_be_half_done_but_not_begun_anew() {
    let (old, new) = (json!({"a": 1}), json!({"a": 2}));
    let replacing = |uid: &str| {
        let preconditions = Preconditions { uid: Some(uid.into()), ..Preconditions::default() };
        ResourcePlan { action: Action::Replace, preconditions, ..change(&old, &new) }
    };
    assert_eq!(verdict(&replacing("1"), &Value::Null, &new), None);
    assert_eq!(verdict(&replacing("1"), &new, &new), None);
    assert_eq!(Difference::between(&replacing("1"), &replacing("1"), None), None);
    assert!(Difference::between(&replacing("1"), &replacing("2"), None).is_some());
    assert!(Difference::between(&change(&old, &new), &replacing("1"), None).is_some());
}

#[test]
fn an_estimate_covers_the_fields_that_it_showed_in_any_spelling() {
    let live = json!({"cpu": "1", "size": 1});
    let shown = ResourcePlan { validated: false, ..change(&live, &json!({"cpu": 0.5, "size": 1})) };
    assert_eq!(verdict(&shown, &live, &json!({"cpu": "500m", "size": 1})), None);
    assert!(verdict(&shown, &live, &json!({"cpu": "500m", "size": 2})).is_some());
    let edited = json!({"cpu": "3", "size": 1});
    assert!(verdict(&shown, &edited, &json!({"cpu": "500m", "size": 1})).is_some());

    let shown = ResourcePlan { validated: false, ..change(&Value::Null, &json!({"a": 1})) };
    assert_eq!(verdict(&shown, &Value::Null, &json!({"a": 1, "defaulted": 1})), None);
    assert_eq!(verdict(&shown, &json!({"b": 1}), &json!({"a": 1, "b": 1})), None);
    assert!(verdict(&shown, &json!({"a": 7}), &json!({"a": 1})).is_some());
}

#[test]
fn a_secret_that_was_written_since_needs_a_new_review() {
    let at_version = |version: &str| {
        let preconditions = Preconditions { version: Some(version.into()), ..Default::default() };
        ResourcePlan { preconditions, ..change(&json!({"pin": "a"}), &json!({"pin": "b"})) }
    };
    assert_eq!(Difference::between(&at_version("1"), &at_version("1"), None), None);
    assert!(Difference::between(&at_version("1"), &at_version("2"), None).is_some());
}

#[test]
fn a_reviewed_delete_is_done_only_if_the_base_still_asks_for_it() {
    let reviewed = saved(vec![change(&json!({}), &Value::Null)]);
    let count = |dropped| reviewed.differences(&Plan::default(), &dropped, |_| None).len();
    assert_eq!((count([&at()].into_iter().collect()), count(TargetSet::default())), (0, 1));
    assert_eq!(
        saved(Vec::new()).differences(&reviewed.plan, &TargetSet::default(), |_| None).len(),
        1
    );
}

#[test]
fn the_id_follows_the_cluster_and_the_changes_but_no_secret() {
    let id = |after| saved(vec![change(&json!({"a": 1, "pin": "old"}), &after)]).id;
    let usual = id(json!({"a": 2, "pin": "one"}));
    assert_eq!(id(json!({"a": 2, "pin": "two"})), usual);
    assert_ne!(id(json!({"a": 2, "pin": "old"})), usual);
    assert_ne!(id(json!({"a": 3, "pin": "one"})), usual);
    let elsewhere = SavedPlan::new(cluster("two"), "kubectl".into(), Plan::default());
    assert_ne!(elsewhere.id, saved(Vec::new()).id);
}

#[test]
fn a_cluster_is_known_by_the_best_that_both_sides_could_read() {
    let at =
        |id, uid: Option<&str>| ClusterInfo { kube_system_uid: uid.map(Into::into), ..cluster(id) };
    let plan = SavedPlan::new(at("one", Some("a")), "kubectl".into(), Plan::default());
    for (id, uid, is_same) in [
        ("one", None, true),
        ("two", None, false),
        ("two", Some("a"), true),
        ("one", Some("b"), false),
    ] {
        assert_eq!(plan.mismatch(&at(id, uid), "kubectl").is_none(), is_same, "{id} {uid:?}");
    }
}

#[test]
fn a_file_is_read_in_any_layout_and_refused_after_any_edit_or_cut() {
    let odd = json!({"a.b/c": null, "list": [{"name": "x]\"y"}], "text": "\u{1b}\u{2028}é"});
    let plan = saved(vec![change(&json!({"a.b/c": 1.0e-7, "list": []}), &odd)]);
    let file = render::json(&plan.to_file()).unwrap();
    let compact = serde_json::from_str::<Value>(&file).unwrap().to_string();
    for text in [&file, &compact] {
        let read = SavedPlan::parse(text.as_bytes()).unwrap();
        assert_eq!(read.differences(&plan.plan, &TargetSet::default(), |_| None), []);
    }
    let refusal = |text: &str| SavedPlan::parse(text.as_bytes()).unwrap_err().message;
    for (end, _) in file.trim_end().char_indices() {
        assert!(refusal(&file[..end]).contains("cut short"), "{end}");
    }
    assert!(refusal(&file.replace("\"update\": 1", "\"update\": 0")).contains("edited"));
    assert!(
        refusal(&file.replace("\"formatVersion\": 1", "\"formatVersion\": 2"))
            .contains("version 2")
    );
    for other in ["[]", "7", "{\"resources\": []}", "kind: Secret"] {
        assert!(refusal(other).contains("it is not a"), "{other}");
    }
}

#[test]
fn a_new_workload_is_the_reviewed_one_only_with_all_of_its_fields() {
    let create = |container: Value| ResourcePlan {
        at: Ref::new("v1", "Pod", Some("shop"), "web"),
        ..change(&Value::Null, &json!({"containers": [container]}))
    };
    let shown = create(json!({"name": "web", "readOnly": true, "pullPolicy": "Always"}));
    let without_defaults = ResourcePlan {
        changes: create(json!({"name": "web", "readOnly": true})).changes,
        ..shown.clone()
    };
    assert_eq!(Difference::exactly(&shown, &without_defaults), None);
    for other in [
        json!({"name": "web", "pullPolicy": "Always"}),
        json!({"name": "web", "readOnly": false, "pullPolicy": "Always"}),
    ] {
        let now = create(other);
        assert!(
            Difference::exactly(&shown, &now).is_some()
                && Difference::between(&shown, &now, None).is_some()
        );
    }
}

#[test]
fn a_plan_that_showed_credentials_still_matches() {
    let settings = |password: &str| {
        json!({
            "env": [{"name": "DB_PASSWORD", "value": password}],
            "data": {"app.conf": format!("user: app\npassword: {password}\n")},
        })
    };
    let (live, wanted) = (settings("old-value"), settings("new-value"));
    let now = change(&live, &wanted);
    let mut former = now.clone();
    for change in &mut former.changes {
        let [before, after] = [&live, &wanted].map(|it| change.path.get(it).cloned());
        (change.before, change.after, change.sensitive) = (before, after, false);
    }
    (former.before, former.after) = (Some(live.clone().into()), Some(wanted.clone().into()));

    let file = serde_json::to_vec(&saved(vec![former]).to_file()).unwrap();
    let opened = SavedPlan::parse(&file).unwrap().plan.resources.remove(0);
    assert_eq!(Difference::between(&opened, &now, doc(&live).as_ref()), None);
    assert_eq!(
        Difference::between(&opened, &change(&wanted, &wanted), doc(&wanted).as_ref()),
        None
    );
    assert!(!json!(opened).to_string().contains("-value"));
}

#[test]
fn a_plan_depends_on_the_live_version_unless_it_keeps_every_credential() {
    let text = |text: &str| json!({"app.conf": text});
    for (before, after, depends) in [
        (json!({"password": "a1"}), json!({"password": "$(FROM_SECRET)"}), true),
        (text("level: 1\ntoken: a1"), text("level: 1"), true),
        (text("level: 1\ntoken: a1"), text("level: 1\ntoken: a2"), true),
        (text("level: 1\ntoken: a1"), text("level: 2\ntoken: a1"), false),
    ] {
        let whole = Doc::new(json!({"metadata": {"resourceVersion": "7"}}));
        let live = crate::Live { whole, ..Default::default() };
        let version = Preconditions::of(&change(&before, &after), Some(&live)).version;
        assert_eq!(version.is_some(), depends, "{before} -> {after}");
    }
}
