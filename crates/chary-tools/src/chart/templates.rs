//! Searching the text of a chart's templates.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use flate2::read::GzDecoder;
use walkdir::WalkDir;

use crate::manifest::MAX_BYTES;

/// Whether `word` stands inside an action of `template`, and not only in a comment or in plain text.
pub(super) fn acts_on(template: &[u8], word: &str) -> bool {
    let text = String::from_utf8_lossy(template);
    let mut actions = text.split("{{").skip(1).filter_map(|it| it.split("}}").next());
    actions.any(|action| {
        let mut words = action.split([' ', '\n', '(', ')', '$']);
        !action.contains("/*")
            && words.any(|it| it == word || (word.starts_with('.') && it.contains(word)))
    })
}

/// Whether `is_it` is true of a template of the chart at `path`, a folder or an archive.
pub(super) fn any(path: &Path, is_it: impl Fn(&[u8]) -> bool) -> bool {
    let files = WalkDir::new(path).follow_links(true).into_iter().flatten();
    files.filter(|it| it.file_type().is_file()).any(|entry| {
        let Ok(file) = File::open(entry.path()) else { return false };
        // The files of a tar archive are in it as they are, so it need not be taken apart.
        let is_archive =
            entry.depth() == 0 || entry.path().extension().is_some_and(|it| it == "tgz");
        let reader: Box<dyn Read> = match is_archive {
            true => Box::new(GzDecoder::new(file)),
            false if entry.path().iter().any(|folder| folder == "templates") => Box::new(file),
            false => return false,
        };
        let mut content = Vec::new();
        reader.take(MAX_BYTES).read_to_end(&mut content).is_ok() && is_it(&content)
    })
}
