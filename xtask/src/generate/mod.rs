//! The files that come from the API's types: the chart's CRDs and the field reference.

mod reference;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use testbed::repo;

/// These hold nothing but generated files.
const CRDS: &str = "charts/chary/files/crds";
const REFERENCE: &str = "docs/reference/api";

const NOTICE: &str = "Written by `cargo xtask generate` from crates/chary-api. Do not edit.";

type Files = BTreeMap<PathBuf, String>;

pub fn run() -> Result<()> {
    for directory in [CRDS, REFERENCE] {
        fs::create_dir_all(repo(directory))?;
    }
    let wanted = wanted()?;
    for path in stale(&wanted, &present()?) {
        println!("{}", path.display());
        match wanted.get(&path) {
            Some(content) => fs::write(repo(path), content)?,
            None => fs::remove_file(repo(path))?,
        }
    }
    Ok(())
}

fn wanted() -> Result<Files> {
    let mut files = Files::new();
    for crd in chary_api::crds() {
        let names = &crd.spec.names;
        let yaml = format!("# {NOTICE}\n{}", serde_saphyr::to_string(&crd)?);
        files.insert(format!("{CRDS}/{}.yaml", names.plural).into(), yaml);
        let page = reference::page(&serde_json::to_value(&crd.spec)?);
        let page = format!("<!-- {NOTICE} -->\n{page}");
        files.insert(format!("{REFERENCE}/{}.md", names.kind.to_lowercase()).into(), page);
    }
    Ok(files)
}

fn present() -> Result<Files> {
    let mut files = Files::new();
    for directory in [CRDS, REFERENCE] {
        for entry in fs::read_dir(repo(directory))? {
            let entry = entry?;
            let path = PathBuf::from(directory).join(entry.file_name());
            files.insert(path, fs::read_to_string(entry.path())?);
        }
    }
    Ok(files)
}

fn stale(wanted: &Files, present: &Files) -> Vec<PathBuf> {
    let outdated = wanted.keys().filter(|path| wanted.get(*path) != present.get(*path));
    let unwanted = present.keys().filter(|path| !wanted.contains_key(*path));
    outdated.chain(unwanted).cloned().collect()
}

#[test]
fn generated_files_are_current() -> Result<()> {
    let stale = stale(&wanted()?, &present()?);
    assert!(stale.is_empty(), "run `cargo xtask generate`: {stale:?}");
    Ok(())
}
