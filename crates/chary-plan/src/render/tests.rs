use serde_json::{Value, json};

use super::{markdown::COMMENT_LIMIT, *};
use crate::schema::{Class, Finding};
use crate::{Action, Failure, Managers, Plan, ResourcePlan, kubernetes};

fn config_map(name: &str, data: Value) -> Value {
    json!({
        "apiVersion": "v1", "kind": "ConfigMap", "data": data,
        "metadata": {"name": name, "namespace": "shop", "managedFields": [
            {"manager": "helm", "fieldsV1": {"f:data": {"f:size": {}, "f:conf": {}}}},
        ]},
    })
}

fn between(before: Option<Value>, after: Option<Value>) -> ResourcePlan {
    let at = kubernetes::identity(before.as_ref().or(after.as_ref()).unwrap());
    let side = |value: Value| (Managers::of(&value), kubernetes::content(&value));
    let (before, after) = (before.map(side), after.map(side));
    ResourcePlan::between(
        at,
        before.as_ref().map(|(managers, doc)| (doc, managers)),
        after.as_ref().map(|(managers, doc)| (doc, managers)),
    )
}

fn update(name: &str, before: Value, after: Value) -> ResourcePlan {
    between(Some(config_map(name, before)), Some(config_map(name, after)))
}

fn blocked(name: &str, message: &str) -> ResourcePlan {
    let at = kubernetes::identity(&config_map(name, Value::Null));
    ResourcePlan::blocked(at, Action::Update, &Failure::invalid(message))
}

fn report(resources: Vec<ResourcePlan>) -> Report {
    Report::of(&Plan { resources, skipped: None }, Detail::Brief)
}

fn uncoloured(report: &Report) -> String {
    let text = report.text();
    let mut parts = text.split("\u{1b}[");
    let first = parts.next().unwrap();
    parts.fold(first.to_owned(), |text, part| text + part.split_once('m').unwrap().1)
}

fn sample() -> Report {
    let conf = |fifth| format!("1\n2\n3\n4\n{fifth}\n6\n");
    let sidecar =
        json!({"name": "proxy", "image": "proxy:1", "args": ["--listen", "127.0.0.1:8080"]});
    report(vec![
        update(
            "web",
            json!({"size": 2, "conf": conf("old"), "gone": "x", "pods": []}),
            json!({"size": 3, "conf": conf("new"), "pods": [sidecar]}),
        ),
        between(None, Some(config_map("new", json!({"a": "1", "conf": conf("5")})))),
        between(Some(config_map("old", json!({}))), None),
        update("same", json!({}), json!({})),
        blocked("stuck", "data: field is immutable"),
    ])
}

#[test]
fn text_reads_like_a_plan() {
    insta::assert_snapshot!(uncoloured(&sample()), @r#"
    ! ConfigMap shop/stuck (blocked, Invalid)
        ! data: field is immutable

    - ConfigMap shop/old (delete)
    # New images (1)
        + proxy:1 (in ConfigMap shop/web)

    ~ ConfigMap shop/web (update)
        ~ data.conf: (owned by helm)
            # from line 2
              2
              3
              4
            - old
            + new
              6
        - data.gone: "x"
        + data.pods[name=proxy]:
            + args: ["--listen", "127.0.0.1:8080"]
            + image: "proxy:1"
            + name: "proxy"
        ~ data.size: 2 -> 3 (owned by helm)

    + ConfigMap shop/new (create)
        + data.a: "1"
        + data.conf:
            + 1
            + 2
            + 3
            + 4
            + 5
            + 6

    Plan: 1 to create, 1 to update, 1 to delete, 1 unchanged, 1 blocked.
    "#);
    assert!(sample().text().contains("\u{1b}[32m+ new\u{1b}[0m"));
}

#[test]
fn markdown_folds_each_resource_and_leads_with_the_blocked() {
    let report =
        report(vec![update("web", json!({"size": 2}), json!({"size": 3})), blocked("b", "no")]);
    insta::assert_snapshot!(report.markdown(), @r"
    **Plan: 0 to create, 1 to update, 0 to delete, 0 unchanged, 1 blocked.**

    <details open><summary>! <code>ConfigMap shop/b</code> (blocked, Invalid)</summary>

    ```diff
    ! no
    ```

    </details>

    <details><summary>~ <code>ConfigMap shop/web</code> (update)</summary>

    ```diff
    ! data.size: 2 -> 3 (owned by helm)
    ```

    </details>
    ");
}

#[test]
fn only_a_plan_with_nothing_to_do_says_no_changes() {
    assert_eq!(
        uncoloured(&report(vec![update("a", json!({}), json!({}))])),
        "No changes: 1 unchanged.\n"
    );
    assert!(!report(vec![blocked("a", "forbidden")]).text().contains("No changes"));
}

#[test]
fn a_large_new_resource_is_shown_in_short() {
    let data: Value = (0..50).map(|n| (format!("key{n:02}"), "x".repeat(500))).collect();
    let text = uncoloured(&report(vec![between(None, Some(config_map("big", data)))]));
    assert!(text.contains("key03") && !text.contains("key04"), "{text}");
    assert!(text.contains("# and 46 more changes folded") && text.len() < 1000, "{text}");
}

#[test]
fn invisible_differences_are_spelled_out() {
    let text = |before, after| {
        uncoloured(&report(vec![update("a", json!({"k": before}), json!({"k": after}))]))
    };
    assert!(text("a\nb", "a\nb\n").contains("- b\n        # no newline at the end\n        + b\n"));
    assert!(text("a\r\nb\n", "a\nb\n").contains("- a\\r\n"));
}

#[test]
fn control_characters_reach_no_format() {
    let nasty = "\u{1b}]0;title\u{7}\u{9b}2J\u{7f}\r\u{202e}";
    let mut resource = update(nasty, json!({"a": nasty}), json!({nasty: format!("x\n{nasty}\n")}));
    resource.warnings.push(nasty.into());
    let resources = vec![resource, blocked("b", nasty)];
    let as_json = json(&resources).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&as_json).unwrap()[0]["name"], nasty);
    let report = report(resources);
    for output in [uncoloured(&report), report.markdown(), report.html(), as_json] {
        assert!(
            !output.contains(|c: char| c != '\n' && (c.is_control() || c == '\u{202e}')),
            "{output:?}"
        );
    }
}

