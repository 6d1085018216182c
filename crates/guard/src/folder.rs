//! The downloads folder. Whatever name a server or the model gives, a file lands directly inside
//! it, replaces nothing, and appears only when it is whole.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

const LONGEST_NAME: usize = 180;

/// A file that is being written and has no name yet. Dropping it leaves nothing behind.
pub struct Draft {
    file: File,
    folder: PathBuf,
    /// `None` where the system can keep a file nameless, so that not even a kill leaves a trace.
    temporary: Option<tempfile::TempPath>,
}

impl Draft {
    /// Starts a file in `folder`, which is made if need be.
    pub fn new(folder: &Path) -> io::Result<Self> {
        refuse_links(folder)?;
        let folder = std::path::absolute(folder)?;
        fs::create_dir_all(&folder)?;
        if let Some(file) = nameless(&folder) {
            return Ok(Self { file, folder, temporary: None });
        }
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let (file, path) = builder.prefix(".urlward-").tempfile_in(&folder)?.into_parts();
        Ok(Self { file, folder, temporary: Some(path) })
    }

    /// A handle to write through.
    pub fn file(&self) -> io::Result<File> {
        self.file.try_clone()
    }

    /// Gives the file a safe form of `name`, numbered if that is taken, and returns its path.
    pub fn keep(mut self, name: &str) -> io::Result<PathBuf> {
        let name = safe_name(name);
        let last = name.rfind('.').unwrap_or(name.len());
        let (stem, extension) = name.split_at(name.rfind(".tar.").unwrap_or(last));
        for copy in 1..100_000 {
            let path = self.folder.join(if copy == 1 { name.clone() } else { format!("{stem}-{copy}{extension}") });
            match self.name(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                outcome => return outcome.map(|()| path),
            }
        }
        Err(ErrorKind::AlreadyExists.into())
    }

    /// Fails if anything is at `path`, a dangling link included.
    fn name(&mut self, path: &Path) -> io::Result<()> {
        let Some(temporary) = self.temporary.take() else { return link(&self.file, path) };
        temporary.persist_noclobber(path).map_err(|failure| {
            self.temporary = Some(failure.path);
            failure.error
        })
    }
}

/// A server's folder for one user. The digest tells apart names that a file system would not.
pub(crate) fn folder_of(user: &str, downloads: &Path) -> PathBuf {
    use sha2::Digest;
    let plain: String = user.chars().filter(char::is_ascii_alphanumeric).take(32).collect();
    downloads.join(format!("{plain}_{}", data_encoding::HEXLOWER.encode(&sha2::Sha256::digest(user)[..12])))
}

/// A cloned repository could bring `downloads` as a link to anywhere. An absolute path is the operator's own choice.
fn refuse_links(folder: &Path) -> io::Result<()> {
    let is_link =
        |step: &Path| matches!(step.components().next_back(), Some(Component::Normal(_))) && step.is_symlink();
    if folder.is_relative() && folder.ancestors().any(is_link) {
        return Err(io::Error::other("it is a symbolic link; remove it, or set downloads.dir to an absolute path"));
    }
    Ok(())
}

#[cfg(target_os = "linux")]
fn nameless(folder: &Path) -> Option<File> {
    use rustix::fs::{Mode, OFlags};
    let opened = rustix::fs::open(folder, OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC, Mode::from_raw_mode(0o666));
    opened.ok().filter(|_| Path::new("/proc/self/fd").exists()).map(File::from)
}

#[cfg(target_os = "linux")]
fn link(file: &File, path: &Path) -> io::Result<()> {
    use rustix::fs::{AtFlags, CWD};
    let source = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file));
    Ok(rustix::fs::linkat(CWD, source, CWD, path, AtFlags::SYMLINK_FOLLOW)?)
}

#[cfg(not(target_os = "linux"))]
fn nameless(_: &Path) -> Option<File> {
    None
}

#[cfg(not(target_os = "linux"))]
fn link(_: &File, _: &Path) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

/// One visible file name that means the same on every system, and that no shell reads as an option or a command.
fn safe_name(name: &str) -> String {
    const DEVICES: [&str; 6] = ["con", "prn", "aux", "nul", "com", "lpt"];
    let base = name.rsplit(['/', '\\']).find(|part| !part.is_empty()).unwrap_or_default();
    let is_unsafe = |c: char| {
        "<>:\"|?*$`;".contains(c) || urlward_core::text::inert(c.encode_utf8(&mut [0; 4])).len() != c.len_utf8()
    };
    let cleaned = base.replace(is_unsafe, "_");
    let cleaned = cleaned.trim_start_matches(['.', '-', '~', ' ']).trim_end_matches(['.', ' ']);
    let (stem, extension) =
        cleaned.split_at(cleaned.rfind('.').filter(|dot| cleaned.len() - dot <= 12).unwrap_or(cleaned.len()));
    let stem = stem.split_at(stem.floor_char_boundary(LONGEST_NAME)).0;
    let first = stem.split('.').next().unwrap_or_default().trim_end_matches(char::is_numeric).to_ascii_lowercase();
    match stem {
        "" => format!("download{extension}"),
        _ if DEVICES.contains(&first.trim_end()) => format!("_{stem}{extension}"),
        _ => format!("{stem}{extension}"),
    }
}
