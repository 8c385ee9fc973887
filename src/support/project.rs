//! Reads the text files that a project keeps in its folders, on whichever machine it is.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// A file's text, or why it is not to be had.
pub type Page = (PathBuf, Result<String, String>);

/// Those of `names` in each folder from the repository's root down to `cwd`.
pub fn gather(cwd: &Path, names: &[impl AsRef<Path>], most: u64) -> Vec<Page> {
    let depth = cwd.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
    let folders: Vec<_> = cwd.ancestors().take(depth + 1).collect();
    let paths = folders.iter().rev().flat_map(|folder| names.iter().map(|it| folder.join(it)));
    paths.filter_map(|path| page(path, folders[depth], most)).collect()
}

/// At most `most` bytes of a file that may link only into `within`. `None` if there is no file.
pub fn page(path: PathBuf, within: &Path, most: u64) -> Option<Page> {
    let text = path.is_file().then(|| read(&path, within, most))?;
    Some((path, text.map_err(|error| error.to_string())))
}

fn read(path: &Path, within: &Path, most: u64) -> io::Result<String> {
    let path = path.canonicalize()?;
    // A cloned project must not get one of the user's files sent, unseen, as instructions.
    if !path.starts_with(within.canonicalize()?) {
        let message = format!("it links to {}, outside the project", path.display());
        return Err(io::Error::other(message));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(most).read_to_end(&mut bytes)?;
    if bytes.contains(&0) {
        return Err(io::Error::other("it is UTF-16 or binary; save it as UTF-8"));
    }
    let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
    Ok(text.trim_start_matches('\u{feff}').trim().to_owned())
}
