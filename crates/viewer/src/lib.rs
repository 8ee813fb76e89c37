//! Shows traces in a browser: from a server on this machine, or as one file.
//!
//! The page, whose source is in `web/`, asks for one screen at a time and computes nothing of its
//! own. An answer's size follows the pixels and the program's sites, never the number of events.

mod answers;
mod api;
mod error;
mod extras;
mod frames;
mod jobs;
mod kernels;
mod layout;
mod matrix;
mod page;
mod query;
mod server;
mod session;
mod single;
mod source;
mod timeline;

pub use self::error::ViewError;
pub use self::extras::Extras;
pub use self::server::Server;
pub use self::session::TracePath;
pub use self::single::{SingleFile, single_file};
