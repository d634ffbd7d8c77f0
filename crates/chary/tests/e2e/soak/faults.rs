//! Edits, kills and faults at random. `cargo xtask soak` runs this for longer.

use std::fs;
use std::path::Path;
use std::time::Duration;

use testbed::Proxy;

use super::approvals::Approvals;
use super::external::External;
use super::foreign_fields::ForeignFields;
use super::installation::Installation;
use super::members::{self, Member};
use super::policy::Governed;
use super::sharing::Sharing;
use crate::support::*;

const FAULT_RATE: f64 = 0.08;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect(name))
}

#[tokio::test]
async fn every_kind_comes_through_kills_and_faults() {
    let (seed, kills) = (setting("SOAK_SEED", 1), setting("SOAK_KILLS", 10));
    println!("seed {seed}, {kills} kills");
    let external = External::start(seed).await;
    let (installation, operator) = Installation::with_chary(&external).await;
    let (foreign, sharing) = (installation.foreign().await, Sharing::start(&installation).await);
    operator.kill();

    let access = installation.t.operator_access().await;
    let mut soak = Soak {
        front: Proxy::start(&access.server, Some(&access.ca), seed).unwrap(),
        installation: &installation,
        members: members::all(),
        sharing,
        approvals: Approvals::start(&installation).await,
        governed: Governed::start(&installation).await,
        foreign_fields: ForeignFields::default(),
        foreign_fields_seen: 0,
        rng: fastrand::Rng::with_seed(seed),
    };
    let access = access.at_server(&soak.front.url());
    let start = || installation.t.spawn_operator_with(&access, "");

    // Mistakes that a later edit would paper over show only if the installation is checked now and then.
    installation.add(members::all()).await;
    soak.sharing.add_all().await;
    for kill in 1..=kills {
        soak.set_fault_rate(FAULT_RATE);
        let operator = start();
        soak.edit().await;
        operator.kill();
        if kill % 25 == 0 {
            let _operator = soak.start_without_faults(start).await;
            soak.settled().await;
            println!("in order after {kill} kills");
        }
    }

    // Leaks, and lost wake-ups, show only in an operator that lives on.
    let operator = soak.start_without_faults(start).await;
    let mut footprints = Vec::new();
    for round in 0..(kills / 20).max(2) {
        soak.inject_faults(round % 2 == 0).await;
        footprints.push(soak.footprint(&operator).await);
        println!("after round {round}: {:?}", footprints.last().unwrap());
    }
    footprints.last().unwrap().assert_level_with(&footprints[0]);

    // However few steps the faults let through, an approval is used in each cluster.
    eventually("a create in each cluster", async || {
        let has_stepped = soak.approvals.step().await;
        (has_stepped && !soak.approvals.check().await.contains(&0)).then_some(())
    })
    .await;
    soak.governed.finish().await;
    installation.settle("Object/gated").await;
    println!("approved creates: {:?}", soak.approvals.check().await);
    soak.foreign_fields_seen += soak.foreign_fields.check(&installation).await;
    assert!(soak.foreign_fields_seen > 0, "no target was given a foreign field");

    assert_eq!(installation.foreign().await, foreign);
    for at in ["ConfigMap/foreign", "ConfigMap/observed"] {
        let writes = installation.writes(at).await;
        assert!(writes.is_empty(), "{writes:?}");
    }
    assert!(!installation.operator_log().contains("panicked"));
    assert!(!operator.metrics().await.unwrap().contains(&external.secret));

    for member in &soak.members {
        installation.try_delete(member.address()).await.ok();
    }
    installation.settled().await;
    soak.sharing.finish().await;

    soak.proxies().for_each(|proxy| println!("{:?}", proxy.stats()));
    let stats = soak.front.stats();
    assert!(stats.refusals > 0 && stats.lost_replies > 0 && stats.expired_watches > 0, "{stats:?}");
    operator.kill();
    installation.t.finish().await;
    external.provider.finish().await;
}

