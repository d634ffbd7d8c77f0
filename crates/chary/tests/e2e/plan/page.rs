//! `-o html`, in a real browser.

use testbed::Browser;

use super::*;

const TAB: &str = "\u{e004}";
const ENTER: &str = "\u{e007}";
const MARKUP: &str = r#"</pre></script><img src=x onerror="document.title='ran'">"#;

async fn shown(browser: &Browser) -> Vec<Value> {
    let titles = "[...document.querySelectorAll('h3 a')].filter(it => it.checkVisibility()).map(it => it.text)";
    items(&browser.evaluate(titles).await.unwrap()).to_vec()
}

async fn is_on_screen(browser: &Browser, text: &str) -> bool {
    browser.evaluate(&format!("document.body.innerText.includes({})", json!(text))).await.unwrap()
        == true
}

#[tokio::test]
#[ignore = "needs Chromium and ChromeDriver"]
async fn a_page_is_searched_filtered_and_linked_by_keyboard_and_read_without_scripts() {
    let t = Scenario::bare().await;
    let password = t.canary();
    let mut login = secret("login", "stringData", json!({"password": password}));
    login["metadata"]["annotations"]["note"] = MARKUP.into();
    let arguments = super::reading::upgrade(&t, login).await;
    let html = t.chary(&format!("{arguments} -o html")).await.expect(1).stdout;
    assert!(!html.contains(&password) && html.contains("(sensitive)") && html.contains("As of 2."));
    let (page, browser) = (t.file("plan.html", html), Browser::start().await.unwrap());
    let title = |kind: &str, name: &str| json!(format!("{kind} {}/{name}", t.ns));

    browser.open(&page, "").await.unwrap();
    assert_eq!(shown(&browser).await.len(), 113);
    assert!(is_on_screen(&browser, "1 to create, 110 to update, 1 to delete").await);
    let loaded = "performance.getEntriesByType('resource').length + document.images.length";
    assert_eq!(browser.evaluate(loaded).await.unwrap(), 0);

    browser.press("/ONERROR").await.unwrap();
    assert_eq!(shown(&browser).await, [title("Secret", "login")]);
    assert!(
        is_on_screen(&browser, "1 of 112").await
            && is_on_screen(&browser, "</script><img src=x").await
    );
    // Past four filters and the resource's link.
    browser.press(&(TAB.repeat(6) + ENTER)).await.unwrap();
    assert!(!is_on_screen(&browser, "<img").await);

    for (tabs, letters, expected) in [
        (1, "del", vec![title("ConfigMap", "retired")]),
        (2, "Role", vec![title("Role", "reader")]),
        (4, "rest", vec![title("Deployment", "app0")]),
    ] {
        browser.open(&page, "").await.unwrap();
        browser.press(&format!("/{}{letters}", TAB.repeat(tabs))).await.unwrap();
        assert_eq!(shown(&browser).await, expected);
    }
    browser.open(&page, "").await.unwrap();
    browser.click("[name=namespace] option:last-child").await.unwrap();
    assert_eq!(shown(&browser).await.len(), 111);

    browser.open(&page, &format!("#Deployment/{}/app7", t.ns)).await.unwrap();
    assert!(is_on_screen(&browser, r#""example.com/app7:1" -> "example.com/app7:2""#).await);

    let mut backgrounds = Vec::new();
    for scheme in ["light", "dark"] {
        let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        browser.devtools("Emulation.setEmulatedMedia", media).await.unwrap();
        backgrounds.push(
            browser.evaluate("getComputedStyle(document.body).backgroundColor").await.unwrap(),
        );
    }
    assert_ne!(backgrounds[0], backgrounds[1]);
    assert_eq!(browser.command("se/log", json!({"type": "browser"})).await.unwrap(), json!([]));

    let review = t.chary("schema check old.json new.json -o html").await.expect(1).stdout;
    browser.open(&t.file("review.html", review), "").await.unwrap();
    assert!(is_on_screen(&browser, "losesData: v1 spec.field399").await);

    browser.devtools("Emulation.setScriptExecutionDisabled", json!({"value": true})).await.unwrap();
    browser.open(&page, "").await.unwrap();
    assert_eq!(shown(&browser).await.len(), 113);
    assert!(
        is_on_screen(&browser, "allows delete on secrets").await
            && !is_on_screen(&browser, "112 of").await
    );
    assert_eq!(browser.evaluate("document.forms[0].checkVisibility()").await.unwrap(), false);
    t.finish().await;
}

const WIDTHS: [u32; 3] = [390, 900, 1400];

async fn resize(browser: &Browser, width: u32) {
    let screen = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
    browser.devtools("Emulation.setDeviceMetricsOverride", screen).await.unwrap();
}

async fn expect(browser: &Browser, condition: &str) {
    let holds = async || (browser.evaluate(condition).await.unwrap() == true).then_some(());
    eventually(condition, holds).await;
}

/// A script that tells whether `element` is in the window, and nothing covers it.
fn in_sight(element: &str) -> String {
    format!(
        "(it => it.contains((box => box ? document.elementFromPoint(box.left + 2, box.top + 2) : null)(it.getClientRects()[0])))({element})"
    )
}

#[tokio::test]
#[ignore = "needs Chromium and ChromeDriver"]
async fn a_page_answers_a_reviewer_on_a_phone_in_a_small_window_and_in_a_large_one() {
    let t = Scenario::bare().await;
    let same = config_map("same", json!({}));
    t.chary("apply --yes -f -").stdin(&same).await.expect(0);
    let html = t
        .chary(&format!("{} -o html", super::reading::upgrade(&t, same).await))
        .await
        .expect(1)
        .stdout;
    let (page, browser) = (t.file("plan.html", html), Browser::start().await.unwrap());
    let (b, ns) = (&browser, &t.ns);
    let heading = |id: &str| format!("document.getElementById('{id}').querySelector('h3 a')");
    let crd = format!("CustomResourceDefinition/widgets.{ns}.example.com");

    for width in WIDTHS {
        resize(b, width).await;
        let app7 = format!("Deployment/{ns}/app7");
        for fragment in [app7.clone(), app7.replace('/', "%2F")] {
            b.open(&page, &format!("#{fragment}")).await.unwrap();
            expect(b, &in_sight(&heading(&app7))).await;
        }
        b.evaluate(&format!("{}.focus()", heading(&app7))).await.unwrap();
        let shift_tab =
            json!({"type": "keyDown", "key": "Tab", "windowsVirtualKeyCode": 9, "modifiers": 8});
        b.devtools("Input.dispatchKeyEvent", shift_tab).await.unwrap();
        expect(
            b,
            &format!(
                "document.activeElement.tagName == 'SUMMARY' && {}",
                in_sight("document.activeElement")
            ),
        )
        .await;

        // Filtering from far down shows the first result.
        b.press("/plain").await.unwrap();
        expect(b, &in_sight("document.querySelector('article:not([hidden]) h3 a')")).await;
        expect(
            b,
            "[...document.querySelectorAll('option')].some(it => it.text == 'Deployment (0)')",
        )
        .await;
        b.command("url", json!({"url": "about:blank"})).await.unwrap();
        b.command("back", json!({})).await.unwrap();
        expect(b, "document.querySelector('input').value == 'plain' && document.querySelector('output').value == '84 of 111'").await;
        assert_eq!(shown(b).await.len(), 84);

        b.open(&page, "").await.unwrap();
        expect(b, "document.documentElement.scrollWidth <= innerWidth && document.forms[0].offsetHeight < innerHeight / 5").await;
        let topics = b
            .evaluate("[...document.querySelectorAll('nav b')].map(it => it.textContent)")
            .await
            .unwrap();
        assert_eq!(topics, json!(["Lost", "Restarts", "Access", "Images"]));
        b.press("/nowhere").await.unwrap();
        assert!(is_on_screen(b, "No change matches").await);
        b.click("#notice button").await.unwrap();
        assert!(is_on_screen(b, "111 of 111").await);
        // A link clears a filter that hides what it leads to.
        b.press("/deployment/app11").await.unwrap();
        assert_eq!(shown(b).await, [json!(format!("Deployment {ns}/app11"))]);
        b.click("nav p:last-child a").await.unwrap();
        expect(b, &in_sight(&heading("New/images"))).await;

        b.open(&page, "").await.unwrap();
        b.press("/example.com/app3").await.unwrap();
        assert!(is_on_screen(b, r#""example.com/app3:1" -> "example.com/app3:2""#).await);
        expect(b, "CSS.highlights.get('match').size >= 2").await;

        // Of a dashboard on one line, the page has the fields that differ. A CRD's descriptions stay closed.
        b.open(&page, &format!("#ConfigMap/{ns}/board3")).await.unwrap();
        assert!(is_on_screen(b, r#"+     "size": 6"#).await);
        b.open(&page, &format!("#{crd}")).await.unwrap();
        assert!(
            is_on_screen(b, "spec.field399").await && is_on_screen(b, "400 descriptions").await
        );
        assert!(!is_on_screen(b, "As of 2.").await);

        b.open(&page, &format!("#ConfigMap/{ns}/same")).await.unwrap();
        assert!(is_on_screen(b, "same unchanged").await);
        b.open(&page, "#Secret/other/key").await.unwrap();
        assert!(is_on_screen(b, "This plan has no change to Secret/other/key").await);
    }
    assert_eq!(b.command("se/log", json!({"type": "browser"})).await.unwrap(), json!([]));
    t.finish().await;
}

/// From 1 to 2 a claim goes, a role gains everything, a Deployment restarts, a long pattern changes in its middle, and
/// a CRD gets one limit in many places and one required field.
fn risky_application(t: &Cluster, version: usize) -> Vec<Value> {
    let is_new = version > 1;
    let field = |n| {
        (
            format!("name{n}"),
            if is_new {
                json!({"type": "string", "maxLength": 3})
            } else {
                json!({"type": "string"})
            },
        )
    };
    let mut spec = json!({"type": "object", "properties": (0..60).map(field).collect::<Value>()});
    spec["properties"]["size"] = json!({"type": "integer"});
    if is_new {
        spec["required"] = json!(["size"]);
    }
    let mut web = deployment("web");
    web["spec"]["template"]["spec"]["containers"][0]["image"] = format!("web:{version}").into();
    let pattern = format!("{0}middle{version}|{0}", "a|".repeat(400));
    let everything = if is_new { "*" } else { "none" };
    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "all"},
        "rules": [{"apiGroups": [everything], "resources": [everything], "verbs": [everything]}],
    });
    let claim = json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    });
    let all = [widget_crd(t, spec), web, config_map("filter", json!({"pattern": pattern})), role];
    all.into_iter().chain((!is_new).then_some(claim)).collect()
}

#[tokio::test]
#[ignore = "needs Chromium and ChromeDriver"]
async fn what_is_dangerous_stands_out_and_what_repeats_is_said_once_at_every_width() {
    let t = Scenario::bare().await;
    let old = risky_application(&t, 1);
    t.file("old.json", list(&old));
    t.file("new.json", list(&risky_application(&t, 2)));
    t.chary("apply --yes -f old.json").await.expect(0);
    t.wait(address(&old[0]), "Established").await;
    t.create(widget(&t, "stored", (0..60).map(|n| (format!("name{n}"), "too long")).collect()))
        .await;
    let html = t.chary("plan -f new.json --base old.json -o html").await.expect(1).stdout;
    let (page, browser) = (t.file("plan.html", html), Browser::start().await.unwrap());
    let (b, ns) = (&browser, &t.ns);
    let of = async |id: &str, expression: &str| {
        b.evaluate(&format!("(it => {expression})(document.getElementById('{id}'))")).await.unwrap()
    };

    for width in WIDTHS {
        resize(b, width).await;
        let filter = format!("ConfigMap/{ns}/filter");
        b.open(&page, &format!("#{filter}")).await.unwrap();
        let shown = of(&filter, "it.innerText").await;
        assert_mentions(text(&shown), &["a|middle1|a", "a|middle2|a", "characters cut"]);
        assert!(text(&shown).len() < 600, "{shown}");

        let crd = format!("CustomResourceDefinition/widgets.{ns}.example.com");
        b.open(&page, &format!("#{crd}")).await.unwrap();
        let shown = of(&crd, "it.innerText").await;
        assert_mentions(text(&shown), &["60 places", "spec.size", "required"]);
        assert!(!text(&shown).contains("name59"), "{shown}");
        assert_eq!(of(&crd, "it.offsetHeight < innerHeight").await, true);

        for scheme in ["light", "dark"] {
            let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
            b.devtools("Emulation.setEmulatedMedia", media).await.unwrap();
            for property in ["backgroundColor", "borderLeftColor"] {
                let mut colours = std::collections::HashSet::new();
                for id in ["PersistentVolumeClaim/data", "Role/all", "Deployment/web"] {
                    let id = id.replace('/', &format!("/{ns}/"));
                    colours.insert(of(&id, &format!("getComputedStyle(it).{property}")).await);
                }
                assert_eq!(colours.len(), 3, "{scheme} {property}: {colours:?}");
            }
        }
    }
    t.finish().await;
}
