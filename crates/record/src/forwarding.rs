//! Has launchers pass the agent on to ranks on other hosts.
//!
//! Slurm and Hydra pass on the whole environment unless told otherwise. Open MPI passes on none of
//! it, and ranks then run untraced with no sign.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::program;

/// Names files of `-x` options, separated by commas. Unlike the list in `mca_base_env_list`, they
/// add to those on the user's command line.
const OPEN_MPI_FILES: &str = "OMPI_MCA_mca_base_envar_file_prefix";
const HYDRA_RESTRICTIONS: [&str; 4] = ["genvnone", "genvlist", "envnone", "envlist"];

/// Removes its file when dropped.
pub struct ForOpenMpi(PathBuf);

impl ForOpenMpi {
    /// The file goes in the trace, since the other hosts read it too.
    pub fn write(trace: &Path, variables: &[(&str, OsString)]) -> Option<ForOpenMpi> {
        let folder = if trace.as_os_str().as_bytes().contains(&b',') {
            std::env::temp_dir()
        } else {
            trace.into()
        };
        let file = ForOpenMpi(folder.join(format!("hetscope-{}.exports", std::process::id())));
        let options: String = variables.iter().map(|(name, _)| format!("-x {name}\n")).collect();
        fs::write(&file.0, options).ok().map(|()| file)
    }

    pub fn variable(&self) -> (&'static str, OsString) {
        let mut files = std::env::var_os(OPEN_MPI_FILES)
            .filter(|theirs| !theirs.is_empty())
            .map_or_else(OsString::new, |mut theirs| {
                theirs.push(",");
                theirs
            });
        files.push(&self.0);
        (OPEN_MPI_FILES, files)
    }
}

impl Drop for ForOpenMpi {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// Options to put right after a launcher that has been told to hold the environment back.
pub fn for_hydra(
    name: &OsStr,
    arguments: &[OsString],
    variables: &[(&str, OsString)],
) -> Vec<OsString> {
    let restricts = |word: &OsString| {
        let option = word.to_str().and_then(|word| word.strip_prefix('-'));
        option.is_some_and(|option| HYDRA_RESTRICTIONS.contains(&option.trim_start_matches('-')))
    };
    let wanted =
        variables.iter().filter(|_| program::is_launcher(name) && arguments.iter().any(restricts));
    wanted.flat_map(|(name, value)| ["-genv".into(), name.into(), value.clone()]).collect()
}