struct Soak<'a> {
    installation: &'a Installation<'a>,
    /// Between the operator and its API server.
    front: Proxy,
    members: Vec<Member>,
    sharing: Sharing<'a>,
    approvals: Approvals<'a>,
    governed: Governed,
    foreign_fields: ForeignFields,
    foreign_fields_seen: usize,
    rng: fastrand::Rng,
}

impl Soak<'_> {
    fn proxies(&self) -> impl Iterator<Item = &Proxy> {
        [&self.front]
            .into_iter()
            .chain(self.installation.external.proxies.iter().map(|(_, proxy)| proxy))
    }

    fn set_fault_rate(&self, rate: f64) {
        self.proxies().for_each(|proxy| proxy.set_fault_rate(rate));
    }

    async fn start_without_faults(&self, start: impl Fn() -> Operator) -> Operator {
        self.set_fault_rate(0.0);
        let operator = start();
        operator.ready().await.unwrap();
        operator
    }

    /// Makes some edits, and returns in the middle of the operator's work on them: just as a
    /// gateway or the provider has taken a write, or the API server several.
    async fn edit(&mut self) {
        self.foreign_fields_seen += self.foreign_fields.check(self.installation).await;
        self.approvals.step().await;
        self.governed.edit(&mut self.rng).await;
        for _ in 0..6 {
            let member = self.rng.choice(&self.members).unwrap();
            self.foreign_fields.add(self.installation, member, &mut self.rng).await;
            self.installation.edit(member, &mut self.rng).await;
        }
        for _ in 0..2 {
            self.sharing.edit(&mut self.rng).await;
        }
        let counts = [self.rng.u64(1..=20), self.rng.u64(1..=3)];
        let writes = self
            .proxies()
            .enumerate()
            .map(|(at, proxy)| Box::pin(proxy.further_writes(counts[at.min(1)])));
        // The edits may need fewer writes than that. Nothing is concluded from this limit.
        tokio::time::timeout(Duration::from_secs(3), futures::future::select_all(writes))
            .await
            .ok();
    }

    async fn inject_faults(&mut self, restart_api_server: bool) {
        self.set_fault_rate(FAULT_RATE);
        for round in 0..4 {
            self.edit().await;
            if round % 2 == 0 {
                self.proxies().for_each(Proxy::expire_watches);
            } else if round == 1 && restart_api_server {
                self.installation.t.restart_api_server().await;
            }
        }
        self.set_fault_rate(0.0);
        self.settled().await;
    }

    async fn settled(&self) {
        self.installation.settled().await;
        self.sharing.settled().await;
    }

    /// Taken with every member present, so that two of them can be compared.
    async fn footprint(&self, operator: &Operator) -> Footprint {
        self.installation.add(members::all()).await;
        self.sharing.add_all().await;
        self.settled().await;
        Footprint::of(operator, self.proxies().map(Proxy::open_watches).sum())
    }
}

#[derive(Debug)]
struct Footprint {
    memory_kib: u64,
    watches: usize,
    connections: usize,
}

impl Footprint {
    fn of(operator: &Operator, watches: usize) -> Self {
        if !cfg!(target_os = "linux") {
            println!("memory and connections are measured on Linux only");
            return Self { memory_kib: 0, watches, connections: 0 };
        }
        let process = Path::new("/proc").join(operator.pid().to_string());
        let files = fs::read_dir(process.join("fd")).unwrap();
        let files = files.filter_map(|file| fs::read_link(file.ok()?.path()).ok());
        Self {
            memory_kib: operator.usage().unwrap().anonymous_kib,
            watches,
            connections: files.filter(|file| file.to_string_lossy().starts_with("socket:")).count(),
        }
    }

    fn assert_level_with(&self, first: &Self) {
        let level = self.memory_kib <= first.memory_kib * 5 / 4
            && self.watches <= first.watches * 5 / 4
            && self.connections <= first.connections * 2;
        assert!(level, "the operator grew from {first:?} to {self:?}");
    }
}
