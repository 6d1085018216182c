//! What each file held before urlward was installed into it. Receipts lie in the private data
//! folder, since hosts' settings hold secrets.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use urlward::internal::create_private_dir;
use urlward_core::ledger::Digest;

use super::files::{draft, problem, read};
use crate::failure::Outcome;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    format: u32,
    path: String,
    /// `None` if the file did not exist.
    pub original: Option<String>,
    pub installed: String,
}

pub struct Receipts(PathBuf);

impl Receipts {
    pub fn in_folder(data: &Path) -> Self {
        Self(data.join("installs"))
    }

    pub(super) fn read(&self, file: &Path) -> Outcome<Option<Receipt>> {
        let path = self.path(file);
        let Some(text) = read(&path)? else { return Ok(None) };
        let value: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
        if value["format"].as_u64() > Some(FORMAT.into()) {
            return Err(problem(&path, "it was written by a newer urlward; upgrade this one"));
        }
        Ok(Receipt::deserialize(value).ok().filter(|receipt| receipt.path == file.to_string_lossy()))
    }

    pub(super) fn write(&self, file: &Path, original: Option<String>, installed: &str) -> Outcome<()> {
        let (path, name) = (self.path(file), file.to_string_lossy().into_owned());
        let receipt = Receipt { format: FORMAT, path: name, original, installed: installed.to_owned() };
        let written = create_private_dir(&self.0).and_then(|()| draft(&path, &serde_json::to_string(&receipt)?));
        written.and_then(|draft| Ok(draft.persist(&path).map(drop)?)).map_err(|error| problem(&path, error))
    }

    pub fn forget(&self, file: &Path) {
        let _ = std::fs::remove_file(self.path(file));
    }

    fn path(&self, file: &Path) -> PathBuf {
        self.0.join(format!("{}.json", Digest::of(&*file.to_string_lossy()).short()))
    }
}
