//! A Git repository, served over HTTP by the `git` of this machine.

use std::io::Read;
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::Result;
use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::routing::{get, post};
use flate2::read::GzDecoder;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, StatusCode};
use tokio::io::AsyncWriteExt;
use tokio_util::task::AbortOnDropHandle;

use crate::{Run, Scratch};

type Answer = Result<([(HeaderName, &'static str); 1], Vec<u8>), StatusCode>;

pub struct GitRepository {
    pub url: String,
    dir: Scratch,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

impl GitRepository {
    pub async fn start() -> Result<Self> {
        let dir = Scratch::new("git")?;
        Run::new("git", "init --quiet").dir(dir.path()).stdout().await?;
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}/repository.git", listener.local_addr()?);
        let router = Router::new()
            .route("/repository.git/info/refs", get(advertise))
            .route("/repository.git/git-upload-pack", post(upload))
            .with_state(dir.path().to_owned());
        let server = tokio::spawn(axum::serve(listener, router).into_future());
        Ok(Self { url, dir, _server: AbortOnDropHandle::new(server) })
    }

    /// Commits `files`, each a path and its content, to a new `branch`.
    pub async fn commit(&self, branch: &str, files: &[(String, String)]) -> Result<()> {
        for (path, content) in files {
            self.dir.write(path, content)?;
        }
        let commit =
            "-c user.name=testbed -c user.email=testbed@example.com commit --quiet --message next";
        for arguments in [&format!("checkout --quiet -b {branch}"), "add --all", commit] {
            Run::new("git", arguments).dir(self.dir.path()).stdout().await?;
        }
        Ok(())
    }
}

async fn advertise(State(dir): State<PathBuf>) -> Answer {
    let refs =
        upload_pack(dir, &["--advertise-refs"], &[]).await.map_err(|_| StatusCode::BAD_GATEWAY)?;
    let body = [b"001e# service=git-upload-pack\n0000", &*refs].concat();
    Ok(([(CONTENT_TYPE, "application/x-git-upload-pack-advertisement")], body))
}

async fn upload(State(dir): State<PathBuf>, headers: HeaderMap, body: Bytes) -> Answer {
    let mut request = body.to_vec();
    if headers.contains_key(CONTENT_ENCODING) {
        request.clear();
        GzDecoder::new(&*body).read_to_end(&mut request).map_err(|_| StatusCode::BAD_REQUEST)?;
    }
    let pack = upload_pack(dir, &[], &request).await.map_err(|_| StatusCode::BAD_GATEWAY)?;
    Ok(([(CONTENT_TYPE, "application/x-git-upload-pack-result")], pack))
}

async fn upload_pack(dir: PathBuf, flags: &[&str], request: &[u8]) -> Result<Vec<u8>> {
    let mut command = tokio::process::Command::new("git");
    command.args(["upload-pack", "--stateless-rpc"]).args(flags).arg(dir);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        stdin.write_all(request).await?;
    }
    Ok(child.wait_with_output().await?.stdout)
}
