//! No process and no directory outlives its run, however the run ends.

use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, test_kill_process};
use testbed::{PATIENCE, Process, Scratch, Signal, poll};

/// Tells a copy of this binary to play the run, and how to end.
const ENDING: &str = "TESTBED_ENDING";

/// A run that holds a server, that server's child and a directory in a static, and reports them.
async fn play_the_run(ending: &str) -> Result<()> {
    static HELD: OnceLock<(Process, Scratch)> = OnceLock::new();
    let dir = Scratch::new("held")?;
    let mut server = Command::new("sh");
    server.args(["-c", "sleep 600 & echo $$ $!; wait"]);
    let server = Process::spawn(&mut server, dir.path().join("log"))?;
    let (server, dir) = HELD.get_or_init(|| (server, dir));
    let pids = poll(PATIENCE, async || {
        server.log().strip_suffix('\n').map(String::from).context("silent")
    });
    println!("\nheld: {} in {}.", pids.await?, dir.path().display());
    match ending {
        "return" => Ok(()),
        "panic" => panic!("as asked"),
        _ => std::future::pending().await,
    }
}

fn is_running(pid: &str) -> bool {
    // An orphan stays a zombie where nothing reaps it, as in many containers.
    let zombie = std::fs::read_to_string(format!("/proc/{pid}/stat"))
        .is_ok_and(|stat| stat.contains(") Z "));
    let pid = pid.parse().ok().and_then(Pid::from_raw).expect("a process id");
    !zombie && test_kill_process(pid).is_ok()
}

#[tokio::test]
async fn nothing_outlives_its_run() -> Result<()> {
    if let Ok(ending) = std::env::var(ENDING) {
        return play_the_run(&ending).await;
    }
    let logs = Scratch::new("runs")?;
    let endings = [
        ("return", None),
        ("panic", None),
        ("term", Some(Signal::TERM)),
        ("kill", Some(Signal::KILL)),
    ];
    for (ending, signal) in endings {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["--nocapture", "nothing_outlives_its_run"]).env(ENDING, ending);
        let run = Process::spawn(&mut command, logs.path().join(ending))?;
        let (pids, dir) = poll(PATIENCE, async || {
            let log = run.log();
            let report =
                log.lines().find_map(|line| line.strip_prefix("held: ")?.strip_suffix('.'));
            let (pids, dir) =
                report.and_then(|report| report.split_once(" in ")).context("silent")?;
            Ok((pids.to_owned(), dir.to_owned()))
        })
        .await?;

        if let Some(signal) = signal {
            assert!(pids.split(' ').all(is_running) && Path::new(&dir).exists());
            run.signal(signal);
        }
        assert_eq!(run.exited().await.success(), ending == "return");
        poll(PATIENCE, async || {
            ensure!(!pids.split(' ').any(is_running), "after {ending}, one of {pids} still runs");
            ensure!(!Path::new(&dir).exists(), "after {ending}, {dir} is still there");
            Ok(())
        })
        .await?;
    }
    Ok(())
}
