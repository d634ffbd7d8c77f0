use proptest::prelude::*;
use serde_json::json;

use super::*;

/// Checks that each `s3cr3t` of `document` is masked, and nothing else.
fn assert_masks_the_marked(document: Value) {
    let expected = document.to_string().replace("s3cr3t", SENSITIVE);
    let shown = masked(Cow::Owned(document));
    assert_eq!(shown.to_string(), expected);
    assert_eq!(masked(Cow::Borrowed(&shown)), shown);
}

#[test]
fn a_value_is_masked_by_its_name() {
    for name in ["DB_PASSWORD", "adminPassword", "api-key", "JWT_SECRET", "SMTP_PASS", "auth.token"]
    {
        assert_masks_the_marked(json!({"data": {name: "s3cr3t"}}));
        assert_masks_the_marked(json!({"env": [{"name": name, "value": "s3cr3t"}]}));
    }
    assert_masks_the_marked(json!(["--user", "app", "--password", "s3cr3t", "--token", "--quiet"]));
    for value in [json!(123456), json!("Tr0ub(4)")] {
        assert_eq!(masked(Cow::Owned(json!({"password": value})))["password"], SENSITIVE);
    }
    for value in ["Zm9vYmFy", "0123456789abcdef0123"] {
        assert_eq!(masked(Cow::Owned(json!({"cookieSecret": value})))["cookieSecret"], SENSITIVE);
    }
}

#[test]
fn of_a_text_only_the_credential_is_masked() {
    for text in [
        "host: db\n  password: s3cr3t\nport: 5432\n",
        "[db]\r\npassword = s3cr3t\r\nuser = app\r\n",
        r#"{"user": "app", "apiKey": "s3cr3t", "retries": 3}"#,
        "- name: DB_PASSWORD\n  value: s3cr3t\n- name: MODE\n  value: fast\n",
        r#"[{"name":"DB_PASSWORD","value":"s3cr3t"}]"#,
        "PGPASSWORD=s3cr3t psql -h db",
        "migrate --password s3cr3t --verbose",
        "--db-password=s3cr3t",
        "--password s3cr3t --drop-all",
        r#"{"args":["--password","s3cr3t","--token","--quiet"]}"#,
        "args:\n- --password\n- s3cr3t\n- --quiet\n",
        "db:\n  password: |\n    s3cr3t\n  user: app\n",
        "smtp_pass: s3cr3t",
        "Basic s3cr3t",
        "https://x-access-token:s3cr3t@example.com/org/repo",
        "port 6379\nrequirepass s3cr3t\n",
        "postgres://app:s3cr3t@db:5432/shop?sslmode=require",
        "jdbc:mysql://db/shop?password=s3cr3t&user=app",
        "Server=db;Pwd=s3cr3t;Database=shop",
        "-----BEGIN EC PRIVATE KEY-----\ns3cr3t\n-----END EC PRIVATE KEY-----\n",
    ] {
        assert_masks_the_marked(json!({"data": {"app.conf": text}}));
    }
    for (text, shown) in [
        ("password: two words; more", "password: (sensitive)"),
        (r#"{"token": "a\"b", "c": 1}"#, r#"{"token": "(sensitive)", "c": 1}"#),
        ("password: 'Tr0ub(4)'", "password: '(sensitive)'"),
        ("redis://:Tr0ub(4)@cache", "redis://:(sensitive)@cache"),
        ("amqp://app:p@ss@queue/", "amqp://app:(sensitive)@queue/"),
        ("Authorization: Bearer eyJ0.eyJ1.c2ln", "Authorization: Bearer (sensitive)"),
    ] {
        assert_eq!(*masked(Cow::Owned(text.into())), shown);
    }
}

#[test]
fn what_only_leads_to_a_credential_stays_visible() {
    assert_masks_the_marked(json!({
        "metadata": {"labels": {"token": "a1"}, "annotations": {"checksum/secret": "0123456789abcdef0"}},
        "existingSecret": "db-login",
        "secretName": "Db",
        "env": [
            {"name": "DB_PASSWORD", "value": "$(FROM_SECRET)"},
            {"name": "API_TOKEN", "value": "/var/run/secrets/token"},
            {"name": "ALLOW_EMPTY_PASSWORD", "value": "true"},
            {"name": "ADMIN_PASSWORD", "value": ""},
            {"name": "TOKEN_TTL", "value": "1h"},
            {"name": "URL", "value": "postgres://app:${PASSWORD}@db:5432/a@b"},
        ],
        "script": "if token == nil then\nproxy_pass http://web;\nenter your password here\npassword: $PASSWORD",
        "code": "token = os.environ['TOKEN']\n  password = read_file(path);\n",
        "openAPIV3Schema": {"description": "password: the user's"},
        "texts": ["example.com/auth-token:1.2.3", "http://auth-token:8080/v1", "Basic Authentication"],
        "subjects": [{"name": "token=reader"}],
    }));
}

#[test]
fn a_credential_that_has_changed_within_a_text_says_so() {
    let shown = masked_since("password: a1\ntoken: b1\n", "password: a2\ntoken: b1\n");
    assert_eq!(shown, "password: (sensitive, changed)\ntoken: (sensitive)\n");
    let swapped = masked_since("token=a1 token=b1", "token=b1 token=a1");
    assert_eq!(swapped.matches("(sensitive, changed)").count(), 2);
}

#[test]
fn a_message_loses_a_credential_but_not_a_word_that_the_plan_shows() {
    let spec = json!({"image": "postgres:17", "password": "hunter22", "adminPassword": "postgres"});
    let message = "postgres refused hunter22";
    let doc = crate::Doc::new(json!({"spec": spec, "status": {"message": message}}));
    assert_eq!(doc.scrubber().scrub(message), "postgres refused (sensitive)");
}

proptest! {
    #[test]
    fn any_text_can_be_masked(
        pieces in prop::collection::vec(r#"password|--token|://|: \||Bearer |[:=@"' \n\\]|.{0,3}"#, 0..20),
    ) {
        let shown = masked(Cow::Owned(format!("{}\npassword: canary", pieces.concat()).into()));
        prop_assert!(!shown.to_string().contains("canary"));
    }
}
