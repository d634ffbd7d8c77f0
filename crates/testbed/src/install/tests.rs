use std::io::{Cursor, Write};
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use sha2::{Digest, Sha256};

use super::*;
use crate::{Port, Scratch, background, runtime::block_on};

const FILE: &str = "etcd-1.0-0.conda";

/// A channel on loopback that serves one package, and an empty cache.
struct Fixture {
    port: Port,
    cache: Scratch,
    sha256: String,
    downloads: Arc<AtomicUsize>,
}

impl Fixture {
    fn serving(package: Vec<u8>) -> Self {
        let (port, downloads) = (Port::reserve().unwrap(), Arc::new(AtomicUsize::new(0)));
        let sha256 = hex::encode(Sha256::digest(&package));
        let (address, counter) = (port.address(), downloads.clone());
        let channel = axum::Router::new().fallback(async move || {
            counter.fetch_add(1, Ordering::SeqCst);
            package
        });
        let listener = block_on(async move { Ok(tokio::net::TcpListener::bind(address).await?) });
        background(axum::serve(listener.unwrap(), channel).into_future());
        Self { port, cache: Scratch::new("cache").unwrap(), sha256, downloads }
    }

    fn pin(&self) -> Pin<'_> {
        Pin { file: FILE, sha256: &self.sha256, tools: &[Tool::Etcd] }
    }

    fn installer<'a>(&self, pin: &'a Pin<'a>) -> Installer<'a> {
        Installer {
            assets: None,
            cache: self.cache.path().into(),
            channel: format!("http://{}/", self.port.address()).parse().unwrap(),
            platform: PLATFORM,
            pins: std::slice::from_ref(pin),
        }
    }

    fn downloads(&self) -> usize {
        self.downloads.load(Ordering::SeqCst)
    }
}

fn tarball() -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for path in ["bin/etcdctl", "bin/etcd"] {
        let mut header = tar::Header::new_gnu();
        header.set_size(path.len() as u64);
        header.set_mode(0o755);
        tar.append_data(&mut header, path, path.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap()
}

fn conda() -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file("pkg-etcd-1.0-0.tar.zst", zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(&zstd::encode_all(tarball().as_slice(), 0).unwrap()).unwrap();
    zip.finish().unwrap().into_inner()
}

#[test]
fn runs_that_start_at_once_share_one_download() {
    let fixture = Fixture::serving(conda());
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let path = fixture.installer(&fixture.pin()).path(Tool::Etcd).unwrap();
                assert_eq!(fs::read_to_string(&path).unwrap(), "bin/etcd");
                assert_ne!(path.metadata().unwrap().permissions().mode() & 0o100, 0);
            });
        }
    });
    assert_eq!(fixture.downloads(), 1);
}

#[test]
fn the_older_package_format_installs_over_an_interrupted_run() {
    let mut package = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    package.write_all(&tarball()).unwrap();
    let fixture = Fixture::serving(package.finish().unwrap());
    fixture.cache.write("etcd.tar.bz2/partial/etcd", "half a binary").unwrap();

    let path = fixture.installer(&Pin { file: "etcd.tar.bz2", ..fixture.pin() }).path(Tool::Etcd);
    assert_eq!(fs::read_to_string(path.unwrap()).unwrap(), "bin/etcd");
}

#[test]
fn a_package_with_another_hash_is_not_installed() {
    let fixture = Fixture::serving(conda());
    let error = fixture.installer(&Pin { sha256: "00", ..fixture.pin() }).path(Tool::Etcd);
    assert!(format!("{:#}", error.unwrap_err()).contains("not the pinned 00"));
    assert!(!fixture.cache.path().join(FILE).join("etcd").exists());
}

#[test]
fn provided_binaries_win_and_the_rest_are_installed() {
    let (fixture, assets) = (Fixture::serving(conda()), Scratch::new("assets").unwrap());
    let pin = fixture.pin();
    let installer = Installer { assets: Some(assets.path().into()), ..fixture.installer(&pin) };
    assert!(installer.path(Tool::Etcd).unwrap().starts_with(fixture.cache.path()));

    let provided = assets.write("etcd", "").unwrap();
    assert_eq!(installer.path(Tool::Etcd).unwrap(), provided);
}

#[test]
fn a_platform_without_pins_is_told_the_way_out() {
    let fixture = Fixture::serving(conda());
    let pin = fixture.pin();
    let installer = Installer { platform: ("macos", "aarch64"), ..fixture.installer(&pin) };
    assert_eq!(
        installer.path(Tool::Etcd).unwrap_err().to_string(),
        "no etcd is pinned for macos on aarch64: \
         put etcd in a directory, and name that in KUBEBUILDER_ASSETS"
    );
    assert_eq!(fixture.downloads(), 0);
}
