//! From one cluster and one user of a kubeconfig to a client's settings, by client-go's rules.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use url::Url;

use super::access::Selection;
use super::kubeconfig::{AuthProvider, Cluster, Exec, User};
use super::{Config, Source};
use crate::auth::{Auth, Interaction, Plugin, basic, bearer};
use crate::transport::{ClientCertificate, Pem, Proxy, Trust, is_loopback, split_user};
use crate::{Timeout, place};

const EXEC_V1: &str = "client.authentication.k8s.io/v1";
const EXEC_V1BETA1: &str = "client.authentication.k8s.io/v1beta1";

impl Selection {
    pub fn resolve(self, source: Source) -> Result<Config, String> {
        let Self { context, cluster, user, namespace } = self;
        if source == Source::Process {
            refuse_contradictions(&cluster, &user)?;
        }
        let (server, url_user) = split_user(server_url(&cluster.server)?);
        let trust = trust(&cluster)?;
        let certificate = client_certificate(&user)?;
        let auth = auth(&cluster, &user, &trust, source)?;
        // The credentials of the kubeconfig's user never cross a network in the clear. A name and password in the URL
        // belong to that URL, and are sent.
        let is_private =
            server.scheme() == "https" || is_loopback(&server) && cluster.proxy_url.is_empty();
        let auth = match (url_user, if is_private { auth } else { Auth::None }) {
            (Some((name, password)), auth)
                if source == Source::Process || matches!(auth, Auth::None) =>
            {
                Auth::Header(basic(&name, &password))
            }
            (_, auth) => auth,
        };
        let proxy = Some(&cluster.proxy_url).filter(|url| !url.is_empty());
        Ok(Config {
            context,
            authority: place::Authority::new(&cluster.server, &server, &trust)?,
            server,
            namespace: if namespace.is_empty() { "default".into() } else { namespace },
            trust,
            tls_server_name: Some(cluster.tls_server_name).filter(|name| !name.is_empty()),
            certificate,
            auth,
            impersonation: impersonation(&user)?,
            proxy: proxy
                .map(|url| Proxy::parse(url).map_err(|it| format!("proxy-url {it}")))
                .transpose()?,
            accepts_gzip: !cluster.disable_compression,
            timeout: Timeout::default(),
        })
    }
}

/// Refuses the combinations of settings that kubectl refuses, even where one could guess what is meant.
fn refuse_contradictions(cluster: &Cluster, user: &User) -> Result<(), String> {
    let is_set = |texts: &[&String]| texts.iter().any(|text| !text.is_empty());
    let ca = [&cluster.certificate_authority, &cluster.certificate_authority_data];
    let certificate = [&user.client_certificate, &user.client_certificate_data];
    let key = [&user.client_key, &user.client_key_data];
    let both = |pair: [&String; 2]| pair.iter().all(|text| !text.is_empty());
    let is_tls = cluster.server.starts_with("https://");
    let pairs = [
        (both(ca), "certificate-authority and certificate-authority-data"),
        (both(certificate), "client-certificate and client-certificate-data"),
        (both(key) && is_set(&certificate), "client-key and client-key-data"),
        (
            is_tls && cluster.insecure_skip_tls_verify && is_set(&ca),
            "a certificate authority and insecure-skip-tls-verify",
        ),
        (
            is_set(&[&user.token, &user.token_file]) && is_set(&[&user.username, &user.password]),
            "a token and a username or password",
        ),
        (user.exec.is_some() && user.auth_provider.is_some(), "exec and auth-provider"),
    ];
    if let Some((_, what)) = pairs.iter().find(|(found, _)| *found) {
        return Err(format!("it has both {what}; remove one"));
    }
    let needs_a_user =
        !user.as_uid.is_empty() || !user.as_groups.is_empty() || !user.as_user_extra.is_empty();
    if needs_a_user && user.r#as.is_empty() {
        return Err("it impersonates a group, a uid or extras, but no user; add --as".into());
    }
    if user
        .exec
        .as_ref()
        .is_some_and(|it| it.api_version == EXEC_V1 && it.interactive_mode.is_empty())
    {
        return Err("its exec plugin has no interactiveMode; set IfAvailable or Never".into());
    }
    Ok(())
}

/// No error quotes the URL, whose user part may be a password.
fn server_url(text: &str) -> Result<Url, String> {
    let is_bare = !text.contains("://");
    let url = Url::parse(&if is_bare { format!("http://{text}") } else { text.into() }).ok();
    // A password with a `/` or `#` in it would pass for a port and a path.
    let is_sound = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && !text.contains(char::is_control)
            && !url[url::Position::BeforePath..].contains('@')
            && (!is_bare || url.path() == "/")
    };
    let mut url = url.filter(is_sound).ok_or("its server is no URL like https://host:6443")?;
    url.set_query(None);
    url.set_fragment(None);
    Ok(url)
}

fn pem(field: &str, file: &str, data: &str) -> Result<Option<Pem>, String> {
    if data.is_empty() {
        return Ok((!file.is_empty()).then(|| Pem::File(file.into())));
    }
    let data = BASE64_STANDARD.decode(data.replace(['\r', '\n'], ""));
    Ok(Some(Pem::Inline(data.map_err(|_| format!("its {field}-data is not base64"))?)))
}

