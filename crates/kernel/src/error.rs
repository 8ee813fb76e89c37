use std::io;
use std::path::PathBuf;

use hetscope_isa::ObjectError;

#[derive(Debug, thiserror::Error)]
pub enum KernelError {
    #[error("cannot read {path}: {cause}")]
    Read { path: PathBuf, cause: io::Error },
    #[error("in {path}, {cause}")]
    Object { path: PathBuf, cause: ObjectError },
    #[error(
        "{0} holds no AMD GPU kernel; give a code object, a HIP program, library or bundle, a source \
         file (.cl, .hip, .comp, .vert, .frag, .hlsl) or SPIR-V"
    )]
    NoKernels(PathBuf),
    #[error(
        "{0} is a folder with no code in it; a trace has some if AMD GPU kernels ran, or with `record --capture-frame`"
    )]
    NothingKept(PathBuf),
    #[error("{0} holds GPU code only as bitcode; link it, or build it without -fgpu-rdc")]
    Bitcode(PathBuf),
    #[error("{path} has no kernel for {wanted}; it has some for {present}")]
    NoSuchTarget { path: PathBuf, wanted: String, present: String },
    #[error("no kernel's name matches --name; without it, all are listed")]
    NoSuchName,
    #[error("cannot run {program}: {cause}; {remedy}")]
    Missing { program: String, cause: io::Error, remedy: &'static str },
    /// `output` is the compiler's own.
    #[error("{program} cannot compile {path}{detail}")]
    Compile { program: String, path: PathBuf, detail: String, output: String },
    #[error("the name of {0} does not tell its stage; give --stage")]
    NoStage(PathBuf),
    #[error("cannot compile {path}: {problem}")]
    Shader { path: PathBuf, problem: String },
    #[error("cannot use a temporary folder: {0}; set TMPDIR")]
    Temporary(#[from] io::Error),
}
