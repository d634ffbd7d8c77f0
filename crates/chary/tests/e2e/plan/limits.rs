//! Input past a limit is refused, under a cap on memory.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;

use super::*;

/// 200 MB. A process that asks for more is aborted.
const CAP_KIB: u32 = 195_000;
const HEAD: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";

/// Each level doubles `seed`.
fn doubling(seed: &str, level: impl Fn(&str) -> String) -> String {
    let line = |n| format!("a{n}: &a{n} {}\n", level(&format!("*a{}", n - 1)));
    format!("{HEAD}a0: &a0 {seed}\n{}", (1..40).map(line).collect::<String>())
}

#[tokio::test]
async fn input_past_any_limit_is_refused_in_200_mb() {
    let folder = testbed::Scratch::new("limits").unwrap();
    let write = |name: &str, content: String| folder.write(name, content).unwrap();
    let list = |alias: &str| format!("[{alias}, {alias}]");
    write("maps.yaml", doubling(&format!("{}0{}", "{k: ".repeat(50), "}".repeat(50)), list));
    write("lists.yaml", doubling("[]", list));
    write("text.yaml", doubling(&"x".repeat(10_000), list));
    write("merges.yaml", doubling("{k: 0}", |it| format!("{{a: {{<<: {it}}}, b: {{<<: {it}}}}}")));

    // Built, these small mappings alone would take more than the cap.
    let (yaml, json) =
        (format!("{HEAD}a:\n{}", "- k: 0\n".repeat(350_000)), r#"{"k":0},"#.repeat(350_000));
    let deep = format!("{}{}", "[".repeat(101), "]".repeat(101));
    write("late.yaml", format!("{yaml}b: {deep}\n"));
    write("late.json", format!(r#"{{"a": [{json} {deep}]}}"#));
    write("large.json", format!(r#"{{"apiVersion": "v1", "kind": "A", "a": [{json} 0]}}"#));
    File::create(folder.path().join("rest.yaml")).unwrap().set_len(127 << 20).unwrap();

    let endless = write("kubectl", "#!/bin/sh\nexec yes\n".into());
    fs::set_permissions(endless, fs::Permissions::from_mode(0o755)).unwrap();

    let (aliases, levels, size) = ("limit of 64 MiB", "limit of 100 levels", "limit of 128 MiB");
    for (command, limit) in [
        (r#""$0" plan -f maps.yaml"#, aliases),
        (r#""$0" plan -f lists.yaml"#, aliases),
        (r#""$0" plan -f text.yaml"#, aliases),
        (r#""$0" convert -f merges.yaml"#, aliases),
        (r#""$0" plan -f large.json -f maps.yaml"#, aliases),
        (r#""$0" plan -f late.yaml"#, levels),
        (r#""$0" plan -f late.json"#, levels),
        (r#""$0" plan -f large.json -f rest.yaml"#, size),
        (r#"yes | "$0" plan -f -"#, size),
        (r#"PATH="$PWD:$PATH" "$0" plan -k ."#, size),
    ] {
        let capped = Run::new("sh", "-c").arg(format!("ulimit -d {CAP_KIB} && {command}"));
        // The cap counts each thread's stack, so their number must not follow the machine.
        let capped = capped
            .arg(binary())
            .env("TOKIO_WORKER_THREADS", "2")
            .env("RAYON_NUM_THREADS", "2")
            .dir(folder.path());
        let Output { code, stderr, .. } = capped.await;
        assert!(code == 2 && stderr.contains(limit), "{command} exited with {code}: {stderr}");
    }
}
