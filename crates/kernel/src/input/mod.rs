//! Turns a file into kernels: a binary as it is, and a source through a compiler.

mod clang;
mod old_glsl;
mod radv;
mod shader;

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memchr::memmem;

pub use self::radv::serve_shader;
pub use self::shader::Stage;
use crate::program::Bytes;
use crate::{KernelError, Program};

/// Run with this one argument, the program in [`Options::helper`] must call [`serve_shader`].
pub const SHADER_COMMAND: &str = "compile-shader";

#[derive(Clone, Default)]
pub struct Options {
    /// Those to compile for, or to keep of a binary's.
    pub targets: Vec<String>,
    /// Patterns for the kernels to keep.
    pub names: Vec<String>,
    pub group_size: Option<u32>,
    pub dynamic_lds_bytes: u32,
    pub compiler: Option<PathBuf>,
    pub compiler_flags: Vec<OsString>,
    pub stage: Option<Stage>,
    pub entry: Option<String>,
    pub helper: PathBuf,
}

impl Options {
    fn targets_or<'a>(&'a self, usual: &[&'a str]) -> Vec<&'a str> {
        let mut targets = Vec::new();
        for target in self.targets.iter().map(String::as_str) {
            targets.extend((!targets.contains(&target)).then_some(target));
        }
        if targets.is_empty() { usual.into() } else { targets }
    }
}

fn map(path: &Path) -> io::Result<Bytes> {
    // Opening a pipe would wait for ever.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is no regular file"));
    }
    // SAFETY: the bytes are only parsed. As with any mapping, cutting the file meanwhile ends the program.
    Ok(Arc::new(unsafe { memmap2::Mmap::map(&File::open(path)?) }?))
}

/// Whether the file is compiled code, whatever it is for, as opposed to a trace or a source.
pub fn is_binary(path: &Path) -> bool {
    let starts = [b"\x7fELF", &b"!<arch>"[..], b"CCOB", b"__CLANG_OFFLOAD_BUNDLE__", shader::SPIRV];
    map(path).is_ok_and(|file| starts.iter().any(|start| (*file).as_ref().starts_with(start)))
}

pub fn read(path: &Path, options: &Options, program: &mut Program) -> Result<(), KernelError> {
    let file = map(path).map_err(|cause| KernelError::Read { path: path.into(), cause })?;
    let bytes = (*file).as_ref();
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_text = !bytes.iter().take(64).any(|&byte| byte == 0) || bytes.starts_with(b"\xff\xfe");
    match extension.as_str() {
        _ if bytes.starts_with(shader::SPIRV) => {
            shader::compile(path, Some(bytes), options, program)
        }
        "cl" | "clcpp" if is_text => {
            clang::compile(path, clang::Language::OpenCl, options, program)
        }
        "hip" | "cu" | "cpp" | "cc" | "cxx" if is_text => {
            clang::compile(path, clang::Language::Hip, options, program)
        }
        name if is_text
            && (["glsl", "hlsl", "fx"].contains(&name)
                || Stage::named(name).or(options.stage).is_some()) =>
        {
            shader::compile(path, None, options, program)
        }
        _ => match (program.add_file(&file, &options.targets, false), program.kernels.is_empty()) {
            (Some(cause), true) => Err(KernelError::Object { path: path.into(), cause }),
            (Some(cause), false) => {
                program.warn(format!("{cause}; the file's other objects are analysed"));
                Ok(())
            }
            (None, true)
                if options.targets.is_empty()
                    && [&b"BC\xc0\xde"[..], b"amdgcn"]
                        .iter()
                        .all(|it| memmem::find(bytes, it).is_some()) =>
            {
                Err(KernelError::Bitcode(path.into()))
            }
            (None, _) => Ok(()),
        },
    }
}
