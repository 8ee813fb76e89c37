use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum SqttError {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: std::io::Error },
    #[error("{} holds no .att file; give the folder that `rocprofv3 --att -d FOLDER` filled", .0.display())]
    NoStreams(PathBuf),
    #[error("{} holds over {} files; give the folder of one capture", .0.display(), crate::capture::MAX_FILES)]
    TooManyFiles(PathBuf),
    #[error(
        "no stream is of that engine and dispatch; there are engines {engines} and dispatches {dispatches}"
    )]
    NoneChosen { engines: String, dispatches: String },
    #[error("{} does not start as a thread trace of gfx9, 10, 11 or 12 does; give a raw .att file", .0.display())]
    NotATrace(PathBuf),
}
