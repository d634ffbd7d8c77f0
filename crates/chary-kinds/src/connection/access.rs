//! A connection's credentials and TLS, from its spec and its Secret.

use std::collections::BTreeMap;

use chary_api::connection::{GatewayConnectionSpec, SecretRef};
use chary_gateway::http::{Access, ClientCertificate, Credentials, Tls, Trust};
use chary_plan::Failure;
use secrecy::{ExposeSecret, SecretSlice};

use crate::Context;

pub(super) async fn read(
    context: &dyn Context,
    spec: &GatewayConnectionSpec,
) -> Result<Access, Failure> {
    let mut access = read_secret(context, spec.credentials_secret_ref.as_ref()).await?;
    if let Some(tls) = &spec.tls {
        access.tls.server_name.clone_from(&tls.server_name);
        if tls.insecure_skip_verify {
            access.tls.trust = Trust::Anyone;
        }
    }
    Ok(access)
}

async fn read_secret(context: &dyn Context, secret: Option<&SecretRef>) -> Result<Access, Failure> {
    let Some(SecretRef { namespace, name }) = secret else { return Ok(Access::default()) };
    let data = context.secret(namespace, name).await?;
    let access = parse(&data)
        .map_err(|problem| Failure::invalid(format!("Secret {namespace}/{name} {problem}")))?;
    if let Credentials::Basic { password: secret, .. } | Credentials::Token(secret) =
        &access.credentials
    {
        context.conceal(secret.expose_secret());
    }
    Ok(access)
}

fn parse(data: &BTreeMap<String, SecretSlice<u8>>) -> Result<Access, String> {
    let bytes = |key| data.get(key).map(ExposeSecret::expose_secret);
    // `echo` and editors end a file with a line break, which no gateway expects.
    let text = |key| match bytes(key).map(str::from_utf8) {
        Some(Ok(text)) => Ok(Some(text.trim_end_matches(['\r', '\n']))),
        Some(Err(_)) => Err(format!("has a {key} that is not UTF-8 text")),
        None => Ok(None),
    };
    let certificate = |(chain, key): (&[u8], &SecretSlice<u8>)| ClientCertificate {
        chain: chain.into(),
        key: key.clone(),
    };
    let tls = Tls {
        trust: bytes("ca.crt").map_or(Trust::System, |pem| Trust::Ca(pem.into())),
        client_certificate: bytes("tls.crt").zip(data.get("tls.key")).map(certificate),
        server_name: None,
    };
    let credentials = match (text("username")?, text("password")?, text("token")?) {
        (Some(username), Some(password), None) => {
            Credentials::Basic { username: username.into(), password: password.into() }
        }
        (None, None, Some(token)) => Credentials::Token(token.into()),
        (None, None, None) if tls != Tls::default() => Credentials::None,
        _ => {
            return Err(
                "must have the keys username and password, or the key token, or tls.crt and tls.key, or only ca.crt".into(),
            );
        }
    };
    Ok(Access { credentials, tls })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn credentials(data: &[(&str, &[u8])]) -> Result<Credentials, String> {
        let data =
            data.iter().map(|(key, value)| (key.to_string(), value.to_vec().into())).collect();
        parse(&data).map(|access| access.credentials)
    }

    #[test]
    fn reads_one_kind_of_credentials() {
        let basic = Credentials::Basic { username: "ops".into(), password: " pw ".into() };
        assert_eq!(credentials(&[("username", b"ops\n"), ("password", b" pw \r\n")]), Ok(basic));
        assert_eq!(
            credentials(&[("token", b"t\n"), ("note", b"\xff")]),
            Ok(Credentials::Token("t".into()))
        );
        assert_eq!(credentials(&[("ca.crt", b"pem")]), Ok(Credentials::None));
        assert_eq!(credentials(&[("tls.crt", b"pem"), ("tls.key", b"pem")]), Ok(Credentials::None));
    }

    #[test]
    fn refuses_to_guess() {
        assert!(credentials(&[("tls.crt", b"pem")]).unwrap_err().contains("tls.key"));
        assert!(credentials(&[("Token", b"t")]).unwrap_err().contains("the key token"));
        assert!(credentials(&[("username", b"ops"), ("ca.crt", b"pem")]).is_err());
        assert!(
            credentials(&[("username", b"ops"), ("password", b"pw"), ("token", b"t")]).is_err()
        );
        assert!(credentials(&[("token", b"\xff")]).unwrap_err().contains("UTF-8"));
    }
}
