//! `cargo xtask release`, and an installation from its files alone.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};
use testbed::node::Node;
use testbed::{ControlPlane, Run, Scratch, report_skipped, text};

const XTASK: &str = env!("CARGO_BIN_EXE_xtask");
const VERSION: &str = env!("CARGO_PKG_VERSION");
const ARCH: &str = if cfg!(target_arch = "x86_64") { "amd64" } else { "arm64" };

fn release(dir: &Scratch, binary: impl AsRef<Path>, flags: &str) -> Run {
    Run::new(XTASK, &format!("release --output . {flags} --binary"))
        .arg(binary.as_ref())
        .dir(dir.path())
}

/// Unpacks the archive for this machine, and returns the program.
async fn unpack(dir: &Scratch) -> Result<PathBuf> {
    let archive = format!("-xzf chary-{VERSION}-linux-{ARCH}.tar.gz");
    Run::new("tar", &archive).dir(dir.path()).stdout().await?;
    Ok(dir.path().join("chary"))
}

#[tokio::test]
async fn the_files_of_several_machines_add_up_to_one_release() -> Result<()> {
    let dir = Scratch::new("release")?;
    dir.write("chary-0.0.1-darwin-amd64.tar.gz", "of an older release")?;
    let for_macos = dir.write("for-macos", b"\xcf\xfa\xed\xfe")?;
    release(&dir, for_macos, "--platform darwin-arm64 --platform-only").stdout().await?;
    let flags = format!(
        "--tag v{VERSION} --image example.com:5000/a/chary --url https://example.com/files/"
    );
    release(&dir, "/bin/sh", &flags).stdout().await?;

    let run = |program, arguments: &str| Run::new(program, arguments).dir(dir.path()).stdout();
    let checked = run("sha256sum", "--check SHA256SUMS").await?;
    let (darwin, linux) = (
        format!("chary-{VERSION}-darwin-arm64.tar.gz"),
        format!("chary-{VERSION}-linux-{ARCH}.tar.gz"),
    );
    let (chart, image) =
        (format!("chary-{VERSION}.tgz"), format!("chary-image-{VERSION}-{ARCH}.tar"));
    let expected = [&darwin, &linux, &chart, &image, "install.yaml", "krew.yaml"];
    assert_eq!(checked.lines().collect::<Vec<_>>(), expected.map(|name| format!("{name}: OK")));
    assert!(run("tar", &format!("-tvzf {darwin} chary")).await?.starts_with("-rwxr-xr-x"));
    assert_eq!(Run::new(unpack(&dir).await?, "-c").arg("echo runs").stdout().await?, "runs\n");

    let read = |name| std::fs::read_to_string(dir.path().join(name));
    let krew: Value = serde_saphyr::from_str(&read("krew.yaml")?)?;
    let platforms = krew["spec"]["platforms"].as_array().unwrap();
    assert_eq!(platforms.len(), 2);
    for (platform, archive) in platforms.iter().zip([&linux, &darwin]) {
        assert_eq!(platform["uri"], format!("https://example.com/files/{archive}"));
        assert!(read("SHA256SUMS")?.contains(&format!("{}  {archive}", text(&platform["sha256"]))));
    }
    assert!(
        read("install.yaml")?.contains(&format!("image: \"example.com:5000/a/chary:{VERSION}\""))
    );

    let plane = ControlPlane::start().await?;
    plane.install_chart_from(&dir.path().join(chart), "").await
}

#[tokio::test]
async fn a_wrong_tag_or_image_is_refused_before_anything_is_written() -> Result<()> {
    let dir = Scratch::new("release")?;
    for (flags, cause) in [
        ("--tag v0.0.1", "the version in Cargo.toml"),
        ("--image example.com/chary:1", "without a tag"),
    ] {
        let refused = release(&dir, "/bin/sh", flags).output().await?.expect(1);
        assert!(refused.stderr.contains(cause), "{}", refused.stderr);
    }
    assert_eq!(std::fs::read_dir(dir.path())?.count(), 0);
    Ok(())
}

/// `CHARY_INSTALLED` names another binary than the one that the tests have built.
#[tokio::test]
#[ignore = "needs root, for a real node: .ci/node"]
async fn the_manifests_and_the_image_run_a_bundle_that_the_archives_command_line_pushes()
-> Result<()> {
    if let Some(reason) = Node::obstacle().await {
        report_skipped(reason);
        return Ok(());
    }
    let dir = Scratch::new("release")?;
    let built = std::env::var_os("CHARY_INSTALLED")
        .map_or(Path::new(XTASK).with_file_name("chary"), PathBuf::from);
    release(&dir, built, "").stdout().await?;
    let (chary, node) = (unpack(&dir).await?, Node::start().await?);
    let plane = node.plane();
    node.load(&std::fs::read(dir.path().join(format!("chary-image-{VERSION}-{ARCH}.tar")))?)
        .await?;
    plane.kubectl("apply -f install.yaml")?.dir(dir.path()).stdout().await?;
    plane.kubectl("rollout status deployment/chary -n chary-system")?.stdout().await?;
    plane.kubectl("create namespace shop")?.stdout().await?;

    let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"colour": "blue"}});
    let run = |arguments: &str| {
        plane.run(&chary, &format!("{arguments} -n shop -f -")).dir(dir.path()).stdin(&settings)
    };
    assert_eq!(run("plan -o json").output().await?.expect(1).json()["summary"]["create"], 1);
    plane.kubectl("apply -f -")?.stdin(run("rbac --bundle shop").stdout().await?).stdout().await?;
    run("bundle push shop --wait").stdout().await?;
    let live = plane.admin().in_namespace("shop").api()?.get("ConfigMap/settings").await?;
    assert_eq!(live["data"], settings["data"]);
    Ok(())
}
