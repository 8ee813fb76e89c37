use std::io;

use hetscope_trace::TraceError;

#[derive(Debug, thiserror::Error)]
pub enum ViewError {
    #[error(transparent)]
    Trace(#[from] TraceError),
    #[error("cannot listen on port {port}: {cause}; choose another with --port, or 0 for any")]
    Listen { port: u16, cause: io::Error },
    #[error("cannot run the viewer: {0}")]
    System(#[from] io::Error),
    #[error(
        "the trace has too many threads and sites for a file of 10 MB; leave out --html to view it here"
    )]
    TooLarge,
    #[error(
        "the kernels do not fit a file of 10 MB; choose some with `hetscope kernel --name` or `--target`, or leave out --html"
    )]
    TooMuchCode,
    #[error(
        "the report does not fit a file of 10 MB; choose a part with --dispatch, or leave out --html"
    )]
    LongReport,
}