fn trust(cluster: &Cluster) -> Result<Trust, String> {
    let (file, data) = (&cluster.certificate_authority, &cluster.certificate_authority_data);
    Ok(match pem("certificate-authority", file, data)? {
        _ if cluster.insecure_skip_tls_verify => Trust::Any,
        Some(bundle) => Trust::Bundle(bundle),
        None => Trust::System,
    })
}

fn client_certificate(user: &User) -> Result<Option<ClientCertificate>, String> {
    let (file, data) = (&user.client_certificate, &user.client_certificate_data);
    let Some(chain) = pem("client-certificate", file, data)? else { return Ok(None) };
    let key = pem("client-key", &user.client_key, &user.client_key_data)?
        .ok_or("it has a client certificate, but no client-key")?;
    Ok(Some(ClientCertificate { chain, key }))
}

fn auth(cluster: &Cluster, user: &User, trust: &Trust, source: Source) -> Result<Auth, String> {
    let has_certificate =
        !user.client_certificate.is_empty() || !user.client_certificate_data.is_empty();
    let token = Some(&user.token).filter(|token| !token.is_empty());
    Ok(if !user.token_file.is_empty() {
        let fallback = token.map(|token| bearer(token)).transpose()?;
        Auth::TokenFile { path: user.token_file.clone().into(), fallback }
    } else if let Some(token) = token {
        Auth::Header(bearer(token)?)
    } else if !user.username.is_empty() {
        Auth::Header(basic(&user.username, &user.password))
    } else if let Some(provider) = &user.auth_provider {
        Auth::Header(id_token(provider)?)
    } else if let Some(exec) = user.exec.as_ref().filter(|_| !has_certificate) {
        Auth::Plugin(Box::new(plugin(exec, cluster, trust, source)?))
    } else {
        Auth::None
    })
}

/// The stored token of an OIDC `auth-provider`. Chary does not renew it: that would use up the refresh token, and so
/// mean rewriting the kubeconfig.
fn id_token(provider: &AuthProvider) -> Result<HeaderValue, String> {
    if provider.name != "oidc" {
        return Err(format!("the auth provider {:?} is gone; use its exec plugin", provider.name));
    }
    let token = provider.config.get("id-token").filter(|token| !token.is_empty());
    bearer(token.ok_or("its oidc auth provider has no id-token; run kubectl once to get one")?)
}

fn plugin(exec: &Exec, cluster: &Cluster, trust: &Trust, source: Source) -> Result<Plugin, String> {
    if exec.command.is_empty() || exec.env.iter().any(|variable| variable.name.is_empty()) {
        return Err("its exec plugin needs a command, and a name for each variable".into());
    }
    if ![EXEC_V1, EXEC_V1BETA1].contains(&exec.api_version.as_str()) {
        return Err(format!("the apiVersion of its exec plugin must be {EXEC_V1} or v1beta1"));
    }
    let interaction = match exec.interactive_mode.as_str() {
        _ if source == Source::Secret => Interaction::Unattended,
        "" | "IfAvailable" => Interaction::IfAvailable,
        "Never" => Interaction::Never,
        "Always" => Interaction::Always,
        _ => return Err("interactiveMode must be Never, IfAvailable or Always".into()),
    };
    Ok(Plugin {
        api_version: exec.api_version.clone(),
        command: exec.command.clone(),
        args: exec.args.clone(),
        env: exec.env.iter().map(|it| (it.name.clone(), it.value.clone())).collect(),
        install_hint: exec.install_hint.clone(),
        interaction,
        cluster: exec.provide_cluster_info.then(|| cluster_info(cluster, trust)).transpose()?,
    })
}

fn cluster_info(cluster: &Cluster, trust: &Trust) -> Result<Value, String> {
    let ca = match trust {
        Trust::Bundle(bundle) => BASE64_STANDARD.encode(bundle.read()?),
        Trust::System | Trust::Any => String::new(),
    };
    let own =
        cluster.extensions.iter().find(|it| it["name"] == "client.authentication.k8s.io/exec");
    let fields = [
        ("server", json!(cluster.server)),
        ("tls-server-name", json!(cluster.tls_server_name)),
        ("insecure-skip-tls-verify", json!(cluster.insecure_skip_tls_verify)),
        ("certificate-authority-data", json!(ca)),
        ("proxy-url", json!(cluster.proxy_url)),
        ("disable-compression", json!(cluster.disable_compression)),
        ("config", json!(own.map(|it| &it["extension"]))),
    ];
    Ok(fields.into_iter().filter(|(_, value)| *value != "" && *value != false).collect())
}

fn impersonation(user: &User) -> Result<HeaderMap, String> {
    let single = [("impersonate-user", &user.r#as), ("impersonate-uid", &user.as_uid)];
    let groups = user.as_groups.iter().map(|group| ("impersonate-group", group));
    let extras = user.as_user_extra.iter().flat_map(|(key, values)| {
        let name = format!("impersonate-extra-{}", utf8_percent_encode(key, NON_ALPHANUMERIC));
        values.iter().map(move |value| (name.clone(), value))
    });
    (single.into_iter().filter(|(_, value)| !value.is_empty()).chain(groups))
        .map(|(name, value)| (name.to_owned(), value))
        .chain(extras)
        .map(|(name, value)| {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::from_str(value).ok());
            header.ok_or_else(|| "a name to impersonate holds a control character".into())
        })
        .collect()
}