#[test]
fn no_value_breaks_out_of_markdown() {
    let value = "```\n`````\n</details><img src=x>\n";
    let markdown = report(vec![update(
        "</code><b>`",
        json!({"conf": value}),
        json!({"conf": format!("{value}x")}),
    )])
    .markdown();
    let [before, inside, after] = markdown.split("\n``````").collect::<Vec<_>>()[..] else {
        panic!("expected one fence of six: {markdown}");
    };
    assert!(inside.contains("<img src=x>"));
    assert!(!before.contains("<b>") && !before.contains('`'), "{before}");
    assert_eq!(after, "\n\n</details>\n");
}

#[test]
fn markdown_fits_one_comment_and_says_what_it_cut() {
    let huge = || {
        let lines: String = (0..5000).map(|n| format!("line {n} é\n")).collect();
        update("huge", json!({}), json!({"conf": lines, "one": "é".repeat(100_000)}))
    };
    let small =
        |n: usize| update(&format!("small-{n}"), json!({"size": 1}), json!({"size": n + 2}));

    let few = report(vec![huge(), small(0)]).markdown();
    assert!(few.len() <= COMMENT_LIMIT && few.len() > COMMENT_LIMIT / 2, "{}", few.len());
    assert!(few.contains("lines folded)") && few.contains("data.size: 1 -> 2"));

    let resources = (0..2000).map(small).chain([huge(), blocked("last", "no")]);
    let many = report(resources.collect()).markdown();
    assert!(many.len() <= COMMENT_LIMIT);
    assert!(many.contains("shop/last") && many.ends_with("left out to fit one comment.\n"));
    assert_eq!(many.matches("<details").count(), many.matches("</details>").count());
}

#[test]
fn unmanaged_fields_follow_the_summary_in_brief() {
    let resource = |n| ResourcePlan {
        unmanaged: vec!["data.added".parse().unwrap()],
        ..update(&format!("c{n}"), json!({}), json!({}))
    };
    let text = uncoloured(&report((0..7).map(resource).collect()));
    assert!(
        text.contains(
            "Unmanaged, and left alone, in ConfigMap shop/c4: data.added\n2 more resources"
        ),
        "{text}"
    );
}

