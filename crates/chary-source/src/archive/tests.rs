use serde_json::json;
use tar::EntryType;

use super::*;

const MEMORY: usize = 8 << 20;

fn config_map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\n")
}

/// The name is put into the header as it is, since the builder would refuse a hostile one.
fn archive<'a>(
    entries: impl IntoIterator<Item = (&'a str, EntryType, u64, Box<dyn Read + 'a>)>,
) -> Vec<u8> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (name, type_, size, content) in entries {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(type_);
        header.set_size(size);
        header.set_cksum();
        tar.append(&header, content).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

fn files(files: &[(&str, &str)]) -> Vec<u8> {
    archive(files.iter().map(|(name, text)| {
        (*name, EntryType::Regular, text.len() as u64, Box::new(text.as_bytes()) as _)
    }))
}

fn names(archive: &[u8], path: &str) -> Result<Vec<String>, String> {
    let manifests = read(archive, path, MEMORY).map_err(|it| it.message)?;
    Ok(manifests.iter().map(|it| it.name().unwrap().to_owned()).collect())
}

#[test]
fn a_path_is_a_folder_with_all_below_it_or_one_file() {
    let [a, b, c] = ["a", "b", "c"].map(config_map);
    let all = files(&[
        ("./app/a.yaml", &a),
        ("app/deep/b.yml", &b),
        ("app/README.md", "# no"),
        ("apple/c.yaml", &c),
        ("chart/Chart.yaml", ""),
    ]);
    for path in ["app", "./app/", "/app"] {
        assert_eq!(names(&all, path).unwrap(), ["a", "b"]);
    }
    assert_eq!(names(&all, "apple/c.yaml").unwrap(), ["c"]);
    assert!(names(&all, "absent").unwrap_err().contains("its path absent has no resources"));
}

#[test]
fn what_is_packed_reads_back_as_it_was_and_packs_alike() {
    let data =
        json!({"mode": "0644", "on": "yes", "null": "~", "text": "a\n b \n", "number": "1e3"});
    let manifests = [
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("../{}", "x".repeat(200))}, "data": data}),
    ];
    let packed = pack(&manifests).unwrap();
    assert_eq!(read(&packed, "", MEMORY).unwrap()[0].value, manifests[0]);
    assert_eq!(packed, pack(&manifests).unwrap());
}

#[test]
fn what_is_not_rendered_whole_and_within_the_limits_is_refused_by_name() {
    let one = config_map("a");
    let whole = files(&[("a.yaml", &one), ("b.yaml", &config_map("b"))]);
    let zeros = |name, type_, size: u64| {
        archive([(name, type_, size, Box::new(io::repeat(0).take(size.min(2 << 20))) as _)])
    };
    let aliases = format!("{one}a: &a [{}]\nb: [{}]", "{k: v},".repeat(200), "*a,".repeat(200));
    for (archive, cause) in [
        (files(&[("c/templates/a.yaml", "{{ x"), ("c/Chart.yaml", "")]), "--chart ./c`"),
        (files(&[("a.yaml", &one), ("k/Kustomization", "")]), "-k ./k`"),
        (files(&[("s.yaml", &format!("{one}sops: {{version: 3}}"))]), "sops --decrypt s.yaml"),
        (files(&[("a.yaml", &one), ("bad.yaml", "kind: [")]), "bad.yaml:"),
        (files(&[]), "has no resources"),
        (whole[..whole.len() - 6].to_vec(), "cut short"),
        (whole[..whole.len() / 2].to_vec(), "cut short"),
        (b"<html>".to_vec(), "no gzipped tar"),
        (zeros("link.yaml", EntryType::Symlink, 0), "link.yaml is a link"),
        (zeros("link.yaml", EntryType::Link, 0), "link.yaml is a link"),
        (zeros("big.yaml", EntryType::Regular, MAX_FILE_BYTES + 1), "16 MiB for one file"),
        (zeros("big.bin", EntryType::Regular, MAX_UNPACKED_BYTES), "256 MiB unpacked"),
        (zeros("name", EntryType::GNULongName, 2 << 20), "a header is too long"),
        (files(&vec![("x", ""); MAX_FILES + 1]), "50000 files"),
        (
            files(&[("a.yaml", &format!("{one}data: [{}]", "{a: 1},".repeat(100_000)))]),
            "more memory",
        ),
        (files(&[("a.yaml", &aliases)]), "more memory"),
    ] {
        let refusal = names(&archive, "").unwrap_err();
        assert!(refusal.contains(cause), "{cause}: {refusal}");
    }
}
