//! Which proxy a server is reached through, by Go's rules.

use std::net::IpAddr;

use ipnet::IpNet;
use percent_encoding::percent_decode_str;
use url::Url;

pub(crate) struct Proxy {
    /// The proxy's URL. It has no `user:password@` part, so it may be shown.
    pub(super) url: Url,
    pub(super) user: Option<(String, String)>,
}

impl Proxy {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let is_sound = |url: &Url| {
            matches!(url.scheme(), "http" | "https" | "socks5" | "socks5h")
                && url.has_host()
                && !url[url::Position::BeforePath..].contains('@')
        };
        let url = Url::parse(text).ok().filter(is_sound);
        let (url, user) = split_user(url.ok_or("is no http, https or socks5 URL")?);
        Ok(Self { url, user })
    }

    pub fn from_env(
        server: &Url,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Option<Self>, String> {
        let either_case = |name: &str| variable(name).or_else(|| variable(&name.to_lowercase()));
        let name = if server.scheme() == "https" { "HTTPS_PROXY" } else { "HTTP_PROXY" };
        let exemptions = either_case("NO_PROXY").unwrap_or_default().to_lowercase();
        let is_exempt =
            is_loopback(server) || exemptions.split(',').any(|entry| exempts(entry.trim(), server));
        let Some(text) = either_case(name).filter(|_| !is_exempt) else { return Ok(None) };
        let text = if text.contains("://") { text } else { format!("http://{text}") };
        Self::parse(&text).map(Some).map_err(|cause| format!("{name} {cause}"))
    }
}

/// Takes the name and the password out of a URL.
pub(crate) fn split_user(mut url: Url) -> (Url, Option<(String, String)>) {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let user = (!url.username().is_empty() || url.password().is_some())
        .then(|| (decode(url.username()), decode(url.password().unwrap_or_default())));
    // These fail only for a URL that can have no user.
    let _ = (url.set_username(""), url.set_password(None));
    (url, user)
}

/// The URL's host, without the brackets of an IPv6 address.
pub(super) fn host(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = host(url);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
}

fn exempts(entry: &str, server: &Url) -> bool {
    let (host, address) = (host(server), host(server).parse::<IpAddr>().ok());
    if let Ok(network) = entry.parse::<IpNet>() {
        return address.is_some_and(|address| network.contains(&address));
    }
    let name = match entry.rsplit_once(':').filter(|_| entry.parse::<IpAddr>().is_err()) {
        Some((_, port)) if port.parse().ok() != server.port_or_known_default() => return false,
        Some((name, _)) => name.trim_matches(['[', ']']),
        None => entry,
    };
    match (name.strip_prefix("*.").or_else(|| name.strip_prefix('.')), address) {
        _ if entry == "*" => true,
        (_, Some(address)) => name.parse() == Ok(address),
        (Some(parent), None) => host.ends_with(&format!(".{parent}")),
        (None, None) => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (server, no_proxy, is_proxied) in [
            ("https://api.example.com", "", true),
            ("https://localhost:6443", "", false),
            ("https://127.8.0.1", "", false),
            ("https://[::1]:6443", "", false),
            ("http://api.example.com", "", false),
            ("https://api.example.com", "*", false),
            ("https://api.example.com", "other.org, Example.com", false),
            ("https://notexample.com", "example.com", true),
            ("https://example.com", ".example.com", true),
            ("https://api.example.com", "*.example.com", false),
            ("https://example.com", "example.com:443", false),
            ("https://example.com:6443", "example.com:443", true),
            ("https://192.0.2.7", "192.0.2.0/24", false),
            ("https://192.0.2.7", "2.7,198.51.100.0/24", true),
            ("https://[2001:db8::1]", "2001:db8::1", false),
            ("https://[2001:db8::1]:6443", "[2001:db8::1]:6443", false),
        ] {
            let variable = |name: &str| match name {
                "https_proxy" => Some("proxy.example.com:3128".into()),
                "NO_PROXY" => Some(no_proxy.into()),
                _ => None,
            };
            let proxy = Proxy::from_env(&server.parse().unwrap(), variable).unwrap();
            assert_eq!(proxy.is_some(), is_proxied, "{server} with NO_PROXY={no_proxy}");
        }
    }
}
