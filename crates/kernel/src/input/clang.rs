//! Compiles OpenCL C and HIP with the user's clang.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Arc;
use std::{env, fs};

use rayon::prelude::*;

use super::Options;
use crate::program::Bytes;
use crate::{KernelError, Program};

const USUAL_TARGETS: [&str; 2] = ["gfx942", "gfx1100"];
/// What stands in for ROCm. The paths make their lines count as a library's.
const HEADERS: [(&str, &str); 2] = [
    ("include/hip/opencl.h", include_str!("../../include/opencl.h")),
    ("include/hip/hip_runtime.h", include_str!("../../include/hip_runtime.h")),
];
/// What clang says when ROCm is missing, or is too old for the target.
const NO_ROCM: [&str; 2] = ["-nogpulib", "-nogpuinc"];

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    OpenCl,
    Hip,
}

/// ROCm's, or else the one with the highest number on the path.
fn find() -> PathBuf {
    let rocm = PathBuf::from(env::var_os("ROCM_PATH").unwrap_or("/opt/rocm".into()))
        .join("llvm/bin/clang");
    let numbered =
        || (15..50).rev().find_map(|version| which::which(format!("clang-{version}")).ok());
    Some(rocm).filter(|it| it.is_file()).or_else(numbered).unwrap_or("clang".into())
}

struct Job<'a> {
    clang: PathBuf,
    path: &'a Path,
    language: Language,
    options: &'a Options,
    folder: &'a Path,
}

impl Job<'_> {
    fn run(&self, target: &str, output: &Path, has_rocm: bool) -> Result<Output, KernelError> {
        let mut command = Command::new(&self.clang);
        command.args(["-O3", "-gline-tables-only", "-o"]).arg(output);
        let is_cpp = self.path.extension().is_some_and(|it| it.eq_ignore_ascii_case("clcpp"));
        match self.language {
            Language::OpenCl if is_cpp => command.args(["-x", "clcpp"]),
            Language::OpenCl => command.args(["-x", "cl", "-cl-std=CL2.0"]),
            Language::Hip => command.args(["-x", "hip", "--cuda-device-only"]),
        };
        match self.language {
            Language::OpenCl => {
                command.args(["--target=amdgcn-amd-amdhsa", &format!("-mcpu={target}")])
            }
            Language::Hip => command.arg(format!("--offload-arch={target}")),
        };
        if !has_rocm {
            command
                .args(["-nogpulib", "-include"])
                .arg(self.folder.join(HEADERS[self.language as usize].0));
            if self.language == Language::Hip {
                command.args(["-nogpuinc", "-I"]).arg(self.folder.join("include"));
            }
        }
        // A name that starts with a dash or @ stays a file's.
        let output = command
            .args(&self.options.compiler_flags)
            .arg(Path::new(".").join(self.path))
            .stdin(Stdio::null())
            .output();
        let remedy = "install clang and lld, or name one with --compiler";
        output.map_err(|cause| KernelError::Missing {
            program: self.clang.display().to_string(),
            cause,
            remedy,
        })
    }

    /// The object, what clang said, and whether it had ROCm.
    fn compile(&self, index: usize, target: &str) -> Result<(Vec<u8>, String, bool), KernelError> {
        let object = self.folder.join(format!("{index}.co"));
        let said = |output: &Output| String::from_utf8_lossy(&output.stderr).into_owned();
        let declines =
            self.options.compiler_flags.iter().any(|flag| NO_ROCM.iter().any(|it| flag == it));
        let first = (!declines).then(|| self.run(target, &object, true)).transpose()?;
        let (output, has_rocm) = match first {
            Some(first) if first.status.success() => (first, true),
            // A ROCm that is older than clang fails in many ways.
            first => {
                let second = self.run(target, &object, false)?;
                let is_source = |first: &Output| {
                    !second.status.success()
                        && !NO_ROCM.iter().any(|flag| said(first).contains(flag))
                };
                first.filter(is_source).map_or((second, false), |first| (first, true))
            }
        };
        if !output.status.success() {
            let lack = if has_rocm {
                ""
            } else {
                ". It found no ROCm for that, and hetscope's stand-in has only the common built-in functions"
            };
            let (program, detail) =
                (self.clang.display().to_string(), format!(" for {target}{lack}"));
            return Err(KernelError::Compile {
                program,
                path: self.path.into(),
                detail,
                output: said(&output),
            });
        }
        Ok((fs::read(object)?, said(&output), has_rocm))
    }
}

pub fn compile(
    path: &Path,
    language: Language,
    options: &Options,
    program: &mut Program,
) -> Result<(), KernelError> {
    let folder = tempfile::tempdir()?;
    fs::create_dir_all(folder.path().join("include/hip"))?;
    HEADERS.iter().try_for_each(|(name, text)| fs::write(folder.path().join(name), text))?;
    let job = Job {
        clang: options.compiler.clone().unwrap_or_else(find),
        path,
        language,
        options,
        folder: folder.path(),
    };
    let targets = options.targets_or(&USUAL_TARGETS);
    let compiled: Vec<_> =
        targets.par_iter().enumerate().map(|(index, target)| job.compile(index, target)).collect();
    for result in compiled {
        let (object, said, has_rocm) = result?;
        if !program.diagnostics.contains(&said) {
            program.diagnostics += &said;
        }
        if !has_rocm {
            program.warn("clang found no ROCm that it can use, so hetscope's own built-in functions stand in; figures may differ where a kernel calls mathematical functions".into());
        }
        if let Some(cause) = program.add_file(&(Arc::new(object) as Bytes), &[], false) {
            return Err(KernelError::Object { path: path.into(), cause });
        }
    }
    Ok(())
}
