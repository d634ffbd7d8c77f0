//! What the end-to-end comparison with kubectl cannot reach: Pods, and kubeconfigs from Secrets.

use serde_json::{Value, json};

use super::*;

fn kubeconfig(cluster: Value, user: Value) -> Value {
    json!({
        "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": cluster}], "users": [{"name": "u", "user": user}],
    })
}

fn from_secret(kubeconfig: &Value) -> Result<Config, Failure> {
    Config::from_secret(&kubeconfig.to_string(), ExecPlugins::Refused)
}

fn in_pod(access: &Access, kubeconfig: &Value) -> Config {
    let pod = Pod {
        server: "https://127.0.0.2:443".into(),
        namespace: "own".into(),
        account: "/account".into(),
    };
    let kubeconfig = Kubeconfig::parse(kubeconfig.to_string().as_bytes(), Source::Process).unwrap();
    access.resolve(&kubeconfig, Some(pod)).unwrap()
}

#[test]
fn a_pod_supplies_what_the_kubeconfig_does_not() {
    let access = Access { insecure_skip_tls_verify: true, ..Access::default() };
    let config = in_pod(&access, &json!({}));
    assert_eq!((config.server.as_str(), &*config.namespace), ("https://127.0.0.2/", "own"));
    assert!(
        matches!(config.auth, Auth::TokenFile { path, .. } if path == Path::new("/account/token"))
    );

    let config = in_pod(&Access { token: "given".into(), ..access.clone() }, &json!({}));
    assert!(matches!(config.auth, Auth::Header(header) if header == "Bearer given"));

    let mut other = kubeconfig(json!({"server": "https://127.0.0.3"}), json!({}));
    let config = in_pod(&access, &other);
    assert_eq!((config.server.as_str(), &*config.namespace), ("https://127.0.0.3/", "own"));
    assert!(matches!(config.auth, Auth::None));
    other["contexts"][0]["context"]["namespace"] = "default".into();
    assert_eq!(in_pod(&access, &other).namespace, "default");
}

#[test]
fn a_secret_may_be_untidy_but_may_name_no_file() {
    let cluster = json!({"server": "https://127.0.0.1", "certificate-authority": "", "insecure-skip-tls-verify": true, "certificate-authority-data": "AAAA"});
    let untidy = kubeconfig(cluster.clone(), json!({"token": 1234, "tokenFile": "", "exec": null}));
    assert!(
        matches!(from_secret(&untidy).unwrap().auth, Auth::Header(header) if header == "Bearer 1234")
    );

    for field in ["tokenFile", "client-certificate", "client-key"] {
        let refusal =
            from_secret(&kubeconfig(cluster.clone(), json!({field: "/file"}))).err().unwrap();
        assert!(refusal.message.contains(&format!("a file ({field})")), "{refusal}");
    }
}

/// Every text field in turn gets every odd value.
#[test]
fn no_value_causes_a_panic_or_is_quoted() {
    let odd = [
        json!("hunter2\n"),
        json!("\u{0}hunter2"),
        json!("https://u:hunter2@"),
        json!("https://u:1/hunter2@h"),
        json!("u:hunter2@h:x"),
        json!("ftp://u:hunter2@h"),
        json!("https://u:hunter2@127.0.0.1"),
        json!("https://u:hunter2é@127.0.0.1"),
        json!(["hunter2"]),
        json!({"a": "hunter2"}),
        json!(""),
        json!(null),
    ];
    let cluster_fields =
        ["server", "proxy-url", "certificate-authority-data", "insecure-skip-tls-verify"];
    let user_fields =
        ["token", "username", "password", "as", "as-groups", "client-certificate-data"];
    let fields = (cluster_fields.map(|field| ("clusters", "cluster", field)).into_iter())
        .chain(user_fields.map(|field| ("users", "user", field)));
    for (list, entry, field) in fields {
        for value in &odd {
            let mut document = kubeconfig(json!({"server": "https://127.0.0.1"}), json!({}));
            document[list][0][entry][field] = value.clone();
            let shown = from_secret(&document).map_or_else(|it| it.message, |it| it.server.into());
            assert!(!shown.contains("hunter2"), "{field}: {shown}");
        }
    }
}
