//! Telling clusters apart, without needing any RBAC right on them.

use bytes::Bytes;
use chary_plan::Failure;
use sha2::{Digest, Sha256};
use url::Url;

use crate::Error;
use crate::transport::{Transport, Trust};

/// The inventory's name for the cluster that the process was pointed at, whatever that cluster's CA is.
pub const LOCAL: &str = "local";
/// The name for the local cluster when it is reached through a kubeconfig from a Secret. Release 0.1.0 wrote `local`
/// for any cluster with the same CA.
pub(crate) const LOCAL_BY_SECRET: &str = "local-by-secret";

/// A request for this path goes to the API priority level `exempt`, which every cluster has, whoever sends it.
const PROBE: &str = "/livez";
/// The response header with the uid of the request's priority level. The server sets the header before it checks any
/// right.
const PRIORITY_LEVEL_UID: &str = "x-kubernetes-pf-prioritylevel-uid";

/// The names of a cluster in a status.
pub(crate) struct Place {
    pub in_inventory: String,
    pub in_claims: String,
    /// The name that release 0.1.0 stored for this cluster, and for every other cluster with the same CA.
    pub former: Option<String>,
}

impl Place {
    pub fn local() -> Self {
        Self { in_inventory: LOCAL.into(), in_claims: LOCAL.into(), former: None }
    }

    pub fn local_by_secret() -> Self {
        Self { in_inventory: LOCAL_BY_SECRET.into(), former: Some(LOCAL.into()), ..Self::local() }
    }

    /// The names of a remote cluster. A server can state any identity, so the identity counts only together with the
    /// server's CA.
    pub fn remote(authority: &Authority, identity: &str, local: &Authority) -> Self {
        let name = name(Sha256::digest(format!("{} {identity}", authority.digest)));
        let former = if authority.former == local.former { LOCAL } else { &authority.former };
        Self { in_inventory: name.clone(), in_claims: name, former: Some(former.into()) }
    }
}

/// What a kubeconfig alone says of its cluster: a digest of the CA and the URL's path, or of the whole URL if the
/// server is not checked against a CA from the kubeconfig.
#[derive(Clone)]
pub(crate) struct Authority {
    pub digest: String,
    /// The digest as release 0.1.0 made it. It differs where the URL counts, which 0.1.0 took as written, with its user
    /// part.
    former: String,
}

impl Authority {
    /// The CA, and the URL's path: a proxy such as Rancher's serves many clusters under one certificate.
    ///
    /// A CA is public, so it counts only as the whole of what the server is checked against.
    pub fn new(written: &str, server: &Url, trust: &Trust) -> Result<Self, String> {
        let (Trust::Bundle(bundle), "https") = (trust, server.scheme()) else {
            let written = written.parse::<http::Uri>().map(|it| it.to_string()).unwrap_or_default();
            let [digest, former] = [server.as_str(), &written].map(|url| name(Sha256::digest(url)));
            return Ok(Self { digest, former });
        };
        let of_bundle = bundle.certificates()?.iter().fold(Sha256::new(), Sha256::chain_update);
        let digest = name(of_bundle.chain_update(server.path().trim_end_matches('/')).finalize());
        Ok(Self { former: digest.clone(), digest })
    }
}

/// A cluster's identity, derived from the uid of its `exempt` priority level, which is created at its first start. A
/// server that runs without priority and fairness tells no uid, and is known by its URL.
pub(crate) async fn identity(transport: &Transport) -> Result<String, Failure> {
    let mut request = http::Request::new(Bytes::new());
    *request.uri_mut() = http::Uri::from_static(PROBE);
    let response = transport.send(request).await?;
    let code = response.status().as_u16();
    match response.headers().get(PRIORITY_LEVEL_UID) {
        Some(uid) if uid.is_empty() => Err(transport.unreachable("it is still starting")),
        Some(uid) => Ok(name(Sha256::digest(uid))),
        None => {
            let refusal = Error::from_reply(code, &[], PROBE);
            // The server can send these errors before it sets the uid header, so they do not show that it has none.
            if code == 401 || (code >= 400 && refusal.is_unanswered()) {
                return Err(refusal.into());
            }
            Ok(name(Sha256::digest(transport.server().as_str().trim_end_matches('/'))))
        }
    }
}

fn name(digest: sha2::digest::Output<Sha256>) -> String {
    format!("cluster-{}", hex::encode(&digest[..8]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transport::{Pem, split_user};

    fn bundle(certificates: &[&str]) -> Trust {
        let pem = |der| format!("-----BEGIN CERTIFICATE-----\n{der}\n-----END CERTIFICATE-----\n");
        Trust::Bundle(Pem::Inline(certificates.iter().map(pem).collect::<String>().into()))
    }

    fn authority(url: &str, trust: Trust) -> Authority {
        Authority::new(url, &split_user(url.parse().unwrap()).0, &trust).unwrap()
    }

    #[test]
    fn a_kubeconfig_cannot_pass_for_a_cluster_by_quoting_its_ca_and_identity() {
        let local = authority("https://local.example.com", Trust::System);
        let of = |url, trust| Place::remote(&authority(url, trust), "identity", &local).in_claims;
        let real = of("https://a.example.com", bundle(&["real"]));
        assert_eq!(of("https://b.example.com", bundle(&["real"])), real);
        assert_ne!(of("https://b.example.com", bundle(&["real", "mine"])), real);
        assert_ne!(of("https://b.example.com", Trust::Any), real);
        assert_ne!(of("http://b.example.com", bundle(&["real"])), real);
    }

    #[test]
    fn a_password_in_the_url_is_no_part_of_a_new_name() {
        let of = |url| authority(url, Trust::System).digest;
        assert_eq!(of("https://me:first@a.example.com"), of("https://a.example.com"));
    }

    #[test]
    fn former_names_are_those_that_0_1_0_stored() {
        let former = |url, trust| authority(url, trust).former;
        assert_eq!(former("https://a.example.com:443", Trust::System), "cluster-3af2fa1045c384cd");
        assert_eq!(
            former("https://a.example.com/k8s/", bundle(&["real"])),
            "cluster-19a422de09160e1d"
        );
    }
}
