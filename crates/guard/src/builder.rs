//! Putting a guard together from settings, a key and a store.

use std::fmt;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use urlward_core::address::SecretUrl;
use urlward_core::settings::{Settings, SettingsError};
use urlward_core::text::inert;
use urlward_core::tools::Pins;
use urlward_store::{Address, Key, KeySource, Location, Store};

use crate::Guard;
use crate::home::{Home, environment, pins_beside};

/// Why a guard could not be opened. Its message names the cause and the next step.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// Options for a [`Guard`]. What is left unset comes from where the `urlward` command finds it:
/// `URLWARD_CONFIG`, `URLWARD_HOME`, `URLWARD_KEY`, and the user's folders.
#[derive(Default)]
#[must_use]
pub struct Builder {
    settings: Option<Text>,
    home: Option<PathBuf>,
    key: Option<Result<Key, Error>>,
    in_memory: bool,
    for_many: bool,
    overrides: Option<String>,
}

enum Text {
    Given(String),
    InFile(PathBuf),
}

impl Builder {
    /// Takes the settings from this text, in the settings file's format.
    pub fn settings(self, toml: impl Into<String>) -> Self {
        Self { settings: Some(Text::Given(toml.into())), ..self }
    }

    /// Takes the settings from this file, which must exist.
    pub fn settings_file(self, path: impl Into<PathBuf>) -> Self {
        Self { settings: Some(Text::InFile(path.into())), ..self }
    }

    /// Keeps settings, key and data under this folder.
    pub fn home(self, folder: impl Into<PathBuf>) -> Self {
        Self { home: Some(folder.into()), ..self }
    }

    /// Uses this key, 64 hex digits, instead of a key file.
    pub fn key(self, hex: &str) -> Self {
        Self { key: Some(Key::from_hex(hex).map_err(|error| Error(error.to_string()))), ..self }
    }

    /// Writes nothing to disk: references and conversations end with the guard.
    pub fn in_memory(self) -> Self {
        Self { in_memory: true, ..self }
    }

    /// Reads the settings. The store opens on first use.
    pub fn open(self) -> Result<Guard, Error> {
        let home = self.home.as_deref().map(Home::under).or_else(Home::find);
        let (mut settings, file) = match self
            .settings
            .or_else(|| environment("URLWARD_CONFIG").map(|path| Text::InFile(path.into())))
        {
            Some(Text::Given(text)) => {
                (Settings::parse(&text).map_err(|error| Error(format!("settings, {error}")))?, None)
            }
            Some(Text::InFile(path)) => (
                read(&path, Settings::parse)?.ok_or_else(|| problem(&path, "no such settings file; check the path"))?,
                Some(path),
            ),
            None => {
                let file = home.as_ref().map(|home| home.config.clone());
                (file.as_ref().map(|file| read(file, Settings::parse)).transpose()?.flatten().unwrap_or_default(), file)
            }
        };
        if let Some(overrides) = &self.overrides {
            let text = file.as_ref().map(|file| read(file, |text| Ok(text.to_owned()))).transpose()?;
            let text = text.flatten().unwrap_or_default();
            let overlaid = Settings::overlaid(&text, &mut serde_json::Deserializer::from_str(overrides));
            settings = overlaid.map_err(|problem| Error(format!("settings: {problem}")))?;
        }
        if let Some(pins) = file.as_deref().map(pins_beside) {
            settings.pins = read(&pins, Pins::parse)?.unwrap_or_default();
        }
        let home = home.map(|home| Home { config: file.unwrap_or(home.config), ..home });
        let key = self.key.or_else(|| key_in("URLWARD_KEY")).transpose()?;
        let old_key = key_in("URLWARD_OLD_KEY").transpose()?;
        let key = key.map(|key| KeySource::Given(key, old_key));
        if self.in_memory {
            let store = Store::new(Location::Memory, key.unwrap_or(KeySource::Random));
            return Ok(Guard::new(settings, store, None, self.for_many));
        }
        let store = match (postgres(&settings)?, &home) {
            (Some(address), _) => Store::new(Location::Postgres(address.into()), key.unwrap_or(KeySource::Missing)),
            (None, Some(home)) => Store::new(
                Location::Sqlite(home.data.join("store.db")),
                key.unwrap_or(KeySource::File(home.key.clone())),
            ),
            (None, None) => return Err(Error("cannot find your home folder; set URLWARD_HOME".to_owned())),
        };
        Ok(Guard::new(settings, store, home, self.for_many))
    }

    /// Settings as a JSON object, which are laid over the file's.
    #[doc(hidden)]
    pub fn overrides(self, json: String) -> Self {
        Self { overrides: Some(json), ..self }
    }

    /// The guard of a server, on which each user has a downloads folder of their own.
    #[doc(hidden)]
    pub fn for_many(self) -> Self {
        Self { for_many: true, ..self }
    }
}

fn key_in(variable: &str) -> Option<Result<Key, Error>> {
    let digits = environment(variable)?;
    Some(Key::from_hex(&digits.to_string_lossy()).map_err(|error| Error(format!("{variable}: {error}"))))
}

fn postgres(settings: &Settings) -> Result<Option<Address>, Error> {
    let text = |variable| environment(variable)?.into_string().ok();
    let Some(url) = text("URLWARD_STORE_URL").map(SecretUrl::new).or(settings.store_url.clone()) else {
        return Ok(None);
    };
    let address = Address::parse(&url, text("PGPASSWORD").as_deref(), settings.store_connections);
    address.map(Some).map_err(|error| Error(error.to_string()))
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").finish_non_exhaustive()
    }
}

fn read<T>(path: &Path, parse: fn(&str) -> Result<T, SettingsError>) -> Result<Option<T>, Error> {
    match std::fs::read_to_string(path) {
        Ok(text) => parse(&text).map(Some).map_err(|error| problem(path, error)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(error) if error.kind() == ErrorKind::InvalidData => {
            Err(problem(path, "the file is not UTF-8; save it as UTF-8"))
        }
        Err(error) => Err(problem(path, format!("cannot read the settings: {error}"))),
    }
}

fn problem(path: &Path, what: impl fmt::Display) -> Error {
    Error(format!("{}: {what}", inert(&path.to_string_lossy())))
}
