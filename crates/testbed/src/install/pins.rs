//! The conda-forge packages that hold the tools. Their binaries need no other package.

use super::Tool;

/// `std::env::consts::{OS, ARCH}` of the one platform that has pins.
pub(super) const PLATFORM: (&str, &str) = ("linux", "x86_64");

#[derive(Debug, Clone, Copy)]
pub(super) struct Pin<'a> {
    pub file: &'a str,
    pub sha256: &'a str,
    pub tools: &'a [Tool],
}

pub(super) const PINS: &[Pin] = &[
    Pin {
        file: "etcd-3.4.16-ha8f183a_0.tar.bz2",
        sha256: "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
        tools: &[Tool::Etcd],
    },
    Pin {
        file: "kubernetes-server-1.34.3-h6950dcc_0.conda",
        sha256: "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
        tools: &[Tool::ApiServer, Tool::ControllerManager, Tool::Scheduler],
    },
    Pin {
        file: "kubernetes-node-1.34.3-h6950dcc_0.conda",
        sha256: "d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16",
        tools: &[Tool::Kubelet, Tool::KubeProxy],
    },
    Pin {
        file: "coredns-1.8.4-ha8f183a_0.tar.bz2",
        sha256: "c08a38880c25d4e5ac2be81f308530d3be55a25b7ee6cbeea67552a449273c7e",
        tools: &[Tool::CoreDns],
    },
    Pin {
        file: "kubernetes-client-1.34.3-h6950dcc_0.conda",
        sha256: "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
        tools: &[Tool::Kubectl],
    },
    Pin {
        file: "kubernetes-helm-4.2.0-h519d9b9_0.conda",
        sha256: "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b",
        tools: &[Tool::Helm],
    },
    Pin {
        file: "kubernetes-helm-3.19.0-h519d9b9_0.conda",
        sha256: "fe3c66055645592d83f85603ad03392cb1df5fa205786f6b3dd5e8548009a899",
        tools: &[Tool::Helm3],
    },
    Pin {
        file: "traefik-3.7.1-h1266ff2_0.conda",
        sha256: "3b807f754028a8c3df7e3f3abc88c441b33dc6d85601ec14faaca91b106a448a",
        tools: &[Tool::Traefik],
    },
    Pin {
        file: "actionlint-1.7.12-h8bc977c_0.conda",
        sha256: "1fff5ee0d83045ef90104ca83f52b4c44feb4ab2036fc7903fe9733f50721209",
        tools: &[Tool::Actionlint],
    },
];
