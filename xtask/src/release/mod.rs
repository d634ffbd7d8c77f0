//! `cargo xtask release`: the files of a release, in one folder.

mod chart;
mod platform;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde_json::{Value, json};
use testbed::archive::{Files, gzip, sha256, tar};
use testbed::image::Image;
use testbed::repo;

use self::platform::Platform;
use crate::cargo;
use crate::image::{self, VERSION};

const KREW_MANIFEST: &str = "krew.yaml";

#[derive(clap::Args)]
#[command(
    after_help = "The krew manifest and SHA256SUMS also cover the other platforms' files that are in the folder."
)]
pub struct Options {
    /// The folder [default: target/dist]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Build the command line for another platform than this machine's, and no image
    #[arg(long, value_enum)]
    platform: Option<Platform>,
    /// Build only this platform's archive and image
    #[arg(long)]
    platform_only: bool,
    /// Where the image will be published, without a tag. The chart and the manifests name it
    #[arg(long, value_name = "REPOSITORY", default_value = "chary")]
    image: String,
    /// Where the archives will be published. The krew manifest names it [default: the folder]
    #[arg(long)]
    url: Option<String>,
    /// Fail unless this Git tag names Chary's version
    #[arg(long)]
    tag: Option<String>,
    /// The `chary` to release [default: a new release build]
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
}

pub async fn run(options: Options) -> Result<()> {
    if let Some(tag) = &options.tag {
        ensure!(
            *tag == format!("v{VERSION}"),
            "the tag is {tag}, and the version in Cargo.toml is {VERSION}"
        );
    }
    let image_name = image::reference(&format!("{}:{VERSION}", options.image))
        .context("--image takes a repository without a tag, such as registry.example.com/chary")?;
    let folder =
        std::path::absolute(options.output.unwrap_or(cargo::target_directory()?.join("dist")))?;
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;

    let native = Platform::of_this_machine()?;
    let platform = options.platform.unwrap_or(native);
    let binary = match options.binary {
        Some(binary) => binary,
        None if platform == native => cargo::build_chary_in("release")?,
        None => cargo::cross_build_chary(platform.triple())?,
    };
    fs::write(folder.join(platform.archive_name()), command_line_archive(&binary)?)?;
    if platform == native && platform.os() == "linux" {
        fs::write(
            folder.join(platform.image_name()),
            image::archive(&Image::chary(&binary)?, &image_name)?,
        )?;
    }

    if !options.platform_only {
        chart::write(&folder, &options.image).await?;
        let url = options.url.unwrap_or_else(|| format!("file://{}", folder.display()));
        let krew = krew_manifest(url.trim_end_matches('/'), &checksums(&folder)?);
        fs::write(folder.join(KREW_MANIFEST), serde_saphyr::to_string(&krew)?)?;
    }
    let sums: String =
        checksums(&folder)?.iter().map(|(name, sum)| format!("{sum}  {name}\n")).collect();
    fs::write(folder.join("SHA256SUMS"), &sums)?;
    eprintln!("Wrote to {}:", folder.display());
    print!("{sums}");
    Ok(())
}

fn command_line_archive(binary: &Path) -> Result<Vec<u8>> {
    let program = fs::read(binary).with_context(|| format!("cannot read {}", binary.display()))?;
    gzip(&tar(&Files::from([
        ("chary".into(), program),
        ("LICENSE".into(), fs::read(repo("LICENSE"))?),
    ]))?)
}

/// Of this version's files in `folder`, by their names.
fn checksums(folder: &Path) -> Result<BTreeMap<String, String>> {
    let platforms =
        Platform::value_variants().iter().flat_map(|it| [it.archive_name(), it.image_name()]);
    let names =
        platforms.chain([chart::package_name(), chart::MANIFESTS.into(), KREW_MANIFEST.into()]);
    let present = names.filter(|name| folder.join(name).exists());
    present.map(|name| Ok((name.clone(), sha256(&fs::read(folder.join(name))?)))).collect()
}

fn krew_manifest(url: &str, checksums: &BTreeMap<String, String>) -> Value {
    let entry = |platform: &Platform| {
        let archive = platform.archive_name();
        Some(json!({
            "selector": {"matchLabels": {"os": platform.os(), "arch": platform.arch()}},
            "uri": format!("{url}/{archive}"), "sha256": checksums.get(&archive)?, "bin": "chary",
        }))
    };
    json!({
        "apiVersion": "krew.googlecontainertools.github.com/v1alpha2",
        "kind": "Plugin",
        "metadata": {"name": "chary"},
        "spec": {
            "version": format!("v{VERSION}"),
            "shortDescription": "Plan a change, then apply exactly that plan",
            "description": "Shows what manifests or a Helm chart would change in a cluster, and applies exactly the plan that was reviewed.",
            "platforms": Platform::value_variants().iter().filter_map(entry).collect::<Value>(),
        },
    })
}