#[test]
fn a_long_string_shows_the_part_that_differs() {
    let text = |before: String, after: String| {
        uncoloured(&report(vec![update("a", json!({"k": before}), json!({"k": after}))]))
    };
    let packed = |size| json!({"a": "x".repeat(50), "panels": [{"size": size}]}).to_string();
    assert!(text(packed(1), packed(2)).contains(r#"+       "size": 2"#));
    let prose = |word| format!("{0} {word} {0}", "é".repeat(5000));
    let shown = text(prose("old"), prose("new"));
    assert!(
        shown.contains("é new é") && shown.contains("[4961 characters cut]") && shown.len() < 700,
        "{shown}"
    );
    let respaced = text(packed(1), packed(1).replace(':', ": "));
    assert!(respaced.contains(r#"\"size\": 1"#), "{respaced}");
}

#[test]
fn images_are_found_in_flags_and_in_new_resources() {
    let pod = |tag| json!({"args": [format!("--sidecar=example.com/a/b:{tag}"), format!("--url=https://example.com/x:{tag}")]});
    let deep = json!({"a": 1, "b": 1, "c": 1, "d": 1, "z": [{"image": "nginx"}]});
    let text = uncoloured(&report(vec![
        update("a", pod(1), pod(2)),
        between(None, Some(config_map("b", deep))),
    ]));
    let images = "# New images (2)\n    + example.com/a/b:2 (was 1, in ConfigMap shop/a)\n    + nginx (in ConfigMap shop/b)\n";
    assert!(text.starts_with(images), "{text}");
}

#[test]
fn what_is_dangerous_outlasts_any_cut() {
    let deleted = |n| between(Some(config_map(&format!("gone-{n}"), json!({}))), None);
    let updated = |n: usize| update(&format!("c{n}"), json!({"size": 0}), json!({"size": n + 1}));
    let wordy = blocked("wordy", &"a long refusal\n".repeat(20_000));
    let report =
        report((0..3000).map(updated).chain((0..300).map(deleted)).chain([wordy]).collect());
    let markdown = report.markdown();
    assert!(markdown.len() <= COMMENT_LIMIT && markdown.contains("more lines, cut to fit"));
    for shown in [markdown, uncoloured(&report)] {
        assert!(shown.contains("300 resources") && shown.contains("shop/gone-299"));
    }
}

#[test]
fn a_finding_in_very_many_places_is_said_once_and_leaves_room() {
    let finding = |n| {
        let [crd, version, path, message] =
            ["c", "v1", &format!("spec.{n:0>140}"), "it is removed"].map(Into::into);
        Finding {
            affected: None,
            unchecked: None,
            crd,
            version,
            path,
            message,
            class: Class::LosesData,
        }
    };
    let crd = ResourcePlan {
        findings: (0..900).map(finding).collect(),
        ..update("c", json!(1), json!(2))
    };
    let report = report(vec![crd, update("web", json!({"size": 2}), json!({"size": 3}))]);
    assert!(report.text().lines().count() <= 300);
    for shown in [uncoloured(&report), report.markdown()] {
        assert!(
            shown.contains("losesData: 900 places: it is removed (")
                && shown.contains("data.size: 2 -> 3")
        );
    }
}

#[test]
fn a_page_has_the_differing_part_of_a_long_line_and_each_finding_once() {
    let pattern = |middle: &str| json!({"regex": format!("{0}{middle}{0}", "a|".repeat(300))});
    let finding = |message: &str, path: String| Finding {
        affected: None,
        unchecked: None,
        crd: "widgets".into(),
        version: "v1".into(),
        path,
        message: message.into(),
        class: Class::RejectsWrites,
    };
    let repeats = (0..50).map(|n| finding("a limit is new", format!("spec.f{n}")));
    let findings = repeats.chain([finding("it is now required", "spec.size".into())]).collect();
    let resources =
        vec![ResourcePlan { findings, ..update("web", pattern("old"), pattern("new")) }];
    let page = Report::of(&Plan { resources, skipped: None }, Detail::Page).html();
    assert!(
        page.contains("a|newa|")
            && page.contains("characters cut")
            && !page.contains(&"a|".repeat(50))
    );
    assert_eq!((page.matches("a limit is new").count(), page.contains("spec.f49")), (1, true));
    let (_, after_places) = page.split_once("</details>").unwrap();
    assert!(after_places.split("<details").next().unwrap().contains("it is now required"));
}

#[test]
fn only_the_servers_own_label_of_a_job_is_hidden() {
    let job = crate::Ref::new("batch/v1", "Job", None, "once");
    for (path, is_hidden) in [
        (r#"spec.selector.matchLabels["batch.kubernetes.io/controller-uid"]"#, true),
        ("spec.template.metadata.labels.controller-uid", true),
        ("spec.template.spec.containers[name=controller-uid]", false),
        ("metadata.labels.my-controller-uid", false),
    ] {
        assert_eq!(
            kubernetes::pods::is_counted_by_server(&job, &path.parse().unwrap()),
            is_hidden,
            "{path}"
        );
    }
}
