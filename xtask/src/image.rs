//! `cargo xtask image`: the operator's image, as an archive or in a registry.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use chary_source::registry::Login;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::{Client, Reference, RegistryOperation};
use testbed::image::{Image, MANIFEST_TYPE};

use crate::cargo;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(clap::Args)]
pub struct Options {
    /// Push it there, with Docker's credentials. The tag defaults to Chary's version, as in the chart
    #[arg(long, value_name = "REFERENCE", value_parser = reference)]
    push: Option<Reference>,
    /// Its name in the archive [default: that of --push, else chary]
    #[arg(long, value_name = "REFERENCE", value_parser = reference)]
    name: Option<Reference>,
    /// The archive [default: target/chary-image.tar]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The `chary` to put in it [default: a new release build]
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
}

pub async fn run(options: Options) -> Result<()> {
    let binary = options.binary.map_or_else(|| cargo::build_chary_in("release"), Ok)?;
    let image = Image::chary(&binary)?;

    let name = options.name.or(options.push.clone()).map_or_else(|| reference("chary"), Ok)?;
    let archive = archive(&image, &name)?;
    let output = options.output.unwrap_or(cargo::target_directory()?.join("chary-image.tar"));
    std::fs::write(&output, &archive)
        .with_context(|| format!("cannot write {}", output.display()))?;
    eprintln!("Wrote {name} to {} ({:.1} MB)", output.display(), archive.len() as f64 / 1e6);

    if let Some(to) = &options.push {
        push(&image, to).await.with_context(|| {
            format!("cannot push {to}; check the name, and `docker login {}`", to.registry())
        })?;
        eprintln!("Pushed {to}");
    }
    println!("{}", image.manifest.digest);
    Ok(())
}

pub fn archive(image: &Image, name: &Reference) -> Result<Vec<u8>> {
    image.archive(
        &format!("{}/{}", name.registry(), name.repository()),
        name.tag().unwrap_or(VERSION),
    )
}

pub fn reference(text: &str) -> Result<Reference> {
    ensure!(!text.contains('@'), "the digest follows from the content; give a tag");
    let has_tag = text.rsplit('/').next().is_some_and(|last| last.contains(':'));
    Ok(if has_tag { text.parse()? } else { format!("{text}:{VERSION}").parse()? })
}

async fn push(image: &Image, to: &Reference) -> Result<()> {
    let client = Client::try_from(ClientConfig {
        // As for Docker, a registry on this machine speaks plain HTTP.
        protocol: if is_local(to.registry()) {
            ClientProtocol::Http
        } else {
            ClientProtocol::Https
        },
        // Not every registry takes a blob in chunks.
        use_monolithic_push: true,
        connect_timeout: Some(Duration::from_secs(30)),
        ..ClientConfig::default()
    })?;
    let login = Login::of_docker(to.resolve_registry())?;
    client.auth(to, &Login::for_client(login.as_ref()), RegistryOperation::Push).await?;
    for blob in [&image.layer, &image.config] {
        client.push_blob(to, blob.content.clone(), &blob.digest).await?;
    }
    client.push_manifest_raw(to, image.manifest.content.clone(), MANIFEST_TYPE.try_into()?).await?;
    Ok(())
}

fn is_local(registry: &str) -> bool {
    let host = registry.rsplit_once(':').map_or(registry, |(host, _)| host);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}
