//! Lists a table's files as Spark would, and refuses folders whose files are not the table.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::error::{Error, Result};

pub struct Listed {
    pub path: PathBuf,
    /// The `name=value` folders above it, still escaped.
    pub folders: Vec<(String, String)>,
}

/// Spark skips these, except for a partition folder such as `_day=1`.
pub fn is_hidden(name: &str) -> bool {
    (name.starts_with('_') && !name.contains('=')) || name.starts_with('.') || name.ends_with("._COPYING_")
}

pub fn list(location: &str) -> Result<Vec<Listed>> {
    let location = location.strip_prefix("file://").or(location.strip_prefix("file:")).unwrap_or(location);
    if let Some((scheme, _)) = location.split_once("://") {
        return Err(Error::file(
            location,
            format!("{scheme}:// locations cannot be read"),
            "copy the files, or an extract of them, to this machine",
        ));
    }
    let is_pattern = |text: &str| text.contains(['*', '?', '[']);
    let (base, roots) = if is_pattern(location) && !Path::new(location).exists() {
        (
            Path::new(location).iter().take_while(|part| !is_pattern(&part.to_string_lossy())).collect(),
            expand(location)?,
        )
    } else {
        std::fs::metadata(location).map_err(Error::reading(location))?;
        (PathBuf::from(location), vec![PathBuf::from(location)])
    };
    let (mut listed, mut checked) = (Vec::new(), std::collections::HashSet::new());
    for root in &roots {
        for folder in std::fs::canonicalize(root).map_err(Error::reading(root))?.ancestors() {
            if checked.insert(folder.to_path_buf()) {
                refuse_table_formats(folder)?;
            }
        }
        walk(root, &base, &mut listed)?;
    }
    if listed.is_empty() {
        return Err(Error::file(
            location,
            "there is no data file here, so not even the columns are known",
            "name a Parquet file, or a folder or glob with some",
        ));
    }
    Ok(listed)
}

fn expand(pattern: &str) -> Result<Vec<PathBuf>> {
    let matches = glob::glob(pattern).map_err(|error| Error::file(pattern, error, "correct the pattern"))?;
    let paths = matches
        .map(|found| found.map_err(|error| Error::Read { path: error.path().into(), source: error.into() }))
        .collect::<Result<Vec<_>>>()?;
    let spelled_out: Vec<_> = Path::new(pattern).iter().collect();
    let is_visible =
        |path: &PathBuf| path.iter().all(|part| spelled_out.contains(&part) || !is_hidden(&part.to_string_lossy()));
    let visible: std::collections::BTreeSet<PathBuf> = paths.into_iter().filter(is_visible).collect();
    // `**` matches a folder and also what is in it.
    Ok(visible
        .iter()
        .filter(|path| !path.ancestors().skip(1).any(|folder| visible.contains(folder)))
        .cloned()
        .collect())
}

/// These formats keep deleted and replaced rows in their files until they are cleaned up.
fn refuse_table_formats(folder: &Path) -> Result<()> {
    let holds_iceberg_metadata =
        |entry: std::fs::DirEntry| entry.file_name().to_string_lossy().contains(".metadata.json");
    let format = if folder.join("_delta_log").is_dir() {
        "Delta Lake"
    } else if folder.join(".hoodie").is_dir() {
        "Hudi"
    } else if std::fs::read_dir(folder.join("metadata")).into_iter().flatten().flatten().any(holds_iceberg_metadata) {
        "Iceberg"
    } else {
        return Ok(());
    };
    let problem =
        format!("this is a table in the {format} format, whose files also hold rows that are no longer in it");
    Err(Error::file(folder, problem, "write its current rows, or a sample of them, as plain Parquet and use that"))
}

fn walk(root: &Path, base: &Path, listed: &mut Vec<Listed>) -> Result<()> {
    let entries = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(|entry| entry.depth() == 0 || !is_hidden(&entry.file_name().to_string_lossy())) {
        let entry =
            entry.map_err(|error| Error::Read { path: error.path().unwrap_or(root).into(), source: error.into() })?;
        let path = entry.path();
        if entry.file_type().is_dir() {
            refuse_table_formats(path)?;
            continue;
        }
        // Failed writers leave empty files behind, which Spark passes over.
        if entry.depth() > 0 && entry.metadata().is_ok_and(|metadata| metadata.len() == 0) {
            continue;
        }
        let folders_below = |top: &Path| {
            path.parent()
                .and_then(|parent| parent.strip_prefix(top).ok())
                .into_iter()
                .flatten()
                .map(|name| name.to_string_lossy())
        };
        if let Some(plain) = folders_below(root).find(|name| !name.contains('=')) {
            let next_step = format!(
                "name one table's folder, or include its subfolders with a glob such as '{}'",
                root.join("*").display()
            );
            return Err(Error::file(
                root,
                format!("its subfolder `{plain}` is not named column=value, so Spark would not read it"),
                next_step,
            ));
        }
        let folders = folders_below(base)
            .filter_map(|name| name.split_once('=').map(|(column, value)| (column.into(), value.into())));
        listed.push(Listed { path: path.into(), folders: folders.collect() });
    }
    Ok(())
}
